"""The deep check of the models: a short conversation with each, and then a tiny review of a known bug."""

import secrets
from dataclasses import replace

from pydantic import BaseModel

from pullwright.app.doctor.check import DoctorCheck, problem
from pullwright.app.doctor.ping import answering, too_expensive
from pullwright.app.doctor.sample import BUG, sample_change
from pullwright.app.jobs import Job
from pullwright.app.models import ModelRoles, models_for
from pullwright.domain.configuration.schema import Config, Tests
from pullwright.domain.text import count, one_line
from pullwright.llm.chat import Prompt
from pullwright.llm.cost.budget import Allowance, Budget, total_usd
from pullwright.llm.endpoint import Endpoint
from pullwright.llm.errors import ModelError, OverBudget, Unusable
from pullwright.llm.model import Model
from pullwright.llm.prompts import template
from pullwright.llm.tool_use.loop import Task, run_task
from pullwright.llm.tool_use.tools import Tool
from pullwright.review.conclude.remedies import Remedies
from pullwright.review.incremental import EarlierReview
from pullwright.review.pipeline import ReviewTools, review_change
from pullwright.review.result import NoModel, Review
from pullwright.review.reviewer import ReviewModels
from pullwright.review.work import Reason

MOST_USD = 0.10
_PROBING = Allowance(role="doctor")
# A reply that is this much longer than its words has hidden thinking.
_LEAST_THINKING_TOKENS = 30
_BUDGET_REASONS = (Reason.BUDGET, Reason.TOKEN_BUDGET)


class LookUpWord(BaseModel):
    """Get the word."""


class Word(BaseModel):
    """Give the word that you looked up."""

    word: str


async def try_models(job: Job, config: Config, roles: ModelRoles) -> list[DoctorCheck]:
    """Check everything about the models that a review depends on, all within one small budget."""
    chosen = job.settings.budget_usd
    usd = MOST_USD if chosen is None else min(MOST_USD, chosen)
    config = Config(
        effort=config.effort, tests=Tests(enabled=False), budget_usd=usd, budget_tokens=config.budget_tokens
    )
    async with models_for(roles, config) as open_models:
        assert not isinstance(open_models, NoModel)
        models = await open_models()
        reviewer, judge = models.reviewer.current, models.judge.current
        checks = await _check_tool_use(models.reviewer.only(reviewer))
        if reviewer.answered:
            # With no fallback, which would hide the first choice's trouble.
            alone = replace(models, reviewer=models.reviewer.only(reviewer), judge=models.judge.only(judge))
            review = await _review_sample(job, config, alone)
            checks += [
                _check_streaming(reviewer),
                _check_caching(reviewer),
                _check_thinking(reviewer),
                _check_bug_found(review),
            ]
            checks += _check_shortfalls(review)
        others = {str(endpoint.spec): endpoint for endpoint in (*models.reviewer.endpoints, *models.judge.endpoints)}
        others.pop(str(reviewer.spec))
        for endpoint in others.values():
            if endpoint.answered:
                checks.append(answering(endpoint))
            else:
                checks += (await _check_tool_use(models.judge.only(endpoint)))[:1]
        return [*checks, _report_cost(models.budget)]


async def _check_tool_use(model: Model) -> list[DoctorCheck]:
    """Check tool use: have a model fetch a word with a tool and repeat it, which takes two rounds.

    The first check returned says whether the model answers at all.
    """
    endpoint = model.current
    word = secrets.token_hex(3)
    looked_up: list[str] = []
    task = Task(
        system=template("pullwright.app", "probe").template,
        prompts=[Prompt("Begin.")],
        answer_name="word",
        answer=Word,
        allowance=_PROBING,
        share=1,
        tools=[Tool(name="look_up_word", arguments=LookUpWord, run=lambda _: word)],
        on_call=looked_up.append,
        from_text=lambda text: Word(word=text),
        max_rounds=2,
        answer_tokens=100,
        most_output_tokens=1500,
    )
    answer = ""
    try:
        answer = (await run_task(model, task)).word
    except OverBudget:
        return [too_expensive(endpoint)]
    except Unusable:
        pass
    except ModelError as error:
        if not looked_up:
            return [problem("model", error)]
        return [
            answering(endpoint),
            DoctorCheck(name="tools", state="ok", detail="it called a tool"),
            problem("rounds", error),
        ]
    if not looked_up:
        remedy = "It will verify with no look at the code, and no proof. For llama.cpp, pass --jinja."
        no_tools = DoctorCheck(
            name="tools",
            state="warning",
            detail="it called no tool" if endpoint.has_tools else "it cannot call tools",
            remedy=remedy,
        )
        return [
            answering(endpoint),
            no_tools,
            DoctorCheck(name="rounds", state="warning", detail="a second round could not be tried"),
        ]
    if word in answer:
        rounds = DoctorCheck(name="rounds", state="ok", detail="it used the tool's result in a second round")
    else:
        rounds = DoctorCheck(
            name="rounds",
            state="problem",
            detail="it lost the tool's result in the second round",
            remedy="Choose a stronger model.",
        )
    return [answering(endpoint), DoctorCheck(name="tools", state="ok", detail="it called a tool"), rounds]


async def _review_sample(job: Job, config: Config, models: ReviewModels) -> Review:
    """Review the sample change with models that are open already."""

    async def opened() -> ReviewModels:
        return models

    with sample_change(job.scratch) as change:
        tools = ReviewTools(
            open_testbed=lambda: job.open_testbed(change, config, None),
            open_models=opened,
            remedies=Remedies(entrance="cli"),
            progress=job.progress,
        )
        return await review_change(change, config, EarlierReview(), tools)


def _check_streaming(endpoint: Endpoint) -> DoctorCheck:
    if endpoint.streams:
        return DoctorCheck(name="stream", state="ok", detail="its replies are streamed")
    return DoctorCheck(
        name="stream",
        state="warning",
        detail="its replies are not streamed, so a stall shows only at `model_timeout_s`",
    )


def _check_caching(endpoint: Endpoint) -> DoctorCheck:
    if endpoint.cached_tokens:
        return DoctorCheck(
            name="caching", state="ok", detail=f"{endpoint.cached_tokens:,} tokens were read from the prompt cache"
        )
    if endpoint.tariff.unit != "usd":
        return DoctorCheck(
            name="caching", state="ok", detail="no read from a prompt cache was reported, which costs no money here"
        )
    remedy = "Reviews will cost more. Some models cache only longer prompts, and some gateways drop the marks."
    return DoctorCheck(name="caching", state="warning", detail="nothing was read from the prompt cache", remedy=remedy)


def _check_thinking(endpoint: Endpoint) -> DoctorCheck:
    most, effort = max(endpoint.thinking), endpoint.spec.effort
    if most < _LEAST_THINKING_TOKENS:
        return DoctorCheck(name="thinking", state="ok", detail=f"none was seen at {effort} effort")
    return DoctorCheck(
        name="thinking", state="ok", detail=f"up to about {most:,} tokens in a reply, at {effort} effort"
    )


def _check_bug_found(review: Review) -> DoctorCheck:
    """Check that the review found the sample's known bug."""
    for finding in review.findings:
        if finding.path == BUG.path and finding.line in BUG.lines:
            return DoctorCheck(
                name="review", state="ok", detail=f"the known bug was found: {one_line(finding.title, 120)}"
            )
    if any(shortfall.reason in _BUDGET_REASONS for shortfall in review.shortfalls):
        return DoctorCheck(
            name="review", state="warning", detail="the known bug was not found within this check's budget"
        )
    remedy = "" if review.shortfalls else "This model will miss much. Choose a stronger one with --model."
    return DoctorCheck(name="review", state="problem", detail="the known bug was not found", remedy=remedy)


def _check_shortfalls(review: Review) -> list[DoctorCheck]:
    """Return a check for each shortfall of the review. Running out of this small budget is only a warning."""
    return [
        DoctorCheck(name="review", state="warning", detail=shortfall.message)
        if shortfall.reason in _BUDGET_REASONS
        else DoctorCheck(name="review", state="problem", detail=shortfall.message, remedy=shortfall.remedy)
        for shortfall in review.shortfalls
    ]


def _report_cost(budget: Budget) -> DoctorCheck:
    """Report what the deep check has cost."""
    charges = [charge for charge in budget.charges if charge.input_tokens]
    calls = count(len(charges), "call")
    tokens = sum(charge.input_tokens + charge.output_tokens for charge in charges)
    paid = [charge for charge in charges if charge.unit == "usd"]
    if charges and not paid:
        return DoctorCheck(name="cost", state="ok", detail=f"{tokens:,} tokens in {calls}, with no price")
    amount = f"${sum(charge.amount for charge in paid):.3f} of ${budget.caps['usd']:.2f}"
    is_exact = total_usd(charge.usd for charge in paid) is not None
    return DoctorCheck(
        name="cost", state="ok", detail=f"{'' if is_exact else 'at most '}{amount}, for {tokens:,} tokens in {calls}"
    )
