"""Fuzzes one group of our parsers, guided by coverage: `fuzz.py NAME SECONDS`. script/fuzz runs it.

A run goes on after a find, and ends with the shortest input for each. Its corpus stays in .tools/fuzz for the next.
"""

import base64
import json
import os
import re
import signal
import sys
import time
import traceback
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

import atheris
import httpx2
from markdown_it import MarkdownIt

with atheris.instrument_imports(include=["pullwright"]):
    from pullwright.domain.errors import LimitError, UsageError
    from pullwright.domain.markup.markdown import defanged, fenced, folded, inert, inert_line, span
    from pullwright.domain.pulls import PullRef, is_repository, names_a_pull, parse_pull
    from pullwright.domain.secrets import find_secrets, redact
    from pullwright.domain.text import decode, encode, has_hidden_characters, keep_ends, one_line, printable, valid
    from pullwright.feed.logs import failure_lines
    from pullwright.review.checks.linters import only_new, parse_output
    from pullwright.review.posting.markers import Marker, StoredFinding, read_marker
    from pullwright.sandbox.watchdog import CommandRun
    from pullwright.testing.result_reader import read_results
    from pullwright.threads.fixes import Fix
    from pullwright.threads.mentions import ParsedMention, parse_mention

MARKDOWN = MarkdownIt().enable("table")
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\ud800-\udfff]")
LIVE = re.compile(r"(?i)@[a-z0-9]|#[0-9]|\bgh-[0-9]|/pullwright|://|\bwww\.")
TOKEN, KEY_LINE = "ghp_" + "aB3dE5gH7j" * 4, "MIIEowIBAAKCAQEA7bq98+/x" * 2
KEY = f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{KEY_LINE}\n-----END RSA PRIVATE KEY-----"
# The fuzzer is not told of this one.
PLANTED = "Zq4Wm8Rt2Yk6Pn0Vc1Xs"
SERVERS = ("https://github.com", "https://www.corp.example:8443/git")
FIX = Fix(
    title="Guard the total",
    body="Why.",
    base="a" * 40,
    patch="--- a/x\n+++ b/x\n",
    time=1,
    mended=("t.py::a",),
    is_guarded=False,
    is_tainted=False,
)


def halves(text: str) -> tuple[str, str]:
    """Split text in two, at a place that depends only on the text."""
    cut = zlib.crc32(encode(text)) % (len(text) + 1)
    return text[:cut], text[cut:]


def with_secrets(text: str) -> list[str]:
    """Return copies of the text, each with one kind of secret planted on lines of its own."""
    return [f"\n{secret}\n".join(halves(text)) for secret in (TOKEN + PLANTED, KEY.replace(KEY_LINE, PLANTED * 3))]


def has_token(text: str) -> bool:
    """Whether text holds a secret other than a private key.

    Redacting leaves a key's header standing, and with what follows that may still look like a key.
    """
    return any(secret.kind != "private key" for secret in find_secrets(text))


def references(text: str) -> None:
    """Check that a pull request's reference is read as it was written, and never for another host."""
    names_a_pull(text)
    if is_repository(text):
        assert parse_pull(f"{text}#1", SERVERS[0]) == PullRef(text, 1) and names_a_pull(f"{text}#1")
    for server in SERVERS:
        try:
            ref = parse_pull(text, server)
        except UsageError as error:
            assert len(error.cause) < 400 and not CONTROL.search(error.cause) and not has_token(error.cause)
            continue
        assert re.fullmatch(r"[\w.-]+/[\w.-]+", ref.repository, re.ASCII) and 0 < ref.number < 2**31
        assert not {".", ".."} & set(ref.repository.split("/"))
        assert ref.repository in text and str(ref.number) in text, "names what was not written"
        assert parse_pull(str(ref), server) == ref == parse_pull(f"{server}/{ref.repository}/pull/{ref.number}", server)
        if text.count("/") > 1:
            with suppress(httpx2.InvalidURL, UnicodeError):
                host = httpx2.URL(text.strip() if "://" in text else f"https://{text}").host
                assert host.removeprefix("www.") == httpx2.URL(server).host.removeprefix("www."), "another host"


def mentions(text: str) -> None:
    """Check that a command holds only what was written, and is never read from a quote, code or our own words."""
    # Entities and the addresses of links are decoded.
    if (mention := parse_mention(text, "bot")) and not re.search("&|%|xn--", text):
        assert set(mention.argument) <= set(text + "` \n\ufffd"), "an argument that nobody wrote"
    assert parse_mention(f"@bot stop\n\n{text}", "bot") == ParsedMention("stop")
    quoted = "".join(f"> {line}\n" for line in re.split(r"\r\n?|\n", text))
    for silent in (quoted, fenced(text), f"See {span(text)}", inert(text), f"<!--{text.replace('>', '')}-->"):
        assert parse_mention(silent, "bot") is None, "summoned from a quote, code, a comment or our own words"


def as_marker(text: str) -> str:
    """Pack any text as if it were the content of our hidden marker."""
    return f"<!-- pullwright:1 {base64.b64encode(zlib.compress(encode(text))).decode()} -->"


def markers(text: str) -> None:
    """Check that markers and fixes read back as they were written."""
    for marker in filter(None, (read_marker(text), read_marker(as_marker(text)))):
        assert read_marker(f"{marker.line()}\n\n{text}") == marker and read_marker(f" {marker.line()}") is None
        assert all(StoredFinding.of(stored.finding()).id == stored.id for stored in marker.findings)
    with suppress(ValueError):
        fix = Fix.unpacked(text)
        assert isinstance(fix.title + fix.patch + "".join(fix.mended), str) and isinstance(fix.is_tainted, bool)
        assert Fix.unpacked(fix.packed()) == fix
    fix = Fix(
        title=text, body=text, base="a" * 40, patch=text, time=1, mended=(text,), is_guarded=False, is_tainted=False
    )
    assert Fix.unpacked(read_marker(Marker(kind="turn", proposal=fix.packed()).line()).proposal) == fix
    if zlib.crc32(encode(text)) % 256 == 0:
        for large in (valid(text) * 10_000, Random(encode(text)).randbytes(40_000).hex()):
            for field, value in (("proposal", large), ("unread", [large]), ("fixed", [large])):
                with suppress(LimitError):
                    line = Marker(kind="turn", **{field: value}).line()
                    assert len(line) <= 30_000 and read_marker(line), "written, and cannot be read"


def output(text: str) -> None:
    """Check the readers of test runners' and linters' output."""
    for code, stopped, report in ((1, None, text), (0, None, ""), (None, "time", text), (None, "memory", "")):
        results = read_results(CommandRun(exit_code=code, stopped=stopped, output=text, seconds=1, report=report))
        assert results.failures or code == 0 or stopped == "time", "a failing run reads as passing"
        for test in results.failures:
            assert results.fails(test), "a failure that does not fail"
            assert len(encode(results.message(test, 100))) < 600
        assert all(encode(str(test)) for test in results.outcomes)
    complaints = parse_output(text, "/root") or []
    for complaint in complaints:
        assert type(complaint.line) is int and 0 <= complaint.line < 2**31, "no line number"
        assert complaint.message.strip(), "no message"
        encode(complaint.path + complaint.message)
    assert only_new(complaints, complaints) == [] and only_new([], complaints) == complaints


def logs(text: str) -> None:
    """Check that the excerpt of a CI log is short, shows no secret and keeps the last error."""
    told = failure_lines(text)
    assert not CONTROL.search(told) and told.count("\n") < 40 and max(map(len, told.split("\n"))) <= 200
    assert not any(PLANTED in failure_lines(log) for log in with_secrets(text)), "a secret survives"
    assert failure_lines(f"{text}\n##[error]The end.").endswith("The end."), "the last error is lost"


def assert_inert(markdown: str, *, html_blocks: int = 0) -> None:
    """Check that Markdown has no live HTML, link, mention or token. `html_blocks` is the number of our own tags."""
    tokens = MARKDOWN.parse(f"{markdown}\n\nEND")
    inline = [child for token in tokens for child in token.children or ()]
    html = "".join(token.content for token in tokens + inline if token.type.startswith("html"))
    assert len(re.findall("<", html)) == html_blocks and inline[-1].content == "END", "live HTML"
    assert all(token.type != "image" and token.attrs.get("href", "/ours") == "/ours" for token in inline), "a link"
    words = [token.content for token in inline if token.type == "text"] + [html]
    assert not LIVE.search(" ".join(words)), "a live mention, reference or command"
    assert not any(re.match("(?i)suggestion|mermaid", token.info) for token in tokens), "a fence that GitHub acts on"
    assert not any(has_token(token.content) for token in inline), "a token is put together"


def sanitiser(text: str) -> None:
    """Check that the functions which make text safe leave no live markup, control character or secret."""
    shown, line = printable(text), inert_line(text)
    assert not CONTROL.search(shown) and not has_hidden_characters(shown) and decode(encode(text)) == text
    assert not has_token(shown), "a token is left"
    assert redact(text).count("\n") == text.count("\n")
    assert "\n" not in line + one_line(text) and not LIVE.search(defanged(shown))
    for markdown in (inert(text), inert(text, lambda code: "/ours"), f"### {line}\n- {line}\n\n> **{line}** {line}"):
        assert_inert(markdown)
    assert_inert(f"At {span(text)}.")
    assert_inert(folded(text, inert(text)), html_blocks=4)
    (block,) = MARKDOWN.parse(fenced(text))
    assert block.content.removesuffix("\n") == shown
    for planted in with_secrets(text):
        for clean in (printable, inert, inert_line, lambda whole: printable(keep_ends(whole, len(whole) // 2))):
            assert PLANTED not in clean(planted), "a secret survives"


def parse_reference(text: str) -> None:
    with suppress(UsageError):
        names_a_pull(text), is_repository(text), parse_pull(text, SERVERS[0])


def parse_marker(text: str) -> None:
    with suppress(ValueError):
        read_marker(text), read_marker(as_marker(text)), Fix.unpacked(text)


@dataclass(frozen=True)
class Group:
    """A set of parsers that are fuzzed together.

    `check` holds the invariants, and `parse` is what is timed. `words` is the fuzzer's dictionary, separated by `¦`.
    """

    check: Callable[[str], None]
    parse: Callable[[str], object]
    words: str
    seeds: list[str]


def records(*values: object) -> str:
    """Return the values as lines of JSON."""
    return "".join(f"{json.dumps(record)}\n" for record in values)


JSON = 'null¦true¦-1¦1e999¦99999999999¦[]¦{}¦""¦" "¦[¦{"a":¦\\ud800¦\\udcff¦\\n¦\\u0000¦\udcff¦é'
MARKUP = (
    "`¦``¦```¦~~~¦\n¦\n\n¦\r¦\t¦    ¦\\¦> ¦- ¦1. ¦# ¦**¦_¦|¦:-¦\n===\n¦<!--¦-->¦<img src=x>¦<code>¦</code>¦<pre>¦<div>¦"
    "![a](b)¦![¦](¦[a]: b¦&#64;¦&amp;¦\x01¦\x02¦\xa0¦\u2003¦\u202e¦\u2060¦\udcff¦@bot "
)
SECRETS = (
    f"{TOKEN}¦{KEY[:31]}¦{KEY_LINE}¦-----END¦Proc-Type:¦AKIA{'Q7ZT3MNB2XCV5KLP'}¦hf_{'aB' * 17}¦ghs_¦sk-¦sk-ant-¦"
    "xoxb-¦...¦%3D¦\\n¦EXAMPLE¦\x1b[¦\x1b[31m¦\x1b]8;;¦\x07¦\x1b\\¦\r¦\ufeff"
)
PLACE = {"physicalLocation": {"artifactLocation": {"uri": "file:///root/a%20b.py"}, "region": {"startLine": 3}}}
CASE = {"fullName": "cart adds", "status": "failed", "failureMessages": ["Error\n at node:x"]}
STORED_FINDING = StoredFinding(
    id="0f", path="a.py", line=6, severity="high", evidence="tool", found_by="x", title="T", tests=[("a", "")]
)
MARKERS = [
    Marker(kind="review", key="k", findings=[STORED_FINDING]),
    Marker(kind="check", unread=["b.py"], is_unsure=True),
]
GROUPS = {
    "references": Group(
        references,
        parse_reference,
        f"https://¦http://¦//¦www.¦github.com¦/pull/¦/issues/¦.diff¦/..¦#¦?¦@¦:443¦[::1]¦%2e¦\\¦\t¦\n¦٣¦\u2100¦{SECRETS}",
        [
            "octo/shop",
            "octo/shop#12",
            "github.com/o/r/issues/3#c-1",
            *(f"{server}/o/r/pull/7/files" for server in SERVERS),
        ],
    ),
    "mentions": Group(
        mentions,
        lambda text: parse_mention(text, "bot"),
        f"{MARKUP}¦[bot]¦review¦ full¦stop¦approve ¦override: ¦autofix on¦remember ¦forget ¦accept ¦ please¦?¦4142",
        [
            *("@bot review full", "Thanks!\n@bot, please approve `0a1b2c3d` now.", "@bot remember that `x()` is slow"),
            *("> @bot stop\n\n<pre>@bot</pre> <!-- @bot -->\n\n@bot[bot] override: it is *fine*", "@bot forget 41"),
        ],
    ),
    "markers": Group(
        markers,
        parse_marker,
        f'{JSON}¦<!-- pullwright:1 ¦ -->¦==¦"proposal":"x",¦"proof_code":"x",¦"fixed":["a"],¦"is_tainted":',
        [FIX.packed(), *(marker.line() for marker in MARKERS), *(marker.model_dump_json() for marker in MARKERS)],
    ),
    "output": Group(
        output,
        lambda text: (
            read_results(CommandRun(exit_code=1, stopped=None, output=text, seconds=1, report=text)).failures,
            parse_output(text, "/root"),
        ),
        f"{JSON}¦\n¦\r\n¦    ¦ ... ¦ - ¦::¦[*]¦] - ¦.py¦.js¦:1¦ # SKIP¦ (line 1)¦pause¦skip¦build-output¦The test run",
        [
            "PASSED t.py::a\nFAILED t.py::b[1-x] - assert 0\nERROR u.py\n",
            "test a::b ... ok\ntest c - should panic ... FAILED\ntest d ... \n---- c stdout ----\nboom\nfailures:\n",
            "test_a (m.C.test_a) ... ok\ntest_b (m.C)\nDoc ... FAIL\n\nFAIL: test_b (m.C)\n---\nTrace\n\n-----\n",
            "=== RUN   TestA\n    --- FAIL: TestA/x (0.00s)\n--- PASS: TestB (0.00s)\n",
            "TAP version 13\n# adds\nok 1 equal\nnot ok 2 - a.test.js\n",
            "# Subtest: g\n    # Subtest: a\n    not ok 1 - a # time=1ms\n      error: x\nnot ok 1 - g\n",
            records(
                *({"Action": act, "Package": "p", "Test": "T1/a", "Output": "x"} for act in ("run", "output", "fail"))
            ),
            records({"Action": "fail", "Package": "p1"}),
            records({"event": "total", "message": "2"}, {"event": "started", "test": ["t.py", "a"]}),
            records({"event": "failed", "test": ["t.py", "a[1]"], "message": "assert 0\nE  +  where 0 = f()"}),
            records({"testResults": [{"name": "a.js", "status": "failed", "assertionResults": [CASE]}]}),
            records({"runs": [{"results": [{"ruleId": "E1", "message": {"text": "m"}, "locations": [PLACE]}]}]}),
            records({"runs": [{"results": [{"level": "error", "message": {"text": "m"}, "locations": [PLACE]}]}]}),
            "./a.py:3:1: E501 Line too long\n/root/b.c:7: warning: unused\n",
        ],
    ),
    "logs": Group(
        logs,
        failure_lines,
        f"{SECRETS}¦\n¦##[error]¦##[group]Run ¦##[endgroup]¦##[debug]¦2026-01-02T03:04:05.6Z ¦Error¦PASS¦not ok¦\udcff",
        [
            "\ufeff2026-01-02T03:04:05.6Z ##[group]Run pytest\nenv: x\n##[endgroup]\nE  assert 0\n##[error]Exit 1.\n",
            "10%\r100%\r\n\x1b[31mFAILED\x1b[0m a\n" + "ok b\n" * 12,
        ],
    ),
    "sanitiser": Group(
        sanitiser,
        lambda text: (inert(text, lambda code: "/ours"), inert_line(text), list(find_secrets(text))),
        f"{MARKUP}¦{SECRETS}¦fixes #1¦GH-1¦/pullwright¦http://x¦www.¦suggestion¦<!-- pullwright:1 eJw= -->",
        [
            "**Why**: `a[0]` fails, @octo.\n\n- fixes #1, see <https://x.example>\n\n```suggestion\nx = 1\n```\n",
            "a |\n-\n`<img src=x> | @a`\n",
            f"| a | b |\n|---|---|\n| ![i](u) | <!-- c --> `` ` `` |\n\ntoken={TOKEN}\n{KEY}",
        ],
    ),
}


def assert_linear(group: Group, text: str, chance: Random) -> None:
    """Check that parsing time grows no faster than the input.

    It repeats a piece of the text four times as often, for as long as the time grows much faster than that. A 1 in the
    piece counts up.
    """
    start = chance.randrange(len(text))
    end = start + chance.choice((1, 2, 3, chance.randint(4, 16), chance.randint(1, len(text))))
    if chance.random() < 0.25:
        start, end = text.rfind("\n", 0, start) + 1, text.find("\n", end) + 1 or len(text)
    head, piece, tail = text[:start], text[start:end], chance.choice((text[end:], ""))
    if chance.random() < 0.25:
        piece = "".join(chance.choices(group.words.split("¦"), k=chance.randint(1, 3)))
    before = 0.0
    for size in (4_000, 16_000, 64_000, 256_000):
        long = "".join([head, *(piece.replace("1", str(n)) for n in range(size // len(piece))), tail])
        began = time.process_time()
        group.parse(long)
        took = time.process_time() - began
        if took < 7 * before:
            return
        assert took < 1 or not before, f"{took:.1f} s for {size:,} characters of {piece!r} after {head[-40:]!r}"
        before = took


def hang(*_: object) -> None:
    raise TimeoutError


def main(name: str, seconds: float) -> None:
    group, folder = GROUPS[name], Path(".tools/fuzz", name)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(group.seeds):
        (folder / f"seed-{number}").write_bytes(encode(seed))
    words = ("".join(f"\\x{byte:02x}" for byte in encode(word)) for word in group.words.split("¦"))
    folder.with_suffix(".dict").write_text("".join(f'"{word}"\n' for word in words))
    finds: dict[str, tuple[str, str]] = {}
    tried, timed, began = 0, 0, time.monotonic()

    def try_input(data: bytes) -> None:
        nonlocal tried, timed
        tried, text = tried + 1, decode(data)
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, 20)
            group.check(text)
            if text and zlib.crc32(data) % 48 == 0:
                timed += 1
                assert_linear(group, text, Random(data))
        except Exception as error:  # noqa: BLE001
            frames = traceback.extract_tb(error.__traceback__)[1:3]
            place = " > ".join(f"{frame.name}:{frame.lineno}" for frame in frames)
            if place not in finds:
                print(f"{name}: found after {tried:,} inputs: {place}", flush=True)
            if place not in finds or len(text) < len(finds[place][0]):
                finds[place] = text, repr(error)[:300]
        if (took := time.monotonic() - began) > seconds:
            print(f"{name}: {took:.0f} s, {tried:,} inputs, {timed:,} of them timed at length, {len(finds)} finds")
            for place, (text, error) in finds.items():
                print(f"  {place}: {error}\n    {text!r}")
            sys.stdout.flush()
            # libFuzzer never returns, and would report an ordinary exit as a crash.
            os._exit(bool(finds))

    signal.signal(signal.SIGVTALRM, hang)
    options = [f"-dict={folder}.dict", f"-artifact_prefix={folder}-", "-max_len=600", "-verbosity=0"]
    atheris.Setup([sys.argv[0], str(folder), *options], try_input)
    atheris.Fuzz()


if __name__ == "__main__":
    if sys.argv[1] not in GROUPS:
        sys.exit(f"There is no group {sys.argv[1]}. Choose from: {', '.join(GROUPS)}.")
    main(sys.argv[1], float(sys.argv[2]))
