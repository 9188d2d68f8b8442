"""Errors on the wire: their statuses and their body."""

from typing import Any

from pydantic import ConfigDict

from ..domain.errors import (
    AuthInsufficient,
    AuthInvalid,
    IdempotentConflict,
    IdentityIncomplete,
    LedgerError,
    Malformed,
    MissingIdentityField,
    NotFound,
    PayloadTooLarge,
    PreconditionFailed,
    RateLimited,
    Unavailable,
    ValidationFailed,
)
from .base import Model
from .fields import EMPTY

STATUSES: dict[type[LedgerError], int] = {
    Malformed: 400,
    IdentityIncomplete: 400,
    MissingIdentityField: 400,
    AuthInvalid: 401,
    AuthInsufficient: 403,
    NotFound: 404,
    PreconditionFailed: 409,
    IdempotentConflict: 409,
    PayloadTooLarge: 413,
    ValidationFailed: 422,
    RateLimited: 429,
    Unavailable: 503,
}


class FieldProblem(Model):
    field: str
    message: str


class ErrorDetail(Model):
    model_config = ConfigDict(extra="allow")

    code: str
    message: str
    errors: list[FieldProblem] = EMPTY


class ErrorBody(Model):
    detail: ErrorDetail


def status_of(error: LedgerError) -> int:
    return next((STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES), 500)


def detail_of(error: LedgerError) -> dict[str, Any]:
    return {"code": error.code, "message": error.message, **error.details}


def error_from(status: int, detail: dict[str, Any]) -> LedgerError:
    details = dict(detail)
    code, message = details.pop("code", ""), details.pop("message", "")
    known = (kind for kind, its_status in STATUSES.items() if (kind.code, its_status) == (code, status))
    return next(known, LedgerError)(message, **details)
