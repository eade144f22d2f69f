"""The commands of pip, uv and Poetry that install a Python project, and the version of Python that it asks for."""

import re
import shlex

from packaging.requirements import Requirement

from pullwright.testing.definitions import PARTLY, SetupCommand
from pullwright.testing.ecosystems.python_requirements import Requirements, for_tests, name_of
from pullwright.testing.manifests import dig, join, relative
from pullwright.testing.pins import Pin, npm_ranges, python_ranges

# A package manager that the machine lacks is installed for the length of the set-up.
_GET_TOOL = 'command -v {0} >/dev/null || {{ python3 -m venv "$TMPDIR/{0}" && "$TMPDIR/{0}/bin/pip" install -q {0}; }}'
_ADD_TO_PATH = 'export PATH="$PATH:$TMPDIR/{0}/bin"'


def setup_for(project: Requirements, *, needs_pytest: bool, builds: bool) -> SetupCommand | None:
    """Work out the set-up, with the project's own package manager. None if nothing needs to be installed."""
    more = [*(["pytest"] if needs_pytest else []), *(project.to_build if builds else [])]
    needed = [*project.surely_needed, *more]
    checked = {line for line in needed if Requirement(line).marker is None and name_of(line) != project.name}
    if not (checked or project.to_test or project.is_package):
        return None
    lock = project.repository.nearest(project.folder, "uv.lock")
    workspace = lock.rpartition("/")[0] if lock else project.folder
    is_member = dig(project.repository.toml(join(workspace, "pyproject.toml")), dict, "tool", "uv", "workspace")
    folder = workspace if is_member else project.folder
    has_uv_settings = project.name and dig(project.pyproject, dict, "tool", "uv")
    if is_member or project.repository.has(folder, "uv.lock") or has_uv_settings:
        steps = _with_uv(project, folder, [*more, *project.undeclared])
    elif project.repository.has(folder, "poetry.lock") or dig(project.pyproject, dict, "tool", "poetry"):
        steps = _with_poetry(project, [*more, *project.undeclared])
    else:
        steps = _with_pip(project, more)
    check = shlex.join(["python3", "-m", "pullwright_installed", *sorted(checked)])
    return SetupCommand(folder=folder, command="\n".join(["set -e", *steps]), check=check)


def pin_of(project: Requirements) -> Pin | None:
    """Return the version of Python that the project asks for, if it does."""
    file = project.repository.nearest(project.folder, ".python-version") or ""
    stated = dig(project.pyproject, str, "project", "requires-python")
    stated = stated or dig(project.ini, str, "options", "python_requires")
    in_poetry = dig(project.pyproject, str, "tool", "poetry", "dependencies", "python")
    tested = [
        int(match[1])
        for text in project.job.versions.get("python-version", ())
        if (match := re.match(r"3\.(\d\d?)\b", text))
    ]
    pinned = re.match(r"\s*(3\.\d\d?)\b", project.repository.text(file))
    choices = (
        (pinned[1], file, npm_ranges(pinned[1])) if pinned else ("", "", ()),
        (stated, "its manifest", python_ranges(stated)),
        (in_poetry, "its manifest", npm_ranges(in_poetry)),
        (f">=3.{min(tested)}", "its CI workflow", python_ranges(f">=3.{min(tested)}")) if tested else ("", "", ()),
    )
    for wanted, source, ranges in choices:
        if fitting := [f"3.{minor}" for minor in range(8, 30) if any(f"3.{minor}.99" in allowed for allowed in ranges)]:
            fetch = (
                f"{_GET_TOOL.format('uv')}; {_ADD_TO_PATH.format('uv')}; export UV_PYTHON_INSTALL_DIR=~/tools/python;"
                f" uv python install {fitting[0]} && mkdir -p ~/tools/bin"
                f' && ln -s "$(uv python find --no-project {fitting[0]})" ~/tools/bin/python3'
            )
            return Pin(
                program="python3",
                title="Python",
                wanted=wanted,
                source=source,
                ranges=ranges,
                ask="python3 -V",
                fetch=fetch,
            )
    return None


def _with_uv(project: Requirements, folder: str, more: list[str]) -> list[str]:
    """Return the commands that install the project with uv, and then `more` requirements."""
    options = ["--frozen"] if project.repository.has(folder, "uv.lock") else []
    if folder != project.folder or dig(project.pyproject, dict, "tool", "uv", "workspace"):
        options.append("--all-packages")
    options += (f"--group={name}" for name in project.groups)
    options += (f"--extra={name}" for name in project.extras)
    return [
        _GET_TOOL.format("uv"),
        f"{_ADD_TO_PATH.format('uv')} UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy",
        f'uv sync --python "$(command -v python3)" {shlex.join(options)}',
        *([f"uv pip install --python .venv {shlex.join(more)}"] if more else []),
    ]


def _with_poetry(project: Requirements, more: list[str]) -> list[str]:
    """Return the commands that install the project with Poetry, and then `more` requirements."""
    groups = for_tests(dig(project.pyproject, dict, "tool", "poetry", "group"))
    options = [*(f"--with={name}" for name in groups), *(f"--extras={name}" for name in project.extras)]
    return [
        _GET_TOOL.format("poetry"),
        _ADD_TO_PATH.format("poetry"),
        "python3 -m venv .venv",
        f"VIRTUAL_ENV=$PWD/.venv poetry install --no-interaction --compile {shlex.join(options)}",
        *([f".venv/bin/pip install {shlex.join(more)}"] if more else []),
    ]


def _with_pip(project: Requirements, more: list[str]) -> list[str]:
    """Return the commands that install the project with pip, and then its tests' requirements and `more`."""
    steps = ["python3 -m venv .venv"]
    steps += (f".venv/bin/pip install -r {shlex.quote(relative(path, project.folder))}" for path in project.main_files)
    if project.is_package:
        # Many applications have a manifest, and yet cannot be installed as a package.
        target = f".[{','.join(project.extras)}]" if project.extras else "."
        otherwise = f" || .venv/bin/pip install {shlex.join(project.to_run)}" if project.to_run else " || true"
        steps.append(f".venv/bin/pip install -e {shlex.quote(target)}{otherwise}")
    if wanted := list(dict.fromkeys([*(line for line in project.to_test if name_of(line) != project.name), *more])):
        # One that cannot be built here, such as another database's driver, must not keep out the rest.
        steps.append(f"set -- {shlex.join(wanted)}")
        steps.append(f'.venv/bin/pip install "$@" || for one; do .venv/bin/pip install "$one" || {PARTLY}; done')
    return steps
