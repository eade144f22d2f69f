"""Running a job's four steps, for any request.

Any step can be run again after a crash. Deciding starts afresh, and the later steps check what is there already before
they write.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from pullwright.app.engine import describe_steps, outcome_steps, reply_steps, review_steps
from pullwright.app.engine.context import JobContext
from pullwright.app.engine.progress import STEPS, JobProgress, JobStep, ReplyProgress
from pullwright.app.engine.publishing import react
from pullwright.app.engine.requests import DescribeRequest, OutcomeRequest, OverrideRequest, ReviewRequest, Trigger
from pullwright.app.engine.shadow import IN_SHADOW, runs_in_shadow
from pullwright.app.engine.turns import plain_answer
from pullwright.domain.errors import Cancelled, ForgeError, Unreachable, first_error
from pullwright.domain.text import one_line, without_paths
from pullwright.review.posting import verdicts
from pullwright.threads import wording
from pullwright.threads.delivery import Delivery

LEFT_TO_ANOTHER = "another entrance acts on this comment"


def run_step(step: JobStep, trigger: Trigger, context: JobContext, before: JobProgress) -> JobProgress:
    """Run one step, and return what the next one needs. If it raises, `after_failure` says how the job goes on."""
    match step:
        case "gather":
            return _gather(trigger, context, before)
        case "decide":
            return before if before.is_over else _decide(trigger, context, before)
        case "deliver":
            return _deliver(trigger, context, before)
    return _publish(trigger, context, before)


def _gather(trigger: Trigger, context: JobContext, before: JobProgress) -> JobProgress:
    """See whether the job should run here at all, and pin the commit if it is about one."""
    if context.options.is_shadow:
        if not runs_in_shadow(trigger):
            return JobProgress(is_over=True, skipped=IN_SHADOW)
    elif context.is_for_another(trigger):
        return JobProgress(is_over=True, skipped=LEFT_TO_ANOTHER)
    is_about_a_commit = isinstance(trigger.request, ReviewRequest | OverrideRequest)
    return review_steps.gather(trigger, context) if is_about_a_commit else before


def _decide(trigger: Trigger, context: JobContext, before: JobProgress) -> JobProgress:
    """Do the work that the request asks for, and return what is to be delivered and published."""
    if isinstance(trigger.request, OverrideRequest | DescribeRequest):
        reply_steps.need_a_writer(trigger, context)
    if isinstance(trigger.request, DescribeRequest):
        return replace(before, described=describe_steps.decide(context))
    if isinstance(trigger.request, OutcomeRequest):
        return replace(before, outcomes=outcome_steps.decide(trigger, context))
    if before.review:
        return replace(before, review=review_steps.decide(trigger, context, before.review))
    return replace(before, reply=reply_steps.decide(trigger, context))


def _deliver(trigger: Trigger, context: JobContext, before: JobProgress) -> JobProgress:
    """Deliver the fix, if there is one. In shadow mode it is only shown."""
    if context.options.is_shadow and before.reply.answer and before.reply.answer.fix:
        return replace(before, reply=replace(before.reply, delivery=Delivery(how="shown", why=IN_SHADOW)))
    if not context.options.post:
        return before
    return replace(before, reply=reply_steps.deliver(trigger, context, before.reply))


def _publish(trigger: Trigger, context: JobContext, before: JobProgress) -> JobProgress:
    """Post the description, or the review and the reply, unless posting is off."""
    if not context.options.post:
        return before
    if before.described:
        return replace(before, described=describe_steps.publish(context, before.described))
    review = before.review and review_steps.publish(context, before.review)
    return replace(before, review=review, reply=reply_steps.publish(trigger, context, before))


def after_failure(
    step: JobStep, trigger: Trigger, context: JobContext, before: JobProgress, raised: BaseException
) -> JobProgress:
    """Return what is left to publish once a step has failed for good: a failed check, or a reply that says why."""
    error = first_error(raised)
    if step == "deliver" and isinstance(error, Unreachable):
        # The patch is worth showing all the same.
        shown = Delivery(
            how="shown", why=f"it could not be pushed ({one_line(without_paths(error.cause))})", was_refused=True
        )
        return replace(before, reply=reply_steps.with_delivery(trigger, before.reply, shown))
    is_stopped, review = isinstance(error, Cancelled), before.review
    if review:
        verdict = None if isinstance(trigger.request, OverrideRequest) else verdicts.of_error(error)
        review = replace(review, draft=None, plan=None, closed_findings=(), verdict=verdict)
    answer = plain_answer(wording.failure(error), wording.FAILED)
    if is_stopped:
        # A push that was under way may have arrived.
        had_a_fix = before.reply.answer and before.reply.answer.fix
        answer = plain_answer("Stopped." if had_a_fix else "Stopped. Nothing was changed.", wording.STOPPED)
    gets_reply = (
        context.explains_failure(trigger) and not (is_stopped and review) and not isinstance(error, KeyboardInterrupt)
    )
    reply = ReplyProgress(answer=answer if gets_reply else None)
    return JobProgress(state="stopped" if is_stopped else "failed", is_over=True, review=review, reply=reply)


@dataclass(frozen=True)
class Finished:
    """The result of a job that ran in this process.

    `failure` is the error that kept a review from being published. The review itself is still there to show.
    """

    progress: JobProgress
    failure: ForgeError | None = None


def run_inline(trigger: Trigger, context: JobContext) -> Finished:
    """Run every step in this process. However it ends, a check that it started is completed."""
    posts, progress = context.options.post, JobProgress()
    if posts:
        context.api.need_token("Posting")
    gets_reactions = posts and trigger.gets_reactions
    for step in STEPS:
        if progress.skipped == LEFT_TO_ANOTHER:
            return Finished(progress)
        if gets_reactions and step == "decide":
            react(context.api, trigger.origin, "eyes")
        try:
            progress = run_step(step, trigger, context, progress)
        except BaseException as error:
            failed = after_failure(step, trigger, context, progress, error)
            if failed.state == "done":
                # Only the push failed. The job goes on, and shows the patch.
                progress = failed
                continue
            with suppress(ForgeError):
                run_step("publish", trigger, context, failed)
            if gets_reactions:
                react(context.api, trigger.origin, "confused")
            if isinstance(error, ForgeError) and progress.review and progress.review.draft:
                return Finished(progress, error)
            raise
    if gets_reactions:
        react(context.api, trigger.origin, "rocket")
    return Finished(progress)
