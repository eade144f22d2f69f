"""Why a model gave no answer, split by what the caller can do about it."""

from typing import Literal

from pullwright.domain.errors import PullwrightError

Trouble = Literal[
    # Trying again may help. An HTTP 503, for example, is "temporary".
    "temporary",
    "rate_limit",
    "timeout",
    "silence",
    # Asking in another way may help.
    "window",
    "output_limit",
    "no_tools",
    "needs_responses",
    "parameter",
    # It belongs to this one request.
    "refusal",
    # Only the operator can help.
    "quota",
    "spend_cap",
    "key",
    "login",
    "workspace",
    "permission",
    "region",
    "wrong_name",
    "wrong_address",
    "rejected",
]


class ModelError(PullwrightError):
    """A model gave no usable answer, so the stage that asked cannot finish."""


class OverBudget(ModelError):
    """A call's worst case does not fit in what is left of the cap."""


class OverTokenBudget(OverBudget):
    """A call does not fit in the cap on tokens, which applies to models that have no price."""


class TooLong(ModelError):
    """The prompt exceeds the model's context window. It must be made smaller before it is sent again."""


class Unusable(ModelError):
    """The model answered, but with nothing that we can use."""


class NoTools(ModelError):
    """The server cannot call tools."""


class ModelRefused(ModelError):
    """The provider refused one request on safety grounds. It may well answer the next."""


class ModelUnavailable(ModelError):
    """This model will not answer in this job. Another might."""

    def __init__(self, cause: str, remedy: str, trouble: Trouble) -> None:
        super().__init__(cause, remedy)
        self.trouble = trouble


class Failure(Exception):
    """One failed request to a provider, which may still be retried.

    `trouble` is the kind of failure, and `words` is the error's text. `maybe_billed` is true where the provider may
    have done the work. `wrote_nothing` means that the server itself ended its stream with an error, before any of the
    answer.
    """

    def __init__(
        self,
        trouble: Trouble,
        words: str,
        *,
        maybe_billed: bool,
        wrote_nothing: bool = False,
        retry_after_s: float | None = None,
    ) -> None:
        super().__init__(words)
        self.trouble = trouble
        self.words = words
        self.retry_after_s = retry_after_s
        self.maybe_billed = maybe_billed
        self.wrote_nothing = wrote_nothing
