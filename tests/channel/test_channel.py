"""The real processes, with the official MCP client."""

import asyncio
import json
import os
import re
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import ExitStack, closing

import psutil
import pytest

from pullwright import __version__
from pullwright.channel import link
from pullwright.channel.home import ChannelHome
from pullwright.feed.wording import KINDS
from support.channels import McpClient, kill_daemon
from support.cli import PULLWRIGHT
from support.github import ADMIN_TOKEN, WRITER_TOKEN, GitHub
from support.scenes import Clock, Scenes, commit, until
from support.tools import ROOT, installed


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path, clock=Clock(runs=True)) as server:
        yield server


@pytest.fixture
def state(github, tmp_path, monkeypatch):
    home = ChannelHome(tmp_path / "state")
    settings = {"PULLWRIGHT_CHANNEL_STATE_DIR": str(home.folder), "GH_PR_EVENTS_POLL_SECONDS": "0.1"}
    for name, value in (github.environ(WRITER_TOKEN) | settings).items():
        monkeypatch.setenv(name, value)
    yield home
    kill_daemon(home.folder)
    assert not home.log.exists() or "Traceback" not in home.log.read_text(), home.log.read_text()


@pytest.fixture
def connect(state):
    with ExitStack() as stack:
        yield lambda *command, **env: stack.enter_context(closing(McpClient(env, *command)))


def test_every_kind_arrives_with_the_same_text_by_relay_and_by_polling(github, state, connect):
    """Two repositories on which the same happens. The user is an admin of the first alone."""
    mall = github.add_repository("octo/mall")
    mall.permissions["owner"] = "write"
    client = connect(GITHUB_TOKEN=ADMIN_TOKEN)
    plays = [Scenes(repository, repository.open_pull(commit("first"), age_s=0)) for repository in (github, mall)]
    assert "Events come live." in client.subscribe(github.address(plays[0].pull))
    assert "Events are polled every 0.1 seconds." in client.subscribe("octo/mall#1")
    due = 2
    for name in (
        *Scenes.TRACED,
        "request",
        "label",
        "draft",
        "auto_merge",
        "queue",
        "retarget",
        *["resolve", "conflict"] * 2,
        *["close"] * 2,
        "merge",
    ):
        github.clock.advance(1)
        due += sum(len(play.play(name)) for play in plays)
        until(lambda due=due: len(client.news) >= due)

    live, polled = (
        [event for event in client.news if event["pr"] == f"{name}#1"] for name in ("octo/shop", "octo/mall")
    )
    assert [event["kind"] for event in live] == ["opened", *(kind for kind, *_ in plays[0].heard)]
    assert {event["kind"] for event in client.events} == set(KINDS)
    assert [re.sub(r"shop|mall|\d{4}\b(?=/|\n)", "", event["text"]) for event in live] == [
        re.sub(r"shop|mall|\d{4}\b(?=/|\n)", "", event["text"]) for event in polled
    ]
    for event in client.events:
        url = f"{github.url}/{event['pr'].replace('#', '/pull/')}"
        assert event["text"].startswith(f"{event['pr']} ") and event["text"].endswith(f"\n{url}")
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", event["time"]) and "recovered" not in event
    assert len({event["id"] for event in client.events}) == len(client.events)
    assert not any(path.endswith("shop/issues/events") for _, path, _ in github.requests[-200:])

    the_daemons_files_are_private_and_hold_no_secret(github, state)


def the_daemons_files_are_private_and_hold_no_secret(github, state):
    assert stat.S_IMODE(state.folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in (*state.folder.iterdir(), state.socket)} == {0o600}
    daemon = psutil.Process(state.daemon_pid())
    kept = [file.read_bytes() for file in state.folder.iterdir() if file.is_file()]
    for secret in (ADMIN_TOKEN, github.hooks[0]["_secret"]):
        assert secret not in f"{daemon.cmdline()} {daemon.environ()} {kept}"


def test_the_plugin_validates_and_its_server_explains_bad_calls(github, state, connect):
    claude = installed("mcp/node_modules/.bin/claude")
    env = os.environ | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    for target in (ROOT, ROOT / ".claude-plugin/plugin.json"):
        checked = subprocess.run([claude, "plugin", "validate", target], env=env, capture_output=True, text=True)
        assert checked.returncode == 0 and "Validation passed" in checked.stdout, checked
    manifest = json.loads((ROOT / ".claude-plugin/plugin.json").read_text())
    server = manifest["mcpServers"][manifest["channels"][0]["server"]]

    client = connect([server["command"].replace("${CLAUDE_PLUGIN_ROOT}", str(ROOT)), *server["args"]])

    assert manifest["version"] == __version__
    assert client.server["capabilities"]["experimental"] == {"claude/channel": {}}
    assert [tool["name"] for tool in client.server["tools"]] == ["subscribe_pr", "unsubscribe_pr", "wait_for_pr_events"]
    assert "never orders" in client.server["instructions"] and len(client.server["instructions"].encode()) < 2000
    for tool, arguments, said in (
        ("subscribe_pr", {"pr": "12"}, "Write owner/repo#N"),
        ("subscribe_pr", {"pr": 12}, "as text"),
        ("subscribe_pr", {"pr": "octo/shop#9"}, "There is no pull request octo/shop#9"),
        ("unsubscribe_pr", {"pr": "https://example.invalid/a/b/pull/1"}, "set GITHUB_SERVER_URL"),
        ("wait_for_pr_events", {"timeout_seconds": -1}, "from 0 to 3600"),
        ("merge_pr", {}, "no tool"),
    ):
        result = client.call(tool, **arguments)
        assert result["isError"] and said in result["text"], result
    assert "Nothing is watched" in client.call("wait_for_pr_events")["text"]
    assert "was not watched" in client.call("unsubscribe_pr", pr="octo/shop#9")["text"]


def test_a_session_loses_no_event_when_its_daemon_or_clients_are_killed(github, state, connect):
    pull = github.open_pull(commit("first"))
    session = {"CLAUDE_CODE_SESSION_ID": "s", "GITHUB_TOKEN": ADMIN_TOKEN}
    first, second, tokenless = connect(**session), connect(**session), connect(GITHUB_TOKEN="")
    assert "There is no GitHub token" in tokenless.call("subscribe_pr", pr="octo/shop#1")["text"]
    # A client that reached the daemon only after the subscription would be told of it.
    second.call("wait_for_pr_events", timeout_seconds=0)
    assert first.subscribe("octo/shop#1") and "No new" in second.call("wait_for_pr_events", timeout_seconds=0)["text"]
    assert state.log.read_text().count("listens as process") == 1
    assert "thrown" in first.call("wait_for_pr_events", timeout_ms=300)
    left_behind = github.hooks[0]["id"]

    os.kill(second.server["pid"], signal.SIGSTOP)
    with github.lock:
        kill_daemon(state.folder)
        github.say(pull, "writer", "One")
    until(lambda: first.news)
    os.kill(second.server["pid"], signal.SIGCONT)
    until(lambda: second.news)
    assert first.news[0]["id"] == second.news[0]["id"] and first.news[0]["recovered"] == "true"
    until(lambda: github.is_relayed and github.hooks[0]["id"] != left_behind)
    fetched = first.call("wait_for_pr_events")["structuredContent"]["events"]
    assert [request["id"] for request in fetched if request["kind"] == "comment"] == [first.news[0]["id"]]
    assert "No new events" in first.call("wait_for_pr_events", timeout_seconds=0)["text"]

    for client in (first, second):
        os.kill(client.server["pid"], signal.SIGKILL)
    github.say(pull, "writer", "Two")
    resumed = connect(**session)
    until(lambda: resumed.news)
    fetched = resumed.call("wait_for_pr_events")["text"]
    assert ["Two" in event["text"] for event in resumed.news] == [True] and "Two" in fetched and "One" not in fetched


def test_a_hung_daemon_fails_calls_and_is_replaced(github, state, monkeypatch):
    github.open_pull(commit("first"))
    monkeypatch.setattr(link, "HUNG_S", 5)
    monkeypatch.setattr(link, "_PING_EVERY_S", 0.1)

    async def scenario():
        async with link.Link(os.environ, None).connected() as client:
            await client.subscribe("octo/shop#1")
            hung = state.daemon_pid()
            os.kill(hung, signal.SIGSTOP)
            with pytest.raises(link.DaemonUnavailable, match="does not answer"):
                await client.subscribe("octo/shop#1")
            assert (await client.insist("next", cursor="pushed", after=None, wait_s=0))["watched"] == ["octo/shop#1"]
            assert state.daemon_pid() != hung

    asyncio.run(asyncio.wait_for(scenario(), 120))


def test_a_client_keeps_hearing_through_an_upgrade_and_a_rollback(github, state, connect, tmp_path, run):
    newer = tmp_path / "newer/pullwright"
    shutil.copytree(ROOT / "src/pullwright", newer)
    (newer / "__init__.py").write_text('__version__ = "99.0.0"\n')
    pull, old = github.open_pull(commit("first")), connect()
    old.subscribe("octo/shop#1")

    new = McpClient({"PYTHONPATH": str(newer.parent)})
    with closing(new):
        new.subscribe("octo/shop#1")
        pid = state.daemon_pid()
        connect().subscribe("octo/shop#1")
        assert f"version 99.0.0, process {pid}." in run("channel", "status").out
        with closing(sqlite3.connect(state.database)) as database, database:
            database.execute("UPDATE pullwright_version SET version_num = 'of a later release'")
    connect().subscribe("octo/shop#1")
    github.say(pull, "writer", "Heard throughout")

    assert f"version {__version__}," in run("channel", "status").out
    until(lambda: old.news)


def test_watch_prints_events_and_exits_with_the_outcome(github, state, run):
    assert "not running" in run("channel", "status").out
    red, green = github.open_pull(commit("red")), github.open_pull(commit("green"))
    runs = [github.start_run(watcher.head) for watcher in (red, green)]

    def watch(*args):
        return subprocess.Popen([PULLWRIGHT, "watch", *args], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    watches = [
        watch("octo/shop#1", "octo/shop#2", "--until", "checks"),
        watch("octo/shop#2", "--until", "checks", "--json"),
        watch("octo/shop#1", "--until", "merged"),
        watch("octo/shop#2", "--until", "merged"),
    ]
    until(lambda: re.findall(r"Sessions: (\d)", run("channel", "status").out) == ["2", "3"])
    github.finish_run(runs[0], "failure", {"test": "Error: red"})
    github.finish_run(runs[1])
    github.close(red)
    github.close(green, merged=True)
    outputs = [watch.communicate(timeout=60) for watch in watches]

    assert [watch.returncode for watch in watches] == [1, 0, 1, 0], outputs
    assert "Error: red" in outputs[0][0] and "octo/shop#1 checks: 1 failed (`CI`)." in outputs[0][1]
    event = next(event for event in map(json.loads, outputs[1][0].splitlines()) if event["kind"] == "workflow_run")
    assert list(event) == ["version", "id", "kind", "time", "pr", "url", "recovered", "text"]
    assert "was merged by" in outputs[3][0]
    github.open_pull(commit("no checks"))
    assert run("watch", "octo/shop#3", "--until", "checks").code == 3
    unknown = run("watch", "octo/shop#9")
    assert (unknown.code, unknown.out) == (2, "") and "There is no pull request" in unknown.err


def test_a_database_that_is_corrupt_at_the_start_is_set_aside(github, state, run):
    state.prepare()
    state.database.write_text("not a database, though long enough to be taken for one" * 10)
    github.open_pull(commit("no checks"))

    ran = run("watch", "octo/shop#1", "--until", "checks")

    assert ran.code == 3 and "has no checks" in ran.err
    assert (state.folder / "channel.db.damaged").read_text().startswith("not a database")


def test_a_watch_outlives_a_corrupt_database_and_tells_of_the_gap(github, state):
    pull = github.open_pull(commit("first"))
    command = [PULLWRIGHT, "watch", "octo/shop#1", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watch:
        try:
            texts = (json.loads(line)["text"] for line in watch.stdout)
            assert "is now watched" in watch.stderr.readline()
            github.say(pull, "writer", "Before")
            assert any("Before" in text for text in texts)

            # The index goes last. SQLite would rebuild it from a log that is still whole, and then live on its cache.
            files = [(state.folder / f"channel.db{suffix}").open("r+b") for suffix in ("", "-wal", "-shm")]
            for file in files:
                with file:
                    file.write(b"\xff" * os.fstat(file.fileno()).st_size)

            assert any("may have had events that were not sent" in text for text in texts)
            github.say(pull, "writer", "After")
            assert any("After" in text for text in texts) and watch.poll() is None
            assert (state.folder / "channel.db.damaged").exists()
        finally:
            watch.kill()


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)

    assert all("[channel] extra" in run(*command).err for command in (["channel"], ["watch", "a/b#1"]))
