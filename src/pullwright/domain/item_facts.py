"""What is known of a thing that happened in a thread, beyond who did it and when."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

from pydantic import BeforeValidator, PlainSerializer


def _split_stored_lines(stored: object) -> object:
    return stored.splitlines() if isinstance(stored, str) else stored


@dataclass(frozen=True, kw_only=True)
class ItemFacts:
    """The details of an `ActivityItem`. Each kind of item sets a few of them, and leaves the others empty."""

    # The forge's id of a comment, a review or a workflow run, and GraphQL's id of a timeline entry.
    id: str = ""
    node: str = ""

    # Reviews and their comments. `marked_by` opened the comment's thread, with a marker like ours.
    path: str = ""
    line: int = 0
    review: str = ""
    reply_to: str = ""
    marked_by: str = ""
    verdict: str = ""
    reviewer: str = ""
    team: str = ""

    # Pushes. One that left no trace is `inferred`. A check has a `commit` too.
    before: str = ""
    commit: str = ""
    inferred: bool = False

    # Checks. Results with the same `check` replace one another, and `jobs` are those that failed.
    check: str = ""
    name: str = ""
    result: str = ""
    attempt: int = 0
    suite: str = ""
    started: str = ""
    jobs: Annotated[tuple[str, ...], BeforeValidator(_split_stored_lines)] = ()
    lacks_log: bool = False

    # Changes to the pull request itself. `method` and `reason` belong to auto-merge and the merge queue.
    draft: bool = False
    label: str = ""
    base: str = ""
    method: str = ""
    reason: str = ""

    # A request from the web app. The answer to one that `is_public` is posted on the forge.
    verb: str = ""
    argument: str = ""
    is_public: bool = False

    def updated_by(self, other: Self) -> Self:
        """Return these facts together with those that `other` has set."""
        return replace(self, **{name: value for name, value in vars(other).items() if value})


def _as_stored(facts: ItemFacts) -> dict[str, str]:
    """Return the facts that are set, each as text, which is how every release stores them."""
    texts = {"jobs": "\n".join(facts.jobs)} | {name: "true" for name, value in vars(facts).items() if value is True}
    return {name: texts.get(name, str(value)) for name, value in vars(facts).items() if value}


StoredItemFacts = Annotated[ItemFacts, PlainSerializer(_as_stored)]
NO_FACTS = ItemFacts()
