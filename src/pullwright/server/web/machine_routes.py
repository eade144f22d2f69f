"""The routes for other programs: webhooks, health and metrics."""

import hashlib
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from pullwright.github.events.webhooks import MAX_PAYLOAD_BYTES, is_signed, json_in
from pullwright.server.web.dependencies import Server, Who
from pullwright.server.web.errors import Refusal, forbidden
from pullwright.store.database import OUTAGES
from pullwright.store.users import UserStore

router = APIRouter()


@router.post("/webhooks/github")
async def webhook(request: Request, server: Server) -> Response:
    body, secret = await _body(request), server.accounts.webhook_secret
    if not secret or not is_signed(secret, body, request.headers.get("x-hub-signature-256", "")):
        raise Refusal(401, "bad_signature", "The signature does not match the webhook secret, or none is set.")
    delivery = hashlib.sha256(request.headers.get("x-github-delivery", "").encode() or body).hexdigest()[:24]
    if (payload := await run_in_threadpool(json_in, body)) is None:
        raise Refusal(400, "unreadable", "The payload is no JSON object, bare or in a form's `payload` field.")
    await run_in_threadpool(server.watcher.hear, request.headers.get("x-github-event", ""), delivery, payload)
    return Response(status_code=202)


@router.get("/healthz")
def health(request: Request, server: Server) -> Response:
    token, is_known = request.headers.get("authorization", "").partition(" ")[2].strip(), False
    with suppress(*OUTAGES):
        users = UserStore(server.database)
        is_known = bool(token) and users.owner(token, "token") in users.roles()
    report = server.health(with_names=is_known)
    return JSONResponse(report, 503 if report["status"] == "down" else 200)


@router.get("/metrics")
def metrics(server: Server, who: Who) -> Response:
    if who.is_from_github:
        raise forbidden("The metrics cover every repository, so they need a user that an admin has added.")
    return Response(generate_latest(server), media_type=CONTENT_TYPE_LATEST)


async def _body(request: Request) -> bytes:
    """Read a webhook's payload, and refuse one that is too large or cut off."""
    too_large = Refusal(413, "too_large", "GitHub sends no payload over 25 MB.")
    stated, body = request.headers.get("content-length", ""), bytearray()
    if stated.isdecimal() and int(stated) > MAX_PAYLOAD_BYTES:
        raise too_large
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_PAYLOAD_BYTES:
                raise too_large
    except ClientDisconnect:
        raise Refusal(400, "incomplete", "The payload was cut off.") from None
    return bytes(body)
