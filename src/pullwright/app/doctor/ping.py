"""The quick check of a model: one short request."""

from pullwright.app.doctor.check import DoctorCheck, problem
from pullwright.app.settings import settings_path
from pullwright.domain.errors import PullwrightError
from pullwright.llm.chat import Prompt, Request
from pullwright.llm.cost.budget import Allowance, Budget
from pullwright.llm.endpoint import Endpoint
from pullwright.llm.errors import OverBudget
from pullwright.llm.explanations import how_to_set_a_price
from pullwright.llm.spec import ModelSpec

_PING_USD = 0.05
_PING_TOKENS = 5000
# The review's own instructions and tools take about 3,000 tokens, and its answer needs room too.
_SMALLEST_USEFUL_WINDOW = 16_000


async def ping(spec: ModelSpec) -> DoctorCheck:
    """Send a model one short request, with no pause between retries, and report whether it answers."""

    async def no_wait(_: float) -> None:
        pass

    endpoint = Endpoint(spec, Budget(usd=_PING_USD, tokens=_PING_TOKENS), no_wait)
    try:
        await endpoint.prepare()
        # This request fits any window, whatever room a review would keep free.
        window = endpoint.window
        endpoint.window = max(window, _PING_TOKENS)
        await endpoint.send(
            Request(system="Answer in one word.", messages=(Prompt("Say ok."),)), Allowance(role="doctor"), want=0
        )
        endpoint.window = window
    except OverBudget:
        return too_expensive(endpoint)
    except PullwrightError as error:
        return problem("model", error)
    finally:
        await endpoint.close()
    return answering(endpoint)


def answering(endpoint: Endpoint) -> DoctorCheck:
    """Return the check for a model that answers, with a warning if its window or its price would hinder reviews."""
    spec, tariff = endpoint.spec, endpoint.tariff
    if endpoint.window < _SMALLEST_USEFUL_WINDOW:
        detail = f"{spec} answers, but its window of {endpoint.window:,} tokens holds little of a change"
        return DoctorCheck(
            name="model",
            state="warning",
            detail=detail,
            remedy="Raise it to 32,768 (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: -c).",
        )
    if tariff.is_upper_bound:
        return DoctorCheck(
            name="model",
            state="warning",
            detail=f"{spec} answers; it has no known price",
            remedy=how_to_set_a_price(spec),
        )
    if tariff.unit == "usd" or tariff.is_free:
        return DoctorCheck(name="model", state="ok", detail=f"{spec} answers")
    remedy = f"To see costs, give its `price` under `models` in {settings_path()}."
    return DoctorCheck(
        name="model",
        state="ok",
        detail=f"{spec} answers; it has no known price, so `budget_tokens` caps it",
        remedy=remedy,
    )


def too_expensive(endpoint: Endpoint) -> DoctorCheck:
    """Return the check for a model that costs too much to try within the doctor's budget."""
    remedy = how_to_set_a_price(endpoint.spec) if endpoint.tariff.is_upper_bound else ""
    return DoctorCheck(
        name="model",
        state="problem",
        detail=f"{endpoint.spec} could not be tried, as that could exceed this check's budget",
        remedy=remedy,
    )
