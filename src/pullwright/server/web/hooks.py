"""The routes: webhooks, health and metrics."""

import hashlib

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from pullwright import __version__
from pullwright.github.webhooks import MAX_PAYLOAD_BYTES, is_signed
from pullwright.server.status import Status


def error(status: int, code: str, message: str) -> JSONResponse:
    return JSONResponse({"error": code, "message": message}, status)


def make_app(status: Status) -> FastAPI:
    app = FastAPI(title="Pullwright", version=__version__, docs_url=None, redoc_url=None, openapi_url=None)
    secret = status.setup.webhook_secret

    @app.post("/webhooks/github", status_code=202)
    async def webhook(request: Request) -> Response:
        try:
            body = await _body(request)
        except ClientDisconnect:
            return error(400, "incomplete", "The payload was cut off.")
        if body is None:
            return error(413, "too_large", "GitHub sends no payload over 25 MB.")
        if not secret or not is_signed(secret, body, request.headers.get("x-hub-signature-256", "")):
            return error(
                401, "bad_signature", "The signature does not match PULLWRIGHT_WEBHOOK_SECRET, or that is not set."
            )
        delivery = hashlib.sha256(request.headers.get("x-github-delivery", "").encode() or body).hexdigest()[:24]
        await run_in_threadpool(status.watcher.hear, request.headers.get("x-github-event", ""), delivery, body)
        return Response(status_code=202)

    @app.get("/healthz")
    def health() -> Response:
        report = status.health()
        return JSONResponse(report, 503 if report["status"] == "down" else 200)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(status), media_type=CONTENT_TYPE_LATEST)

    return app


async def _body(request: Request) -> bytes | None:
    """None as soon as it passes the limit."""
    stated, body = request.headers.get("content-length", ""), bytearray()
    if stated.isdecimal() and int(stated) > MAX_PAYLOAD_BYTES:
        return None
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_PAYLOAD_BYTES:
            return None
    return bytes(body)
