"""The items of work that a review plans, and the two ways in which one can end: done, or with a shortfall."""

from dataclasses import dataclass
from enum import StrEnum

from pullwright.llm.errors import (
    ModelError,
    ModelRefused,
    ModelUnavailable,
    OverBudget,
    OverTokenBudget,
    TooLong,
    Trouble,
)


class WorkKind(StrEnum):
    """A kind of work. The values are public, as `shortfalls[].work`."""

    SCAN = "scan"
    TESTS = "tests"
    LINTER = "linter"
    READ = "read"
    VERIFY = "verify"
    JUDGE = "judge"


class Reason(StrEnum):
    """Why some work was not done in full. The values are public, as `shortfalls[].reason`."""

    BUDGET = "budget"
    TOKEN_BUDGET = "token_budget"
    MAX_FILES = "max_files"
    UNREADABLE_FILE = "unreadable_file"
    NO_MODEL = "no_model"
    RECHECK_ONLY = "recheck_only"
    WINDOW = "window"
    UNUSABLE_REPLY = "unusable_reply"
    KEY_REFUSED = "key_refused"
    MODEL_ACCESS = "model_access"
    REFUSAL = "refusal"
    NO_QUOTA = "no_quota"
    MODEL_TIMEOUT = "model_timeout"
    MODEL_UNAVAILABLE = "model_unavailable"
    NOT_REACHED = "not_reached"
    NO_SANDBOX = "no_sandbox"
    COULD_NOT_RUN = "could_not_run"
    UNKNOWN_ECOSYSTEM = "unknown_ecosystem"
    CUT_SHORT = "cut_short"
    CUT_SHORT_AFTER_RELATED = "cut_short_after_related"
    NOT_LOADED = "not_loaded"
    UNRELATED_NOT_LOADED = "unrelated_not_loaded"
    SETUP_NOT_ALLOWED = "setup_not_allowed"
    SETUP_FAILED = "setup_failed"
    NOT_BUILT = "not_built"
    MISSING_PROGRAM = "missing_program"
    SANDBOX_LACKS = "sandbox_lacks"


# The model was not there to be asked, which says nothing about how well it reviews.
OUTAGES = frozenset(
    (Reason.KEY_REFUSED, Reason.MODEL_ACCESS, Reason.NO_QUOTA, Reason.MODEL_TIMEOUT, Reason.MODEL_UNAVAILABLE)
)
_BY_TROUBLE: dict[Trouble, Reason] = {
    "key": Reason.KEY_REFUSED,
    "login": Reason.MODEL_ACCESS,
    "workspace": Reason.MODEL_ACCESS,
    "permission": Reason.MODEL_ACCESS,
    "region": Reason.MODEL_ACCESS,
    "quota": Reason.NO_QUOTA,
    "spend_cap": Reason.NO_QUOTA,
    "timeout": Reason.MODEL_TIMEOUT,
    "silence": Reason.MODEL_TIMEOUT,
}


@dataclass(frozen=True, kw_only=True)
class WorkItem:
    """One planned item of work. `name` tells it from others of its kind, and `paths` are the files that it reads."""

    kind: WorkKind
    name: str = ""
    paths: tuple[str, ...] = ()


SCAN, TESTS, VERIFY, JUDGE = (
    WorkItem(kind=WorkKind.SCAN),
    WorkItem(kind=WorkKind.TESTS),
    WorkItem(kind=WorkKind.VERIFY),
    WorkItem(kind=WorkKind.JUDGE),
)


@dataclass(frozen=True)
class Done:
    """The ending of a work item that was done in full."""

    work: WorkItem


@dataclass(frozen=True, kw_only=True)
class Shortfall:
    """Work that was not done in full. One item can fall short in several ways.

    `message` and `remedy` are for people, and no code reads them. `paths` are the files that were left out.
    """

    work: WorkItem
    reason: Reason
    message: str
    remedy: str = ""
    paths: tuple[str, ...] = ()


Ending = Done | Shortfall


def reason_of(error: ModelError) -> Reason:
    """Return the reason that stands for a model's failure."""
    match error:
        case OverTokenBudget():
            return Reason.TOKEN_BUDGET
        case OverBudget():
            return Reason.BUDGET
        case TooLong():
            return Reason.WINDOW
        case ModelRefused():
            return Reason.REFUSAL
        case ModelUnavailable():
            return _BY_TROUBLE.get(error.trouble, Reason.MODEL_UNAVAILABLE)
    return Reason.UNUSABLE_REPLY


def stopped_by(error: ModelError, work: WorkItem, what: str, paths: tuple[str, ...] = ()) -> Shortfall:
    """Return the shortfall of work that a model's failure ended. `what` says what was not done."""
    message = f"{what}: {error.cause}"
    return Shortfall(work=work, reason=reason_of(error), message=message, remedy=error.remedy, paths=paths)
