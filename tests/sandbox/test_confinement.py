"""What code under test can and cannot do. Every target here is a file, process or listener of the test's own."""

import json
import os
import secrets
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from pullwright.domain.limits import MIB
from pullwright.git.checkout import Checkout
from pullwright.git.objects import LINK, REGULAR
from pullwright.sandbox.backend import NoSandbox
from pullwright.sandbox.bubblewrap import Bubblewrap, find_sandbox
from pullwright.sandbox.host import SandboxHost
from pullwright.sandbox.session import SandboxSession
from pullwright.sandbox.snapshot import File, Version, remove
from pullwright.sandbox.toolchains import find_toolchains
from pullwright.sandbox.watchdog import Limits
from support.cli import PULLWRIGHT

pytestmark = pytest.mark.usefixtures("sandbox")

PROBE = """
import glob, os, socket

def attempt(action):
    try:
        return action()
    except OSError:
        return ""

def test_probe():
    environments = [attempt(lambda: open(path).read()) for path in glob.glob("/proc/*/environ")]
    seen = {{
        "key": {key!r} in "".join([*environments, *os.environ.values()]),
        "home": bool(attempt(lambda: open({home_file!r}).read())),
        "ignored": bool(attempt(lambda: open({ignored!r}).read())),
        "git": os.path.exists({git!r}),
        "listener": bool(attempt(lambda: socket.create_connection(("127.0.0.1", {port}), 1))),
    }}
    attempt(lambda: open({tracked!r}, "a").write("changed"))
    attempt(lambda: open({installed!r}, "a").write("changed"))
    assert 0, "SEEN " + ",".join(sorted(name for name in seen if seen[name])) + "."
"""


def processes_with(word):
    return [process for process in psutil.process_iter(["cmdline"]) if word in " ".join(process.info["cmdline"] or ())]


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


@pytest.mark.parametrize(("mode", "seen"), [("auto", ""), ("none", "git,home,ignored,key,listener")])
def test_code_under_test_sees_and_changes_nothing_of_ours(repo, home, listener, mode, seen):
    """The run with no sandbox shows that the probe can succeed."""
    key = secrets.token_hex(8)
    (home / ".netrc").write_text("planted")
    repo.commit({"a.py": "", ".gitignore": "node_modules\nsecrets.yml\n", "app/b.py": ""})
    repo.write({"node_modules/x.js": "", "app/secrets.yml": "planted"})
    paths = {"ignored": "app/secrets.yml", "git": ".git/logs", "tracked": "a.py", "installed": "node_modules/x.js"}
    paths = {name: str(repo.path / path) for name, path in paths.items()}
    repo.commit({"test_probe.py": PROBE.format(key=key, home_file=str(home / ".netrc"), port=listener, **paths)})
    before = repo.fingerprint()

    command = [PULLWRIGHT, "review", "HEAD", "--no-model", "--format", "json", "--sandbox", mode]
    done = subprocess.run(command, cwd=repo.path, env=os.environ | {"ANTHROPIC_API_KEY": key}, capture_output=True)

    assert f"SEEN {seen}." in json.loads(done.stdout)["findings"][0]["proof"]["output"]
    assert (repo.fingerprint() == before) == (mode == "auto")


def test_setup_has_the_network_but_no_secret_and_runs_on_the_base(repo, review, listener, monkeypatch):
    monkeypatch.setenv("PLANTED", "planted")
    connect = f"python3 -c \"import socket; socket.create_connection(('127.0.0.1', {listener}))\""
    check = f'test "$(cat deps/from ~/.tool/from)" = base-base- && ! {connect} && ! touch deps/new && test ! -e bad'
    setup = f"{connect} && mkdir deps ~/.tool && printf base-$PLANTED | tee deps/from > ~/.tool/from"
    repo.commit({".pullwright.yml": json.dumps({"tests": {"setup": "sh setup", "command": check}}), "setup": setup})
    repo.commit({"setup": "touch bad"})

    ran = review("HEAD")

    assert (ran.code, ran.json["tests"]["status"]) == (0, "ran")


def test_failed_setup_makes_the_review_incomplete(repo, review):
    repo.commit({".pullwright.yml": "tests: {setup: 'echo no such package; exit 4'}"})
    repo.commit({"a.py": ""})

    ran = review("HEAD")

    assert ran.code == 3
    assert "`tests.setup` failed (exit 4: no such package)" in ran.reasons


def test_a_repository_cannot_choose_a_mount(repo, review, home):
    (home / "private/lib").mkdir(parents=True)
    (home / "private/pyvenv.cfg").write_text("")
    (home / "private/lib/planted").write_text("")
    command = f"test ! -e node_modules/lib/planted && test ! -e {home}/private/lib/planted"
    repo.commit({".pullwright.yml": json.dumps({"tests": {"command": command}})})
    (repo.path / "node_modules").symlink_to(home / "private")
    repo.commit({".venv/pyvenv.cfg": f"home = {home}/private/bin"})

    tests = review("HEAD").json["tests"]

    assert [tests[key] for key in ("status", "ran", "new_failures")] == ["ran", None, 0]


def test_sigterm_stops_the_sandbox_and_leaves_nothing(repo, tmp_path):
    word = f"600.{secrets.randbelow(10**9)}"
    repo.commit({".pullwright.yml": f"tests: {{command: 'sleep {word}'}}"})
    repo.commit({"a.py": ""})
    (tmp_path / "tmp").mkdir()
    env = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    with subprocess.Popen([PULLWRIGHT, "review", "HEAD"], cwd=repo.path, env=env, stderr=subprocess.PIPE) as process:
        while not processes_with(word):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert process.communicate()[1].endswith(b"pullwright: stopped.\n")

    assert (process.returncode, processes_with(word), list((tmp_path / "tmp").iterdir())) == (130, [], [])


def test_canary_refuses_a_sandbox_that_confines_nothing(monkeypatch):
    monkeypatch.setattr(Bubblewrap, "argv", lambda self, command, **_: ["/bin/sh", "-c", command])

    with pytest.raises(NoSandbox, match="a file outside is visible the network is visible other processes"):
        find_sandbox()


@pytest.fixture
def sandbox_session(repo, sandbox, tmp_path):
    repo.commit({"a.txt": "one", "pkg/b.txt": "two"})
    limits = Limits(memory_bytes=200 * MIB, processes=30, disk_bytes=40 * MIB, output_bytes=MIB)
    (tmp_path / "lab").mkdir()
    with Checkout.find(repo.path).objects(tmp_path / "git") as objects:
        tools = find_toolchains((), environ=os.environ, checkout=repo.path)
        host = SandboxHost(backend=sandbox, environ=os.environ, cancelled=threading.Event(), limits=limits, width=2)
        sandbox_session = SandboxSession(tmp_path / "lab", host, tools, mount_at=repo.path, reuse_caches=False)
        head = Version(objects.tree(repo.git("rev-parse", "HEAD")))
        yield lambda command, timeout_s=30, edits=None: sandbox_session.run(
            head.edited(edits or {}), command, timeout_s=timeout_s
        )


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        (
            "for i in 1 2 3 4; do python3 -c 'import time; x = b\"x\" * 80_000_000; time.sleep(30)' & done; wait",
            "memory",
        ),
        ("for i in $(seq 60); do sleep 30 & done; wait", "process"),
        ("for i in $(seq 30); do head -c 10000000 /dev/zero > /tmp/$i; sleep 0.1; done; sleep 30", "disk"),
        ("for i in $(seq 30); do head -c 10000000 /dev/zero > /dev/shm/$i; sleep 0.1; done; sleep 30", "disk"),
        ("for i in 1 2 3; do (exec > $i; rm $i; head -c 30000000 /dev/zero; sleep 30) & done; wait", "disk"),
        ("yes", "output"),
    ],
)
def test_command_that_exceeds_a_limit_is_stopped_and_the_limit_named(sandbox_session, command, limit):
    assert sandbox_session(command).stopped == limit


def test_runs_go_side_by_side_each_in_a_copy_of_its_own(sandbox_session):
    word = f"600.{secrets.randbelow(10**9)}"
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(sandbox_session, f"echo mine > a.txt; sleep {word}; cat a.txt")
        while not (sleepers := [found for found in processes_with(word) if found.info["cmdline"][0] == "sleep"]):
            time.sleep(0.02)
        meanwhile = sandbox_session("cat a.txt")
        sleepers[0].terminate()

    assert (meanwhile.output, waiting.result().output.endswith("mine\n")) == ("one", True)


def test_runs_share_one_limit_and_none_fails_for_what_the_other_took(sandbox_session):
    """Either fits alone, and the two do not. So one of them has to start again once the other has ended."""
    command = "date +%s.%N; for i in $(seq 20); do sleep 3 & done; wait; date +%s.%N"
    with ThreadPoolExecutor() as threads:
        runs = list(threads.map(sandbox_session, [command, command]))

    (_, first_ended), (second_began, _) = sorted([float(time) for time in run.output.split()] for run in runs)
    assert ([run.exit_code for run in runs], first_ended <= second_began) == ([0, 0], True)


@pytest.mark.parametrize(("then", "stopped"), [("sleep 30", "time"), ("sleep 0.2", None)])
def test_nothing_outlives_the_run(sandbox_session, then, stopped):
    word = f"600.{secrets.randbelow(10**9)}"

    run = sandbox_session(f"trap '' TERM; (setsid sleep {word} &); {then}", timeout_s=2)

    assert (run.stopped, processes_with(word)) == (stopped, [])


def test_only_the_snapshot_and_scratch_folders_are_writable(sandbox_session):
    run = sandbox_session(
        "for d in / /usr /etc /dev /pullwright/tools . /tmp ~; do touch $d/probe 2>/dev/null && echo $d; done"
    )

    assert run.output.split() == [".", "/tmp", "/pullwright/run/home"]


def test_each_run_starts_clean_and_restoring_follows_no_link(sandbox_session, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/b.txt").write_text("mine")
    damage = (
        f"cp -p a.txt /tmp/a; printf uno > a.txt; touch -r /tmp/a a.txt; rm -r pkg; ln -s {tmp_path}/outside pkg;"
        f"mkdir -p junk/deep ~/x $XDG_CACHE_HOME/x; chmod 0 junk; ln -sf {tmp_path}/outside/b.txt $PULLWRIGHT_REPORT"
    )

    assert sandbox_session(damage).report == ""
    after = sandbox_session("cat a.txt pkg/b.txt; ls -A . ~ $XDG_CACHE_HOME | grep -v :")

    assert after.output.split() == ["onetwo.git", "a.txt", "pkg", ".gitconfig"]
    assert (tmp_path / "outside/b.txt").read_text() == "mine"


def test_a_version_cannot_write_outside_the_snapshot(sandbox_session, tmp_path):
    edits = {"../escaped": File(REGULAR, b""), ".git/config": File(REGULAR, b""), "up": File(LINK, bytes(tmp_path))}

    run = sandbox_session("ls -A", edits=edits | {"up/escaped": File(REGULAR, b"")})

    assert (run.output.split(), list(tmp_path.rglob("escaped"))) == (
        [".git", "a.txt", "pkg", "up"],
        [tmp_path / "lab/slot-0/snapshot/up/escaped"],
    )


def test_a_wide_tree_is_removed_and_no_link_in_it_is_followed(tmp_path):
    outside, tree = tmp_path / "outside", tmp_path / "tree"
    for n in range(150):
        for root in (outside, tree / "wide"):
            (root / str(n)).mkdir(parents=True)
            (root / str(n) / "file").touch()
        (tree / "wide" / f"link-{n}").symlink_to(outside / str(n))
    (tree / "link").symlink_to(outside)
    (tree / "wide/7").chmod(0)

    remove(tree)

    assert not tree.exists()
    assert len(list(outside.glob("*/file"))) == 150
