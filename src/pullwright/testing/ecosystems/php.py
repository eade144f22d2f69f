"""PHP: projects of Composer, whose tests are run by PHPUnit or Pest and report through JUnit XML."""

import re
from collections.abc import Iterator, Sequence

from pullwright.domain.findings import TestId
from pullwright.testing.definitions import (
    TARGET,
    Ecosystem,
    ProjectDefinition,
    SetupCommand,
    SuiteRunner,
    file_arguments,
    last_command,
    named,
)
from pullwright.testing.manifests import Manifests, dig, join

_CONFIGS = ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")
_REPORT = '--log-junit "$PULLWRIGHT_REPORT"'
_PROGRAM = "$(ls vendor/bin/pest vendor/bin/phpunit 2>/dev/null | head -n 1 | grep . || echo phpunit)"


def _arguments(tests: Sequence[TestId]) -> list[str]:
    """Select the tests' file if they are all in one. Before version 10, PHPUnit takes one path at most."""
    files = file_arguments(tests)
    return files if len(files) == 1 and files[0].endswith(".php") else []


def _discover(repository: Manifests) -> Iterator[ProjectDefinition]:
    """Yield a project for each folder with a composer.json or a PHPUnit config."""
    for folder in repository.folders_with("|".join(map(re.escape, ("composer.json", *_CONFIGS)))):
        has_config = any(repository.has(folder, name) for name in _CONFIGS)
        has_tests = any(path.endswith("Test.php") for path in repository.files_in(join(folder, "tests")))
        runner = SuiteRunner(
            name="phpunit",
            command=f"{_PROGRAM} {_REPORT} {TARGET}",
            arguments=_arguments if has_config else lambda tests: _arguments(tests) or ["tests"],
        )
        job = repository.job(folder, r"\b(?:phpunit|pest|artisan test|composer (?:run )?test)\b")
        manifest = dig(repository.json(join(folder, "composer.json")), dict)
        needs_setup = any(key in manifest for key in ("require", "require-dev", "autoload"))
        install = 'COMPOSER_HOME="$TMPDIR/composer" composer install --no-interaction --no-progress'
        setup = SetupCommand(folder=folder, command=install, check="[ -f vendor/autoload.php ]")
        yield ProjectDefinition(
            path=folder,
            ecosystem=ECOSYSTEM,
            runner=runner if has_config or has_tests else None,
            setup=setup if needs_setup else None,
            before=job.preparations(folder),
            env=job.env,
            services=job.services,
        )


def _recognise(command: str, repository: Manifests, folder: str) -> SuiteRunner | None:
    """Return a runner that adds a JUnit report to a configured PHPUnit or Pest command, or None for any other."""
    is_phpunit = re.match(r"(?:php )?(?:\./)?(?:vendor/bin/)?(?:phpunit|pest)\b", last_command(command))
    return SuiteRunner(name=command, command=f"{command} {_REPORT}", arguments=_arguments) if is_phpunit else None


ECOSYSTEM = Ecosystem(
    name="php",
    suffixes=(".php",),
    manifests=named(r"composer\.(?:json|lock)"),
    programs=("php", "composer", "phpunit"),
    discover=_discover,
    recognise=_recognise,
    install="Install PHP and run `composer install`",
)
