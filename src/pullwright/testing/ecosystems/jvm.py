"""Java, Kotlin and their kin: projects of Maven and Gradle, which report through JUnit XML."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from pullwright.domain.findings import TestId
from pullwright.testing.definitions import (
    TARGET,
    Ecosystem,
    ProjectDefinition,
    SetupCommand,
    SuiteRunner,
    last_command,
    named,
)
from pullwright.testing.manifests import Manifests, outermost

_SUFFIXES = (".java", ".kt", ".groovy", ".scala")
# Maven's own runs are short, so its JVM gains nothing from optimising.
_MAVEN = 'MAVEN_OPTS="-XX:TieredStopAtLevel=1 $MAVEN_OPTS" $(command -v mvn || echo sh ./mvnw) --batch-mode --quiet'
# The wrapper is of use only where it has downloaded its Gradle, or where there is no other.
_USES_WRAPPER = "[ -f gradlew ] && { [ -d ~/.gradle/wrapper ] || ! command -v gradle >/dev/null; }"
_GRADLE = f"$({_USES_WRAPPER} && echo sh ./gradlew || echo gradle)"
_GRADLE_OPTIONS = '--no-daemon --console=plain -I "$PULLWRIGHT_TOOLS/pullwright.gradle"'
# Gradle writes beside what it has downloaded, so it gets a home of its own with links to the large files.
_GRADLE_HOME = """\
export GRADLE_USER_HOME="$PULLWRIGHT_BUILD/gradle"
(
    mkdir -p "$GRADLE_USER_HOME" && cd "$GRADLE_USER_HOME" && rm -rf caches/modules-2 wrapper || exit
    mkdir -p caches/modules-2
    cp -R ~/.gradle/caches/modules-2/metadata-* caches/modules-2
    ln -s ~/.gradle/caches/modules-2/files-* caches/modules-2
    cp -Rs ~/.gradle/wrapper/ wrapper && find wrapper -name '*.lck' -delete
) 2>/dev/null
"""


def _classes(tests: Sequence[TestId]) -> list[str]:
    """List the classes that hold the tests. If any is unknown, list none, which runs everything."""
    names = {
        PurePosixPath(test.file).stem if test.file.endswith(_SUFFIXES) else test.file.rpartition(".")[2]
        for test in tests
    }
    return sorted(names) if all(re.fullmatch(r"[\w$]+", name) for name in names) else []


def _maven_arguments(tests: Sequence[TestId]) -> list[str]:
    classes = _classes(tests)
    lenient = ("-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false")
    return [f"-Dtest={','.join(f'{name}*' for name in classes)}", *lenient] if classes else []


def _gradle_arguments(tests: Sequence[TestId]) -> list[str]:
    return [part for name in _classes(tests) for part in ("--tests", f"*{name}*")]


_MAVEN_TEST = SuiteRunner(
    name="mvn test",
    command=f"{_MAVEN} --offline test -Dmaven.test.failure.ignore=true {TARGET}",
    arguments=_maven_arguments,
    reports=("**/surefire-reports/TEST-*.xml",),
)
_GRADLE_TEST = SuiteRunner(
    name="gradle test",
    command=f"{_GRADLE_HOME}{_GRADLE} {_GRADLE_OPTIONS} --offline --continue test {TARGET}",
    arguments=_gradle_arguments,
    reports=("**/test-results/**/TEST-*.xml",),
    keeps_build=True,
)


def _discover(repository: Manifests) -> Iterator[ProjectDefinition]:
    """Yield a project for each outermost Maven or Gradle build. A folder that has both uses Maven."""
    maven = outermost(repository.folders_with(r"pom\.xml"))
    gradle = outermost(repository.folders_with(r"(?:build|settings)\.gradle(?:\.kts)?"))
    for folder in dict.fromkeys([*maven, *gradle]):
        if folder in maven:
            runner, setup = _MAVEN_TEST, _maven_setup(folder)
        else:
            runner, setup = _GRADLE_TEST, _gradle_setup(folder)
        has_tests = any(
            re.search(r"(?:^|/)\w*[tT]ests?/", path) and path.endswith(_SUFFIXES)
            for path in repository.files_in(folder)
        )
        job = repository.job(folder, r"\b(?:mvnw?|gradlew?)\b")
        yield ProjectDefinition(
            path=folder,
            ecosystem=ECOSYSTEM,
            runner=runner if has_tests else None,
            setup=setup,
            env=job.env,
            services=job.services,
        )


def _maven_setup(folder: str) -> SetupCommand:
    # Surefire fetches the code that drives the test framework only when it is about to run a test.
    command = f"{_MAVEN} test-compile && {{ {_MAVEN} --fail-never test -Dsurefire.timeout=1 || true; }}"
    return SetupCommand(folder=folder, command=command, check=f"{_MAVEN} --offline test -DskipTests")


def _gradle_setup(folder: str) -> SetupCommand:
    """Return a set-up that makes Gradle download what the tests need, by asking for a test that does not exist."""
    fetching = f"{_GRADLE_OPTIONS} test --tests NoSuchTest"
    return SetupCommand(
        folder=folder,
        command=f"$([ -f gradlew ] && echo sh ./gradlew || echo gradle) {fetching}",
        check=f"{_GRADLE_HOME}{_GRADLE} --offline {fetching}",
    )


def _recognise(command: str, repository: Manifests, folder: str) -> SuiteRunner | None:
    """Return a runner for a configured Maven or Gradle command, or None for any other."""
    program = re.match(r"(?:\./)?(mvn|gradle)w?\b", last_command(command))
    if program is None:
        return None
    runner = _MAVEN_TEST if program[1] == "mvn" else _GRADLE_TEST
    return replace(runner, name=command, command=command)


ECOSYSTEM = Ecosystem(
    name="java",
    suffixes=_SUFFIXES,
    manifests=named(
        r"pom\.xml|\.mvn/[^/]+|[\w.-]+\.gradle(?:\.kts)?|gradle\.(?:properties|lockfile)|libs\.versions\.toml"
        r"|(?:gradle|maven)-wrapper\.properties"
    ),
    programs=("mvn", "gradle"),
    discover=_discover,
    recognise=_recognise,
    install="Install a JDK with Maven or Gradle, and run the tests once so that their packages are downloaded",
)
