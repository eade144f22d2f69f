"""Ruby: projects whose tests are run by RSpec, Minitest or test-unit."""

import re
import shlex
from collections.abc import Iterator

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
from pullwright.testing.manifests import Manifests, dig, innermost, join
from pullwright.testing.results import Results, json_objects

_RSPEC_OPTIONS = '--format progress --format json --out "$PULLWRIGHT_REPORT"'
_OWN_GEMS = 'export GEM_HOME=~/tools/gems PATH=~/tools/gems/bin:"$PATH"'
# Without its bundle, the tests still get the gems that the machine has.
_BUNDLED = f"{_OWN_GEMS}; bundled=$(bundle check >/dev/null 2>&1 && echo bundle exec); $bundled"
PLAIN_RUBY = SuiteRunner(
    name="ruby",
    command=f'{_BUNDLED} ruby -Ilib -Itest -Ispec "$PULLWRIGHT_TOOLS/pullwright_ruby.rb"',
    orders_itself=True,
)


def is_test_file(path: str) -> bool:
    return bool(re.search(r"(?:^|/)(?:test|spec)/(?:.*/)?(?:test_(?!helper)[^/]*|[^/]*_(?:test|spec))\.rb$", path))


def _discover(repository: Manifests) -> Iterator[ProjectDefinition]:
    """Yield a project for each folder with a Gemfile or a gemspec, and one at the root for tests outside those."""
    tests = list(filter(is_test_file, repository.paths))
    folders = repository.folders_with(r"Gemfile|[\w.-]+\.gemspec")
    folders += [""] if any(innermost(path, folders) is None for path in tests) else []
    for folder in folders:
        own = [path for path in tests if innermost(path, folders) == folder]
        job = repository.job(folder, r"\b(?:rake|rspec|rails test)\b")
        yield ProjectDefinition(
            path=folder,
            ecosystem=ECOSYSTEM,
            runner=_runner(repository, folder, own) if own else None,
            setup=_setup(repository, folder, job.lines(folder)),
            before=tuple(f"{_OWN_GEMS}; {command}" for command in job.preparations(folder)),
            env=job.env,
            services=job.services,
        )


def _runner(repository: Manifests, folder: str, tests: list[str]) -> SuiteRunner:
    """Choose RSpec for specs that are not Minitest's, and otherwise our own script for Minitest and test-unit."""
    has_specs = any(path.endswith("_spec.rb") for path in tests)
    if has_specs and "minitest" not in "".join(map(repository.text, [*tests[:3], join(folder, "spec/spec_helper.rb")])):
        return SuiteRunner(name="rspec", command=f"{_BUNDLED} rspec {_RSPEC_OPTIONS} {TARGET}")
    return PLAIN_RUBY


def _setup(repository: Manifests, folder: str, in_ci: list[str]) -> SetupCommand | None:
    """Work out the set-up: the gems that CI installs if it does without Bundler, or else the bundle, if any."""
    listed = (re.fullmatch(r"gem install ((?:\w[\w.-]* ?)+)", line[:200]) for line in in_ci)
    gems = [gem for match in listed if match for gem in match[1].split() if gem != "bundler"]
    if gems and not any("bundle" in line for line in in_ci):
        check = " && ".join(f"gem list --installed --exact {shlex.quote(gem)}" for gem in gems)
        command = f"gem install --no-document {shlex.join(gems)}"
    elif repository.has(folder, "Gemfile"):
        command, check = "bundle install", "bundle check"
    else:
        return None
    return SetupCommand(folder=folder, command=f"{_OWN_GEMS}\n{command}", check=f"{_OWN_GEMS}; {check}")


def _recognise(command: str, repository: Manifests, folder: str) -> SuiteRunner | None:
    """Return a runner that adds a JSON report to a configured RSpec command, or None for any other."""
    is_rspec = re.match(r"(?:bundle exec |bin/)?rspec\b", last_command(command))
    return SuiteRunner(name=command, command=f"{command} {_RSPEC_OPTIONS}") if is_rspec else None


def _read_rspec(results: Results, _: list[str]) -> None:
    """Record the examples in RSpec's JSON report, and the files that failed to load."""
    report = next(json_objects([results.run.report]), {})
    for example in dig(report, list, "examples"):
        # A shared example's own file is not the one that runs it. Its id names that.
        file = dig(example, str, "id").partition("[")[0].removeprefix("./")
        trace = [line for line in dig(example, list, "exception", "backtrace")[:50] if "/gems/" not in str(line)]
        message = "\n".join(map(str, [dig(example, str, "exception", "message"), *trace[:3]]))
        results.record_next(TestId(file, dig(example, str, "full_description")), dig(example, str, "status"), message)
    for message in dig(report, list, "messages"):
        if unloaded := re.search(r"An error occurred while loading (?:\./)?(\S+\.rb)\.\n", str(message)):
            results.record(TestId(unloaded[1], ""), "failed", str(message))


ECOSYSTEM = Ecosystem(
    name="ruby",
    suffixes=(".rb", ".rake"),
    manifests=named(r"Gemfile(?:\.lock)?|[\w.-]+\.gemspec|\.ruby-version"),
    programs=("ruby",),
    discover=_discover,
    recognise=_recognise,
    readers=(_read_rspec,),
    install="Install Ruby and run `bundle install`",
)
