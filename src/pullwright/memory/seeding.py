"""Seeding an agent: turning the profile and repositories that its owner has selected into facts to remember."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict

from pydantic import BaseModel

from pullwright.domain.accounts import Catalog, Selection
from pullwright.domain.errors import PullwrightError
from pullwright.domain.memories import LONGEST_MEMORY, Memory
from pullwright.domain.secrets import redact
from pullwright.domain.text import one_line
from pullwright.llm.chat import Prompt
from pullwright.llm.cost.budget import Allowance
from pullwright.llm.errors import ModelError, Unusable
from pullwright.llm.model import Model
from pullwright.llm.prompts import Fence, template, titled
from pullwright.llm.tool_use.loop import Task, run_task
from pullwright.memory.consent import SOURCE

MOST_KEYS, MOST_FACTS, LONGEST_README = 12, 20, 8000
_WORKING_FACTS = 5


class NotOffered(PullwrightError):
    """The selection names a repository that is not in the catalog, or a README without its repository."""

    def __init__(self, rejected: Sequence[str]) -> None:
        super().__init__(
            f"These cannot be read: {', '.join(rejected)}.",
            "Tick only repositories in the catalog, and a README only with its repository.",
        )
        self.rejected = list(rejected)


class NoFacts(PullwrightError):
    """A model answered, but with nothing usable."""


class NoAnswer(PullwrightError):
    """No model answered. `tried` names those that were asked."""

    def __init__(self, cause: str, remedy: str, tried: Sequence[str] = ()) -> None:
        super().__init__(cause, remedy)
        self.tried = list(tried)


class Facts(BaseModel):
    """Give the facts, the most useful first."""

    facts: list[str]


def within(catalog: Catalog, asked: Selection) -> Selection:
    """Check a selection against the catalog, and return it in the catalog's spelling and without repeats.

    Raises NotOffered.
    """
    offered = {repo.key.lower(): repo.key for repo in catalog.repos}
    ticked = offered.keys() & map(str.lower, asked.repos)
    rejected = [key for key in dict.fromkeys((*asked.repos, *asked.readmes)) if key.lower() not in ticked]
    if rejected:
        raise NotOffered(rejected)
    repos = tuple(dict.fromkeys(offered[key.lower()] for key in asked.repos))
    readmes = tuple(dict.fromkeys(offered[key.lower()] for key in asked.readmes))
    return Selection(profile=asked.profile, repos=repos, readmes=readmes)


def material(catalog: Catalog, selection: Selection, readmes: Mapping[str, str]) -> str:
    """Return all that the model is told about the owner: the selected profile, repositories and READMEs."""
    fence = Fence()
    parts = [("Profile", fence(_lines(asdict(catalog.profile))))] if selection.profile else []
    for repo in catalog.repos:
        if repo.key in selection.repos:
            facts = _lines(asdict(repo) | {"topics": ", ".join(repo.topics)})
            # Cut after redacting, so that half a secret cannot slip through.
            readme = redact(readmes.get(repo.key, ""))[:LONGEST_README]
            parts.append(("Repository", fence(facts + (readme and f"\nREADME:\n{readme}"))))
    return titled(parts)


async def distil(model: Model, material: str, check: Callable[[], None]) -> list[str]:
    """Have a model reduce the material to facts about the owner.

    The model and its fallbacks are asked in turn, and `check` is called before each. Raises NoFacts or NoAnswer.
    """
    system = template("pullwright.memory", "distil").substitute(most=MOST_FACTS, longest=LONGEST_MEMORY).strip()
    task = Task(
        system=system,
        prompts=[Prompt(material)],
        answer_name="facts",
        answer=Facts,
        allowance=Allowance(role="seed"),
        share=0.5,
    )
    failures: list[ModelError] = []
    for endpoint in model.endpoints:
        check()
        try:
            if facts := usable((await run_task(model.only(endpoint), task)).facts):
                return facts
            failures.append(Unusable(f"{endpoint.spec} found no fact", "Tick more, such as a README."))
        except ModelError as error:
            failures.append(error)
    cause = "; ".join(dict.fromkeys(failure.cause for failure in failures))
    if answered := [failure for failure in failures if isinstance(failure, Unusable)]:
        raise NoFacts(f"{cause}.", answered[0].remedy)
    raise NoAnswer(f"{cause}.", failures[0].remedy, [str(endpoint.spec) for endpoint in model.endpoints])


def usable(facts: Iterable[str]) -> list[str]:
    """Return the facts as single lines with secrets redacted, without blank ones and repeats, up to `MOST_FACTS`."""
    lines = (one_line(redact(fact), LONGEST_MEMORY) for fact in facts)
    return list({line.casefold(): line for line in lines if any(map(str.isalnum, line))}.values())[:MOST_FACTS]


def as_memories(facts: Sequence[str], handle: str, selection: Selection, now: float, stamp: str) -> list[Memory]:
    """Return the facts as memories. Their salience falls with their rank, and the first few are in the working tier."""
    context = {"source": SOURCE, "handle": handle, "seeded_at": stamp, "selection": asdict(selection)}
    return [
        Memory(
            id=secrets.token_hex(8),
            text=fact,
            type="reference",
            tags=("github", SOURCE),
            salience=(70 - rank) / 100,
            tier="working" if rank < _WORKING_FACTS else "recall",
            context=context | {"rank": rank},
            created_at=now,
        )
        for rank, fact in enumerate(facts)
    ]


def _lines(facts: Mapping[str, object]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in facts.items() if value)
