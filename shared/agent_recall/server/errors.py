"""Every failure leaves as `{"error": {"code", "message"}}`."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from agent_recall.kernel.errors import AppError, Invalid, Unexpected
from agent_recall.kernel.schema import describe


def error_response(error: AppError) -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else None
    return JSONResponse(error.body(), error.status, headers)


def _place(problem: Mapping[str, Any]) -> tuple[object, ...]:
    """A rule of ours about several fields names them itself."""
    return tuple(problem["loc"][1:] or (() if problem["type"] == "value_error" else problem["loc"]))


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(AppError)
    async def ours(_: Request, error: AppError) -> JSONResponse:
        return error_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        if isinstance(error.body, bytes):
            return error_response(Invalid("Send the body as JSON, with `Content-Type: application/json`."))
        problems = ({**problem, "loc": _place(problem)} for problem in error.errors())
        return error_response(Invalid(describe(problems)))

    @app.exception_handler(HTTPException)
    async def frameworks(_: Request, error: HTTPException) -> JSONResponse:
        if error.status_code == 400:
            return error_response(Invalid("The body could not be read. Send JSON in UTF-8."))
        body = {"error": {"code": HTTPStatus(error.status_code).name, "message": error.detail}}
        return JSONResponse(body, error.status_code, error.headers)

    @app.exception_handler(Exception)
    async def unexpected(_: Request, error: Exception) -> JSONResponse:
        return error_response(Unexpected())
