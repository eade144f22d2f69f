"""The shapes of the models' answers. Docstrings and descriptions here are sent to the model."""

from typing import Literal

from pydantic import BaseModel, Field

from pullwright.domain.findings import Severity


class Claim(BaseModel):
    path: str
    line: int = Field(description="The quote's first line in the head.")
    quote: str = Field(description="The faulty lines, copied exactly from the head, without line numbers.")
    severity: Severity
    title: str = Field(min_length=1, description="What goes wrong, in under 80 characters.")
    trigger: str = Field(description="The concrete input or state that sets it off.")
    body: str = Field(description="What then happens and why, in one to three sentences.")
    replacement: str | None = Field(None, description="Code to put in place of exactly the quoted lines.")
    proof_path: str | None = Field(None, description="Path of a new test file that fails because of this.")
    proof_code: str | None = Field(None, description="That file's text. Omit it if try_proof ran this proof_path.")
    rule: str | None = Field(None, description="The id of the `[rule ID]` that it breaks, if any.")


class Report(BaseModel):
    """Finish with your findings. An empty list is a good answer."""

    findings: list[Claim]
    rules_used: list[str] = Field([], description="The id of each `[rule ID]` that made you leave something out.")


class Decision(BaseModel):
    finding: int
    reason: str = Field("", description="One sentence.")
    action: Literal["keep", "drop", "merge"]
    into: int | None = Field(None, description="For merge: the finding that stays.")
    add: str | None = Field(None, description="For merge: one sentence to add to the finding that stays.")
    severity: Severity | None = Field(None, description="Only to correct it.")


class Reflection(BaseModel):
    """Give a decision on every candidate, and the review's summary."""

    decisions: list[Decision]
    summary: str


class Verdict(BaseModel):
    """Give your judgement of the review."""

    reason: str = Field("", description="One or two sentences.")
    score: float = Field(ge=0, le=1)
    look_at: list[str] = Field([], description="Up to three things for a person to check, each with path:line.")
    send_back: str | None = Field(None, description="What a second attempt must do. Omit unless one would help.")


class Recheck(BaseModel):
    """Say which earlier findings are fixed."""

    reason: str = Field("", description="One sentence for each finding.")
    fixed: list[int]
