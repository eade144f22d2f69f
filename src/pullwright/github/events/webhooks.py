"""Checking the signatures of GitHub's webhooks, and reading them.

Most webhooks are only hints: they say where to look, and what happened is then read from the API. The exception is a
press of our check's Re-run button, of which the API keeps no record. For that, the signed payload is believed: that the
button was pressed, by whom, and for which commit and pull requests. The sender counts as a writer, since only writers
have the button.
"""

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
_MALFORMED_PAYLOAD = (ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError)
# For each event: the action that creates a comment or review, the payload's field for it, and its item's kind.
_COMMENT_EVENTS = {
    "issue_comment": ("created", "comment", "comment"),
    "pull_request_review": ("submitted", "review", "review"),
    "pull_request_review_comment": ("created", "comment", "review_comment"),
}


def is_signed(secret: str, body: bytes, signature: str) -> bool:
    """Whether `signature`, the X-Hub-Signature-256 header, is the right one for this body and secret."""
    expected = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    return hmac.compare_digest(expected.encode(), signature.encode("utf-8", "replace"))


def json_in(body: bytes) -> bytes | None:
    """Return a webhook's JSON, or None if it has none. By default a repository's hook sends it as a form's field."""
    try:
        if not body.lstrip().startswith(b"{"):
            body = parse_qs(body.decode())["payload"][0].encode()
        return body if isinstance(json.loads(body), dict) else None
    except _MALFORMED_PAYLOAD:
        return None


def read_hint(name: str, body: bytes) -> Hint | None:
    """Return where a webhook says to look, or None for an event of no interest or of an unknown shape."""
    try:
        return _hint(name, json.loads(body)) if name in (*EVENTS, "issues") else None
    except _MALFORMED_PAYLOAD:
        return None


def read_rerun(name: str, body: bytes) -> tuple[Hint, str] | None:
    """Return where our check's Re-run button was pressed and by whom, or None for any other webhook.

    The API keeps no record of the press, so the payload is believed. The caller must have checked its signature.
    """
    try:
        payload = json.loads(body) if name in ("check_run", "check_suite") else {}
        if payload.get("action") != "rerequested" or payload[name].get("name", CHECK_NAME) != CHECK_NAME:
            return None
        hint = _hint(name, payload)
        return (hint, login(payload["sender"])) if hint else None
    except _MALFORMED_PAYLOAD:
        return None


def _hint(name: str, payload: Json) -> Hint | None:
    """Build the hint for a payload, or return None if it is of no interest. A malformed payload may raise."""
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
        if action != "completed":
            expects = None
        elif name == "workflow_run":
            expects = read_run(run).key
        else:
            expects = UNNAMED
        numbers = tuple(int(pull["number"]) for pull in run.get("pull_requests") or () if pull)
        return Hint(repository=repository, numbers=numbers, commit=str(run["head_sha"]), expects=expects)
    number = int((payload.get("pull_request") or payload["issue"])["number"])
    if action == "opened":
        return Hint(repository=repository, numbers=(number,), expects="opened")
    if name in _COMMENT_EVENTS and action != "dismissed":
        creating_action, field, kind = _COMMENT_EVENTS[name]
        if action != creating_action:
            return None
        return Hint(repository=repository, numbers=(number,), expects=f"{kind}:{payload[field]['id']}")
    return Hint(repository=repository, numbers=(number,), expects=UNNAMED)
