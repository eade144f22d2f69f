"""Why a model gave no answer, split by what the caller can do about it."""

import re
from typing import Literal

from pullwright.domain.errors import PullwrightError

Trouble = Literal["passing", "timeout", "quota", "key", "window", "no_tools", "parameter", "refused"]

_QUOTA = re.compile(r"insufficient[_ ](?:quota|credits|balance)|credit balance|exceeded your current quota")
_WINDOW = re.compile(
    r"context[_ ](?:length|size|window|limit)|prompt is too long|too many (?:input )?tokens|input is too long"
    r"|request too large|request_too_large"
)
_NO_TOOLS = re.compile(
    r"support(?:s|ing)? (?:for )?(?:tool|function)(?:s| use| call)|requires --(?:jinja|enable-auto-tool-choice)"
    r"|\b(?:tools?|function calling)['\"`]? (?:use |calling |param\w* )?(?:is |are )?(?:not supported|unsupported)"
    r"|(?:unsupported|unknown|unrecognized)[\w ]{0,30}:? \[?['\"`]?tools\b"
)
_PARAMETER = re.compile(
    r"unsupported|not support|unknown|unrecognized|unexpected|not permitted|not allowed|param|argument|thinking"
)


class ModelError(PullwrightError):
    """The stage that asked cannot finish."""


class OverBudget(ModelError):
    """A call's worst case does not fit in what is left of the cap."""


class OverTokenBudget(OverBudget):
    """The cap that was reached is the one on tokens, which holds for models that have no price."""


class TooLong(ModelError):
    """The prompt passes the model's window. It must be made smaller before it is sent again."""


class Unusable(ModelError):
    """The model answered, but with nothing that we can use."""


class NoTools(ModelError):
    """The server cannot call tools."""


class Failure(Exception):
    """One failed request. `maybe_billed` is true where the provider may have done the work."""

    def __init__(self, trouble: Trouble, words: str, *, retry_after_s: float | None, maybe_billed: bool) -> None:
        super().__init__(words)
        self.trouble = trouble
        self.words = words
        self.retry_after_s = retry_after_s
        self.maybe_billed = maybe_billed


def classify(status: int, body: str) -> Trouble:
    """Servers agree on few status codes, so their words count too."""
    body = body.lower()
    if status == 402 or _QUOTA.search(body):
        return "quota"
    if status in (401, 403):
        return "key"
    # A rate limit may speak of too many tokens, too.
    if status == 429 and "request too large" not in body:
        return "passing"
    if status == 413 or _WINDOW.search(body):
        return "window"
    if _NO_TOOLS.search(body):
        return "no_tools"
    if status in (408, 409) or status >= 500:
        return "passing"
    return "parameter" if status in (400, 422) and _PARAMETER.search(body) else "refused"
