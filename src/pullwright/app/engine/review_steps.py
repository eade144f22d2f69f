"""The steps of a job that is about one commit: a review, or an override."""

from dataclasses import replace

from pullwright.app.engine import pulls
from pullwright.app.engine.automatic_reviews import after_push, config_on, skipped_by_config
from pullwright.app.engine.context import JobContext
from pullwright.app.engine.progress import JobProgress, ReplyProgress, ReviewProgress
from pullwright.app.engine.requests import OverrideRequest, ReviewRequest, Trigger
from pullwright.app.engine.turns import plain_answer
from pullwright.domain.errors import Forbidden
from pullwright.domain.pulls import Pull, Skip
from pullwright.review.posting import verdicts
from pullwright.review.posting.plan import PostingPlan, plan_posts
from pullwright.review.posting.publish import publish as carry_out
from pullwright.review.posting.record import judgement_of, our_reviews


def gather(trigger: Trigger, context: JobContext) -> JobProgress:
    """Pin the commit, so that a restart finds the check that it began, and see whether there is anything to do."""
    pull, request = context.pull(), trigger.request
    if not isinstance(request, ReviewRequest):
        return JobProgress(review=ReviewProgress(pull=pull))
    if request.cause != "asked":
        checks_only = _when_automatic(request, trigger, pull, context)
        if isinstance(checks_only, Skip):
            over = void_old_check(context, pull) if request.is_new_base else JobProgress(is_over=True)
            return replace(over, skipped=checks_only.reason)
        return JobProgress(review=ReviewProgress(pull=pull, checks_only=checks_only))
    if not trigger.origin.is_writer and context.earlier_reviews(pull).verdict:
        # Else a stranger could replace it, with a review that they then stop.
        answer = plain_answer("This commit has been reviewed. A writer can ask again.")
        return JobProgress(is_over=True, reply=ReplyProgress(answer=answer))
    return JobProgress(review=ReviewProgress(pull=pull, checks_only=request.checks_only))


def void_old_check(context: JobContext, pull: Pull | None = None) -> JobProgress:
    """Fail a required check after a change of base that gets no review. The head's old check would stay green.

    That holds for a closed pull request too, since it may be reopened.
    """
    pull = pull or context.pull()
    config = config_on(context.api, pull.base_branch, context.options.config_name)
    if pull.is_merged or (config and not config.gate.required) or context.earlier_reviews(pull).verdict:
        return JobProgress(is_over=True)
    return JobProgress(is_over=True, review=ReviewProgress(pull=pull, verdict=verdicts.of_unreviewed_base(pull)))


def _when_automatic(request: ReviewRequest, trigger: Trigger, pull: Pull, context: JobContext) -> bool | Skip:
    """Decide about a review that nobody asked for.

    Return True to run only the checks, False to have a model review too, or a Skip to do nothing.
    """
    if not pull.is_open:
        return Skip("the pull request is closed")
    if request.cause == "rework":
        return True if context.earlier_reviews(pull).verdict else Skip("its head has no check of ours")
    if request.cause == "opened" and pull.is_draft:
        return Skip("it has become a draft")
    if request.cause == "opened":
        config = config_on(context.api, pull.base_branch, context.options.config_name)
        if skip := skipped_by_config(context.api, config, pull):
            return skip
    if request.commit not in ("", pull.head_sha) and context.has_later_push():
        return Skip("its head is outdated")
    checks_only = _on_push(trigger, pull, context) if request.cause == "push" else False
    if isinstance(checks_only, Skip):
        return checks_only
    judgement = judgement_of(context.earlier_reviews(pull), pull)
    # A push may have got the checks alone, which is not enough for a pull request that has become ready.
    if judgement and (request.cause == "push" or judgement.commit == pull.head_sha):
        return Skip("its head has been judged against this base")
    return checks_only


def _on_push(trigger: Trigger, pull: Pull, context: JobContext) -> bool | Skip:
    """Decide about the review of a push. The result means the same as that of `_when_automatic`."""
    mends_findings = context.was_pushed_for_findings(pull.head_sha)
    if context.ignores_strangers and not trigger.origin.is_writer and not mends_findings:
        return Skip("it is a stranger's, and `strangers` is `ignore`")
    config = config_on(context.api, pull.base_branch, context.options.config_name)
    if config is None:
        return False
    kind = skipped_by_config(context.api, config, pull) or after_push(config, pull)
    if trigger.origin.author.endswith("[bot]") and not config.gate.required and not isinstance(kind, Skip):
        kind = Skip("it is a bot's")
    if isinstance(kind, Skip):
        # The findings' proofs say whether our fix has mended them.
        return True if mends_findings else kind
    return kind == "recheck"


def decide(trigger: Trigger, context: JobContext, pinned: ReviewProgress) -> ReviewProgress:
    """Review the pinned commit and plan the posts, or make an override's verdict.

    The only write to the forge is to start the check.
    """
    request, pull, options = trigger.request, pinned.pull, context.options
    if isinstance(request, OverrideRequest):
        return replace(pinned, verdict=verdicts.of_override(trigger.origin.author, request.reason, pull))
    check, api = context.check(pull.head_sha), context.api
    with context.job("checks" if pinned.checks_only else "review", for_writer=trigger.origin.is_writer) as job:
        # Starting a commit status overwrites the last one, which is our record.
        record = context.earlier_reviews(pull) if options.post and api.user else None
        if options.post:
            check.start()
        record = record or context.earlier_reviews(pull)
        review_options = pulls.ReviewOptions(
            full=isinstance(request, ReviewRequest) and request.full,
            checks_only=pinned.checks_only,
            config_name=options.config_name,
            checkout=options.checkout,
            local_diff=options.local_diff,
        )
        draft = pulls.review_pull(job, api, pull, review_options, record)
    states = {id: posted.state for id, posted in record.findings.items()} | dict.fromkeys(draft.review.fixed, "fixed")
    closed = tuple((id, state) for id, state in states.items() if state != "open")
    return replace(pinned, draft=draft, plan=plan_posts(draft, pull, record), closed_findings=closed)


def publish(context: JobContext, decided: ReviewProgress) -> ReviewProgress:
    """Post the plan and complete the check. It is safe after a crash, and after another run has posted."""
    check = context.check(decided.pull.head_sha)
    if decided.plan:
        plan, url = _still_to_do(context, decided, decided.plan)
        url = carry_out(plan, context.api, me=check.author) or url
        check.finish(plan.check, url)
        return replace(decided, plan=plan, url=url)
    if decided.verdict:
        try:
            check.finish(decided.verdict)
        except Forbidden as refusal:
            check.refused = refusal
    return decided


def _still_to_do(context: JobContext, decided: ReviewProgress, plan: PostingPlan) -> tuple[PostingPlan, str | None]:
    """Return the plan without what has been done already, and the URL of its review if that has been posted."""
    pull, draft, url = decided.pull, decided.draft, None
    if plan.review:
        authors = pulls.trusted_logins(context.settings, context.check(pull.head_sha).author)
        posted = [review for review, _ in our_reviews(context.api, authors)]
        bodies = (plan.review.body.strip(), plan.review.body_alone.strip())
        if copies := [review for review in posted if review.body.strip() in bodies]:
            plan, url = replace(plan, review=None), copies[0].url
            if copies[1:]:
                context.api.fold_copies(copies[0].body, me=copies[0].author)
        elif draft and len(posted) > draft.earlier_reviews:
            # Another run has posted a review meanwhile, so plan again on top of it.
            return plan_posts(draft, pull, context.earlier_reviews(pull)), None
    if plan.fixed:
        answered = {finding.id for finding in context.earlier_reviews(pull).that_are("fixed")}
        plan = replace(plan, fixed=tuple(posted for posted in plan.fixed if posted.finding.id not in answered))
    return plan, url
