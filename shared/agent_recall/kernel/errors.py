"""The errors that callers see. Each message says what went wrong and, where it can, what to do."""


class AppError(Exception):
    status = 500
    code = "INTERNAL"

    def body(self) -> dict[str, dict[str, str]]:
        return {"error": {"code": self.code, "message": str(self)}}


class Unexpected(AppError):
    def __init__(self) -> None:
        super().__init__("The server failed. Its log has the details.")


class Invalid(AppError):
    status = 400
    code = "VALIDATION"


class Unauthorized(AppError):
    status = 401
    code = "UNAUTHORIZED"


class NoCaller(Unauthorized):
    def __init__(self) -> None:
        super().__init__("Sign in, or send a token as `Authorization: Bearer arm_…`.")


class Forbidden(AppError):
    status = 403
    code = "FORBIDDEN"


class NotFound(AppError):
    status = 404
    code = "NOT_FOUND"


class Conflict(AppError):
    status = 409
    code = "CONFLICT"


class TooLarge(AppError):
    status = 413
    code = "TOO_LARGE"


class TooMany(AppError):
    status = 429
    code = "TOO_MANY_REQUESTS"


class SourceFailed(AppError):
    """One of the user's own MCP servers did not do its part."""

    status = 424
    code = "SOURCE_FAILED"


class Unavailable(AppError):
    status = 503
    code = "UNAVAILABLE"
