"""The errors that reach a user. Each names its cause and, where there is one, the remedy."""


class PullwrightError(Exception):
    """An expected failure. `cause` says what went wrong, and `remedy` what the user can do about it."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}\n{remedy}" if remedy else cause)
        self.cause = cause
        self.remedy = remedy


class UsageError(PullwrightError):
    """The command's arguments cannot be acted on."""


class ConfigError(PullwrightError):
    """A config or settings file is wrong."""


class LimitError(PullwrightError):
    """The input exceeds a stated limit."""


class GitError(PullwrightError):
    """Git is missing, or a git command failed."""


class Unreachable(GitError):
    """Git could not reach the remote. That may be temporary."""


class Cancelled(PullwrightError):
    """The job was stopped from outside."""

    def __init__(self, cause: str = "It was stopped before it finished.", remedy: str = "") -> None:
        super().__init__(cause, remedy)


class ForgeError(PullwrightError):
    """GitHub could not be reached, or refused."""


class Forbidden(ForgeError):
    """The token may not do this, or the thing is not there: GitHub answers both alike."""


class NotFound(Forbidden):
    """GitHub answered with 404."""


class Unauthorized(ForgeError):
    """The token is wrong or has expired."""


class RateLimited(ForgeError):
    """GitHub wants no more requests for `wait_s` seconds."""

    def __init__(self, cause: str, remedy: str = "", wait_s: float = 0) -> None:
        super().__init__(cause, remedy)
        self.wait_s = wait_s


class Rejected(ForgeError):
    """GitHub found fault with what we sent."""


def first_error(error: BaseException) -> BaseException:
    """Return the first error inside an exception group, as concurrent tasks raise them, or else the error itself."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
