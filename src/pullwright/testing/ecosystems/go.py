"""Go: modules, whose tests are run by `go test`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from pullwright.domain.findings import TestId
from pullwright.domain.text import keep_ends
from pullwright.testing.definitions import (
    C_SUFFIXES,
    TARGET,
    Ecosystem,
    ProjectDefinition,
    SetupCommand,
    SuiteRunner,
    all_used,
    file_arguments,
    last_command,
    named,
)
from pullwright.testing.manifests import Manifests, innermost, join
from pullwright.testing.pins import Pin, python_ranges
from pullwright.testing.results import Results, json_objects

_RESULT_LINE = re.compile(r"\s*--- (PASS|FAIL|SKIP): (\S+)")
# This bounds what is copied into the message of every package that failed.
_LONGEST_BUILD_OUTPUT = 20_000


def _packages(tests: Sequence[TestId]) -> list[str]:
    """List the packages that hold the tests, or `./...` for all if any is unknown."""
    files = file_arguments(tests) or ["./..."]
    return sorted({f"./{PurePosixPath(file).parent}" if file.endswith(".go") else file for file in files})


def _arguments(tests: Sequence[TestId]) -> list[str]:
    """Return the arguments that select the tests' packages and, if all have names, their top-level tests."""
    names = sorted({re.escape(test.name.partition("/")[0]) for test in tests})
    return [*_packages(tests), *(["-run", f"^({'|'.join(names)})$"] if names and all(names) else [])]


GO_TEST = SuiteRunner(name="go test", command=f"go test -json -count=1 -timeout=0 {TARGET}", arguments=_arguments)


def _discover(repository: Manifests) -> Iterator[ProjectDefinition]:
    """Yield a project for each Go module."""
    texts = {folder: repository.text(join(folder, "go.mod")) for folder in repository.folders_with(r"go\.mod")}
    modules = {folder: "".join(re.findall(r"^module +(\S+)", text, re.M)[:1]) for folder, text in texts.items()}
    required = {folder: set(text.split()) - {modules[folder]} for folder, text in texts.items()}
    uses = {folder: [candidate for candidate in texts if modules[candidate] in required[folder]] for folder in texts}
    tested = {innermost(path, list(texts)) for path in repository.paths if path.endswith("_test.go")}
    for folder, text in texts.items():
        job = repository.job(folder, r"\b(?:go test|gotestsum|make test)\b")
        yield ProjectDefinition(
            path=folder,
            ecosystem=ECOSYSTEM,
            runner=GO_TEST if folder in tested else None,
            setup=SetupCommand(folder=folder, command="go mod download", check="go list -deps -test ./..."),
            env=job.env,
            services=job.services,
            pin=_pin(text, join(folder, "go.mod")),
            uses=tuple(all_used(uses, [folder])),
        )


def _pin(text: str, source: str) -> Pin | None:
    """Return the oldest version of Go that a go.mod accepts, if it names one."""
    directive = re.search(r"^go (\d\.\d{1,3})", text, re.M)
    if directive is None:
        return None
    wanted = f">={directive[1]}"
    return Pin(program="go", title="Go", wanted=wanted, source=source, ranges=python_ranges(wanted), ask="go version")


def _recognise(command: str, repository: Manifests, folder: str) -> SuiteRunner | None:
    """Return a runner that adds `-json` to a configured `go test` command, or None for any other command."""
    if not last_command(command).startswith("go test"):
        return None
    return SuiteRunner(name=command, command="go test -json".join(command.rsplit("go test", 1)), arguments=_packages)


def _read_events(results: Results, lines: list[str]) -> None:
    """Record the tests in the output of `go test -json`. A package that fails outside any test is recorded too."""
    output_by_test: dict[TestId, list[str]] = {}
    failed_packages = []
    build_output = [line + "\n" for line in lines if not line.startswith("{")]
    for record in json_objects(lines):
        test = TestId(str(record.get("Package")), str(record.get("Test", "")))
        match record:
            case {"Action": "build-output", "Output": str(text)}:
                build_output.append(text)
            case {"Action": "output", "Output": str(text)}:
                output_by_test.setdefault(test, []).append(text)
            case {"Action": "run" | "cont", "Test": str()}:
                results.outcomes[test] = "hung"
            case {"Action": "pause", "Test": str()}:
                results.outcomes.pop(test, None)
            case {"Action": "pass" | "fail" | "skip" as word, "Test": str()}:
                results.record(test, word, "".join(output_by_test.pop(test, ())))
            case {"Action": "fail", "Package": str()}:
                failed_packages.append(test)
    explained = {test.file for test in results.failures}
    if unexplained := [test for test in failed_packages if test.file not in explained]:
        build = keep_ends("".join(build_output), _LONGEST_BUILD_OUTPUT)
        for test in unexplained:
            results.record(test, "fail", "".join([build, *output_by_test.pop(test, ())]))
    # A test fails with its subtests, which say more.
    for test in results.failures:
        if "/" in test.name:
            results.outcomes.pop(TestId(test.file, test.name.rpartition("/")[0]), None)


def _read_text(results: Results, lines: list[str]) -> None:
    """Record the tests in the plain output of `go test -v`."""
    if any(line.startswith("=== RUN") for line in lines):
        for match in filter(None, map(_RESULT_LINE.match, lines)):
            results.record(TestId("", match[2]), match[1])


ECOSYSTEM = Ecosystem(
    name="go",
    suffixes=(".go",),
    also_compiles=C_SUFFIXES,
    manifests=named(r"go\.(?:mod|sum|work(?:\.sum)?)"),
    programs=("go",),
    discover=_discover,
    recognise=_recognise,
    readers=(_read_events, _read_text),
    install="Install Go and run `go mod download`",
)
