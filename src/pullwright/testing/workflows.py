"""What a repository's GitHub workflows say about running its tests."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import yaml

from pullwright.domain.configuration.schema import ServiceName
from pullwright.domain.paths import is_within

ReadText = Callable[[str], str]

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_MOST_WORKFLOWS = 30
_LONGEST_FILE = 50_000
_MOST_ITEMS = 100
_NOT_UNIT_TESTS = re.compile(r"e2e|playwright|cypress|release|deploy|publish|downstream|nightly|bench|fuzz|cover", re.I)
_EXPRESSION = re.compile(r"\$\{\{ ?([^{}]{0,200}?) ?\}\}")
_MATRIX_CONDITION = re.compile(r"(?:\$\{\{ ?)?matrix\.([\w-]+) == '([^']*)'(?: ?\}\})?")
_IMAGES: dict[ServiceName, re.Pattern[str]] = {
    "postgres": re.compile(r"(?:^|/)(?:postgres|postgresql|postgis|pgvector|timescaledb)(?::|@|$)"),
    "redis": re.compile(r"(?:^|/)(?:redis|valkey)[\w-]*(?::|@|$)"),
}
_STARTS_SERVICE = re.compile(r"(?:systemctl start|service|apt(?:-get)? install [^\n]{0,200}?) ?(postgres|redis)")
_PORTS: dict[ServiceName, tuple[str, str]] = {"postgres": ("5432", "PGPORT"), "redis": ("6379", "REDIS_PORT")}
_COMPOSE_UP = re.compile(r"docker[ -]compose\b([^\n]{0,200}?) up\b([^\n&;|]{0,200})")
_COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_RESERVED_VARIABLE = re.compile(
    r"PATH|HOME|TMPDIR|CI|PULLWRIGHT_\w*|\w*(?:CACHE|TARGET)_(?:DIR|HOME)|FORCE_COLOR|PY_COLORS"
)
_COPIES_ENV_FILE = re.compile(r"(?:cp|mv) [\w./-]*env[\w.-]* [\w./-]*\.env[\w.-]*")
_MIGRATES = re.compile(r"migrat|alembic upgrade|db:(?:create|prepare|setup|schema)|db push", re.I)
_THROUGH_A_MANAGER = re.compile(r"\b(?:uv|poetry|pdm|pipenv) run (?:--[\w-]+ )*")


@dataclass(frozen=True, kw_only=True)
class WorkflowStep:
    """A step of a CI job that runs a shell command in `folder`."""

    name: str
    run: str
    folder: str
    env: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class CiJob:
    """One job of a GitHub workflow, as the first combination of its matrix runs it.

    `versions` holds the values of each input of the job's actions, such as `node-version`, across the whole matrix.
    """

    title: str = ""
    steps: tuple[WorkflowStep, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    services: tuple[ServiceName, ...] = ()
    versions: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def lines(self, folder: str) -> list[str]:
        """List the commands that run in a folder."""
        runs = (step.run for step in self.steps if step.folder == folder)
        return [line.strip() for run in runs for line in re.split(r"\n|&&|;", run.replace("\\\n", " "))]

    def preparations(self, folder: str) -> tuple[str, ...]:
        """List the commands that ready a folder for its tests and need no network: env files and migrations."""
        copies = [line for line in self.lines(folder) if _COPIES_ENV_FILE.fullmatch(line)]
        migrations = [
            _THROUGH_A_MANAGER.sub("", step.run)
            for step in self.steps[:-1]
            if self.services and step.folder == folder and _MIGRATES.search(f"{step.name} {step.run}")
            if not re.search(r"\$\{\{|\b(?:docker|sudo|install|sync)\b", step.run)
        ]
        return (*copies, *migrations)


def steps_matching(jobs: Sequence[CiJob], runs_tests: re.Pattern[str]) -> list[tuple[int, int]]:
    """Find the steps that run tests, each by its job's number and its position there."""
    return [
        (number, position)
        for number, job in enumerate(jobs)
        for position, step in enumerate(job.steps)
        if any(runs_tests.search(line[:500]) and "install" not in line for line in re.split(r"\n|&&", step.run))
    ]


def job_for(jobs: Sequence[CiJob], folder: str, test_steps: Sequence[tuple[int, int]]) -> CiJob:
    """Return the job that runs a folder's tests, up to that step and with its variables."""
    ranked = [
        (where != folder, _rank(jobs[number].title), number, position)
        for number, position in test_steps[:_MOST_ITEMS]
        if is_within(folder, where := jobs[number].steps[position].folder)
    ]
    if not ranked:
        return CiJob()
    *_, number, position = min(ranked)
    job = jobs[number]
    return replace(job, steps=job.steps[: position + 1], env={**job.env, **job.steps[position].env})


def _rank(title: str) -> tuple[bool, bool]:
    """Return a sort key that puts jobs named for tests first, and those named for other work last."""
    return bool(_NOT_UNIT_TESTS.search(title)), "test" not in title.lower()


def read_jobs(paths: Sequence[str], read: ReadText) -> list[CiJob]:
    """Read the jobs of the workflows that mention tests, except those that run on Windows or macOS."""
    jobs: list[CiJob] = []
    workflows = [path for path in paths if _WORKFLOW.fullmatch(path) and re.search("test|tox|nox|spec", read(path))]
    for path in workflows[:_MOST_WORKFLOWS]:
        workflow = _load_yaml(read(path))
        for name, job in _items(workflow.get("jobs")):
            if len(jobs) < _MOST_ITEMS and not re.search("windows|macos", _text(_mapping(job).get("runs-on"))):
                jobs.append(_job(f"{path} {name}", workflow, _mapping(job), read))
    return jobs


def _job(title: str, workflow: dict[str, Any], job: dict[str, Any], read: ReadText) -> CiJob:
    """Read one job's shell steps, variables, services and tool versions."""
    matrix = _matrix(_mapping(_mapping(job.get("strategy")).get("matrix")))
    known = {f"matrix.{name}": values[0] for name, values in matrix.items()}
    env = _env(workflow.get("env"), known) | _env(job.get("env"), known)
    known |= {f"env.{name}": value for name, value in env.items()}
    defaults = (_mapping(_mapping(part.get("defaults")).get("run")) for part in (job, workflow))
    folder = next(filter(None, (_text(run.get("working-directory")) for run in defaults)), "")
    steps, versions = [], {}
    for step in map(_mapping, _list(job.get("steps"))):
        for name, value in _items(step.get("with")):
            used = _EXPRESSION.fullmatch(_text(value))
            versions[name] = matrix.get(used[1].removeprefix("matrix."), []) if used else [_text(value)]
        if _text(step.get("run")) and _runs_in_first_combination(step, known):
            steps.append(_shell_step(step, folder, known))
    containers = [*(_mapping(service) for _, service in _items(job.get("services"))), *_compose_containers(steps, read)]
    services, service_env = _services(containers, known)
    services += [name for name in _IMAGES for step in steps if name in _STARTS_SERVICE.findall(step.run)]
    return CiJob(
        title=title, steps=tuple(steps), env=service_env | env, services=(*dict.fromkeys(services),), versions=versions
    )


def _runs_in_first_combination(step: dict[str, Any], known: Mapping[str, str]) -> bool:
    """Whether a step's `if` holds. Only a comparison with a matrix value is understood, and any other is true."""
    condition = _MATRIX_CONDITION.fullmatch(_text(step.get("if")))
    return not condition or known.get(f"matrix.{condition[1]}") == condition[2]


def _shell_step(step: dict[str, Any], default_folder: str, known: Mapping[str, str]) -> WorkflowStep:
    """Read a step that has a `run`. A `cd` at the start of its command becomes part of its folder."""
    run = _filled(_text(step.get("run")), known)
    folder = _filled(_text(step.get("working-directory")) or default_folder, known)
    if leading_cd := re.match(r"cd ([\w./-]+)\s*(?:&&|\n)\s*", run):
        run = run[leading_cd.end() :]
        folder = f"{folder or '.'}/{leading_cd[1]}"
    folder = posixpath.normpath(folder or ".")
    env = _env(step.get("env"), known)
    return WorkflowStep(name=_text(step.get("name")), run=run, folder="" if folder == "." else folder, env=env)


def _matrix(matrix: dict[str, Any]) -> dict[str, list[str]]:
    """Return the values of each key of a job's matrix. Its `include` list counts only if there are no others."""
    values = {name: [_text(value) for value in _list(choices) if _text(value)] for name, choices in _items(matrix)}
    if not any(values.values()):
        for included in _list(matrix.get("include")):
            for name, value in _items(included):
                values.setdefault(name, []).append(_text(value))
    return {name: choices for name, choices in values.items() if choices}


def _services(
    containers: Sequence[dict[str, Any]], known: Mapping[str, str]
) -> tuple[list[ServiceName], dict[str, str]]:
    """Return the services that we can start for these containers, and the variables that name their user and port."""
    services: list[ServiceName] = []
    env: dict[str, str] = {}
    for container in containers:
        for name, image in _IMAGES.items():
            if name not in services and image.search(_text(container.get("image"))):
                services.append(name)
                own = _env(container.get("env"), known)
                env |= {key: value for key, value in own.items() if key.startswith("POSTGRES_") and value}
                default_port, variable = _PORTS[name]
                mapped = (
                    re.search(rf"(\d{{1,5}}):{default_port}\b", _text(port)) for port in _list(container.get("ports"))
                )
                env.update((variable, port[1]) for port in mapped if port and port[1] != default_port)
    return services, env


def _compose_containers(steps: Sequence[WorkflowStep], read: ReadText) -> Iterator[dict[str, Any]]:
    """Yield the containers that `docker compose up` starts, in the shape of a workflow's services."""
    for step in [step for step in steps if _COMPOSE_UP.search(step.run)][:2]:
        for options, arguments in _COMPOSE_UP.findall(step.run)[:2]:
            files = re.findall(r"(?:-f|--file)[ =](\S+)", options) or _COMPOSE_FILES
            wanted = [word for word in arguments.split() if not word.startswith("-") and not word.isdigit()]
            for path in (posixpath.normpath(posixpath.join(step.folder, file)) for file in files[:4]):
                dotenv = read(posixpath.join(posixpath.dirname(path), ".env"))
                values = dict(re.findall(r"""^(\w+)=["']?([^\n"']*)""", dotenv, re.M))
                for name, service in _items(_load_yaml(read(path)).get("services")):
                    if not wanted or name in wanted:
                        yield _mapping(service) | {"env": _compose_env(_mapping(service).get("environment"), values)}


def _compose_env(environment: object, dotenv: Mapping[str, str]) -> dict[str, str]:
    """Read a Compose service's `environment`, a mapping or a list, with `${NAME}` filled in from `dotenv`."""
    listed = (_text(item).partition("=")[::2] for item in _list(environment))
    variable = re.compile(r"\$\{(\w{1,100})(?::?-([^}]{0,200})|[^}]{0,200})\}")
    return {
        name: variable.sub(lambda used: dotenv.get(used[1]) or used[2] or "", _text(value))
        for name, value in (*_items(environment), *listed)
    }


def _env(given: object, known: Mapping[str, str]) -> dict[str, str]:
    """Read an `env` mapping, keeping only variables whose values we know and that the sandbox does not set itself.

    A secret's value is never known.
    """
    values = {name: _filled(value, known) for name, value in _items(given) if isinstance(value, str)}
    return {
        name: value
        for name, value in values.items()
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not _RESERVED_VARIABLE.fullmatch(name)
        if "${{" not in value and "\0" not in value and len(value) < 1000
    }


def _filled(text: str, known: Mapping[str, str]) -> str:
    """Fill in the `${{ }}` expressions whose values are `known`. As on GitHub, a key that the matrix lacks is empty."""

    def value(used: re.Match[str]) -> str:
        return known.get(used[1], "" if re.fullmatch(r"matrix\.[\w-]+", used[1]) else used[0])[:200]

    return _EXPRESSION.sub(value, text[:5000])


@lru_cache(maxsize=128)
def _load_yaml(text: str) -> dict[str, Any]:
    """Parse a YAML mapping, or return an empty one if it is invalid or too large.

    Every scalar stays text, so that version 3.10 is not 3.1.
    """
    try:
        document = _mapping(yaml.load(text, Loader=yaml.BaseLoader)) if len(text) <= _LONGEST_FILE else {}
    except (yaml.YAMLError, ValueError, RecursionError):
        return {}
    return document if _is_small(document) else {}


def _is_small(document: object) -> bool:
    """Whether a document stays near its text's size with its aliases expanded."""
    pending, room = [document], 2 * _LONGEST_FILE
    while pending and room > 0:
        value = pending.pop()
        room -= len(value) + 1 if isinstance(value, str | list | dict) else 1
        if isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    return not pending


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(value: object) -> list[tuple[str, Any]]:
    return list(_mapping(value).items())[:_MOST_ITEMS]


def _list(value: object) -> list[Any]:
    return value[:_MOST_ITEMS] if isinstance(value, list) else []


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
