"""What a job can be asked to do. The server stores these as JSON, so a new field needs a default."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from pullwright.autofix.switch import Round
from pullwright.domain.turns import RequestOrigin

CommandVerb = Literal["stop", "help", "autofix", "remember", "accept", "forget", "rules", "refuse"]


@dataclass(frozen=True, kw_only=True)
class ReviewRequest:
    """A request to review a pull request's head.

    If the `cause` is `push`, `commit` names what was pushed, unless only the base has changed (`is_new_base`). The
    cause `rework` means that a finding was dismissed, so the check must be worked out again.
    """

    type: Literal["review"] = "review"
    cause: Literal["asked", "opened", "push", "rework"] = "asked"
    full: bool = False
    checks_only: bool = False
    by_label: bool = False
    commit: str = ""
    is_new_base: bool = False


@dataclass(frozen=True, kw_only=True)
class OverrideRequest:
    """A request to make the check on a pull request's head pass, whatever the review found."""

    type: Literal["override"] = "override"
    reason: str


@dataclass(frozen=True, kw_only=True)
class DescribeRequest:
    """A request to describe a pull request in one section of its body."""

    type: Literal["describe"] = "describe"


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    """A request to answer what was said, with a fix if the asker may have one."""

    type: Literal["turn"] = "turn"
    may_fix: bool


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest:
    """A request to deliver the held fix that has this id."""

    type: Literal["approve"] = "approve"
    fix: str


@dataclass(frozen=True, kw_only=True)
class RoundRequest:
    """A request to run one round of auto-fix."""

    type: Literal["round"] = "round"
    round: Round


@dataclass(frozen=True, kw_only=True)
class OutcomeRequest:
    """A request to find out what has become of a pull request's findings. Nothing is posted."""

    type: Literal["outcomes"] = "outcomes"


@dataclass(frozen=True, kw_only=True)
class CommandRequest:
    """A request to carry out a command that needs no model. `refuse` tells a stranger that the day's turns are used."""

    type: Literal["command"] = "command"
    verb: CommandVerb
    argument: str = ""


JobRequest = (
    ReviewRequest
    | OverrideRequest
    | DescribeRequest
    | TurnRequest
    | ApprovalRequest
    | RoundRequest
    | OutcomeRequest
    | CommandRequest
)


@dataclass(frozen=True, kw_only=True)
class Trigger:
    """A request, and who made it.

    `workflow` names the Action's workflow that would act on the same comment, if the repository has it.
    """

    request: JobRequest
    # Stored jobs have it under this key.
    origin: Annotated[RequestOrigin, Field(alias="ask")]
    workflow: Literal["review", "fix"] | None = None

    @property
    def kind(self) -> str:
        """Return one word for the request, for logs and for the jobs' table."""
        match self.request:
            case CommandRequest(verb=verb):
                return verb
            case ReviewRequest(cause="push" | "rework" as cause):
                return cause
        return self.request.type

    @property
    def is_asked_for(self) -> bool:
        """Whether a person asked for it, and not an event that we act on by ourselves."""
        if isinstance(self.request, ReviewRequest):
            return self.request.cause == "asked"
        return not isinstance(self.request, RoundRequest | OutcomeRequest)

    @property
    def counts_for_stranger(self) -> bool:
        """Whether a stranger asked for it, so that it counts against the limits on strangers."""
        return self.is_asked_for and not self.origin.is_writer

    @property
    def is_for_a_new_base(self) -> bool:
        return isinstance(self.request, ReviewRequest) and self.request.is_new_base

    @property
    def is_by_label(self) -> bool:
        return isinstance(self.request, ReviewRequest) and self.request.by_label

    @property
    def gets_reactions(self) -> bool:
        """Whether to mark the asking comment with 👀 and 🚀. Requests that seldom lead to a post are not marked."""
        return self.kind not in ("push", "rework", "outcomes", "refuse") and not self.origin.is_local


def request_for(verb: str, argument: str) -> JobRequest:
    """Return what a command asks for. Any word that is no command starts a turn."""
    match verb:
        case "review":
            return ReviewRequest(full=argument.lower() == "full")
        case "override":
            return OverrideRequest(reason=argument)
        case "describe":
            return DescribeRequest()
        case "approve":
            return ApprovalRequest(fix=argument.lower())
        case "remember":
            return CommandRequest(verb="remember", argument=argument)
        case "stop" | "help" | "autofix" | "accept" | "forget" | "rules" | "refuse":
            return CommandRequest(verb=verb, argument=argument.lower())
    return TurnRequest(may_fix=verb != "ask")
