"""The steps of a job that describes a pull request, and keeps that in one section of its body."""

from dataclasses import replace

from pullwright.app.engine import pulls
from pullwright.app.engine.context import JobContext
from pullwright.app.engine.progress import DescriptionProgress
from pullwright.app.jobs import Job
from pullwright.app.models import Cost, choose_models, run_with_model
from pullwright.app.repo_config import load_config
from pullwright.domain.configuration.schema import Config
from pullwright.domain.errors import UsageError
from pullwright.domain.stopping import run_stoppable
from pullwright.git.change import Change
from pullwright.git.checkout import Checkout
from pullwright.review.describing import Description, describe
from pullwright.review.incremental import EarlierReview
from pullwright.review.posting.sections import SectionWasEdited, authors_words, section_for, with_section
from pullwright.review.result import NoModel


def describe_change(job: Job, change: Change, config: Config, checkout: Checkout | None) -> tuple[Description, Cost]:
    """Run a change's tests, and have a model describe it."""
    if not change.files:
        raise UsageError(f"There are no changes to describe in {change.label}.")
    if isinstance(roles := choose_models(config, job.settings, job.environ), NoModel):
        raise UsageError("No model is set up.", roles.remedy)
    checks = config.model_copy(update={"linters": ()})
    checked = run_stoppable(
        job.review(change, checks, NoModel(cause="Only the tests are needed"), checkout, EarlierReview())
    )
    job.progress("Writing the description")
    return run_with_model(config, job.settings, job.environ, job.ledger, lambda model: describe(model, change, checked))


def decide(context: JobContext) -> DescriptionProgress:
    """Fetch a pull request and have a model describe it. The model does not see our earlier description."""
    api, pull, options = context.api, context.pull(), context.options
    if pull.is_issue:
        raise UsageError("Only a pull request can be described.")
    try:
        pull = replace(pull, body=authors_words(pull.body))
    except SectionWasEdited:
        if options.post:
            raise
    with context.job("review", for_writer=True) as job, pulls.fetched_change(job, api, pull) as change:
        config = load_config(change.trusted, job.settings, api.read_shared, options.config_name)
        description, cost = describe_change(job, change, config, options.checkout)
    return DescriptionProgress(description=description, commit=pull.head_sha, cost=cost)


def publish(context: JobContext, decided: DescriptionProgress) -> DescriptionProgress:
    """Put the section into the body as it is now, since the author may have written more meanwhile."""
    api = context.api
    pull = api.pull()
    body = with_section(pull.body, section_for(decided.description, decided.commit))
    if body != pull.body:
        api.edit_pull(pull.ref.number, body)
    return replace(decided, url=pull.url)
