"""Why a review was not complete or ran no test, as a code that can be stored and counted, and in plain words."""

from pullwright.review.result import Review
from pullwright.review.work import Reason, WorkKind

FAILED, NO_TESTS, NOT_ASKED = "failed", "no_tests", "not_asked"
WORDS: dict[str, str] = {
    FAILED: "the review failed",
    NO_TESTS: "no tests were found for the changed code",
    NOT_ASKED: "the tests are switched off, or the change needed none",
    Reason.BUDGET: "the budget ran out",
    Reason.TOKEN_BUDGET: "the token budget ran out",
    Reason.MAX_FILES: "the change had more files than `max_files`",
    Reason.UNREADABLE_FILE: "a file could not be read",
    Reason.NO_MODEL: "no model is set up",
    Reason.RECHECK_ONLY: "only the checks were asked for",
    Reason.WINDOW: "the model's context window was too small",
    Reason.UNUSABLE_REPLY: "the model's reply could not be used",
    Reason.KEY_REFUSED: "the model's key was refused",
    Reason.MODEL_ACCESS: "the provider refused access to the model",
    Reason.REFUSAL: "the model declined to answer",
    Reason.NO_QUOTA: "the provider's quota was used up",
    Reason.MODEL_TIMEOUT: "the model did not answer in time",
    Reason.MODEL_UNAVAILABLE: "the model could not be reached",
    Reason.NOT_REACHED: "the review ended before all its work was done",
    Reason.NO_SANDBOX: "there is no sandbox",
    Reason.COULD_NOT_RUN: "the tests could not be started",
    Reason.UNKNOWN_ECOSYSTEM: "no test command is known for the code",
    Reason.CUT_SHORT: "the tests ran out of time or memory",
    Reason.CUT_SHORT_AFTER_RELATED: "only the related tests ran in time",
    Reason.NOT_LOADED: "test files could not be loaded",
    Reason.UNRELATED_NOT_LOADED: "unrelated test files could not be loaded",
    Reason.SETUP_NOT_ALLOWED: "installing the dependencies is not allowed",
    Reason.SETUP_FAILED: "installing the dependencies failed",
    Reason.NOT_BUILT: "the code could not be built",
    Reason.MISSING_PROGRAM: "a program that the tests need is missing",
    Reason.SANDBOX_LACKS: "the tests need something that the sandbox lacks",
}


def why_incomplete(review: Review) -> str:
    """Return the code of the first reason why a review is incomplete, or an empty string if there is none.

    Tests and linters count only where the gate requires them.
    """
    others = (
        shortfall for shortfall in review.shortfalls if shortfall.work.kind not in (WorkKind.TESTS, WorkKind.LINTER)
    )
    return next((shortfall.reason.value for shortfall in (*others, *review.required)), "")


def why_untested(review: Review) -> str:
    """Return the code of the reason why no test ran, or an empty string if any did."""
    if review.tests.not_run is None:
        return ""
    reasons = (shortfall.reason.value for shortfall in review.shortfalls if shortfall.work.kind is WorkKind.TESTS)
    return next(reasons, NO_TESTS if review.tests.has_none else NOT_ASKED)
