"""Every error is `{"error": CODE, "message": ...}`."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from pullwright.domain.errors import Forbidden, ForgeError, PullwrightError
from pullwright.domain.text import one_line


class Problem(BaseModel):
    error: str
    message: str


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        self.response = JSONResponse({"error": code, "message": one_line(message, 600)}, status)


def translate_errors(app: FastAPI) -> None:
    def translated(_: Request, error: Exception) -> JSONResponse:
        response = _refusal(error).response
        response.headers.update(getattr(error, "headers", None) or {})
        return response

    for kind in (Refusal, RequestValidationError, HTTPException, PullwrightError, Exception):
        app.add_exception_handler(kind, translated)


def _refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case RequestValidationError():
            first = error.errors()[0]
            return Refusal(400, "validation_error", f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
        case HTTPException():
            codes = {404: "not_found", 405: "method_not_allowed"}
            return Refusal(error.status_code, codes.get(error.status_code, "validation_error"), error.detail)
        case Forbidden():
            return Refusal(404, "not_found", str(error))
        case ForgeError():
            return Refusal(502, "github_error", str(error))
        case PullwrightError():
            return Refusal(400, "validation_error", str(error))
    return Refusal(500, "internal_error", "This is a fault of Pullwright's. The server's log has more.")
