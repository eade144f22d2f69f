"""Finds every project of a repository, and applies the config to what was found."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from pullwright.domain.configuration.schema import SuiteConfig, Tests
from pullwright.git.objects import Tree
from pullwright.testing.definitions import TARGET, Build, Ecosystem, ProjectDefinition, SetupCommand, SuiteRunner
from pullwright.testing.ecosystems.known import ECOSYSTEMS
from pullwright.testing.manifests import Manifests

_DISCOVERED = WeakKeyDictionary[Tree, list[ProjectDefinition]]()
_COMMAND_START = re.compile(r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*([A-Za-z][\w.+-]*)(?=\s|$)")


def find_projects(tree: Tree, rules: Tests) -> list[ProjectDefinition]:
    """List a tree's projects, with or without tests, as the config amends them."""
    if tree not in _DISCOVERED:
        repository = Manifests(tree)
        _DISCOVERED[tree] = [project for ecosystem in ECOSYSTEMS for project in ecosystem.discover(repository)]
    projects = _DISCOVERED[tree]
    if rules.command:
        projects = _with_root_command(projects, rules.command, tree)
    for suite in rules.suites:
        projects = _with_command(projects, suite, tree) if suite.command else _amended(projects, suite)
    return _with_names([_with_shared_settings(project, rules) for project in projects])


def programs_needed(ecosystems: Iterable[Ecosystem | None], commands: Sequence[str]) -> set[str]:
    """List the programs that ecosystems and configured commands may call, to be looked up on the operator's PATH."""
    names = {name for ecosystem in ecosystems if ecosystem for name in ecosystem.programs}
    return names | {name for command in commands for name in _COMMAND_START.findall(command)}


def _with_root_command(projects: list[ProjectDefinition], command: str, tree: Tree) -> list[ProjectDefinition]:
    """Put `tests.command` in place of the discovered suites of its language, or of all if that is unclear."""
    suite = _configured_suite(projects, SuiteConfig(command=command), tree)
    # A command of several parts may run any language's tests.
    if suite.ecosystem is None or len(_COMMAND_START.findall(re.sub(r"\bcd \S+ &&", "", command))) > 1:
        return [replace(suite, ecosystem=None)]
    return [suite, *(project for project in projects if project.ecosystem is not suite.ecosystem)]


def _with_command(projects: list[ProjectDefinition], config: SuiteConfig, tree: Tree) -> list[ProjectDefinition]:
    """Add the suite of a configured command, in place of what was discovered for its folder and language."""
    suite = _configured_suite(projects, config, tree)

    def is_replaced(project: ProjectDefinition) -> bool:
        was_discovered = project.runner is None or not project.runner.is_configured
        return was_discovered and project.path == suite.path and suite.ecosystem in (None, project.ecosystem)

    return [*(project for project in projects if not is_replaced(project)), suite]


def _configured_suite(projects: Sequence[ProjectDefinition], config: SuiteConfig, tree: Tree) -> ProjectDefinition:
    """Make a suite of a configured command. It takes the set-up and build of the project in its folder."""
    assert config.command
    ecosystem, runner = _recognised(config.command, tree, config.path)
    here = [project for project in projects if project.path == config.path and ecosystem in (None, project.ecosystem)]
    suite = ProjectDefinition(path=config.path, ecosystem=ecosystem, runner=runner)
    if len(here) == 1:
        build = None if "build" in config.command else here[0].build
        suite = replace(suite, setup=here[0].setup, pin=here[0].pin, uses=here[0].uses, build=build)
    return _with_settings(suite, config)


def _recognised(command: str, tree: Tree, folder: str) -> tuple[Ecosystem | None, SuiteRunner]:
    """Return a configured command's ecosystem, if we recognise it, and a runner for the command.

    The command stays as written, except for the options that make a known test runner report each test.
    """
    repository = Manifests(tree)
    candidates = ((ecosystem, ecosystem.recognise(command, repository, folder)) for ecosystem in ECOSYSTEMS)
    ecosystem, runner = next(((ecosystem, runner) for ecosystem, runner in candidates if runner), (None, None))
    name = " ".join(command.replace(TARGET, "").split())
    return ecosystem, replace(runner or SuiteRunner(name=name, command=command), name=name, is_configured=True)


def _amended(projects: list[ProjectDefinition], config: SuiteConfig) -> list[ProjectDefinition]:
    """Apply a suite's config to the suites found at its path: to the one with the config's name, or else to all."""
    here = [project for project in _with_names(projects) if project.path == config.path and project.runner]
    chosen = [project for project in here if project.name == config.name] or here
    ecosystems = [project.ecosystem for project in chosen]
    config = config if len(chosen) == 1 else config.model_copy(update={"name": None})
    return [
        _with_settings(project, config) if project.path == config.path and project.ecosystem in ecosystems else project
        for project in projects
    ]


def _with_settings(suite: ProjectDefinition, config: SuiteConfig) -> ProjectDefinition:
    """Return a suite with the settings of its `tests.suites` entry applied."""
    return replace(
        suite,
        name=config.name or suite.name,
        runner=suite.runner and replace(suite.runner, reports=config.report or suite.runner.reports),
        setup=SetupCommand(folder=config.path, command=config.setup) if config.setup else suite.setup,
        build=Build(command=config.build, is_always_needed=True) if config.build else suite.build,
        env={**suite.env, **config.env},
        configured_env={**suite.configured_env, **config.env},
        services=config.services if "services" in config.model_fields_set else suite.services,
    )


def _with_shared_settings(suite: ProjectDefinition, rules: Tests) -> ProjectDefinition:
    """Return a project with the settings that `tests` gives to all: the variables, services and `tests.setup`."""
    has_configured_runner = suite.runner is not None and suite.runner.is_configured
    is_root_suite = not suite.path and (not rules.command or has_configured_runner)
    has_configured_setup = suite.setup is not None and suite.setup.check is None
    is_set_up_already = rules.setup and is_root_suite and not has_configured_setup
    return replace(
        suite,
        setup=None if is_set_up_already else suite.setup,
        env={**suite.env, **rules.env, **suite.configured_env},
        configured_env={**rules.env, **suite.configured_env},
        services=tuple(dict.fromkeys((*suite.services, *rules.services))),
    )


def _with_names(projects: Sequence[ProjectDefinition]) -> list[ProjectDefinition]:
    """Name each unnamed project after its folder, its ecosystem at the root, or both in a folder of several suites."""
    suites_in = Counter(project.path for project in projects if project.runner)

    def name(project: ProjectDefinition) -> str:
        kind = project.ecosystem.name if project.ecosystem else "tests"
        if not project.path:
            return kind
        return f"{project.path} ({kind})" if suites_in[project.path] > 1 else project.path

    return [replace(project, name=project.name or name(project)) for project in projects]
