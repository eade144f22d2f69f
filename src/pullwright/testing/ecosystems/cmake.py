"""C and C++: projects of CMake, whose tests are run by CTest."""

import hashlib
import json
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pullwright.domain.findings import TestId
from pullwright.testing.definitions import (
    C_SUFFIXES,
    TARGET,
    Ecosystem,
    ProjectDefinition,
    SetupCommand,
    SuiteRunner,
    named,
)
from pullwright.testing.manifests import Manifests, dig, join, outermost

_HAS_TESTS = re.compile(r"\b(?:enable_testing|add_test|\w+_discover_tests) *\(|\binclude *\( *CTest", re.I)
_TEST_OPTION = re.compile(r"\boption *\( *(\w*TEST(?:S|ING)?)\s", re.I)
_FETCHED = "~/tools/cmake"


def _arguments(tests: Sequence[TestId]) -> list[str]:
    """Return CTest's options that select tests by name, or none if any name is unknown."""
    names = sorted({test.name for test in tests})
    return ["-R", f"^({'|'.join(map(re.escape, names))})$"] if names and all(names) else []


def _discover(repository: Manifests) -> Iterator[ProjectDefinition]:
    """Yield a project for each outermost folder with a CMakeLists.txt. Only one that uses FetchContent has a set-up."""
    for folder in outermost(repository.folders_with(r"CMakeLists\.txt")):
        files = [path for path in repository.files_in(folder) if path.endswith(("CMakeLists.txt", ".cmake"))]
        text = "\n".join(map(repository.text, files[:200]))
        options = shlex.join(_options(repository, folder))
        fetch = f"cmake -S . -B {_FETCHED}/build -DFETCHCONTENT_BASE_DIR=$HOME/tools/cmake/fetched {options}"
        setup = (
            SetupCommand(folder=folder, command=fetch, check=f"[ -d {_FETCHED} ]") if "FetchContent_" in text else None
        )
        runner = _runner(folder, options) if _HAS_TESTS.search(text) else None
        yield ProjectDefinition(path=folder, ecosystem=ECOSYSTEM, runner=runner, setup=setup)


def _options(repository: Manifests, folder: str) -> list[str]:
    """Return the options that switch on the tests, and the project's own options that its CI always switches on."""
    text = repository.text(join(folder, "CMakeLists.txt"))
    in_ci = "\n".join(step.run for job in repository.jobs for step in job.steps if "cmake" in step.run)
    always_on = set(re.findall(r"-D(\w+)=ON\b", in_ci)) - set(re.findall(r"-D(\w+)=(?!ON\b)", in_ci))
    own = always_on.intersection(re.findall(r"\boption *\( *(\w+)", text, re.I))
    wanted = (name for name in own if not re.search(r"SAN|VALGRIND|COVERAGE|FUZZ|WERROR|TIDY|DOC|BENCH", name))
    return [f"-D{name}=ON" for name in sorted({"BUILD_TESTING", *_TEST_OPTION.findall(text), *wanted})]


def _runner(folder: str, options: str) -> SuiteRunner:
    """Return a runner that configures and builds the project, runs CTest, and reports which files were compiled."""
    build = f'"$PULLWRIGHT_BUILD/cmake-{hashlib.sha256(ascii(folder).encode()).hexdigest()[:8]}"'
    # The objects of earlier runs are kept. Their settings are not, since the change may alter a default.
    command = f"""\
rm -f {build}/CMakeCache.txt
mkdir -p {build}/_deps && ln -sf {_FETCHED}/fetched/*-src {build}/_deps
cmake -S . -B {build} -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DFETCHCONTENT_FULLY_DISCONNECTED=ON {options} >/dev/null &&
cmake --build {build} --parallel "$(nproc)" >"$TMPDIR/build.log" || {{ tail -n 5 "$TMPDIR/build.log"; exit 2; }}
ctest --test-dir {build} --output-junit "$PULLWRIGHT_REPORT" {TARGET}
status=$?
{{ printf '\\0'; cat {build}/compile_commands.json; }} >>"$PULLWRIGHT_REPORT"
exit $status"""
    return SuiteRunner(name="ctest", command=command, arguments=_arguments, keeps_build=True)


def compiled_files(report: str) -> frozenset[str] | None:
    """Return the files that were compiled, from the list that follows CTest's JUnit report. None if there is none."""
    last = report.rpartition("\0")[2]
    with suppress(ValueError, RecursionError):
        if "\0" in report and last.startswith("["):
            return frozenset(dig(command, str, "file") for command in json.loads(last))
    return None


ECOSYSTEM = Ecosystem(
    name="cmake",
    suffixes=C_SUFFIXES,
    manifests=named(r"CMakeLists\.txt|[\w.-]+\.cmake"),
    programs=("cmake", "ctest", "ninja"),
    discover=_discover,
    install="Install CMake 3.21 or later, a compiler and the project's libraries",
)
