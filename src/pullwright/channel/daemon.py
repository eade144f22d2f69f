"""The channel's daemon: the one background process that watches pull requests for all of a user's clients."""

import asyncio
import json
import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from pullwright import __version__
from pullwright.channel.feeds import Feeds
from pullwright.channel.home import ChannelHome, version_key
from pullwright.channel.hub import Hub, Window
from pullwright.channel.operations import Operations, status
from pullwright.channel.settings import ChannelSettings
from pullwright.channel.wire import LONGEST_LINE, Json, line
from pullwright.domain.errors import PullwrightError
from pullwright.domain.text import one_line
from pullwright.feed.schedule import Pace
from pullwright.github.hosts import GitHubHost
from pullwright.store.database import Database
from pullwright.store.sessions import Session

log = logging.getLogger(__name__)

_IDLE_S = 300
# A tick that is this late means that the machine has slept.
_LATE_S = 30
_LONGEST_LOG = 2_000_000


class Daemon:
    """Answers clients on a Unix socket, and runs the hub's periodic work until it is idle or replaced."""

    def __init__(self, home: ChannelHome, settings: ChannelSettings, clock: Callable[[], float] = time.time) -> None:
        self._home, self._clock = home, clock
        self._tick_s = min(5, settings.poll_seconds)
        self._wake, self._news = asyncio.Event(), asyncio.Condition()
        self.is_leaving = False
        self._writers: set[asyncio.StreamWriter] = set()
        self._database = Database(home.database, partial(_start_afresh, home))
        loop = asyncio.get_running_loop()

        def on_change() -> None:
            with suppress(RuntimeError):  # The loop has ended.
                loop.call_soon_threadsafe(self._wake.set)

        feeds = Feeds(self._database, Pace(settings.poll_seconds, int(settings.poll_reserve)), clock, on_change)
        self.hub = Hub(self._database, feeds, settings, clock)

    def leave(self, why: str) -> None:
        """Make the daemon shut down, and log why."""
        log.info("Leaving: %s", why)
        self.is_leaving = True
        self._wake.set()

    async def serve(self) -> None:
        self._home.socket.unlink(missing_ok=True)
        server = await asyncio.start_unix_server(self._serve_client, self._home.socket, limit=LONGEST_LINE)
        self._home.socket.chmod(0o600)
        log.info("Pullwright %s listens as process %d", __version__, os.getpid())
        try:
            await self._tick_until_leaving()
        finally:
            self.is_leaving = True
            server.close()
            for writer in self._writers:
                writer.close()
            await asyncio.to_thread(self.hub.feeds.close)

    async def _tick_until_leaving(self) -> None:
        """Tick every few seconds or when woken. Leave when idle for long, or when the state files are removed."""
        ticked_at = busy_at = self._clock()
        while not self.is_leaving:
            self._wake.clear()
            now = self._clock()
            if now - ticked_at > self._tick_s + _LATE_S:
                log.info("Woke from a sleep of %.0f seconds", now - ticked_at)
                for feed in self.hub.feeds.by_host.values():
                    feed.after_sleep()
            ticked_at = now
            if not self.hub.is_idle:
                busy_at = now
            if now - busy_at >= _IDLE_S:
                self.leave("no client and no subscription for five minutes")
            elif not self._home.socket.exists() or not self._home.database.exists():
                self.leave("its files were removed")
            else:
                await self._tick()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), self._tick_s)

    async def _tick(self) -> None:
        """Run the hub's periodic work, trim the log, and wake the clients that wait for events."""
        try:
            self.hub.tick()
            if self._home.log.exists() and self._home.log.stat().st_size > _LONGEST_LOG:
                self._home.log.write_bytes(self._home.log.read_bytes()[-_LONGEST_LOG // 10 :])
        except Exception:  # Such as a full disk. Its transaction was undone.
            log.exception("A tick failed")
        async with self._news:
            self._news.notify_all()

    async def _serve_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Read and answer one client's requests until its connection ends."""
        operations: Operations | None = None
        tasks: set[asyncio.Task[None]] = set()
        self._writers.add(writer)
        try:
            while (text := await reader.readline()) and not self.is_leaving:
                request = json.loads(text)
                if request["op"] == "hello":
                    was_lost = self._restore_lost_session(request["args"])
                    if operations or not (operations := self._greet(request["args"])):
                        return
                    session = self.hub.store.session(operations.window.session)
                    result = {"version": __version__, "pushed": session.pushed if session else 0}
                    result |= {"was_lost": True} if was_lost else operations.watched()
                    writer.write(line({"id": request["id"], "result": result}))
                else:
                    tasks.add(task := asyncio.create_task(self._answer(request, operations, writer)))
                    task.add_done_callback(tasks.discard)
        except (OSError, ValueError, KeyError, TypeError) as error:
            log.info("A client was dropped: %s", type(error).__name__)
        finally:
            self._writers.discard(writer)
            writer.close()
            # What it sent before it died, such as a cursor's move, gets its turn first.
            await asyncio.sleep(0)
            for task in tasks:
                task.cancel()
            # A client closes its connection only as it ends. When we leave, it lives on.
            if operations and not self.is_leaving:
                self.hub.disconnect(operations.window)

    def _restore_lost_session(self, hello: Json) -> bool:
        """Make a returning client's session anew if the store has lost it, and return whether it had."""
        if hello["is_new"] or self.hub.store.session(hello["session"]):
            return False
        position = hello.get("position") or 0
        self.hub.store.create(
            Session(
                id=hello["session"],
                is_named=hello["is_named"],
                seen_at=self._clock(),
                last=position,
                pushed=position,
                fetched=position,
            )
        )
        return True

    def _greet(self, hello: Json) -> Operations | None:
        """Register a client and return its operations, or leave and return None if its version is to take over."""
        ours, theirs = version_key(__version__), version_key(hello["version"])
        is_rolled_back = theirs < ours and self._home.newest_in_use() < ours
        if theirs > ours or is_rolled_back:
            self.leave(f"version {one_line(hello['version'])} takes over")
            return None
        beat_dir = Path(hello["beat_dir"]) if hello["beat_dir"] else None
        window = Window(
            session=hello["session"],
            is_named=hello["is_named"],
            host=GitHubHost(**hello["host"]),
            withhold_strangers=hello["withhold_strangers"],
            beat_dir=beat_dir,
        )
        self.hub.connect(window, hello["token"], is_new=hello["is_new"])
        self._wake.set()
        return Operations(self.hub, window, self._news, self._wake.set, self._clock)

    async def _answer(self, request: Json, operations: Operations | None, writer: asyncio.StreamWriter) -> None:
        """Run one request, and send its result or its error to the client."""
        answer: Json
        try:
            if request["op"] == "status":
                answer = {"result": status(self.hub)}
            elif request["op"] == "ping":
                answer = {"result": operations.watched() if operations else {}}
            else:
                answer = {"result": await getattr(operations, f"op_{request['op']}")(**request["args"])}
        except PullwrightError as error:
            answer = {"error": [error.cause, error.remedy]}
        except Exception as error:
            log.exception("%s failed", one_line(str(request["op"])))
            answer = {"error": [f"The daemon failed: {one_line(repr(error))}", f"See {self._home.log}."]}
        if not writer.is_closing():
            writer.write(line({"id": request.get("id"), **answer}))


def _start_afresh(home: ChannelHome) -> None:
    """Set a corrupt database aside and exit at once, as nothing more may be written.

    Our clients start the next daemon, and subscribe again.
    """
    log.error("The database is corrupt. It is set aside as %s.damaged", home.database.name)
    home.set_database_aside()
    os._exit(0)


def run(home: ChannelHome, settings: ChannelSettings) -> None:
    """Run the daemon in this process until it leaves."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("pullwright").setLevel(logging.INFO)
    # Not asyncio.run, which would wait for requests that are under way.
    asyncio.new_event_loop().run_until_complete(_run(home, settings))


async def _run(home: ChannelHome, settings: ChannelSettings) -> None:
    daemon = Daemon(home, settings)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, daemon.leave, number.name)
    await daemon.serve()
