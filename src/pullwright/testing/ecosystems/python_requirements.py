"""What a Python project says that it needs: in its manifests, its requirements files, tox and CI."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pullwright.testing.manifests import Manifests, dig, join, relative, strings
from pullwright.testing.workflows import CiJob

_FOR_TESTS = re.compile(r"(?:^|[-_./])(?:tests?|testing)(?:[-_./]|$)")
_FOR_DEVELOPERS = re.compile(r"(?:^|[-_./])(?:dev|develop|development|ci|local)(?:[-_./]|$)")
_NO_USE_TO_TESTS = re.compile(
    r"black|coveralls|flake8.*|furo|ipython|isort|mkdocs.*|mypy|nox|pip|poetry|pre-commit.*|pylint|pyright|ruff"
    r"|sphinx.*|towncrier|tox.*|twine|types-.*|.*-stubs|uv"
)
# The options and settings of pytest that need a plugin.
_PLUGINS = {
    r"--(?:no-)?cov\b": "pytest-cov",
    r"(?<!\S)-n ?(?:\d|auto|logical)|--numprocesses|--dist\b": "pytest-xdist",
    r"--timeout|^timeout\b": "pytest-timeout",
    r"asyncio[_-]mode": "pytest-asyncio",
    r"^django_settings_module|--ds\b|--reuse-db": "pytest-django",
    r"--benchmark": "pytest-benchmark",
    r"--reruns": "pytest-rerunfailures",
    r"--(?:disable|allow-unix)-socket": "pytest-socket",
    r"^env\b": "pytest-env",
}


@dataclass(kw_only=True)
class Requirements:
    """The requirements of the project in `folder`. `job` is the CI job that runs its tests."""

    repository: Manifests
    folder: str
    job: CiJob

    @cached_property
    def pyproject(self) -> object:
        return self.repository.toml(join(self.folder, "pyproject.toml"))

    @cached_property
    def ini(self) -> dict[str, dict[str, str]]:
        """The sections of setup.cfg, tox.ini and pytest.ini together."""
        files = (self.repository.ini(join(self.folder, name)) for name in ("setup.cfg", "tox.ini", "pytest.ini"))
        return {name: section for file in files for name, section in file.items()}

    @cached_property
    def name(self) -> str:
        name = dig(self.pyproject, str, "project", "name") or dig(self.pyproject, str, "tool", "poetry", "name")
        return canonicalize_name(name or dig(self.ini, str, "metadata", "name"))

    @property
    def is_package(self) -> bool:
        return bool(self.name) or self.repository.has(self.folder, "setup.py")

    @cached_property
    def pytest_settings(self) -> str:
        """pytest's settings from all the config files, as one `key value` line each."""
        table = dig(self.pyproject, dict, "tool", "pytest")
        sections = (
            table,
            dig(table, dict, "ini_options"),
            *(self.ini.get(name, {}) for name in ("pytest", "tool:pytest")),
        )
        words = {key: [value] if isinstance(value, str) else value for part in sections for key, value in part.items()}
        lines = (
            f"{key.lower()} {' '.join(strings(value)) if isinstance(value, list) else ''}"
            for key, value in words.items()
        )
        return "\n".join(lines)

    @cached_property
    def to_run(self) -> list[str]:
        """The requirements that the project needs at run time."""
        declared = strings(dig(self.pyproject, list, "project", "dependencies"))
        declared += dig(self.ini, str, "options", "install_requires").splitlines()
        declared += _poetry_names(dig(self.pyproject, dict, "tool", "poetry", "dependencies"))
        return _valid([*declared, *(line for path in self.main_files for line in self._lines(path))])

    @cached_property
    def to_test(self) -> list[str]:
        """The further requirements of the tests, from the project's groups, extras, tox, CI and pytest
        settings.
        """
        declared = [line for name in self.groups for line in self._group(name)]
        declared += (line for name in self.extras for line in self._all_extras.get(name, ()))
        declared += strings(dig(self.pyproject, list, "tool", "uv", "dev-dependencies"))
        poetry = dig(self.pyproject, dict, "tool", "poetry")
        for name in for_tests(dig(poetry, dict, "group")):
            declared += _poetry_names(dig(poetry, dict, "group", name, "dependencies"))
        declared += _poetry_names(dig(poetry, dict, "dev-dependencies"))
        declared += (line for path in self._test_files for line in self._lines(path))
        return [line for line in _valid([*declared, *self.undeclared]) if not _NO_USE_TO_TESTS.fullmatch(name_of(line))]

    @cached_property
    def names(self) -> set[str]:
        """The normalised names of all the packages that the project and its tests need."""
        return {name_of(line) for line in (*self.to_run, *self.to_test)}

    @property
    def to_build(self) -> list[str]:
        """The requirements of the project's build back end."""
        return _valid(strings(dig(self.pyproject, list, "build-system", "requires"))) or ["setuptools", "wheel"]

    @property
    def surely_needed(self) -> list[str]:
        """The requirements that tests cannot do without. From a list for developers, only pytest's plugins count."""
        is_for_developers = any(map(_FOR_DEVELOPERS.search, self._sources))
        return [
            *self.to_run,
            *(line for line in self.to_test if not is_for_developers or name_of(line).startswith("pytest")),
        ]

    @cached_property
    def _installs_in_ci(self) -> str:
        """The CI job's commands that install packages in this folder, one a line."""
        installs = re.compile(r"\b(?:pip3? install|uv sync|uv run|poetry install)\b")
        return "\n".join(line[:500] for line in self.job.lines(self.folder) if installs.search(line))

    @cached_property
    def _tox(self) -> dict[str, list[str]]:
        """The settings that all of tox's environments share."""
        ini = {
            key: value.replace(",", "\n") if key == "extras" else value
            for key, value in self.ini.get("testenv", {}).items()
        }
        table = dig(self.pyproject, dict, "tool", "tox", "env_run_base")
        keys = ("deps", "extras", "dependency_groups")
        return {key: [*ini.get(key, "").split("\n"), *strings(dig(table, list, key))] for key in keys}

    @cached_property
    def undeclared(self) -> list[str]:
        """The requirements that tox, CI or pytest's settings ask for, which the manifest may not declare."""
        in_ci = re.findall(r"(?<= )pytest-[\w-]+", self._installs_in_ci)
        plugins = [name for pattern, name in _PLUGINS.items() if re.search(pattern, self.pytest_settings, re.M)]
        return _valid([*self._tox["deps"], *in_ci, *plugins])

    @cached_property
    def _all_extras(self) -> dict[str, list[str]]:
        """The requirements of each extra. The list is empty where only the extra's name can be read."""
        table = dig(self.pyproject, dict, "project", "optional-dependencies")
        extras = {name: strings(dig(table, list, name)) for name in table}
        extras |= {name: text.splitlines() for name, text in self.ini.get("options.extras_require", {}).items()}
        extras |= {name: [] for name in dig(self.pyproject, dict, "tool", "poetry", "extras")}
        in_code = self.repository.text(join(self.folder, "setup.py")).partition("extras_require")[2]
        return extras | {name: [] for name in re.findall(r"""["'](tests?|testing|dev)["']\s*:""", in_code)}

    @cached_property
    def extras(self) -> list[str]:
        """The extras to install for the tests: those that CI or tox asks for, and those named for tests."""
        if "--all-extras" in self._installs_in_ci:
            return list(self._all_extras)
        in_ci = ",".join(map("".join, re.findall(r"\.\[([\w, -]+)\]|--extras?[ =]([\w-]+)", self._installs_in_ci)))
        asked = {name.strip() for name in (*in_ci.split(","), *self._tox["extras"])}
        return sorted(asked.intersection(self._all_extras).union(for_tests(self._all_extras)))

    @cached_property
    def groups(self) -> list[str]:
        """The dependency groups to install: those that CI or tox asks for, and those named for tests."""
        groups = dig(self.pyproject, dict, "dependency-groups")
        asked = {
            *re.findall(r"--group[ =]([\w-]+)", self._installs_in_ci),
            *map(str.strip, self._tox["dependency_groups"]),
        }
        return sorted(asked.intersection(groups).union(for_tests(groups)))

    def _group(self, name: str, depth: int = 3) -> list[str]:
        """Return the requirements of a dependency group, and of the groups that it includes down to `depth` levels."""
        items = dig(self.pyproject, list, "dependency-groups", name)[:200]
        included = {dig(item, str, "include-group") for item in items if depth} - {""}
        return [*strings(items), *(line for group in sorted(included)[:5] for line in self._group(group, depth - 1))]

    @cached_property
    def main_files(self) -> list[str]:
        """The project's main requirements file, in a list that is empty if it has none."""
        names = ("requirements.txt", "requirements/base.txt", "requirements/requirements.txt")
        return [join(self.folder, name) for name in names if self.repository.has(self.folder, name)][:1]

    @cached_property
    def _test_files(self) -> list[str]:
        """The requirements files that the tests need: those named for tests, and those that CI or tox installs."""
        pattern = re.compile(r"(?:tests?/)?[\w.-]*requirements(?:[\w.-]*|/[\w.-]+)\.txt")
        names = (relative(path, self.folder) for path in self.repository.files_in(self.folder) if path.endswith(".txt"))
        asked = re.findall(r"-r ?(?:\{toxinidir\}/)?([\w./-]+)", "\n".join([self._installs_in_ci, *self._tox["deps"]]))
        paths = (join(self.folder, name) for name in (*for_tests(filter(pattern.fullmatch, names)), *asked))
        return [path for path in dict.fromkeys(paths) if path not in self.main_files][:10]

    @property
    def _sources(self) -> list[str]:
        """The names of the lists that `to_test` comes from. One for developers holds more than the tests need."""
        poetry = dig(self.pyproject, dict, "tool", "poetry")
        tables = [*poetry, *dig(self.pyproject, dict, "tool", "uv"), *for_tests(dig(poetry, dict, "group"))]
        return [*self.groups, *self.extras, *self._test_files, *tables]

    def _lines(self, path: str, depth: int = 2) -> list[str]:
        """Return the lines of a requirements file, and of the files that it includes down to `depth` levels."""
        text = self.repository.text(path).replace("\\\n", " ")
        included = re.findall(r"^-r ?(\S+)", text, re.M)[:5] if depth else []
        paths = (join(path.rpartition("/")[0], name) for name in included)
        own = [line.partition(" --hash")[0] for line in text.splitlines()]
        return [*own, *(line for included_path in paths for line in self._lines(included_path, depth - 1))]


def for_tests(names: Iterable[str]) -> list[str]:
    """Pick the names of groups, extras or files that are meant for tests, or else those for developers."""
    known = list(names)
    return list(filter(_FOR_TESTS.search, known)) or list(filter(_FOR_DEVELOPERS.search, known))


def _poetry_names(table: dict[str, object]) -> list[str]:
    """List the packages in one of Poetry's dependency tables, without Python itself and the optional ones."""
    return [name for name, wanted in table.items() if name != "python" and not dig(wanted, bool, "optional")]


def _valid(lines: Iterable[str]) -> list[str]:
    """Keep the lines that are requirements. Options, and tox's lines for one environment, are not."""
    valid = []
    for line in dict.fromkeys(line.partition(" #")[0].strip() for line in lines if len(line) < 500):
        with suppress(InvalidRequirement, RecursionError):
            Requirement(line)
            valid.append(line)
    return valid[:1000]


@lru_cache(maxsize=4096)
def name_of(requirement: str) -> str:
    """Return the normalised name of the package in a requirement."""
    return canonicalize_name(Requirement(requirement).name)
