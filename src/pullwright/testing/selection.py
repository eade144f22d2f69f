"""Which suites a change can affect, and which of its code no suite runs."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from pullwright.domain.configuration.schema import Tests
from pullwright.domain.paths import is_prose, is_source, is_within, stem
from pullwright.git.change import Change
from pullwright.git.objects import Tree
from pullwright.testing.definitions import ProjectDefinition
from pullwright.testing.discovery import find_projects
from pullwright.testing.ecosystems.known import ECOSYSTEMS, ecosystem_of

# Tests of any language may run these, so they count as data.
SCRIPT_SUFFIXES = (".sh", ".bash", ".zsh", ".ps1", ".sql", ".tf")
_MOST_NAMES = 50
_MOST_MATCHES = 1000


@dataclass(frozen=True, kw_only=True)
class SuiteSelection:
    """The suites to run for a change, and the changed code that no suite covers.

    `suites` are those of the `projects` that the change can affect. No suite runs the `untested` source files.
    """

    projects: tuple[ProjectDefinition, ...]
    suites: tuple[ProjectDefinition, ...]
    untested: tuple[str, ...]
    is_all_untested: bool


def projects_of(change: Change, rules: Tests) -> list[ProjectDefinition]:
    """List the head's projects. Where the change leaves a project without tests, the base's suite is kept for it."""
    at_head = find_projects(change.head, rules)
    tested = {(project.path, project.ecosystem) for project in at_head if project.runner}
    lost = [
        project
        for project in find_projects(change.base, rules)
        if project.runner and (project.path, project.ecosystem) not in tested
        if any(is_within(path, project.path) for path in change.head.entries)
        and not any(is_within(path, project.path) and ecosystem is project.ecosystem for path, ecosystem in tested)
    ]
    replaced = {(project.path, project.ecosystem) for project in lost}
    return [*(project for project in at_head if (project.path, project.ecosystem) not in replaced), *lost]


def select(change: Change, rules: Tests) -> SuiteSelection:
    """Choose the suites that a change can affect, and list its source files that no suite runs."""
    projects = projects_of(change, rules) if rules.enabled and change.files else []
    paths = list(dict.fromkeys(path for file in change.files for path in (file.path, file.old_path)))
    suites = affected(projects, paths, change.head)
    code = [
        path for path in paths if is_source(path) and not path.endswith(SCRIPT_SUFFIXES) and path in change.head.entries
    ]
    untested = [path for path in code if not _suites_running(projects, path)]
    return SuiteSelection(
        projects=tuple(projects),
        suites=tuple(suites),
        untested=tuple(untested),
        is_all_untested=bool(code) and code == untested,
    )


def affected(projects: Sequence[ProjectDefinition], paths: Sequence[str], tree: Tree) -> list[ProjectDefinition]:
    """List the suites that edits to these files can affect. Docs and workflows count only if nothing else changed."""
    significant = [path for path in paths if not is_prose(path) and not path.startswith(".github/")]
    chosen: set[int] = set()  # Projects cannot be hashed, so this holds their ids.
    unowned = []
    for path in significant or paths:
        suites = (
            _suites_running(projects, path) or _suites_installed_by(projects, path) or _suites_holding(projects, path)
        )
        chosen.update(map(id, suites))
        if not suites and significant and not ecosystem_of(path):
            unowned.append(path)
    chosen.update(map(id, _outer_suites_using(projects, significant, tree, chosen)))
    # A file that lies in no suite, such as a shared schema, matters to those that name it.
    names = sorted({posixpath.basename(path) for path in unowned})[:_MOST_NAMES]
    if names and any(project.runner and id(project) not in chosen for project in projects):
        for path in {match.path for match in tree.grep(names, flags=("-F",), limit=_MOST_MATCHES).matches}:
            if not is_prose(path):
                chosen.update(map(id, _suites_running(projects, path) or _suites_holding(projects, path)))
    return [project for project in projects if id(project) in chosen]


def owner(projects: Sequence[ProjectDefinition], path: str) -> ProjectDefinition | None:
    """Return the suite that would run a test file."""
    return next((suite for suite in _suites_running(projects, path) if is_within(path, suite.path)), None)


def _outer_suites_using(
    projects: Sequence[ProjectDefinition], paths: Sequence[str], tree: Tree, chosen: set[int]
) -> list[ProjectDefinition]:
    """List the outer suites whose own code names an edited file of a nested project, or that project's folder."""
    outer_suites = []
    for suite in (project for project in projects if project.runner and id(project) not in chosen):
        edited = [path for path in paths if is_within(path, suite.path) and suite.runs_code_in(path)]
        owners = {path: inner for path in edited if (inner := owner(projects, path))}
        names = {name for path, inner in owners.items() for name in (stem(path), posixpath.basename(inner.path))} - {""}
        if not names:
            continue
        inner_folders = list(dict.fromkeys(inner.path for inner in owners.values() if inner.path != suite.path))
        uses = tree.grep(sorted(names)[:_MOST_NAMES], flags=("-F", "-w"), outside=inner_folders, limit=_MOST_MATCHES)
        if any(owner(projects, path) is suite for path in {use.path for use in uses.matches}):
            outer_suites.append(suite)
    return outer_suites


def _suites_running(projects: Sequence[ProjectDefinition], path: str) -> list[ProjectDefinition]:
    """List the suites that run the code in a source file."""
    if not is_source(path) and not ecosystem_of(path):
        return []
    return _nearest([project for project in projects if project.runner and project.runs_code_in(path)], path)


def _suites_installed_by(projects: Sequence[ProjectDefinition], path: str) -> list[ProjectDefinition]:
    """List the suites whose dependencies a manifest decides, as a workspace's lock file does for all its members."""
    kinds = [ecosystem for ecosystem in ECOSYSTEMS if ecosystem.manifests.search(path)]
    suites = [project for project in projects if project.runner and kinds and project.ecosystem in (None, *kinds)]
    members = [suite for suite in suites if suite.setup and suite.setup.folder == posixpath.dirname(path)]
    return [*_nearest(suites, path), *members]


def _suites_holding(projects: Sequence[ProjectDefinition], path: str) -> list[ProjectDefinition]:
    """List the suites of the project that a file of any kind lies in."""
    around = [project for project in projects if is_within(path, project.path)]
    deepest = max((len(project.path) for project in around), default=0)
    kinds = [None, *(project.ecosystem for project in around if len(project.path) == deepest)]
    suites = _nearest([project for project in projects if project.runner and project.ecosystem in kinds], path)
    # Where the config says how the folder is tested, another language's suite there runs only for its own files.
    return [suite for suite in suites if suite.runner and suite.runner.is_configured and not suite.path] or suites


def _nearest(suites: Sequence[ProjectDefinition], path: str) -> list[ProjectDefinition]:
    """Pick the suites in the deepest folder above a file, and those that depend on a project that holds it."""
    deepest = max((len(suite.path) for suite in suites if is_within(path, suite.path)), default=0)

    def is_nearest(folder: str) -> bool:
        return is_within(path, folder) and len(folder) >= deepest

    return [suite for suite in suites if any(map(is_nearest, (suite.path, *suite.uses)))]
