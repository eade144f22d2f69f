"""A client's connection to the daemon. It starts the daemon, stays connected, and replaces one that is dead or hung."""

import asyncio
import itertools
import json
import os
import signal
import subprocess
import sys
import uuid
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from pullwright import __version__
from pullwright.channel.home import ChannelHome, private_file
from pullwright.channel.settings import PREFIXES, load_settings
from pullwright.channel.wire import LONGEST_LINE, Json, line
from pullwright.domain.errors import PullwrightError, UsageError
from pullwright.domain.pulls import parse_pull
from pullwright.github.hosts import find_host, find_token

HUNG_S = 30
_PING_EVERY_S = 3
_ANSWER_S = 2
_START_S = 20
# How often a client looks again while it waits for the daemon.
_TRIES_PER_S = 20


class DaemonUnavailable(PullwrightError):
    """The daemon cannot be reached just now."""


class _ConnectionLost(Exception):
    """The connection ended before the answer came."""


class Link:
    """A client's connection to the daemon. With no `session`, what it watches ends with this process."""

    def __init__(self, environ: Mapping[str, str], session: str | None, *, withhold_strangers: bool = False) -> None:
        self._environ = environ
        self._settings = load_settings(environ)
        self._host = find_host(environ)
        self._home = ChannelHome(self._settings.state_dir)
        self._hello = {
            "version": __version__,
            "session": session or uuid.uuid4().hex,
            "is_named": bool(session),
            "withhold_strangers": withhold_strangers or self._settings.withhold_strangers,
            "beat_dir": self._settings.beat_dir and str(self._settings.beat_dir),
            "host": vars(self._host),
            "is_new": True,
        }
        self._ids = itertools.count()
        self._answers: dict[int, asyncio.Future[Json]] = {}
        self._writer: asyncio.StreamWriter | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._trouble: PullwrightError | None = None
        # Our own place in the inbox. The stored cursor is that of whichever window is ahead.
        self.position: int | None = None
        # What we watch, and what of that the daemon has lost and we have yet to subscribe to again.
        self._subscribed: set[str] = set()
        self._lost: set[str] = set()
        self._refusal: PullwrightError | None = None

    @asynccontextmanager
    async def connected(self) -> AsyncIterator["Link"]:
        """Keep the link connected and its subscriptions in place for the length of the block."""
        self._home.prepare()
        in_use = self._home.use_version(__version__)
        keepers = [asyncio.create_task(self._keep_connected()), asyncio.create_task(self._keep_subscribed())]
        try:
            yield self
        finally:
            for keeper in keepers:
                keeper.cancel()
            await asyncio.wait(keepers)
            os.close(in_use)

    def is_whole(self) -> bool:
        """Whether the daemon has all our subscriptions. Raises the error that keeps a lost one from being renewed."""
        if self._lost and self._refusal:
            raise self._refusal
        return not self._lost

    async def subscribe(self, target: str, **more: bool) -> Json:
        ref = parse_pull(target.strip(), self._host.server_url)
        token = await asyncio.to_thread(find_token, self._environ, self._host)
        if not token:
            raise UsageError("There is no GitHub token.", "Run `gh auth login`, or set GITHUB_TOKEN for this program.")
        return await self.call("subscribe", **vars(ref), token=token, **more)

    async def unsubscribe(self, target: str) -> Json:
        ref = parse_pull(target.strip(), self._host.server_url)
        self._lost = {lost for lost in self._lost if lost.lower() != str(ref).lower()}
        return await self.call("unsubscribe", **vars(ref))

    async def call(self, op: str, **args: Any) -> Json:
        """Run an operation on the daemon and return its result. Raises DaemonUnavailable soon if the daemon is hung.

        Every operation is safe to repeat, and is repeated after a lost connection.
        """
        for _ in range(_START_S * _TRIES_PER_S):
            if self._trouble:
                raise self._trouble
            if self._writer:
                with suppress(_ConnectionLost):
                    return await self._await_unless_hung(self._send(op, args))
            await asyncio.sleep(1 / _TRIES_PER_S)
        raise DaemonUnavailable("The channel's daemon has not started.", f"See {self._home.log}.")

    async def insist(self, op: str, **args: Any) -> Json:
        """Run an operation on the daemon, and retry until it succeeds, however long that takes."""
        while True:
            if self._writer:
                with suppress(_ConnectionLost, PullwrightError):
                    return await self._send(op, args)
            await asyncio.sleep(0.1)

    def _send(self, op: str, args: Json) -> "asyncio.Future[Json]":
        """Send a request, and return a future for its answer."""
        id, answer = next(self._ids), asyncio.get_running_loop().create_future()
        # Nobody may be left to read it.
        answer.add_done_callback(lambda done: done.cancelled() or done.exception())
        if self._writer:
            self._answers[id] = answer
            self._writer.write(line({"id": id, "op": op, "args": args}))
        else:
            answer.set_exception(_ConnectionLost())
        return answer

    async def _await_unless_hung(self, answer: "asyncio.Future[Json]") -> Json:
        """Wait for an answer for as long as the daemon still answers pings."""
        while not (await asyncio.wait([answer], timeout=1))[0]:
            asked = [answer, self._send("ping", {})]
            if not (await asyncio.wait(asked, timeout=_ANSWER_S, return_when=asyncio.FIRST_COMPLETED))[0]:
                remedy = f"It is replaced after {HUNG_S} seconds, and nothing is lost. Try again then."
                raise DaemonUnavailable("The channel's daemon does not answer.", remedy)
        return answer.result()

    async def _keep_connected(self) -> None:
        """Connect, say hello and read answers, and start again whenever the connection ends."""
        while True:
            token = None
            with suppress(UsageError):  # Subscribing reports it.
                token = await asyncio.to_thread(find_token, self._environ, self._host)
            reader, writer = await self._connect()
            self._writer, self._trouble = writer, None
            hello = self._send("hello", self._hello | {"token": token, "position": self.position})
            pinging = asyncio.create_task(self._ping(hello))
            try:
                with suppress(OSError, ValueError):
                    while text := await reader.readline():
                        self._settle(json.loads(text))
            finally:
                self._writer = None
                pinging.cancel()
                writer.close()
                while self._answers:
                    self._settle({"id": next(iter(self._answers))})
            await asyncio.sleep(0.05)

    async def _keep_subscribed(self) -> None:
        """Subscribe again to whatever the daemon has lost."""
        while True:
            await asyncio.sleep(0.2)
            for ref in sorted(self._lost):
                try:
                    await self.subscribe(ref, after_loss=True)
                    self._lost.discard(ref)
                except PullwrightError as error:
                    self._refusal = None if isinstance(error, DaemonUnavailable) else error
                    await asyncio.sleep(_PING_EVERY_S)

    def _settle(self, message: Json) -> None:
        """Complete the future of the request that a message answers. No result and no error means a lost connection."""
        answer = self._answers.pop(message["id"])
        if answer.done():
            return
        if "result" in message:
            if "was_lost" in message["result"]:
                self._lost |= self._subscribed
            self._subscribed = set(message["result"].get("watched", self._subscribed))
            answer.set_result(message["result"])
        else:
            answer.set_exception(PullwrightError(*message["error"]) if "error" in message else _ConnectionLost())

    async def _ping(self, answer: "asyncio.Future[Json]") -> None:
        """Wait for the answer to our hello, then keep pinging the daemon, and kill it if it stops answering."""
        while True:
            pid = self._home.daemon_pid()
            # Counted in short waits, so that the time for which this process is stopped does not count.
            for _ in range(HUNG_S):
                if (await asyncio.wait([answer], timeout=1))[0]:
                    break
            else:
                self._kill(pid)
                continue
            if not answer.exception() and self.position is None:
                self.position = answer.result().get("pushed")
                self._hello["is_new"] = False
            await asyncio.sleep(_PING_EVERY_S)
            answer = self._send("ping", {})

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Open the daemon's socket. Start a daemon if there is none, and kill one that never listens."""
        silent_pid, waits = None, 0
        while True:
            try:
                self._home.prepare()
                with suppress(OSError):
                    return await asyncio.open_unix_connection(self._home.socket, limit=LONGEST_LINE)
                pid = self._home.daemon_pid()
                waits = waits + 1 if pid == silent_pid else 0
                silent_pid = pid
                if pid is None:
                    await self._start()
                elif waits >= HUNG_S * _TRIES_PER_S:
                    self._kill(pid)
            except (OSError, PullwrightError) as error:
                self._trouble = DaemonUnavailable("The channel's daemon cannot be started.", str(error))
                await asyncio.sleep(5)
            await asyncio.sleep(1 / _TRIES_PER_S)

    async def _start(self) -> None:
        """Start a daemon, unless the one that we started last is still running or has only just exited."""
        if self._child:
            if (code := self._child.poll()) is None:
                return
            self._child = None
            if code > 0:
                raise DaemonUnavailable(self._home.last_logged(), f"See {self._home.log}.")
            await asyncio.sleep(0.2 if code == 0 else 0)
            return
        # It gets its tokens over the socket, and imports nothing from the folder that we were started in.
        env = {name: value for name, value in self._environ.items() if not _is_secret(name)}
        env[f"{PREFIXES[0]}STATE_DIR"] = str(self._home.folder)
        with os.fdopen(private_file(self._home.log, os.O_WRONLY | os.O_APPEND), "ab") as log:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "pullwright.channel.start"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env=env,
                start_new_session=True,
            )

    def _kill(self, pid: int | None) -> None:
        """Kill a hung daemon, unless another client has replaced it meanwhile."""
        if pid and self._home.daemon_pid() == pid:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


async def follow(link: Link, write: Callable[[Json], Any]) -> None:
    """Hand each of the session's events to `write`, for ever.

    The cursor moves after each event is written, so a kill in between repeats only that event.
    """
    while link.position is None:
        await asyncio.sleep(0.01)
    while True:
        for event in (await link.insist("next", cursor="pushed", after=link.position, wait_s=3600))["events"]:
            await write(event)
            link.position = event["position"]
            await link.insist("move", cursor="pushed", position=link.position)


def _is_secret(name: str) -> bool:
    return name.endswith(("TOKEN", "_KEY", "SECRET", "PASSWORD"))
