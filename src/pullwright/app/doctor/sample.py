"""A tiny change with one known bug, for the deep check to review."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pullwright.git.change import Change
from pullwright.git.checkout import Checkout
from pullwright.git.command import Git

_BEFORE = '''\
def page_count(items, per_page):
    """Return how many pages it takes to show every item."""
    full_pages, rest = divmod(len(items), per_page)
    return full_pages + 1 if rest else full_pages


def pages(items, per_page):
    return [items[n * per_page : (n + 1) * per_page] for n in range(page_count(items, per_page))]
'''
_AFTER = '''\
def page_count(items, per_page):
    """Return how many pages it takes to show every item."""
    return len(items) // per_page


def pages(items, per_page):
    return [items[n * per_page : (n + 1) * per_page] for n in range(page_count(items, per_page))]
'''


class Place(NamedTuple):
    """A range of lines in a file."""

    path: str
    lines: range


# The last page is lost unless it is full.
BUG = Place("paging.py", range(1, 4))


@contextmanager
def sample_change(scratch: Path) -> Iterator[Change]:
    """Yield the sample change, made in a repository of its own.

    It uses `git fast-import`, which runs none of the user's hooks and signs nothing.
    """
    folder = scratch / "sample"
    folder.mkdir()
    git = Git(folder)
    git.run("init", "--quiet", "--template=", "--initial-branch=main")
    commits = (
        "commit refs/heads/main\ncommitter Pullwright <doctor@example.invalid> 0 +0000\n"
        f"data {len(message)}\n{message}\nM 644 inline {BUG.path}\ndata {len(text)}\n{text}\n"
        for message, text in (("Add paging", _BEFORE), ("Simplify page_count", _AFTER))
    )
    git.run("fast-import", "--quiet", stdin="".join(commits).encode())
    checkout = Checkout.find(folder)
    with checkout.objects(scratch / "sample-objects") as objects:
        yield checkout.change(objects, "HEAD")
