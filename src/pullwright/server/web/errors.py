"""Turns errors into responses: `{"error": CODE, "message": ...}`, or a page for a browser that navigates."""

import logging
import math
import time

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from pullwright.domain.errors import Forbidden, ForgeError, PullwrightError
from pullwright.domain.text import one_line, timestamp
from pullwright.memory.consent import AgentGone, TooSoon
from pullwright.memory.seeding import NotOffered
from pullwright.server.agents.connections import TokenRefused, TooPowerful
from pullwright.server.jobs.ledger import DayIsSpent
from pullwright.server.web.fields import field_and_message
from pullwright.server.web.rendering import render
from pullwright.store.database import OUTAGES, is_outage

log = logging.getLogger(__name__)


class Problem(BaseModel, extra="allow"):
    error: str
    message: str


class Refusal(Exception):
    """An error that a route raises to answer with an HTTP status, an error code and a message."""

    def __init__(self, status: int, code: str, message: str, **more: object) -> None:
        self.status, self.code, self.message = status, code, one_line(message, 600)
        self.response = JSONResponse({"error": code, "message": self.message, **more}, status)

    def response_to(self, request: Request) -> Response:
        """Return an error page for a browser that asks for HTML, and otherwise the JSON response."""
        if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
            return HTMLResponse(render("refused", status=self.status, message=self.message), self.status)
        return self.response


def forbidden(why: str) -> Refusal:
    return Refusal(403, "forbidden", why)


def for_the_web_app(error: PullwrightError) -> str:
    """Describe why a model gave no answer, without the flags that only the command line has."""
    remedy = error.remedy if isinstance(error, DayIsSpent) else "The operator sets the account's `model` and budgets."
    return f"{error.cause.rstrip('.')}. {remedy}"


def translate_errors(app: FastAPI) -> None:
    """Install the handlers that answer every exception with its refusal."""

    def translated(request: Request, error: Exception) -> Response:
        if isinstance(error, OUTAGES) and not is_outage(error):
            log.error("a request failed", exc_info=error)
        response = refusal_for(error).response_to(request)
        response.headers.update(getattr(error, "headers", None) or {})
        return response

    for kind in (Refusal, RequestValidationError, HTTPException, PullwrightError, *OUTAGES, Exception):
        app.add_exception_handler(kind, translated)


def refusal_for(error: Exception) -> Refusal:
    """Return the status, code and message with which to answer an exception."""
    match error:
        case Refusal():
            return error
        case RequestValidationError():
            field, message = field_and_message(error.errors()[0])
            return Refusal(400, "validation_error", message, field=field)
        case HTTPException(status_code=404):
            return Refusal(404, "not_found", "There is nothing at this address.")
        case HTTPException():
            code = "method_not_allowed" if error.status_code == 405 else "validation_error"
            return Refusal(error.status_code, code, error.detail)
        case AgentGone():
            return Refusal(404, "not_found", str(error))
        case TooPowerful():
            return Refusal(400, "token_scope_refused", str(error), refused_scopes=error.scopes)
        case TokenRefused():
            return Refusal(400, "invalid_token", str(error))
        case NotOffered():
            return Refusal(400, "invalid_selection", str(error), rejected=error.rejected)
        case TooSoon():
            retry_at = timestamp(math.ceil(error.retry_at))
            refusal = Refusal(429, "rate_limited", f"{error} Try again at {retry_at}.", retry_at=retry_at)
            refusal.response.headers["retry-after"] = str(max(1, math.ceil(error.retry_at - time.time())))
            return refusal
        case Forbidden():
            return Refusal(404, "not_found", str(error))
        case ForgeError():
            return Refusal(502, "github_error", str(error))
        case PullwrightError():
            return Refusal(400, "validation_error", str(error))
    if is_outage(error):
        return Refusal(503, "unavailable", "The server cannot use its database at the moment. Try again shortly.")
    return Refusal(500, "internal_error", "This is a fault of Pullwright's. The server's log has more.")
