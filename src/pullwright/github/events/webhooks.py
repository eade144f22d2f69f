"""A webhook only says where to look. Its signature is checked, and nothing else in it is believed."""

import hmac
import json
from urllib.parse import parse_qs

from pullwright.domain.activity import UNNAMED, Hint
from pullwright.domain.pulls import CHECK_NAME
from pullwright.github.client import Json
from pullwright.github.events.ci import ACTIONS_APP, read_run
from pullwright.github.payloads import login

MAX_PAYLOAD_BYTES = 25 * 1024 * 1024
EVENTS = (
    "check_run",
    "check_suite",
    "issue_comment",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "pull_request_review_thread",
    "push",
    "status",
    "workflow_run",
)
_ODD_SHAPE = (ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError)
_TALK = {
    "issue_comment": ("created", "comment", "comment"),
    "pull_request_review": ("submitted", "review", "review"),
    "pull_request_review_comment": ("created", "comment", "review_comment"),
}


def is_signed(secret: str, body: bytes, signature: str) -> bool:
    expected = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    return hmac.compare_digest(expected.encode(), signature.encode("utf-8", "replace"))


def json_in(body: bytes) -> bytes | None:
    """Return a webhook's JSON, or None if it has none. By default a repository's hook sends it as a form's field."""
    try:
        if not body.lstrip().startswith(b"{"):
            body = parse_qs(body.decode())["payload"][0].encode()
        return body if isinstance(json.loads(body), dict) else None
    except _ODD_SHAPE:
        return None


def read_hint(name: str, body: bytes) -> Hint | None:
    """None for an event of no interest, or of a shape that we do not know."""
    try:
        return _hint(name, json.loads(body)) if name in (*EVENTS, "issues") else None
    except _ODD_SHAPE:
        return None


def read_rerun(name: str, body: bytes) -> tuple[Hint, str] | None:
    """A press of our check's Re-run button, and who pressed it. The API keeps no trace, so the webhook is believed."""
    try:
        payload = json.loads(body) if name in ("check_run", "check_suite") else {}
        if payload.get("action") != "rerequested" or payload[name].get("name", CHECK_NAME) != CHECK_NAME:
            return None
        hint = _hint(name, payload)
        return (hint, login(payload["sender"])) if hint else None
    except _ODD_SHAPE:
        return None


def _hint(name: str, payload: Json) -> Hint | None:
    repository, action = str(payload["repository"]["full_name"]), payload.get("action")
    if name == "push":
        return Hint(repository=repository, branch=payload["ref"].removeprefix("refs/heads/"))
    if name == "status":
        expects = None if payload["state"] == "pending" else f"status:{payload['id']}"
        return Hint(repository=repository, commit=str(payload["sha"]), expects=expects)
    if name in ("workflow_run", "check_suite", "check_run"):
        run = payload[name]
        if (run.get("app") or {}).get("slug") == ACTIONS_APP:
            return None
        expects = None if action != "completed" else read_run(run).key if name == "workflow_run" else UNNAMED
        numbers = tuple(int(each["number"]) for each in run.get("pull_requests") or () if each)
        return Hint(repository=repository, numbers=numbers, commit=str(run["head_sha"]), expects=expects)
    number = int((payload.get("pull_request") or payload["issue"])["number"])
    if action == "opened":
        return Hint(repository=repository, numbers=(number,), expects="opened")
    if name in _TALK and action != "dismissed":
        made, field, kind = _TALK[name]
        return (
            Hint(repository=repository, numbers=(number,), expects=f"{kind}:{payload[field]['id']}")
            if action == made
            else None
        )
    return Hint(repository=repository, numbers=(number,), expects=UNNAMED)
