"""Has a model write a change's title and description. What the tests showed is added by our code."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from pullwright.domain.text import decode, keep_ends, one_line, printable, whole_paragraphs
from pullwright.git.change import Change
from pullwright.llm.chat import Prompt
from pullwright.llm.cost.budget import Allowance
from pullwright.llm.model import Model
from pullwright.llm.prompts import Fence, titled
from pullwright.llm.tool_use.loop import Task, run_task
from pullwright.review.prompting import prompt
from pullwright.review.report.wording import tests_line
from pullwright.review.result import Review

_LONGEST_DIFF = 120_000
_SHORTEST_PART = 400


class _Written(BaseModel):
    """Give the title and the description."""

    title: str = Field(min_length=1, max_length=200)
    body: str = Field(min_length=1, max_length=4000)


@dataclass(frozen=True, kw_only=True)
class Description:
    """A change's title and description. `title` and `body` are a model's words, and `tests` are ours."""

    title: str
    body: str
    tests: str


async def describe(model: Model, change: Change, checked: Review) -> Description:
    """Describe a change whose checks have run. Raises a ModelError."""
    fence = Fence()
    tests = f"{tests_line(checked.tests)}."
    room = min(_LONGEST_DIFF, model.window_bytes() // 2, model.input_tokens_for(0.5))
    failures = "\n".join(finding.title for finding in checked.findings if finding.found_by == "tests")
    parts = {
        "What the author says of the change": change.description and fence(whole_paragraphs(change.description, 6000)),
        "The change": fence(_diff(change, checked, room)),
        "The tests": fence(f"{tests}\n{failures}"),
    }
    messages = [Prompt(titled(parts.items()))]
    written = await run_task(
        model,
        Task(
            system=prompt("describe"),
            prompts=messages,
            answer_name="description",
            answer=_Written,
            allowance=Allowance(role="turn"),
            share=0.9,
        ),
    )
    return Description(title=one_line(written.title, 120), body=printable(written.body).strip(), tests=tests)


def _diff(change: Change, checked: Review, room: int) -> str:
    """List every changed file, and show the diffs of those that are not ignored. Each gets a share of the room."""
    git, trees = change.head.objects.git, (change.base.id, change.head.id)
    parts = [keep_ends(decode(git.run("diff-tree", "-r", "-M", "--stat=200", *trees)), room // 4)]
    counted = {file.path for file in checked.files if file.counts}
    files = sorted((file for file in change.files if file.path in counted and file.hunks), key=lambda file: file.size)
    room -= len(parts[0])
    for index, file in enumerate(files):
        if room < _SHORTEST_PART:
            parts.append(f"[The diffs of {len(files) - index} more files are left out.]")
            break
        rows = "\n".join(f"{row.sign}{row.text}" for hunk in file.hunks for row in hunk.rows())
        share = max(_SHORTEST_PART, room // (len(files) - index))
        parts.append(f"### {file.path}\n{keep_ends(printable(rows), share)}")
        room -= len(parts[-1])
    return printable("\n\n".join(parts))
