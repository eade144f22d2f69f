"""The channel for people and scripts: `watch` and `channel status`."""

import asyncio
import json
import socket
import sys
from collections.abc import Mapping, Sequence
from typing import Literal

from pullwright.channel.home import ChannelHome
from pullwright.channel.link import HUNG_S, Link, follow
from pullwright.channel.settings import load_settings
from pullwright.channel.wire import Json, line

Until = Literal["checks", "merged"]

_NO_VERDICT = 3
_CHECK_CODES = {"passed": 0, "failed": 1, "none": _NO_VERDICT, "unknown": _NO_VERDICT}
_PHASE_CODES = {"merged": 0, "closed": 1}
_READER_GONE = 141


async def watch(
    environ: Mapping[str, str], targets: Sequence[str], until: Until | None, *, as_json: bool, withhold_strangers: bool
) -> int:
    """Print the pull requests' events until each reaches `until` or is no longer watched. Return the exit code."""

    async def write(event: Json) -> None:
        public = {name: value for name, value in event.items() if name != "position"}
        text = json.dumps({"version": 1, **public}) if as_json else f"{event['text']}\n"
        sys.stdout.buffer.write(f"{text}\n".encode(sys.stdout.encoding or "utf-8", "replace"))
        sys.stdout.flush()

    async with Link(environ, None, withhold_strangers=withhold_strangers).connected() as link:
        refs = []
        for target in targets:
            answer = await link.subscribe(target)
            refs.append(answer["pr"])
            print(f"{answer['text']}\n", file=sys.stderr, flush=True)
        writing, judging = asyncio.create_task(follow(link, write)), asyncio.create_task(_outcome(link, refs, until))
        try:
            done, _ = await asyncio.wait([writing, judging], return_when=asyncio.FIRST_COMPLETED)
            return done.pop().result() or 0
        except BrokenPipeError:
            sys.stdout = sys.stderr
            return _READER_GONE
        finally:
            writing.cancel()
            judging.cancel()


async def _outcome(link: Link, refs: Sequence[str], until: Until | None) -> int:
    """Wait until every pull request has an outcome, and return the exit code.

    Each one's outcome is taken when it first has one. A failure outranks the others.
    """
    codes: dict[str, int] = {}
    last: dict[str, Json] = {}
    while codes.keys() != set(refs):
        standing = await link.insist("standing")
        last |= standing["pulls"]
        is_current = link.is_whole() and standing["is_current"]
        for ref in refs:
            if ref in codes or not is_current:
                continue
            code, words = _verdict(last.get(ref), until, is_watched=ref in standing["pulls"])
            if code is not None:
                codes[ref] = code
                print(f"{ref} {words}", file=sys.stderr, flush=True)
        if codes.keys() != set(refs):
            await asyncio.sleep(0.5)
    return 1 if 1 in codes.values() else max(codes.values())


def _verdict(pull: Json, until: Until | None, *, is_watched: bool) -> tuple[int | None, str]:
    """Return a pull request's exit code and the words for it. The code is None while there is more to wait for."""
    if until == "checks" and pull and pull["checks"] in _CHECK_CODES:
        words = "has no checks." if pull["checks"] == "none" else f"checks: {pull['text']}"
        return _CHECK_CODES[pull["checks"]], words
    if until == "merged" and pull and pull["phase"] in _PHASE_CODES:
        return _PHASE_CODES[pull["phase"]], f"is {pull['phase']}."
    if is_watched:
        return None, ""
    return (_NO_VERDICT if until else 0), "is no longer watched."


def status(environ: Mapping[str, str]) -> tuple[int, str]:
    """Return the exit code and the text of `channel status`. It starts no daemon and replaces none."""
    home = ChannelHome(load_settings(environ).state_dir)
    where = f"State and log: {home.folder}"
    if (pid := home.daemon_pid()) is None:
        return 0, f"The daemon is not running. The first client starts it.\n{where}"
    home.prepare()
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(3)
            connection.connect(str(home.socket))
            connection.sendall(line({"id": 0, "op": "status", "args": {}}))
            with connection.makefile("rb") as answers:
                return 0, f"{json.loads(answers.readline())['result']['text']}\n{where}"
    except (OSError, ValueError, KeyError):
        return 1, f"The daemon, process {pid}, does not answer. A client replaces it after {HUNG_S} seconds.\n{where}"
