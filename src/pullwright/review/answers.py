"""The shapes of the models' answers. Docstrings and descriptions here are sent to the model."""

from typing import Literal

from pydantic import BaseModel, Field

from pullwright.domain.findings import Severity


class Suspicion(BaseModel):
    path: str
    line: int = Field(description="The quote's line in the head.")
    quote: str = Field(description="The one line most at fault, copied exactly, without its number.")
    title: str = Field(min_length=1, description="What goes wrong, in under 80 characters.")
    trigger: str = Field(description="The input or state that sets it off, as a plain statement.")
    harm: str = Field(description="What then happens and why, and what to look up if you are unsure.")
    severity: Severity = Field(description="If it is true.")
    rule: str | None = Field(None, description="The id of the `[rule ID]` that it breaks, if any.")


class Suspicions(BaseModel):
    """End the find stage with what you suspect."""

    summary: str = Field(description="What the whole change does, in one or two plain sentences. No verdict.")
    suspicions: list[Suspicion]
    rules_used: list[str] = Field([], description="The id of each `[rule ID]` that made you leave something out.")


class Edit(BaseModel):
    path: str
    quote: str = Field(description="Whole lines of the head, enough of them to occur only once in the file.")
    replacement: str


class Grade(BaseModel, coerce_numbers_to_str=True):
    suspicion: int | None = Field(None, description="Its number. Omit it for a defect that you add.")
    reason: str = Field(description="What settles it, in one or two sentences. The author of the change reads this.")
    # Our code does not read these two. A model that has stated them grades more steadily.
    reach: Literal["ordinary", "unusual"] | None = None
    harm: Literal["severe", "broken", "slight"] | None = None
    grade: Literal["finding", "minor", "wrong"]
    severity: Severity | None = None
    same_as: str | None = Field(None, description="Another suspicion or a known finding with this cause: 3, or K1.")
    area: Literal["correctness", "security", "maintainability"] | None = None
    relied_on: list[str] = Field([], description="Other code that shows it, as path:first-last.")
    path: str | None = None
    line: int | None = None
    quote: str | None = None
    title: str | None = None
    trigger: str | None = None
    replacement: str | None = Field(None, description="Code to put in place of exactly the quoted lines.")
    more_edits: list[Edit] = Field([], description="Other places that must change together with the replacement.")
    proof_path: str | None = Field(None, description="Path of a new test file that fails because of this.")
    proof_code: str | None = Field(None, description="That file's text. Omit it if try_proof ran this proof_path.")
    rule: str | None = Field(None, description="The id of the `[rule ID]` that it breaks or that excuses it.")


class Grades(BaseModel):
    """End the verify stage with a grade for every suspicion."""

    grades: list[Grade]


class Verdict(BaseModel):
    """Give your judgement of the review."""

    reason: str = Field("", description="One or two sentences.")
    suspicions: list[Suspicion] = Field([], description="Defects that the review missed, or wrongly let go.")
    duplicates: list[list[int]] = Field([], description="Groups of findings, by number, that one edit would mend.")
    score: float = Field(ge=0, le=1)
    look_at: list[str] = Field([], description="Up to three things for a person to check, each with path:line.")


class Recheck(BaseModel):
    """Say which earlier findings are fixed."""

    reason: str = Field("", description="One sentence for each finding.")
    fixed: list[int]
