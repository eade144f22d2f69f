"""Databases for tests. Each starts inside the run's own sandbox, on a loopback that nothing else can reach."""

import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, quote, unquote, urlsplit

from pullwright.domain.configuration.schema import ServiceName

TEMPLATES = Path("/pullwright/services")
# What compose files and workflows usually call their hosts.
HOST_NAMES = ("postgres", "postgresql", "db", "database", "redis")

Variables = Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Service:
    """A database server that tests can use, with the shell commands that prepare and start it.

    `program` is the executable to look for, and `package` installs it. The commands may use `$program` and `$bin`.
    `prepare` runs once, before any of the project's code, and leaves a template that `start` copies. `variables`
    returns the usual connection variables, made to agree with those that the suite has set.
    """

    program: str
    package: str
    prepare: str = ""
    start: str
    variables: Callable[[Variables], dict[str, str]]

    def script(self, command: str, program: Path) -> str:
        """Return `command` with `$program` and `$bin` set to the service's executable and its folder."""
        return f"program={shlex.quote(str(program))} bin={shlex.quote(str(program.parent))}; {command}"


def _address(env: Variables, name: str, scheme: str) -> tuple[SplitResult, int | None]:
    """Return the URL in the variable `name` and its port, or an empty URL if it is invalid or of another scheme."""
    with suppress(ValueError):
        if (url := urlsplit(env.get(name, ""))).scheme.startswith(scheme):
            return url, url.port
    return urlsplit(""), None


def _postgres_variables(env: Variables) -> dict[str, str]:
    """Return PostgreSQL's connection variables, keeping the user, password, database and port that `env` sets."""
    url, url_port = _address(env, "DATABASE_URL", "postgres")
    user = unquote(url.username or "") or env.get("PGUSER") or env.get("POSTGRES_USER") or "postgres"
    password = env.get("PGPASSWORD") or env.get("POSTGRES_PASSWORD") or "postgres"
    database = unquote(url.path[1:]) or env.get("PGDATABASE") or env.get("POSTGRES_DB") or "postgres"
    port = str(url_port or env.get("PGPORT") or env.get("POSTGRES_PORT") or 5432)
    return {
        **dict.fromkeys(("PGHOST", "POSTGRES_HOST"), "127.0.0.1"),
        **dict.fromkeys(("PGPORT", "POSTGRES_PORT"), port),
        **dict.fromkeys(("PGUSER", "POSTGRES_USER"), user),
        **dict.fromkeys(("PGPASSWORD", "POSTGRES_PASSWORD"), password),
        **dict.fromkeys(("PGDATABASE", "POSTGRES_DB"), database),
        "DATABASE_URL": f"postgresql://{quote(user)}:{quote(password)}@127.0.0.1:{port}/{quote(database)}",
    }


def _redis_variables(env: Variables) -> dict[str, str]:
    """Return Redis's connection variables, keeping the port that `env` sets."""
    _, url_port = _address(env, "REDIS_URL", "redis")
    port = str(url_port or env.get("REDIS_PORT") or 6379)
    return {"REDIS_HOST": "127.0.0.1", "REDIS_PORT": port, "REDIS_URL": f"redis://127.0.0.1:{port}/0"}


SERVICES: dict[ServiceName, Service] = {
    "postgres": Service(
        program="initdb",
        package="postgresql",
        prepare=f'"$program" --no-sync --auth=trust --username=postgres --encoding=UTF8 -D {TEMPLATES}/postgres',
        start=(
            f"cp -a {TEMPLATES}/postgres /tmp/.postgres"
            ' && "$bin/pg_ctl" start -s -w -D /tmp/.postgres -l /tmp/.postgres.log -o "-F -k /tmp -p $PGPORT"'
            ' && { "$bin/createuser" -h /tmp -U postgres -s -- "$PGUSER";'
            ' "$bin/createdb" -h /tmp -U postgres -- "$PGDATABASE"; true; } 2>/dev/null'
        ),
        variables=_postgres_variables,
    ),
    "redis": Service(
        program="redis-server",
        package="redis",
        start=(
            'redis-server --port "$REDIS_PORT" --dir /tmp --save "" --daemonize yes --unixsocket /tmp/redis.sock'
            " >/dev/null && for _ in $(seq 500); do [ -S /tmp/redis.sock ] && break; sleep 0.01; done"
            " && [ -S /tmp/redis.sock ]"
        ),
        variables=_redis_variables,
    ),
}
