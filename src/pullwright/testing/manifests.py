"""Reading a tree's manifests. They may be a stranger's, so nothing here raises for what a file holds."""

import configparser
import json
import posixpath
import re
import tomllib
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

from pullwright.domain.paths import folders_of, is_within
from pullwright.git.objects import Tree
from pullwright.testing.workflows import CiJob, job_for, read_jobs, steps_matching

T = TypeVar("T")

MOST_PROJECTS = 300
_NOT_OWN = re.compile(r"(?:^|/)(?:node_modules|vendor|third_party|site-packages|\.yarn|\.venv)/")
# A manifest in one of these is data for the tests of the project around it.
_TEST_DATA = re.compile(r"(?:^|/)(?:(?:fixtures?|__fixtures__|testdata)/|(?:tests?|__tests__)/.)")


class Manifests:
    """Reads the files that describe a tree's projects. A file that is missing or malformed reads as empty.

    `paths` lists the repository's own files, without vendored or installed packages.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.paths = [path for path in tree.entries if not _NOT_OWN.search(path)]
        self._test_steps: dict[str, list[tuple[int, int]]] = {}
        self._texts: dict[str, str] = {}

    @cached_property
    def jobs(self) -> list[CiJob]:
        """The jobs of the repository's GitHub workflows that may run tests."""
        return read_jobs(self.paths, self.text)

    def job(self, folder: str, runs_tests: str) -> CiJob:
        """Return the CI job that runs the folder's tests, with a command that matches a pattern, or an empty job."""
        if runs_tests not in self._test_steps:
            self._test_steps[runs_tests] = steps_matching(self.jobs, re.compile(runs_tests))
        return job_for(self.jobs, folder, self._test_steps[runs_tests])

    def folders_with(self, name: str) -> list[str]:
        """List the folders of the repository's own projects that hold a file whose name matches, outermost first."""
        pattern = re.compile(name)
        folders = {
            folder for folder, _, file in (path.rpartition("/") for path in self.paths) if pattern.fullmatch(file)
        }
        own = (folder for folder in folders if not _TEST_DATA.search(f"{folder}/"))
        return sorted(own, key=lambda folder: (len(folder), folder))[:MOST_PROJECTS]

    def files_in(self, folder: str) -> list[str]:
        """List the repository's own files in a folder, at any depth."""
        return [path for path in self.paths if path.startswith(f"{folder}/")] if folder else self.paths

    def has(self, folder: str, name: str) -> bool:
        return join(folder, name) in self.tree.entries

    def nearest(self, folder: str, *names: str) -> str | None:
        """Return the path of the first of these files in the folder, or else in the nearest folder above it."""
        paths = (join(above, name) for above in upwards(folder) for name in names)
        return next((path for path in paths if path in self.tree.entries), None)

    def text(self, path: str) -> str:
        """Return a file's text, following links, without a byte order mark, CRLF line endings or NULs."""
        if path not in self._texts:
            text = self.tree.text(self.tree.follow(path) or "")
            self._texts[path] = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\0", "")
        return self._texts[path]

    def json(self, path: str) -> object:
        with suppress(ValueError, RecursionError):
            return json.loads(self.text(path))
        return None

    def toml(self, path: str) -> object:
        with suppress(ValueError, RecursionError):
            return tomllib.loads(self.text(path))
        return None

    def ini(self, path: str) -> dict[str, dict[str, str]]:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(configparser.Error, AttributeError):
            parser.read_string(self.text(path))
            return {name: dict(parser[name]) for name in parser.sections()}
        return {}


def dig(document: object, kind: type[T], *keys: str) -> T:
    """Return the value that `keys` lead to in nested dictionaries, or an empty `kind` if no such value is there."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, kind) else kind()


def strings(values: Any) -> list[str]:
    """Return the strings among `values`."""
    return [value for value in values if isinstance(value, str)]


def join(folder: str, name: str) -> str:
    """Join and normalise a path within the repository. The root is the empty string."""
    path = posixpath.normpath(posixpath.join(folder, name))
    return "" if path == "." else path


def relative(path: str, folder: str) -> str:
    """Return a path of the repository as seen from `folder`."""
    if not folder or path.startswith(f"{folder}/"):
        return path.removeprefix(f"{folder}/") or "."
    return posixpath.relpath(f"/{path}", f"/{folder}")


def upwards(folder: str) -> list[str]:
    """List a folder and those above it, ending with the root."""
    return [*reversed(folders_of(f"{folder}/")), ""] if folder else [""]


def outermost(folders: list[str]) -> list[str]:
    """Return the folders that lie within none of the others."""
    return [folder for folder in folders if not any(is_within(folder, outer) for outer in folders if outer != folder)]


def innermost(path: str, folders: list[str]) -> str | None:
    """Return the deepest of the folders that holds `path`, or None if none does."""
    return max((folder for folder in folders if is_within(path, folder)), key=len, default=None)
