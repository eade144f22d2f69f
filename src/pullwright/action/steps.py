"""The Action's two steps. Each exits 0 when it skipped or published, whatever the gate, and 1 on an error."""

import json
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pullwright.action.reports import describe_plan, report_review, report_verdict
from pullwright.action.resolve import Commands, Forks, ResolvedEvent, resolve
from pullwright.action.runner import WorkflowRunner
from pullwright.app.connecting import connect
from pullwright.app.engine import publishing
from pullwright.app.engine.context import InlineContext, JobOptions
from pullwright.app.engine.pulls import record_of, trusted_logins
from pullwright.app.engine.requests import (
    JobRequest,
    OverrideRequest,
    ReviewRequest,
    Trigger,
)
from pullwright.app.engine.shadow import IN_SHADOW, repository_wants_shadow
from pullwright.app.engine.steps import run_inline
from pullwright.app.files import read_at_most
from pullwright.app.jobs import Job, start_job
from pullwright.app.settings import Settings, load_settings
from pullwright.domain.configuration.schema import CONFIG_NAME
from pullwright.domain.errors import Forbidden, ForgeError, PullwrightError, UsageError
from pullwright.domain.limits import MIB
from pullwright.domain.markup.markdown import fenced, inert_line
from pullwright.domain.paths import stays_inside
from pullwright.domain.pulls import REVIEW_LABEL, Skip, WorkflowEvent
from pullwright.domain.turns import RequestOrigin
from pullwright.git.checkout import Checkout
from pullwright.github.payloads import read_event
from pullwright.github.threads import ThreadApi
from pullwright.llm.providers.routes import URL_VARIABLES
from pullwright.review.posting import verdicts
from pullwright.review.posting.record import judgement_of, read_record
from pullwright.review.posting.sections import section_for

_LARGEST_EVENT = 25 * MIB
_SHADOW = "Shadow mode is on, so the result is in this summary alone."
_READ_ONLY = "The token is read-only, so the result is in this summary alone."


@dataclass(frozen=True, kw_only=True)
class ActionStep:
    """The inputs of one step of the Action: its environment, and the flags that override it.

    Where a field is None, the runner's variables are used.
    """

    environ: Mapping[str, str]
    event_file: Path | None = None
    event_name: str | None = None
    repository: str | None = None
    workspace: Path | None = None
    local_diff: bool = False
    dry_run: bool = False
    is_shadow: bool = False

    def input(self, name: str) -> str | None:
        """Return one of the Action's inputs, or None if it is empty."""
        return self.environ.get(f"INPUT_{name}", "").strip() or None

    @property
    def config_name(self) -> str:
        name = (self.input("CONFIG_PATH") or CONFIG_NAME).removeprefix("./")
        if not stays_inside(name):
            raise UsageError("`config-path` must be a path inside the repository.")
        return name

    @property
    def forks(self) -> Forks:
        if self.input("FORKS") not in (None, "on-request", "skip"):
            raise UsageError("`forks` must be on-request or skip.")
        return "skip" if self.input("FORKS") == "skip" else "on-request"

    @property
    def commands(self) -> Commands:
        if self.input("COMMANDS") not in (None, "review", "fix"):
            raise UsageError("`commands` must be review or fix.")
        return "fix" if self.input("COMMANDS") == "fix" else "review"

    @property
    def asks_for_shadow(self) -> bool:
        if (given := (self.input("SHADOW") or "false").lower()) not in ("true", "false"):
            raise UsageError("`shadow` must be true or false.")
        return given == "true"

    @property
    def posts(self) -> bool:
        return not (self.dry_run or self.is_shadow)

    def event(self) -> WorkflowEvent:
        """Read the event that started the workflow. Raises UsageError if there is none."""
        file = self.event_file or self.environ.get("GITHUB_EVENT_PATH")
        name = self.event_name or self.environ.get("GITHUB_EVENT_NAME")
        repository = self.repository or self.environ.get("GITHUB_REPOSITORY")
        if not (file and name and repository):
            raise UsageError("There is no workflow event.", "Pass --event, --event-name and --repository.")
        try:
            return read_event(name, json.loads(read_at_most(Path(file), _LARGEST_EVENT)), repository)
        except ValueError as error:
            raise UsageError(f"{file} is not JSON of at most 25 MiB: {error}.", "Save the event's payload.") from None

    def model_environ(self) -> dict[str, str]:
        """Return the environment with the inputs' API keys and `base-url` added.

        `base-url` is for the model's provider. If no model is named, it is for the provider whose key is given.
        """
        model = self.input("MODEL") or ("anthropic:" if self.input("ANTHROPIC_API_KEY") else "openai:")
        implied_provider = "anthropic" if model.startswith("claude") else ""
        prefix = model.partition(":")[0].lower() if ":" in model else implied_provider
        url_variable = next((names[0] for kind, names in URL_VARIABLES.items() if kind == prefix), "OPENAI_BASE_URL")
        given = {name: self.input(name) for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")}
        given[url_variable] = self.input("BASE_URL")
        return {**self.environ, **{name: value for name, value in given.items() if value}}


def run_resolve(step: ActionStep) -> int:
    """Run the first step, which only reports in its outputs whether the event starts a job."""

    def announce(
        _step: ActionStep, runner: WorkflowRunner, _event: WorkflowEvent, _api: ThreadApi, resolved: ResolvedEvent
    ) -> None:
        runner.outputs(run="true", head_sha=resolved.head_sha)

    return _run(step, announce, only_announces=True)


def run_review(step: ActionStep) -> int:
    """Run the second step, which does the job that the event asks for and publishes its result."""
    return _run(step, _run_job)


def _run_job(
    step: ActionStep, runner: WorkflowRunner, event: WorkflowEvent, api: ThreadApi, resolved: ResolvedEvent
) -> None:
    """Do the job that the event resolved to. However it ends, a label that asked for it is removed."""
    environ = step.model_environ()
    try:
        with start_job(_settings_of(step, environ), environ, runner.progress, "action") as started:
            job = replace(started, install_packages=None if step.dry_run else partial(_install_packages, step, runner))
            if resolved.request is None:
                _copy_verdict_to_queue(step, runner, job, api, resolved)
            elif event.action in ("synchronize", "retargeted") and (gate := _standing_gate(step, job, api)):
                runner.annotate("notice", "Skipped: the head has been judged against this base.")
                runner.summary("Pullwright skipped this run: the head has been judged against this base.")
                runner.outputs(gate=gate)
            elif isinstance(resolved.request, ReviewRequest):
                _review(step, runner, job, api, resolved, resolved.request)
            elif isinstance(resolved.request, OverrideRequest):
                _override(step, runner, job, event, api, resolved, resolved.request)
            else:
                _turn(step, runner, job, event, api, resolved, resolved.request)
    finally:
        if event.action == "labeled" and step.posts:
            with suppress(ForgeError):
                api.remove_label(REVIEW_LABEL)


def _settings_of(step: ActionStep, environ: Mapping[str, str]) -> Settings:
    """Load the settings with the Action's inputs in place of flags. An error names the input, and not the flag."""
    try:
        return load_settings(
            environ,
            model=step.input("MODEL"),
            sandbox=step.input("SANDBOX"),
            setup=step.input("SETUP"),
            setup_env=(step.input("SETUP_ENV") or "").replace(",", " ").split() or None,
            approve_fixes=step.input("APPROVE_FIXES"),
        )
    except UsageError as error:
        raise UsageError(error.cause.replace("--", "The input ", 1), error.remedy) from None


def _install_packages(step: ActionStep, runner: WorkflowRunner, packages: Sequence[str]) -> None:
    """Install the programs of missing services on the runner. If that fails, the review says what is missing."""
    script = Path(step.environ.get("GITHUB_ACTION_PATH", ""), "script/install-system")
    if script.is_absolute() and script.is_file():
        runner.progress(f"Installing {' and '.join(packages)}")
        env = {name: value for name, value in step.environ.items() if name == "PATH" or name.lower().endswith("_proxy")}
        subprocess.run([script, *packages], env=env, stdin=subprocess.DEVNULL, check=False)


def _run(
    step: ActionStep,
    act: Callable[[ActionStep, WorkflowRunner, WorkflowEvent, ThreadApi, ResolvedEvent], None],
    *,
    only_announces: bool = False,
) -> int:
    """Resolve the event, and call `act` unless it is skipped. Report any error, and return the exit code."""
    runner = WorkflowRunner(environ=step.environ, dry_run=step.dry_run)
    try:
        with ExitStack() as stack:
            event = step.event()
            api = stack.enter_context(connect(event.ref, step.environ)) if event.ref else None
            resolved = _resolve(step, event, api)
            # A review also runs in shadow mode, so a step that only announces one spares the request.
            announces_review = only_announces and _is_review(resolved)
            if api and not isinstance(resolved, Skip) and not announces_review and _is_in_shadow(step, api):
                api.forbid_writes()
                step = replace(step, is_shadow=True)
                resolved = resolved if _is_review(resolved) else Skip(IN_SHADOW)
            if isinstance(resolved, Skip):
                head = event.pull.head_sha if event.pull else event.queue_sha
                runner.annotate("notice", f"Skipped: {resolved.reason}.")
                runner.summary(inert_line(f"Pullwright skipped this run: {resolved.reason}."))
                runner.outputs(run="false", head_sha=head, gate="skipped")
            elif api:
                act(step, runner, event, api, resolved)
    except (Exception, KeyboardInterrupt) as error:
        if step.environ.get("PULLWRIGHT_DEBUG") and not isinstance(error, PullwrightError | KeyboardInterrupt):
            raise
        failed = verdicts.of_error(error)
        runner.annotate("error", str(error) if isinstance(error, PullwrightError) else f"{failed.title}: {error}")
        runner.summary(failed.summary)
        return 1
    return 0


def _resolve(step: ActionStep, event: WorkflowEvent, api: ThreadApi | None) -> ResolvedEvent | Skip:
    """Return the job that the event starts with this step's inputs."""
    is_offline = step.local_diff and not (api and api.token())
    return resolve(
        event, api, forks=step.forks, config_name=step.config_name, commands=step.commands, is_offline=is_offline
    )


def _is_review(resolved: ResolvedEvent | Skip) -> bool:
    return isinstance(resolved, ResolvedEvent) and isinstance(resolved.request, ReviewRequest)


def _is_in_shadow(step: ActionStep, api: ThreadApi) -> bool:
    """Whether the `shadow` input or the repository's config asks for shadow mode."""
    return step.asks_for_shadow or (not step.dry_run and repository_wants_shadow(api, step.config_name))


def _standing_gate(step: ActionStep, job: Job, api: ThreadApi) -> str | None:
    """Return the gate of a review that has judged this head against its base. A re-run of the job reviews again."""
    if step.local_diff or step.environ.get("GITHUB_RUN_ATTEMPT", "1") != "1":
        return None
    pull = api.pull()
    record = record_of(job.settings, api, pull, api.check(pull.head_sha).author)
    if not record.verdict or not judgement_of(record, pull):
        return None
    if record.verdict.conclusion != "failure":
        return "pass" if record.verdict.conclusion == "success" else "incomplete"
    # A required check also fails when the review is incomplete.
    return "incomplete" if record.reviews and record.reviews[-1][1].gate == "incomplete" else "tripped"


def _review(
    step: ActionStep, runner: WorkflowRunner, job: Job, api: ThreadApi, resolved: ResolvedEvent, request: ReviewRequest
) -> None:
    """Review the pull request, publish the result, and report it to the runner."""
    folder = step.workspace or Path(step.environ.get("GITHUB_WORKSPACE", "."))
    checkout = Checkout.find(folder) if step.local_diff or (folder / ".git").exists() else None
    options = JobOptions(post=step.posts, config_name=step.config_name, checkout=checkout, local_diff=step.local_diff)
    # A queued run reviews the head as it is now; a saved event names its own.
    context = InlineContext(job, api, options, resolved.pull if step.local_diff else None)
    finished = run_inline(Trigger(request=request, origin=publishing.operators_origin()), context)
    reviewed, failure = finished.progress.review, finished.failure
    assert reviewed and reviewed.draft and reviewed.plan
    is_refused = context.check(reviewed.pull.head_sha).refused is not None
    is_read_only = is_refused and isinstance(failure, Forbidden | None) and not reviewed.url
    if step.is_shadow:
        note = _SHADOW
    elif is_read_only:
        note = _READ_ONLY
    else:
        note = ""
    report_review(runner, reviewed.draft.review, reviewed.url, note)
    if step.dry_run:
        runner.log(describe_plan(reviewed.plan))
    if failure and not is_read_only:
        raise failure
    if is_refused and not is_read_only:
        runner.annotate("warning", "No check was set. Give the job `checks: write`.")


def _turn(
    step: ActionStep,
    runner: WorkflowRunner,
    job: Job,
    event: WorkflowEvent,
    api: ThreadApi,
    resolved: ResolvedEvent,
    request: JobRequest,
) -> None:
    """Run a comment's request for an answer, a fix, an approval or a description, and report it to the runner."""
    source = f"comment:{event.comment_id}"
    origin = RequestOrigin(
        key=f"{api.ref}:{source}",
        author=event.commenter,
        is_writer=True,
        text=resolved.text,
        time=event.comment_time,
        source=source,
        comment=event.comment_id,
    )
    context = InlineContext(job, api, JobOptions(post=not step.dry_run, config_name=step.config_name))
    progress = run_inline(Trigger(request=request, origin=origin), context).progress
    if described := progress.described:
        runner.summary(section_for(described.description, described.commit), inert_line(described.cost.note))
        usd = described.cost.usd
        runner.outputs(**{"cost-usd": "" if usd is None else f"{usd:.4f}", "review-url": described.url})
        return
    answer, url = progress.reply.answer, progress.reply.url
    if not answer:
        runner.summary("A server holds that fix, and delivers it.")
        return
    runner.summary(
        f"Answered at {url}" if url else answer.markdown,
        fenced(answer.fix.patch, "diff") if answer.fix else "",
        inert_line(answer.cost_note),
    )
    runner.outputs(**{"cost-usd": "" if answer.cost_usd is None else f"{answer.cost_usd:.4f}", "review-url": url})


def _override(
    step: ActionStep,
    runner: WorkflowRunner,
    job: Job,
    event: WorkflowEvent,
    api: ThreadApi,
    resolved: ResolvedEvent,
    request: OverrideRequest,
) -> None:
    """Make the check pass at a writer's command, and report that to the runner."""
    context = InlineContext(job, api, JobOptions(post=not step.dry_run), resolved.pull)
    origin = RequestOrigin(
        key=f"{api.ref}:comment:{event.comment_id}", author=event.commenter, is_writer=True, text="", is_local=True
    )
    overridden = run_inline(Trigger(request=request, origin=origin), context).progress.review
    assert overridden and overridden.verdict
    if refusal := context.check(resolved.head_sha).refused:
        raise refusal
    report_verdict(runner, overridden.verdict)


def _copy_verdict_to_queue(
    step: ActionStep, runner: WorkflowRunner, job: Job, api: ThreadApi, resolved: ResolvedEvent
) -> None:
    """Give a merge queue's commit the verdict of its pull request."""
    check = api.check(resolved.head_sha)
    try:
        if not step.dry_run:
            check.start()
        if check.refused:
            raise check.refused
        pull = api.pull()
        verdict = read_record(api, pull, trusted_logins(job.settings, check.author)).verdict
        result = verdicts.of_queue(pull, verdict, required=resolved.required)
    except BaseException as error:
        if not step.dry_run:
            with suppress(ForgeError):
                check.finish(verdicts.of_error(error))
        raise
    if not step.dry_run:
        check.finish(result)
    report_verdict(runner, result)
