"""A scripted model behind real HTTP, in Anthropic's wire format and both of OpenAI's.

It counts a token for every `bytes_per_token` bytes, caches prefixes, obeys the output limit, and keeps a bill.
Scripts are kept by the name of the answer that a request asks for. A request that has no script fails the test.
"""

import base64
import hashlib
import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from support import model_wires
from support.bodies import whole_body

# Dollars for a million tokens: fresh input, output, cache read, cache write.
LIST_PRICES = {
    "claude-sonnet-5": (2, 10, 0.2, 2.5),
    "claude-opus-5": (5, 25, 0.5, 6.25),
    "claude-sonnet-5-5": (2, 10, 0.1, 2.5),
    "claude-opus-5-5": (4, 20, 0.2, 5),
    "gpt-5.4": (2.5, 15, 0.25, 2.5),
}
UNLIMITED = 10**6
_FORMATS = {"messages": "messages", "chat/completions": "chat", "responses": "responses"}
_USUAL_PATH = re.compile(r"(.*)/(messages|chat/completions|responses)(/count_tokens|/input_tokens)?")
_VERTEX_PATH = re.compile(r"(.*)/publishers/anthropic/models/(?:count-tokens:rawPredict|(.+):streamRawPredict)")
_BEDROCK_PATH = re.compile(r"(.*)/model/([^/]+)/(invoke-with-response-stream|count-tokens)")
_ASKS_FOR = re.compile(r"^(?:.*\. )?Answer by calling `(\w+)`\.(?=\Z|\n\n)", re.MULTILINE)
_LISTED_SUSPICION = re.compile(r"^(\d+)\. (.*) \(.*:\d+, \w+\)\nQuote: ", re.MULTILINE)


@dataclass
class Say:
    """`calls` are (name, arguments) pairs. `thinks` is output that is billed and not shown.

    A model that thinks UNLIMITED uses all the output that it is allowed, and still ends in time. `claims` are the
    whole of what a find stage's reply suspects, which `confirm` then grades.

    `breaks` ends the stream early: by a "drop", a clean "end", an "error" event, an "error at once", or a "stall".
    """

    text: str = ""
    calls: list = field(default_factory=list)
    thinks: int = 0
    input_tokens: int | None = None
    without_usage: bool = False
    delay_s: float = 0
    claims: tuple = ()
    refuses: bool | str = False
    signature: str = ""
    unlisted_thinking: bool = False
    breaks: str = ""


@dataclass
class Refuse:
    status: int
    message: str = ""
    code: str | None = None
    headers: dict = field(default_factory=dict)
    body: object = None

    def answer(self):
        error = {"type": self.code or "error", "message": self.message, "code": self.code}
        return self.status, {"type": "error", "error": error} if self.body is None else self.body, self.headers


class Disconnect:
    """Does the work, bills it, and drops the connection."""


def call(name, **arguments):
    return Say(calls=[(name, arguments)])


def suspicion(claim):
    fields = ("path", "line", "quote", "title", "trigger", "severity", "rule")
    return {name: claim[name] for name in fields if name in claim} | {"harm": claim["body"]}


def report(*claims, summary="A summary.", **more):
    """The find stage's answer."""
    arguments = {"summary": summary, "suspicions": [suspicion(claim) for claim in claims], **more}
    return Say(calls=[("suspicions", arguments)], claims=claims)


def on_first_pass(say, then=None):
    """The find stage's replies: `say` to a first pass, and `then` to a second look, by default that it adds nothing."""
    return lambda heard: then if heard.is_second_look else say


def grade(number, grade="finding", reason="The guard for an empty list is gone.", **more):
    return {"suspicion": number, "grade": grade, "reason": reason, **more}


def grades(*given):
    """The verify stage's answer."""
    return call("grades", grades=list(given))


def confirm(heard):
    """Grade each suspicion as true, with the fix and the proof of the claim that it was made from."""
    given = []
    for number, title in heard.suspicions.items():
        claim = heard.claims.get(title) or next(iter(heard.claims.values()), {})
        fields = ("replacement", "more_edits", "proof_path", "proof_code", "area", "same_as", "relied_on")
        verdict = "minor" if claim.get("severity") == "low" else "finding"
        more = {name: claim[name] for name in fields if name in claim}
        given.append(grade(number, verdict, claim.get("body", "It is so."), **more))
    return grades(*given)


def verdict(score=0.9, **more):
    return call("verdict", score=score, **more)


def claim(**fields):
    """About the guard that `CART_WITHOUT_GUARD` lacks."""
    return {
        "path": "cart.py",
        "line": 6,
        "quote": "    return total(prices) / len(prices)",
        "severity": "high",
        "title": "An empty cart divides by zero",
        "trigger": "average([])",
        "body": "The guard for an empty list is gone.",
    } | fields


class Heard:
    """One request, whatever its format."""

    def __init__(self, wire, body, headers, path="", model=None):
        self.wire, self.body, self.headers, self.path = wire, body, headers, path
        self.model = model or body["model"]
        messages = body.get("messages") or body["input"]
        self.blocks = [json.dumps(body.get("tools", [])), *_texts(body.get("system")), *_texts(messages)]
        self.text = "\n".join(self.blocks[1:])
        self.last = self.blocks[-1]
        self.tools = [tool.get("function", tool)["name"] for tool in body.get("tools", [])]
        self.max_tokens = next(
            (body[key] for key in ("max_tokens", "max_completion_tokens", "max_output_tokens") if key in body),
            UNLIMITED,
        )
        self.results = [text for node in _nodes(messages) if _is_result(node) for text in _texts(node)]
        self.usage = None
        self.claims = {}

    @property
    def role(self):
        """The name of the answer that it asks for, or "text". Stages that list the same tools say which they want."""
        asked = [
            match[1] for block in self.blocks[1:] if block not in self.results for match in _ASKS_FOR.finditer(block)
        ]
        schema = self.body.get("response_format", {}).get("json_schema") or self.body.get("text", {}).get("format", {})
        return next(reversed(asked or self.tools), None) or schema.get("name", "text")

    @property
    def suspicions(self):
        """The titles that a verifier is asked to grade, by number."""
        return {int(number): title for number, title in _LISTED_SUSPICION.findall(self.text)}

    @property
    def is_second_look(self):
        return "## Your stage: find, a second look" in self.text

    @property
    def told_to_finish(self):
        return "near the end of your budget" in self.text


class ModelServer:
    """It answers under the paths in `bases`. `check` sees each request's path, headers and bytes, and may refuse it."""

    def __init__(self):
        self.bases = ["/v1"]
        self.check = lambda path, headers, data: None
        self.streams = True
        self.heard = []
        self.bytes_per_token = 4
        self.caches = True
        self.can_count = True
        self.counted = 0
        self.unscripted = []
        self._scripts = {}
        self._claims = {}
        self._cache = set()
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, error, *_):
        self._server.shutdown()
        self._server.server_close()
        assert error or not self.unscripted, f"The model was asked for {self.unscripted}, which had no script."

    def script(self, role, *replies):
        """A role's replies in turn; the last one repeats. A reply may be a function of the request.

        "*" is any role that has no script of its own. A reply of None is the plainest that the role can give: it
        suspects nothing, confirms what was suspected, or scores 0.9.
        """
        self._scripts[role] = list(replies)

    def reviews(self, *reports):
        """Script whole reviews: the find stage gives these replies, the verifier confirms, and the judge agrees."""
        self.script("suspicions", *(reports or [None]))
        for role in ("grades", "verdict") if reports else ("verdict",):
            self._scripts.setdefault(role, [None])

    def forget(self):
        self.heard.clear()
        self._cache.clear()

    def of(self, role):
        return [heard for heard in self.heard if heard.role == role]

    def bill(self, roles=None):
        total = 0
        for heard in self.heard:
            if heard.usage and (roles is None or heard.role in roles):
                total += sum(count * price for count, price in zip(heard.usage, LIST_PRICES[heard.model], strict=True))
        return total / 1e6

    def tokens(self):
        return sum(sum(heard.usage) for heard in self.heard if heard.usage)

    def answer(self, heard):
        with self._lock:
            self.heard.append(heard)
            script = self._scripts.get(heard.role) or self._scripts.get("*")
            if not script:
                self.unscripted.append(heard.role)
                script = [Refuse(404, f"no script for {heard.role}")]
            heard.claims = dict(reversed(self._claims.items()))
            reply = script.pop(0) if len(script) > 1 else script[0]
        reply = reply(heard) if callable(reply) else reply
        plainest = {"suspicions": report(), "grades": confirm(heard), "verdict": verdict()}
        reply = reply or plainest.get(heard.role, Say("ok"))
        with self._lock:
            self._claims |= {" ".join(claim["title"].split()): claim for claim in getattr(reply, "claims", ())}
        if isinstance(reply, Refuse):
            return reply.answer()
        if isinstance(reply, Disconnect):
            heard.usage = (self.count(heard.blocks), heard.max_tokens, 0, 0)
            return None
        time.sleep(reply.delay_s)
        completion, is_aws = self._completion(heard, reply), _BEDROCK_PATH.fullmatch(heard.path)
        if not (self.streams == "always" or (self.streams and (heard.body.get("stream") or is_aws))):
            return 200, model_wires.document(heard.wire, completion), {}
        encode = model_wires.aws_frame if is_aws else model_wires.server_sent
        kind = "application/vnd.amazon.eventstream" if is_aws else "text/event-stream"
        events = model_wires.events(heard.wire, completion)
        if reply.breaks:
            # The bill is for the whole reply, of which the client sees neither the end nor the usage.
            events = events[: {"messages": -2, "chat": -3, "responses": -1}[heard.wire]]
        if reply.breaks == "error at once":
            events, heard.usage = events[:1] if heard.wire != "chat" else [], None
        if reply.breaks.startswith("error"):
            error = {"type": "overloaded_error", "code": "server_error", "message": reply.text or "Overloaded"}
            events.append(("error", {"type": "error", "error": error}))
        return 200, _Stream(b"".join(encode(*event) for event in events), reply.breaks), {"Content-Type": kind}

    def serve(self, method, path, headers, data):
        """Return the status, body and headers for any request, or None to drop the connection."""
        heard, is_count = self._parse(path, headers, data) if method == "POST" else (None, False)
        if heard is None or (is_count and not self.can_count):
            return 404, {"error": {"message": "Not found"}}, {}
        if refusal := self.check(path, headers, data):
            return refusal.answer()
        if not is_count:
            return self.answer(heard)
        self.counted += 1
        tokens = self.count(heard.blocks)
        return 200, {"object": "response.input_tokens", "input_tokens": tokens, "inputTokens": tokens}, {}

    def _parse(self, target, headers, data):
        """Return the request, and whether it asks only for a count."""
        path, body = target.partition("?")[0], json.loads(data)
        if (found := _VERTEX_PATH.fullmatch(path)) and found[1] in self.bases:
            return Heard("messages", body, headers, path, found[2] and unquote(found[2])), not found[2]
        if (found := _BEDROCK_PATH.fullmatch(path)) and found[1] in self.bases:
            is_count = found[3] == "count-tokens"
            body = json.loads(base64.b64decode(body["input"]["invokeModel"]["body"])) if is_count else body
            return Heard("messages", body, headers, path, unquote(found[2])), is_count
        if (found := _USUAL_PATH.fullmatch(path)) and found[1] in self.bases:
            return Heard(_FORMATS[found[2]], body, headers, path), bool(found[3])
        return None, False

    def count(self, blocks):
        return int(sum(len(block.encode(errors="replace")) for block in blocks) / self.bytes_per_token) + 1

    def _completion(self, heard, reply):
        calls = [
            (f"call_{id(heard)}_{number}", name, arguments if isinstance(arguments, str) else json.dumps(arguments))
            for number, (name, arguments) in enumerate(reply.calls)
        ]
        text, written = reply.text, self.count([reply.text, *(call[2] for call in calls)])
        if not heard.tools and calls:
            text, calls = calls[0][2], []
        is_cut = written + reply.thinks * (reply.thinks < UNLIMITED) > heard.max_tokens
        if is_cut:
            text, calls = text[: heard.max_tokens] or "…", []
        output = min(heard.max_tokens, written + reply.thinks)
        total = reply.input_tokens or self.count(heard.blocks)
        read, kept = (min(total, tokens) for tokens in self._cached(heard))
        write = max(0, kept - read) if _needs_marks(heard) else 0
        heard.usage = (total - read - write, output, read, write)
        return model_wires.Completion(
            model=heard.model,
            text=text,
            calls=calls,
            usage=None if reply.without_usage else heard.usage,
            ending=reply.refuses
            if isinstance(reply.refuses, str)
            else "refused"
            if reply.refuses
            else "cut"
            if is_cut
            else "done",
            signature=reply.signature,
            unlisted=max(0, output - written) * reply.unlisted_thinking,
        )

    def _cached(self, heard):
        """Return the tokens that are read from the cache, and those that are in it afterwards.

        OpenAI keeps every prefix. Claude keeps those that end at a mark in the messages, also through a gateway.
        """
        ends = range(1, len(heard.blocks) + 1)
        if _needs_marks(heard):
            marked = [list(_texts(node))[-1] for node in _nodes(heard.body["messages"]) if "cache_control" in node]
            ends = [end for end in ends if heard.blocks[end - 1] in marked]
        if not self.caches or not ends:
            return 0, 0
        digest, keys = hashlib.sha256(heard.model.encode()), []
        for block in heard.blocks:
            digest.update(block.encode())
            keys.append(digest.digest())
        with self._lock:
            known = max((length for length, key in enumerate(keys, 1) if key in self._cache), default=0)
            self._cache.update(keys[end - 1] for end in ends)
        return self.count(heard.blocks[:known]) if known else 0, self.count(heard.blocks[: ends[-1]])


def _needs_marks(heard):
    return heard.wire == "messages" or (heard.wire == "chat" and "claude" in heard.model)


def _nodes(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for element in value if isinstance(value, list) else ():
        yield from _nodes(element)


def _is_result(node):
    return node.get("role") == "tool" or node.get("type") in ("tool_result", "function_call_output")


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for element in value:
            yield from _texts(element)
    elif isinstance(value, dict):
        for key in ("text", "content", "output", "tool_calls", "function", "arguments"):
            yield from _texts(value.get(key))
        if value.get("type") == "tool_use":
            yield json.dumps(value["input"])


@dataclass
class _Stream:
    data: bytes
    breaks: str


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if (sent := whole_body(self)) is None:
            return
        if not (answer := self.server.owner.serve(self.command, self.path, self.headers, sent)):
            return
        status, body, headers = answer
        stream = body if isinstance(body, _Stream) else _Stream(json.dumps(body).encode(), "")
        promised = len(stream.data) + (stream.breaks in ("drop", "stall"))
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": promised, **headers}.items():
            self.send_header(name, str(value))
        with suppress(ConnectionError):  # The client may have given up.
            self.end_headers()
            self.wfile.write(stream.data)
            if stream.breaks == "stall":
                self.rfile.read(1)

    do_GET = do_POST

    def log_message(self, *_):
        pass


def reply(text="Done.", **more):
    return call("reply", text=text, **more)


def agent(*rounds):
    """A turn's replies by its round, so that it can be begun again, and by many at once."""

    def answer(heard):
        messages = heard.body.get("messages") or heard.body["input"]
        said = rounds[min(sum(message.get("role") == "assistant" for message in messages), len(rounds) - 1)]
        return said(heard) if callable(said) else said

    return answer
