"""Clients of the channel: the official MCP client, and a bare one that speaks to the daemon's socket."""

import itertools
import json
import os
import queue
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from pullwright import __version__
from pullwright.channel.home import ChannelHome
from support.cli import PULLWRIGHT
from support.scenes import until
from support.tools import installed, need


class McpClient:
    """`events` are the channel's notifications: `meta`, with `text` and when it was `heard_at`."""

    def __init__(self, env, command=(PULLWRIGHT, "channel"), cwd=None):
        bridge = [need("node"), Path(__file__).with_name("mcp_bridge.mjs"), installed("mcp")]
        self._process = subprocess.Popen(
            [*bridge, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | env, text=True, cwd=cwd
        )
        self.events, self.progress, self._results, self._server = [], [], queue.Queue(), None
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self._process.stdout:
            message = json.loads(line)
            if "result" in message:
                self._results.put(message["result"])
            elif message["notification"]["method"] == "progress":
                self.progress.append(message["notification"]["params"])
            elif message["notification"]["method"] == "notifications/claude/channel":
                params = message["notification"]["params"]
                self.events.append(params["meta"] | {"text": params["content"], "heard_at": time.perf_counter()})
        self._results.put(None)

    @property
    def server(self):
        """What it said on connecting."""
        self._server = self._server or self._results.get(timeout=300)
        assert self._server, "The server did not start."
        return self._server

    @property
    def news(self):
        return [event for event in self.events if event["kind"] != "notice"]

    def call(self, name, timeout_ms=60_000, **arguments):
        assert self.server
        print(
            json.dumps({"name": name, "arguments": arguments, "timeout": timeout_ms}),
            file=self._process.stdin,
            flush=True,
        )
        result = self._results.get(timeout=90)
        return result | {"text": "\n\n".join(part["text"] for part in result.get("content", ()))}

    def subscribe(self, pr):
        result = self.call("subscribe_pr", pr=pr)
        assert not result.get("isError") and "thrown" not in result, result
        return result["text"]

    def close(self):
        self._process.stdin.close()
        self._process.wait(60)
        self._reader.join()
        self._process.stdout.close()


class WireClient:
    def __init__(self, home, github, token, session=None, **hello):
        self.token, self._ids = token, itertools.count()
        self._socket = socket.socket(socket.AF_UNIX)
        until(lambda: self._socket.connect_ex(str(home.socket)) == 0)
        self._socket.settimeout(60)
        self._lines = self._socket.makefile("rwb")
        host = {"server_url": github.url, "api_url": github.api_url}
        usual = {"version": __version__, "session": session or str(id(self)), "is_named": bool(session), "is_new": True}
        self.call(
            "hello", **usual | {"withhold_strangers": False, "beat_dir": None, "host": host, "token": token} | hello
        )
        self._position = None

    def call(self, op, **args):
        self._lines.write(json.dumps({"id": next(self._ids), "op": op, "args": args}).encode() + b"\n")
        self._lines.flush()
        answer = json.loads(self._lines.readline())
        assert "result" in answer, answer
        return answer["result"]

    def subscribe(self, number=1, repository="octo/shop"):
        return self.call("subscribe", repository=repository, number=number, token=self.token)["text"]

    def take(self, count=0):
        """The texts of at least that many events, and of any more that are there."""
        events = []
        while True:
            wait_s = 50 if len(events) < count else 0
            batch = self.call("next", cursor="pushed", after=self._position, wait_s=wait_s)["events"]
            if not batch:
                assert len(events) >= count, events
                return [event["text"] for event in events]
            events, self._position = events + batch, batch[-1]["position"]
            self.call("move", cursor="pushed", position=self._position)

    def watched(self):
        return self.call("next", cursor="fetched", after=None, wait_s=0)["watched"]

    def close(self):
        with suppress(OSError):
            self._lines.close()
        self._socket.close()


def kill_daemon(folder, number=signal.SIGKILL):
    """The daemon of a state folder that the caller made. Returns its process id."""
    home = ChannelHome(Path(folder))
    if pid := home.daemon_pid():
        os.kill(pid, number)
        until(lambda: home.daemon_pid() != pid)
    return pid
