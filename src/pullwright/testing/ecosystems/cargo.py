"""Rust: crates and workspaces, whose tests are run by `cargo test`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from pullwright.domain.findings import TestId
from pullwright.domain.paths import is_within
from pullwright.testing.definitions import (
    C_SUFFIXES,
    TARGET,
    Ecosystem,
    ProjectDefinition,
    SetupCommand,
    SuiteRunner,
    file_arguments,
    last_command,
    named,
)
from pullwright.testing.manifests import Manifests, dig, join, strings
from pullwright.testing.results import Results

# With one thread, cargo prints a test's name before it runs, so a hang can be named.
_ONE_THREAD = {"RUST_TEST_THREADS": "1"}
_TEST = re.compile(r"test (\S.*?)(?: \(line \d+\))?(?: - should panic)? \.\.\. ?(ok|FAILED|ignored)?")
_RUNNING_TARGET = re.compile(r" +Running (?:unittests )?(\S{1,200}) \(\S*?([\w-]{1,100})-[0-9a-f]+\)")
_IN_CRATE = re.compile(r" \(in [^()]*\)(?: \(\d+\))?$")


def _arguments(tests: Sequence[TestId]) -> list[str]:
    """Select tests by their exact names, or else by their files in `tests`. If neither works, all tests run."""
    names = sorted({_IN_CRATE.sub("", test.name) for test in tests})
    if names and all(name and " " not in name for name in names):
        return ["--", "--exact", *names]
    files = [PurePosixPath(file) for file in file_arguments(tests)]
    if all(file.parent.name == "tests" and file.suffix == ".rs" for file in files):
        return [part for file in files for part in ("--test", file.stem)]
    return []


CARGO_TEST = SuiteRunner(
    name="cargo test",
    command=f"cargo test --workspace --no-fail-fast {TARGET}",
    arguments=_arguments,
    env=_ONE_THREAD,
    keeps_build=True,
)


def _discover(repository: Manifests) -> Iterator[ProjectDefinition]:
    """Yield a suite for each workspace, and for each crate that belongs to none."""
    manifests = {
        folder: repository.toml(join(folder, "Cargo.toml")) for folder in repository.folders_with(r"Cargo\.toml")
    }
    workspaces = [folder for folder, manifest in manifests.items() if "workspace" in dig(manifest, dict)]

    def is_member(folder: str, workspace: str) -> bool:
        excluded = strings(dig(manifests[workspace], list, "workspace", "exclude"))
        return is_within(folder, workspace) and not any(is_within(folder, join(workspace, path)) for path in excluded)

    for folder in manifests:
        if folder in workspaces or not any(is_member(folder, workspace) for workspace in workspaces):
            job = repository.job(folder, r"\bcargo (?:test|nextest)\b")
            by_path = re.findall(r"""\bpath *= *["'](\.\./[^"'\n]*)""", repository.text(join(folder, "Cargo.toml")))
            yield ProjectDefinition(
                path=folder,
                ecosystem=ECOSYSTEM,
                runner=CARGO_TEST,
                setup=SetupCommand(folder=folder, command="cargo fetch", check="cargo tree --workspace"),
                services=job.services,
                env={name: value for name, value in job.env.items() if not name.startswith(("RUST", "CARGO"))},
                uses=tuple(join(folder, path) for path in by_path),
            )


def _recognise(command: str, repository: Manifests, folder: str) -> SuiteRunner | None:
    """Return a runner for a configured command that ends in `cargo test`, or None for any other."""
    if not last_command(command).startswith("cargo test"):
        return None
    return SuiteRunner(name=command, command=command, arguments=lambda _: (), env=_ONE_THREAD, keeps_build=True)


def _read_output(results: Results, lines: list[str]) -> None:
    """Record the tests in cargo's output. A name that several crates use gets its crate's name added."""
    reported: list[tuple[str, str, str | None]] = []
    messages: dict[tuple[str, str], list[str]] = {}
    crate, message = "", None
    for line in lines:
        if started := _RUNNING_TARGET.fullmatch(line):
            crate, message = f"{started[2]}, {started[1]}", None
        elif test := _TEST.match(line):
            reported.append((crate, test[1], test[2]))
        elif line.startswith("---- ") and line.endswith(" stdout ----"):
            message = messages.setdefault((crate, line[5:-12]), [])
        elif line == "failures:":
            message = None
        elif message is not None:
            message.append(line)
    crates = Counter(name for _, name in {(crate, name) for crate, name, _ in reported})
    for crate, name, word in reported:
        test_id = TestId("", f"{name} (in {crate})" if crates[name] > 1 else name)
        if word:
            results.record(test_id, word, "\n".join(messages.pop((crate, name), ())))
        else:
            results.outcomes.setdefault(test_id, "hung")


ECOSYSTEM = Ecosystem(
    name="cargo",
    suffixes=(".rs",),
    also_compiles=C_SUFFIXES,
    manifests=named(r"Cargo\.(?:toml|lock)|\.cargo/config(?:\.toml)?"),
    programs=("cargo",),
    discover=_discover,
    recognise=_recognise,
    readers=(_read_output,),
    install="Install Rust and run `cargo fetch`",
)
