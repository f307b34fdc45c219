"""Every failure leaves as `{"error": {"code", "message"}}`, but below /v3, which has an envelope."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from agent_recall.kernel.errors import AppError, Invalid, Unexpected
from agent_recall.kernel.schema import describe


def error_response(error: AppError, path: str = "") -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else None
    enveloped = {"code": error.status, "message": str(error), "data": None}
    return JSONResponse(enveloped if path.startswith("/v3/") else error.body(), error.status, headers)


def _place(problem: Mapping[str, Any]) -> tuple[object, ...]:
    """A rule of ours about several fields names them itself."""
    return tuple(problem["loc"][1:] or (() if problem["type"] == "value_error" else problem["loc"]))


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(AppError)
    async def ours(request: Request, error: AppError) -> JSONResponse:
        return error_response(error, request.scope["path"])

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        if isinstance(error.body, bytes):
            return error_response(
                Invalid("Send the body as JSON, with `Content-Type: application/json`."),
                request.scope["path"],
            )
        problems = ({**problem, "loc": _place(problem)} for problem in error.errors())
        return error_response(Invalid(describe(problems)), request.scope["path"])

    @app.exception_handler(HTTPException)
    async def frameworks(request: Request, error: HTTPException) -> JSONResponse:
        if error.status_code == 400:
            return error_response(
                Invalid("The body could not be read. Send JSON in UTF-8."), request.scope["path"]
            )
        body = {"error": {"code": HTTPStatus(error.status_code).name, "message": error.detail}}
        return JSONResponse(body, error.status_code, error.headers)

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> JSONResponse:
        return error_response(Unexpected(), request.scope["path"])
