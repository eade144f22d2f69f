"""Python: projects of pip, uv and Poetry, whose tests are run by pytest, unittest or Django."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pullwright.domain.findings import TestId
from pullwright.domain.paths import has_test_name, is_test, is_within
from pullwright.git.objects import SUBMODULE
from pullwright.testing.definitions import (
    C_SUFFIXES,
    TARGET,
    Build,
    Ecosystem,
    ProjectDefinition,
    SuiteRunner,
    all_used,
    last_command,
    named,
)
from pullwright.testing.ecosystems.python_requirements import Requirements
from pullwright.testing.ecosystems.python_setup import pin_of, setup_for
from pullwright.testing.manifests import Manifests, dig, innermost, join, relative
from pullwright.testing.results import Results

UNITTEST = SuiteRunner(name="unittest", command="python3 -m pullwright_unittest", orders_itself=True)

_PROJECT = r"pyproject\.toml|setup\.(?:py|cfg)|manage\.py|tox\.ini|pytest\.ini|requirements\.txt"
_RUNS_TESTS = r"\b(?:pytest|manage\.py test|unittest|tox|nox|make test|tests?[\w-]*\.sh)\b"
_NATIVE = (*C_SUFFIXES, ".pyx", ".pxd", ".rs")
_COMPILES = re.compile(
    r"ext_modules|ext-modules|Extension\(|cythonize|cffi_modules|maturin|mesonpy|scikit.build|setuptools.rust"
)
_UNITTEST_NAME = re.compile(r"\b(\w+) \(([\w.]+)\)")
_UNITTEST_END = re.compile(r"(?:^|\.\.\. )(ok|FAIL|ERROR|skipped|expected failure)\b")
_PYTEST_SUMMARY_LINE = re.compile(
    r"(PASSED|FAILED|ERROR) ((?>\S+?\.py(?=::| |$)))(?:::([^\s\[]+(?:\[.*?\])?))?(?: - .*)?"
)


def is_test_file(path: str) -> bool:
    return path.endswith(".py") and has_test_name(path) and not re.search(r"conftest|site-packages/", path)


def _discover(repository: Manifests) -> Iterator[ProjectDefinition]:
    """Yield a project for each folder with a Python manifest, and one at the root for tests outside those."""
    tests = list(filter(is_test_file, repository.paths))
    # A list of requirements among the tests, or beside the docs, makes no project of its folder.
    folders = [
        folder
        for folder in repository.folders_with(_PROJECT)
        if repository.has(folder, "pyproject.toml")
        or (not is_test(f"{folder}/") and any(path.endswith(".py") for path in repository.files_in(folder)))
    ]
    if any(innermost(path, folders) is None for path in tests):
        folders.append("")
    projects = {
        folder: Requirements(repository=repository, folder=folder, job=repository.job(folder, _RUNS_TESTS))
        for folder in folders
    }
    uses = {
        folder: [candidate for candidate in folders if projects[candidate].name in project.names]
        for folder, project in projects.items()
    }
    owners = {path: innermost(path, folders) for path in tests}
    for folder, project in projects.items():
        own = [path for path in tests if owners[path] == folder]
        nested = sorted({owner for owner in owners.values() if owner and owner != folder and is_within(owner, folder)})
        runner = _runner(project, own, nested) if own else None
        build = _build(project)
        yield ProjectDefinition(
            path=folder,
            ecosystem=ECOSYSTEM,
            runner=runner,
            setup=setup_for(
                project, needs_pytest=runner is not None and runner.name == "pytest", builds=build is not None
            ),
            build=build,
            before=project.job.preparations(folder),
            env=project.job.env,
            services=project.job.services,
            pin=pin_of(project),
            uses=tuple(all_used(uses, [folder])),
        )


def _runner(project: Requirements, tests: Sequence[str], nested: Sequence[str]) -> SuiteRunner:
    """Choose Django's runner, unittest or pytest for a project. pytest ignores the `nested` projects' folders."""
    repository, folder = project.repository, project.folder
    if "django" in repository.text(join(folder, "manage.py")).lower() and "pytest-django" not in project.names:
        command = f"python3 -m pullwright_django manage.py test --noinput {TARGET}"
        return SuiteRunner(name="manage.py test", command=command, arguments=_django_labels)
    if not nested and not any(path.endswith("conftest.py") for path in repository.files_in(folder)):
        texts = [repository.text(path) for path in tests[:50]]
        is_plain = not any(re.search(r"^def test|pytest", text, re.M) for text in texts)
        if is_plain and any("TestCase" in text for text in texts):
            return UNITTEST
    submodules = [path for path in repository.files_in(folder) if repository.tree.entries[path].mode == SUBMODULE]
    options = [f"--ignore={relative(ignored, folder)}" for ignored in (*nested, *submodules)]
    # Tests that CI leaves out usually need what it lacks too, such as the network.
    in_ci = "\n".join(project.job.lines(folder))
    if left_out := re.search(r"""pytest\b[^\n]{0,300} -m ["'](not \w+(?: and not \w+)*)["']""", in_ci):
        options += ["-m", left_out[1]]
    return SuiteRunner(name="pytest", command=shlex.join(["python3", "-m", "pytest", *options]), orders_itself=True)


def _django_labels(tests: Sequence[TestId]) -> list[str]:
    """Return the dotted labels that select tests in Django, or none if any file is not an importable module."""
    if not all(re.fullmatch(r"\w[\w/]*\.py", test.file) for test in tests):
        return []
    modules = ((test.file.removesuffix(".py").replace("/", "."), test.name.replace("::", ".")) for test in tests)
    return sorted({f"{module}.{name}".rstrip(".") for module, name in modules})


def _build(project: Requirements) -> Build | None:
    """Return the build of a project's compiled extensions, or None if it has none."""
    texts = (project.repository.text(join(project.folder, name)) for name in ("setup.py", "pyproject.toml"))
    if not any(map(_COMPILES.search, texts)):
        return None
    backend = dig(project.pyproject, str, "build-system", "build-backend") or "setuptools.build_meta:__legacy__"
    return Build(command=shlex.join(["python3", "-m", "pullwright_extensions", backend]), sources=_NATIVE)


def _recognise(command: str, repository: Manifests, folder: str) -> SuiteRunner | None:
    """Return a runner for a configured unittest, Django or pytest command, or None for any other."""
    last = last_command(command)
    if re.search(r"-m unittest\b", last):
        return SuiteRunner(name=command, command=f"{command} -v")
    if re.search(r"\bpython3? (?:\./)?manage\.py test\b", last):
        reporting = re.sub(r"\b(python3?) (?=(?:\./)?manage\.py test\b)", r"\1 -m pullwright_django ", command)
        return SuiteRunner(name=command, command=reporting, arguments=_django_labels)
    runner = SuiteRunner(name=command, command=command)
    return replace(runner, orders_itself=True) if "pytest" in command else None


def _read_pytest_summary(results: Results, lines: list[str]) -> None:
    """Record the tests in pytest's short summary, which is all that we get where our plugin cannot load."""
    for match in filter(None, map(_PYTEST_SUMMARY_LINE.fullmatch, lines)):
        results.record(TestId(match[2], match[3] or ""), match[1])


def _read_unittest(results: Results, lines: list[str]) -> None:
    """Read the output of `python -m unittest -v`. Without `-v` passes are not named, so nothing is read."""
    current = None
    for index, line in enumerate(lines):
        if (start := _UNITTEST_NAME.match(line)) and " ... " in line + "".join(lines[index + 1 : index + 2]):
            current = _unittest_id(start)
            results.outcomes.setdefault(current, "hung")
        if line.startswith(("FAIL: ", "ERROR: ")) and (failed := _UNITTEST_NAME.search(line)):
            if results.outcomes:
                text = "\n".join(lines[index + 2 : index + 200]).partition("\n\n=====")[0].partition("\n\n-----")[0]
                results.record(_unittest_id(failed), "failed", text)
        elif current and (end := _UNITTEST_END.search(line)):
            results.record(current, end[1])
            current = None


def _unittest_id(match: re.Match[str]) -> TestId:
    """Return the id of a test that unittest prints as `name (module.Class)`. A failed import is a whole file."""
    if "._FailedTest" in match[2]:
        return TestId(match[1], "")
    return TestId("", f"{match[2].removesuffix(f'.{match[1]}')}.{match[1]}")


ECOSYSTEM = Ecosystem(
    name="python",
    suffixes=(".py", ".pyi"),
    manifests=named(
        r"pyproject\.toml|setup\.(?:py|cfg)|tox\.ini|(?:uv|poetry)\.(?:lock|toml)|\.python-version"
        r"|[\w.-]*(?:requirements|constraints)(?:[\w.-]*|/[\w.-]+)\.txt"
    ),
    programs=("uv", "poetry"),
    discover=_discover,
    recognise=_recognise,
    readers=(_read_pytest_summary, _read_unittest),
    install="Install the project and its test dependencies into .venv",
)
