"""Setting a repository up: trying its suites, and writing a workflow and a config."""

import re
from dataclasses import replace
from importlib import resources
from pathlib import Path

import yaml

from pullwright.app.connecting import shared_reader
from pullwright.app.jobs import Job
from pullwright.app.models import choose_models
from pullwright.app.repo_config import load_config
from pullwright.app.suite_advice import ask_for_advice
from pullwright.app.suite_trials import SuiteTrial, try_suites
from pullwright.domain.configuration.schema import CONFIG_NAME, Config, Tests
from pullwright.domain.errors import Cancelled, PullwrightError, UsageError
from pullwright.domain.text import one_line
from pullwright.git.change import Change
from pullwright.git.checkout import Checkout
from pullwright.review.checks.related import test_files
from pullwright.review.result import NoModel
from pullwright.sandbox.backend import CannotRun

WORKFLOW = ".github/workflows/pullwright.yml"
FIX_WORKFLOW = ".github/workflows/pullwright-fix.yml"
_TEMPLATES = {WORKFLOW: "workflow.yml", FIX_WORKFLOW: "workflow-fix.yml"}
_HEADING = "# Pullwright's config. Every key is optional; `pullwright schema` lists them.\n"
_TIMEOUT_FACTOR = 3
_LONGEST_TIMEOUT_S = 7200


def initialise(job: Job, folder: Path, action: str, *, fix: bool) -> list[str]:
    """Try a repository's suites, and write its config and workflows. No file is overwritten.

    Return the lines that tell the user what was done and what is left to do.
    """
    if not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+", action, re.ASCII):
        raise UsageError("--action must be OWNER/REPO@REF.")
    checkout = Checkout.find(folder)
    # Trying the suites is what was asked for, so their set-up needs no further permission.
    job = replace(job, settings=job.settings.model_copy(update={"setup": job.settings.setup or "auto"}))
    with checkout.objects(job.scratch / "git") as objects:
        change = checkout.uncommitted(objects)
        config = load_config(change.trusted, job.settings, shared_reader(job, checkout))
        # Set-up has the network, so it runs on committed files only.
        lines, settings = _work_out_config(job, replace(change, head=change.base, files=()), config, checkout)
    if settings and (checkout.root / CONFIG_NAME).exists():
        lines += [f"To keep that, add this to {CONFIG_NAME}:", *settings.splitlines()]
    lines.append(_write_if_absent(checkout.root, CONFIG_NAME, _HEADING + settings))
    for path in (WORKFLOW, FIX_WORKFLOW) if fix else (WORKFLOW,):
        template = resources.files(__package__).joinpath("templates", _TEMPLATES[path]).read_text(encoding="utf-8")
        lines.append(_write_if_absent(checkout.root, path, template.replace("ACTION", action)))
    if fix:
        lines.append("To let it open pull requests, allow that under Settings, Actions, General, Workflow permissions.")
    return [
        *lines,
        f"The workflow runs {action}. Make sure that this is a copy of Pullwright that you trust.",
        "Next: add the repository secret ANTHROPIC_API_KEY, and bring these files onto the default branch.",
    ]


def _work_out_config(job: Job, change: Change, config: Config, checkout: Checkout) -> tuple[list[str], str]:
    """Try the suites. Return the lines to tell the user, and YAML for any settings that the suites need."""
    if not config.tests.enabled:
        return ["No suite was tried, as `tests.enabled` is false."], ""
    try:
        trials = try_suites(job, change, config, checkout)
    except CannotRun as error:
        return [f"The suites could not be tried: {error.cause}. {error.remedy}"], ""
    lines = _trial_lines("Suites found:", trials) or ["No test suite was found among the committed files."]
    errors = [trial.error for trial in trials if trial.error]
    if not trials and (tests := test_files(change)):
        errors = [f"No suite was found, though there are tests such as {one_line(tests[0])}."]
    if not errors:
        longer = {"timeout_s": min(_LONGEST_TIMEOUT_S, int(config.tests.timeout_s * _TIMEOUT_FACTOR))}
        ran_out_of_time = any(trial.ran_out_of_time for trial in trials)
        return lines, _as_yaml(longer) if ran_out_of_time else ""
    if isinstance(choose_models(config, job.settings, job.environ), NoModel):
        return [*lines, "Describe what is missing under `tests.suites`. With a model set up, `init` proposes that."], ""
    more, settings = _config_from_model(job, change, config, checkout, errors)
    return [*lines, *more], settings


def _config_from_model(
    job: Job, change: Change, config: Config, checkout: Checkout, errors: list[str]
) -> tuple[list[str], str]:
    """Have a model propose a config, which is run and written only if the user agrees.

    Return the lines to tell the user, and the YAML to write.
    """
    job.progress("Asking the model for a config")
    try:
        advice = ask_for_advice(job, config, change.head, errors)
    except Cancelled:
        raise
    except PullwrightError as error:
        return [f"The model proposed no config: {error.cause}"], ""
    reason = f"The model says: {one_line(advice.reason, 600)}"
    if not advice.suites:
        return [reason], ""
    keys: dict[str, object] = {"suites": [suite.as_config() for suite in advice.suites]}
    text = _as_yaml(keys)
    if not job.confirm(f"{reason} Try its config? Any `setup` in it runs with the network.", text, job.cancelled):
        return [reason, "It proposes this config, which was neither run nor written:", *text.splitlines()], ""
    tests = Tests.model_validate(config.tests.model_dump(exclude_unset=True) | keys)
    trials = try_suites(job, change, config.model_copy(update={"tests": tests}), checkout)
    if trials and not any(trial.error for trial in trials):
        return _trial_lines("With the model's config:", trials), text
    comments = "".join(f"# {line}\n" for line in text.splitlines())
    return [*_trial_lines("With the model's config:", trials), "It is given as comments, for you to mend."], comments


def _trial_lines(heading: str, trials: list[SuiteTrial]) -> list[str]:
    return [heading, *(f"  {trial.line}" for trial in trials)] if trials else []


def _as_yaml(tests: dict[str, object] | dict[str, int]) -> str:
    """Write config keys in ASCII, so that what the user reads is all that there is."""
    return yaml.safe_dump({"tests": tests}, sort_keys=False, width=1000)


def _write_if_absent(root: Path, name: str, text: str) -> str:
    """Write a file unless it exists, and return the line that tells the user which happened."""
    path = root / name
    if path.exists() or path.is_symlink():
        return f"Kept {name}, which is there already."
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return f"Wrote {name}."
