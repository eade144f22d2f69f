"""Databases for tests. Every listener here is one that the test or its sandbox starts."""

import json
import os
import socket
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from support.cli import PULLWRIGHT
from support.tools import installed, need

pytestmark = pytest.mark.usefixtures("sandbox")

WORKFLOW = """
jobs:
  test:
    services:
      db: {image: "postgres:16", env: {POSTGRES_USER: shop, POSTGRES_DB: orders}, ports: ["5433:5432"]}
      cache: {image: "redis:7"}
    steps:
      - name: Migrate
        run: psql -c 'create table orders (n int)'
      - run: pytest
"""
TESTS = """\
import os, socket, subprocess, shop
def test_postgres():
    sql = "insert into orders values (1); select count(*), current_user, current_database() from orders"
    row = subprocess.check_output(["psql", os.environ["DATABASE_URL"], "-qAtc", sql], text=True)
    assert (row.strip(), os.environ["PGPORT"]) == (f"{shop.FIRST}|shop|orders", "5433")
def test_redis():
    with socket.create_connection(("redis", int(os.environ["REDIS_PORT"]))) as redis:
        redis.sendall(b"INCR orders\\r\\n")
        assert redis.recv(10) == b":%d\\r\\n" % shop.FIRST
"""


def test_services_come_from_the_workflow_and_are_fresh_for_each_run(repo, review, monkeypatch):
    need("redis-server")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{installed('services/bin')}")
    repo.commit({".github/workflows/ci.yml": WORKFLOW, "test_shop.py": TESTS, "shop.py": "FIRST = 1\n"})
    repo.commit({"shop.py": "FIRST = 0\n"})

    ran = review("HEAD")

    assert (ran.finding["title"], ran.notes) == ("test_postgres fails, and 1 other with it", "")
    assert "passes on the base" in ran.finding["proof"]["verdict"]


def test_service_cannot_be_reached_from_outside_its_sandbox(repo):
    need("redis-server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    inside = f"python3 -c \"import socket; socket.create_connection(('127.0.0.1', {port}))\" && exec sleep 600"
    tests = {"command": inside, "services": ["redis"], "env": {"REDIS_PORT": port}}
    repo.commit({".pullwright.yml": json.dumps({"tests": tests})})
    repo.commit({"a.py": ""})

    with subprocess.Popen([PULLWRIGHT, "review", "HEAD"], cwd=repo.path, stderr=subprocess.DEVNULL) as process:
        try:
            # The command sleeps only once it has reached the service from the inside.
            while not is_sleeping(process):
                assert process.poll() is None
                time.sleep(0.1)
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.1", port), 5)
        finally:
            process.terminate()


def is_sleeping(process):
    with suppress(psutil.Error):
        return any(
            child.cmdline() == ["sleep", "600"] for child in psutil.Process(process.pid).children(recursive=True)
        )
    return False


@pytest.mark.usefixtures("without_redis")
def test_missing_program_is_a_shortfall_with_the_command_that_installs_it(repo, review):
    repo.commit({".pullwright.yml": "tests: {services: [redis], command: 'true'}"})
    repo.commit({"a.py": ""})

    ran = review("HEAD")

    assert (ran.code, ran.json["shortfalls"][0]["reason"]) == (3, "missing_program")
    assert "sudo apt-get install redis" in ran.json["shortfalls"][0]["remedy"]
