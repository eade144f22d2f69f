"""JavaScript and TypeScript: packages whose tests are run by Jest, Vitest, Mocha, Bun or `node --test`."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from pullwright.domain.findings import UNHANDLED, TestId
from pullwright.domain.paths import has_test_name, is_test, is_within
from pullwright.testing.definitions import (
    TARGET,
    Build,
    Ecosystem,
    ProjectDefinition,
    SuiteRunner,
    all_used,
    file_arguments,
    last_command,
    named,
)
from pullwright.testing.ecosystems.node_packages import Package
from pullwright.testing.manifests import Manifests, innermost, relative
from pullwright.testing.results import Results, json_objects, without_library_frames

PLAIN_NODE = SuiteRunner(name="node --test", command=f"node --test --test-reporter=tap {TARGET}")
SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")

# pnpm would first try to download the version that the project names, and to reinstall.
_OFFLINE_ENV = {
    "npm_config_manage_package_manager_versions": "false",
    "pnpm_config_pm_on_fail": "ignore",
    "pnpm_config_verify_deps_before_run": "false",
    "YARN_ENABLE_TELEMETRY": "0",
}
_JEST_OPTIONS = '--json --outputFile="$PULLWRIGHT_REPORT" --coverage=false --watchAll=false --watch=false'
_REPORTERS = {
    "vitest": '--run --reporter=dot --reporter=json --outputFile.json="$PULLWRIGHT_REPORT"',
    "jest": _JEST_OPTIONS,
    "react-scripts": _JEST_OPTIONS,
    "mocha": "--reporter tap --no-bail",
    "ava": "--tap",
}
_BUN_OPTIONS = '--reporter=junit --reporter-outfile="$PULLWRIGHT_REPORT"'
_TAP_ENV = {"NODE_OPTIONS": "--test-reporter=tap"}
_RUNS_TESTS = r"\b(?:(?:npm|pnpm|yarn|bun)\b.* test|vitest|jest|mocha)\b"
_PACKAGE_SCRIPT = re.compile(r"(npm|pnpm|yarn|bun(?= run))(?: run)?(?: -s| --silent)? ([\w:.-]+)( --)?(?: .*)?")
# A command that hands the tests over to other packages, which are suites of their own.
_DELEGATES = re.compile(
    r"\b(?:turbo|nx|lerna|lage|rush)\b|\bworkspaces?\b|\s(?:--filter|-F|--prefix|--recursive|-ws)\b|\bpnpm\b.* -r\b"
)
_IN_A_BROWSER = re.compile(r"\b(?:playwright|cypress|wdio|karma)\b")
_UNHANDLED_IN_VITEST = re.compile(r"⎯+ (?:Unhandled Rejection|Uncaught Exception) ⎯+\n")


def _discover(repository: Manifests) -> Iterator[ProjectDefinition]:
    """Yield a project for each package, and a suite at the root for `node:test` files that belong to none."""
    packages = {folder: Package(repository, folder) for folder in repository.folders_with(r"package\.json")}
    folders = list(packages)
    roots = {
        folder: next((root for root in packages.values() if root.has_member(package)), package)
        for folder, package in packages.items()
    }
    by_name = {(roots[folder], package.name): folder for folder, package in packages.items()}
    uses = {
        folder: [by_name[roots[folder], name] for name in package.dependencies if (roots[folder], name) in by_name]
        for folder, package in packages.items()
    }
    owners = {path: innermost(path, folders) for path in repository.paths if path.endswith(SUFFIXES) and is_test(path)}
    runners = {
        folder: _runner(package, roots[folder], [path for path, owner in owners.items() if owner == folder])
        for folder, package in packages.items()
    }
    for folder, package in packages.items():
        root = roots[folder]
        runner = runners[folder]
        job = repository.job(folder, _RUNS_TESTS)
        # A workspace's root also runs the tests of those members that have no script for that.
        tested = [
            member for member in folders if member == folder or (roots[member] is package and not runners[member])
        ]
        used = all_used(uses, tested)
        own_tests = [path for path, owner in owners.items() if owner == folder]
        to_build = [*used, *([folder] if runner and _tests_need_build(package, own_tests) else [])]
        needs_bun = runner is not None and _BUN_OPTIONS in runner.command
        yield ProjectDefinition(
            path=folder,
            ecosystem=ECOSYSTEM,
            runner=runner,
            setup=root.setup(package.dependencies, needs_bun=needs_bun),
            build=_build([packages[dependency] for dependency in dict.fromkeys(to_build)], root, folder),
            before=job.preparations(folder),
            env={**(_OFFLINE_ENV if root.manager != "npm" else {}), **job.env},
            services=job.services,
            pin=root.pin(job, package),
            uses=tuple(used),
        )
    outside = [path for path, owner in owners.items() if owner is None and has_test_name(path)]
    if outside and all("node:test" in repository.text(path) for path in outside[:20]):
        yield ProjectDefinition(path="", ecosystem=ECOSYSTEM, runner=PLAIN_NODE)


def _runner(package: Package, root: Package, tests: Sequence[str]) -> SuiteRunner | None:
    """Choose the script that runs the package's own unit tests, or else a runner that it depends on."""
    name = _test_script_name(package)
    if name is None:
        return _runner_without_script(package, root) if tests else None
    script = package.scripts[name]
    parts = [part.strip() for part in script.split("&&")]
    own = _own_parts(parts)
    if not own or re.fullmatch(r"(?:echo\b[^&|;]*|true|exit 0)", script):
        return None
    runner_at = max((index for index, part in enumerate(own) if any(_reporter(part, package.scripts))), default=None)
    if runner_at is None and own != parts:
        return None
    command = root.through_manager(name, "ARGUMENTS")
    if runner_at is not None and (runner_at < len(parts) - 1 or _PACKAGE_SCRIPT.fullmatch(parts[runner_at])):
        # What follows the runner, such as a linter, would take the arguments that are meant for it. So the script's
        # parts are run directly, up to the runner, after the `pre` hooks that the package manager would have run.
        script = " && ".join([*own[:runner_at], _resolved(own[runner_at], package.scripts)])
        call = _PACKAGE_SCRIPT.fullmatch(own[runner_at])
        called_scripts = [name, call[2]] if call else [name]
        hooks = [f"pre{called}" for called in called_scripts if f"pre{called}" in package.scripts]
        command = " && ".join([*(root.through_manager(shlex.quote(hook)) for hook in hooks), f"{script} ARGUMENTS"])
    title = f"{root.manager} {'test' if name == 'test' else f'run {name}'}"
    runner = _with_reporter(title, script, command, package.scripts)
    uses_node_test = (
        not runner.env
        and TARGET not in runner.command
        and "node:test" in "".join(map(package.repository.text, tests[:3]))
    )
    return replace(runner, env=_TAP_ENV) if uses_node_test else runner


def _test_script_name(package: Package) -> str | None:
    """Return the name of the package's script for unit tests. npm's placeholder and browser tests do not count."""
    unusable = rf"no test specified|{_IN_A_BROWSER.pattern}"
    for name in ("test", "test:unit"):
        if name in package.scripts and not re.search(unusable, package.scripts[name]):
            return name
    return None


def _runner_without_script(package: Package, root: Package) -> SuiteRunner | None:
    """Return a runner for the test framework that a package depends on, or Bun's own at a Bun workspace's root."""
    program: str | None = next((name for name in ("vitest", "jest", "mocha") if name in package.dependencies), None)
    if program is None and root.manager == "bun" and root is package:
        program = "bun test"
    return _with_reporter(program, program, f"{program} ARGUMENTS", {}) if program else None


def _own_parts(parts: Sequence[str]) -> list[str]:
    """Keep the commands of a script that concern its own package: those before a later `cd` that do not delegate."""
    end = next((index for index, part in enumerate(parts) if index > 0 and part.startswith("cd ")), len(parts))
    return [part for part in parts[:end] if not _DELEGATES.search(part)]


def _with_reporter(name: str, script: str, command: str, scripts: Mapping[str, str]) -> SuiteRunner:
    """Make a runner that reports each test.

    `command` runs `script` last, and holds the word ARGUMENTS where options and test files can be added to that.
    """
    options, env = _reporter(last_command(script), scripts)
    target = TARGET if options or "--test" in last_command(script).split() else ""
    arguments = file_arguments
    if "--no-bail" in options:
        arguments = _mocha_arguments
    elif options == _BUN_OPTIONS:
        arguments = _bun_arguments
    return SuiteRunner(
        name=name, command=command.replace("ARGUMENTS", f"{target} {options}"), arguments=arguments, env=env
    )


def _resolved(command: str, scripts: Mapping[str, str]) -> str:
    """Return the text of the script that a command such as `npm run unit` calls, or else the command itself."""
    call = _PACKAGE_SCRIPT.fullmatch(command)
    return scripts.get(call[2], command) if call else command


def _reporter(command: str, scripts: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Return the options and variables that make a command's runner report each test."""
    command = last_command(_resolved(command, scripts))
    words = [PurePosixPath(word).name.removesuffix(".js").lstrip("_") for word in command.split()]
    if "--test" in words:
        return "", {} if "--test-reporter" in command else _TAP_ENV
    if words[:2] == ["bun", "test"]:
        return _BUN_OPTIONS, {}
    return next((_REPORTERS[word] for word in words if word in _REPORTERS), ""), {}


def _mocha_arguments(tests: Sequence[TestId]) -> list[str]:
    """Select tests by title, since Mocha's report names no files.

    A failed hook has no title to select it by, so files are given then.
    """
    if 0 < len(tests) <= 50 and all(test.name and '" hook' not in test.name for test in tests):
        # Its report drops the # from titles, so match on the words alone.
        titles = (re.sub(r" \(\d+\)$", "", test.name) for test in tests)
        return ["--grep", "|".join(r"\W*".join(re.findall(r"\w+", title, re.ASCII)) for title in titles)]
    return file_arguments(tests)


def _bun_arguments(tests: Sequence[TestId]) -> list[str]:
    return [f"./{file}" for file in file_arguments(tests)]


def _tests_need_build(package: Package, tests: Sequence[str]) -> bool:
    """Whether a package's own tests import what its build makes, and its test script does not build it."""
    if not package.built_folders or "build" in " ".join(package.scripts.get(name, "") for name in ("pretest", "test")):
        return False
    folders = "|".join(map(re.escape, package.built_folders))
    by_name = re.escape(package.name or "\0")
    imports = re.compile(rf"""\./(?:{folders})\b|(?:from |require\()["'](?:{by_name}|[./]{{1,6}})["']""")
    sources = f"{package.folder}/src".lstrip("/")
    outside = (path for path in tests[:100] if not is_within(path, sources))
    return any(imports.search(package.repository.text(path)) for path in outside)


def _build(packages: Sequence[Package], root: Package, folder: str) -> Build | None:
    """Work out how to build, in order, the packages whose entry points are not committed.

    If one of them has no build script, the workspace root's script is used instead, unless that only hands the
    work to a tool such as Turbo.
    """
    unbuilt = [package for package in packages if package.built_folders]
    builders = [package for package in unbuilt if package.build_script]
    if builders != unbuilt and "build" in root.scripts and not _DELEGATES.search(root.scripts["build"]):
        builders = [root]
    steps = (
        f"(cd {shlex.quote('./' + relative(package.folder, folder))} && {root.through_manager(package.build_script)})"
        for package in builders
    )
    return Build(command=" && ".join(steps), sources=SUFFIXES, is_always_needed=True) if builders else None


def _recognise(command: str, repository: Manifests, folder: str) -> SuiteRunner | None:
    """Return a runner for a configured command that ends in a test runner that we know, or None for any other."""
    last = last_command(command)
    options, env = _reporter(last, Package(repository, folder).scripts)
    if not (options or env):
        return None
    script = _PACKAGE_SCRIPT.fullmatch(last)
    dashes = " --" if options and script and script[1] == "npm" and not script[3] else ""
    return SuiteRunner(name=command, command=f"{command}{dashes} {options}".strip(), env=env)


def _read_jest(results: Results, _: list[str]) -> None:
    """Read Jest's JSON report, which Vitest writes too."""
    report = next(json_objects([results.run.report]), {}).get("testResults")
    for suite in report if isinstance(report, list) else ():
        match suite:
            case {"name": str(file), "assertionResults": [], "status": "failed"}:
                results.record(TestId(file, ""), "failed", str(suite.get("message")))
            case {"name": str(file), "assertionResults": list(tests)}:
                for test in tests:
                    match test:
                        case {"fullName": str(name), "status": str(word)}:
                            messages = test.get("failureMessages")
                            text = "\n".join(map(str, messages)) if isinstance(messages, list) else ""
                            results.record_next(TestId(file, name.strip()), word, without_library_frames(text))
    # Vitest prints these, and leaves them out of its report.
    for section in _UNHANDLED_IN_VITEST.split(results.run.output)[1:] if results.outcomes else ():
        text = section.partition("\n⎯")[0][:5000]
        origin = re.search(r'This error originated in "([^"\n]+)"', text)
        error = without_library_frames(text.partition("This error originated in")[0])
        results.record(TestId(origin[1] if origin else "", UNHANDLED), "failed", error)


ECOSYSTEM = Ecosystem(
    name="node",
    suffixes=SUFFIXES,
    manifests=named(
        r"package(?:-lock)?\.json|npm-shrinkwrap\.json|pnpm-(?:lock|workspace)\.yaml|yarn\.lock|bun\.lockb?|bunfig\.toml"
        r"|\.(?:npmrc|yarnrc(?:\.yml)?|nvmrc|node-version|pnpmfile\.cjs)|patches/[^/]+\.patch|[^/]+\.prisma"
    ),
    programs=("node", "pnpm", "yarn", "bun"),
    discover=_discover,
    recognise=_recognise,
    readers=(_read_jest,),
    install="Install Node and the project's packages",
)
