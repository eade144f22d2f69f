"""Real servers and workers, and a real Postgres."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from urllib.parse import urlsplit

import httpx2
import psutil
import psycopg

from pullwright.store.database import Database
from pullwright.store.users import UserStore
from support.cli import PULLWRIGHT
from support.forked import ForkedCommand
from support.github.apps import APP_ID, app_pem
from support.github.hooks import signed
from support.scenes import until
from support.tools import installed

SECRET = "a webhook secret"


class Process:
    """`logs` are its lines, parsed. With no `url`, it is a worker."""

    def __init__(self, env, *args, wrapper=(), forks=False):
        self.logs, args = [], list(map(str, args))
        if forks and not wrapper:
            self.process = ForkedCommand(args, env)
        else:
            self.process = subprocess.Popen(
                [*wrapper, PULLWRIGHT, *args], env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
            )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stderr:
            self.logs.append(json.loads(line) if line.startswith("{") else {"message": line, "traceback": line})

    def wait_until_up(self):
        up = until(lambda: self.logged(" is up") or self.process.poll() is not None)
        assert up is not True, self.logs
        self.url = up[0].get("url")
        return self

    def first_link(self):
        return self.process.stdout.readline().strip()

    def logged(self, words):
        return [line for line in list(self.logs) if words in " ".join(line.values())]

    def stop(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        self.process.wait(120)
        self._reader.join()
        self.process.stderr.close()
        self.process.stdout.close()

    def kill_with_children(self):
        """As when its machine goes."""
        with suppress(psutil.Error):
            children = psutil.Process(self.process.pid).children(recursive=True)
            self.process.kill()
            for child in children:
                child.kill()
        self.stop()


class Deployment:
    """A server for the stand-in's App. GitHub's webhooks go to it while it is up."""

    # Whether its processes are forked with their imports done. The tests turn this on, and the benchmarks do not.
    forks = False

    def __init__(self, github, folder, database_url=None, *, shows_log=True):
        self._shows_log = shows_log
        self.github, self.home, self.processes, self.server = github, folder, [], None
        self.env = {name: value for name, value in (os.environ | github.environ("")).items() if name != "GITHUB_TOKEN"}
        self.env |= {
            "PULLWRIGHT_HOME": str(folder),
            "PULLWRIGHT_WEBHOOK_SECRET": SECRET,
            "PULLWRIGHT_EMBEDDINGS": "off",
        }
        self.env |= {"PULLWRIGHT_GITHUB_APP_ID": APP_ID, "PULLWRIGHT_GITHUB_APP_PRIVATE_KEY": app_pem()}
        self.env |= {"PULLWRIGHT_DATABASE_URL": database_url} if database_url else {}
        self.http = httpx2.Client(timeout=60)
        self.configure()

    def configure(self, top=None, **account):
        self.home.mkdir(exist_ok=True)
        config = {"write_interval_seconds": 0, "accounts": {"main": account}, **(top or {})}
        (self.home / "config.yml").write_text(json.dumps(config))

    def start(self, *, polled=1, wrapper=()):
        self.processes.append(server := Process(self.env, "serve", "--port", 0, wrapper=wrapper, forks=self.forks))
        self.server = server.wait_until_up()
        until(lambda: not polled or self.get("/healthz").json()["repositories_polled"] >= polled)
        for repository in self.github.repositories.values():
            repository.on_webhook = self.webhook
        return server

    def add_worker(self, name, wrapper=()):
        env = self.env | {"PULLWRIGHT_HOME": str(self.home.with_name(name))}
        self.processes.append(
            Process(env, "worker", "--config", self.home / "config.yml", wrapper=wrapper, forks=self.forks)
        )
        return self.processes[-1]

    @cached_property
    def token(self):
        with closing(Database(self.env.get("PULLWRIGHT_DATABASE_URL") or self.home / "pullwright.db")) as database:
            return UserStore(database).issue("admin", "token", "the script that drives this server")[1]

    def get(self, path):
        return self.http.get(
            self.server.url + path, headers={} if path == "/healthz" else {"Authorization": f"Bearer {self.token}"}
        )

    def api(self, method, path, **body):
        headers = {"Authorization": f"Bearer {self.token}"}
        return self.http.request(method, f"{self.server.url}/api{path}", json=body or None, headers=headers)

    def webhook(self, name, body, secret=SECRET, delivery=None):
        headers = {"X-GitHub-Event": name, "X-Hub-Signature-256": signed(secret, body)}
        headers["X-GitHub-Delivery"] = delivery or str(self.github.new_id())
        with suppress(httpx2.TransportError):
            return self.http.post(f"{self.server.url}/webhooks/github", content=body, headers=headers).status_code

    def logged(self, words):
        return [line for process in self.processes for line in process.logged(words)]

    def close(self):
        for process in self.processes:
            process.kill_with_children()
        self.http.close()
        if self._shows_log:
            print(*(line for process in self.processes for line in process.logs), sep="\n")
        assert not (traces := [line for process in self.processes for line in process.logs if "traceback" in line]), (
            traces
        )


@contextmanager
def unreachable(database_url):
    """Drop every connection to a Postgres database, and refuse new ones meanwhile."""
    name = urlsplit(database_url).path[1:]
    with psycopg.connect(database_url, dbname="postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
        try:
            yield
        finally:
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


@contextmanager
def full_disk(folder):
    """Fill the small file system that holds the folder."""
    assert shutil.disk_usage(folder).total <= 2**30
    filler = folder / "filler"
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**20))
    try:
        yield
    finally:
        filler.unlink()


class Postgres:
    """A Postgres server in a folder. Calling it makes an empty database, and returns its URL."""

    def __init__(self, folder):
        self.folder, self._programs = folder, installed("services/bin")
        # Postgres will not run as root.
        as_other = {"user": "nobody", "group": 65534} if os.geteuid() == 0 else {}
        if as_other:
            os.chown(folder, 65534, 65534)
        self._options = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}, **as_other}
        made = self._run("initdb", "-D", f"{folder}/data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync")
        assert made.returncode == 0, made.stderr

    def __call__(self):
        name = f"test_{secrets.token_hex(4)}"
        self._run("createdb", "-h", self.folder, "-U", "test", name).check_returncode()
        return f"postgresql://test@/{name}?host={self.folder}"

    def start(self):
        command = [self._programs / "postgres", "-D", f"{self.folder}/data", "-k", self.folder, "-h", "", "-F"]
        self._server = subprocess.Popen([*command, "-N", "200"], stderr=subprocess.DEVNULL, **self._options)
        until(lambda: self._run("pg_isready", "-qh", self.folder).returncode == 0)

    def stop(self):
        """Stop at once, as in a crash."""
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()

    def _run(self, program, *args):
        return subprocess.run([self._programs / program, *args], capture_output=True, text=True, **self._options)


@contextmanager
def postgres():
    with tempfile.TemporaryDirectory(prefix="pg-", dir="/tmp") as folder:
        server = Postgres(folder)
        try:
            server.start()
            yield server
        finally:
            server.stop()
