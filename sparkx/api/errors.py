"""Every failure leaves as `{"error": {"code", "message"}}`, in the caller's language."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from sparkx.core.errors import UNEXPECTED, DiskFull, InvalidInput, SparkXError, TooFrequent, is_disk_full
from sparkx.core.text import Language, Text, joined, language_of_locale, say, storable

SEE_SPECIFICATION = Text("See /api/v1/openapi.json.", "参见 /api/v1/openapi.json。")

_NOT_JSON = Text(
    "Send the body as JSON, with the header “Content-Type: application/json”.",
    "请以 JSON 发送请求体，并带上请求头“Content-Type: application/json”。",
)


class ErrorDetail(BaseModel):
    code: str
    message: str


class ErrorReply(BaseModel):
    error: ErrorDetail


ERRORS: dict[int | str, dict[str, Any]] = {"4XX": {"model": ErrorReply}, 422: {"model": ErrorReply}}


def language_of(request: Request) -> Language:
    return language_of_locale(request.headers.get("accept-language"))


def to_fix(field: str, reason: str) -> Text:
    """Without a `field`, the body as a whole is at fault."""
    return Text(f"Fix {field or 'the body'}: {reason}.", f"请修正{f' {field}' if field else '请求体'}：{reason}。")


def error_body(error: SparkXError, language: Language) -> dict[str, Any]:
    return {"error": {"code": error.code, "message": storable(say(error.message, language))}}


def openai_error_body(error: SparkXError, language: Language) -> dict[str, Any]:
    """With the two fields that OpenAI's stricter clients demand."""
    kind = "server_error" if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR else "invalid_request_error"
    return {"error": error_body(error, language)["error"] | {"type": kind, "param": None}}


def error_response(request: Request, error: SparkXError) -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if error.status == HTTPStatus.UNAUTHORIZED else {}
    if isinstance(error, TooFrequent):
        headers["Retry-After"] = str(error.retry_after)
    body = openai_error_body if request.scope["path"].startswith("/v1/") else error_body
    return JSONResponse(body(error, language_of(request)), error.status, headers)


def report_errors(app: FastAPI) -> None:
    @app.exception_handler(SparkXError)
    async def known(request: Request, error: SparkXError) -> JSONResponse:
        return error_response(request, error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        fault = error.errors()[0]
        # FastAPI leaves a body unparsed unless its header says JSON, and `curl --data` says otherwise.
        if isinstance(error.body, bytes):
            return error_response(request, InvalidInput(_NOT_JSON))
        field = ".".join(str(part) for part in fault["loc"][1:] if isinstance(part, str))
        return error_response(request, InvalidInput(joined([to_fix(field, fault["msg"]), SEE_SPECIFICATION])))

    @app.exception_handler(HTTPException)
    async def from_framework(request: Request, error: HTTPException) -> JSONResponse:
        # FastAPI wraps whatever is raised while it reads a body.
        if isinstance(error.__cause__, SparkXError):
            return error_response(request, error.__cause__)
        if is_disk_full(error.__cause__):
            return error_response(request, DiskFull())
        code = HTTPStatus(error.status_code).name.lower()
        return JSONResponse({"error": {"code": code, "message": str(error.detail)}}, error.status_code, error.headers)

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> JSONResponse:
        return error_response(request, DiskFull() if is_disk_full(error) else SparkXError(UNEXPECTED))
