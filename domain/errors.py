"""Every way in which the ledger says no."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self


class Problem(NamedTuple):
    field: str
    message: str


class LedgerError(Exception):
    """A refusal. `message` names the cause and the remedy, and `details` holds the rest."""

    code: ClassVar[str] = "INTERNAL"

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details


class ValidationFailed(LedgerError):
    code = "VALIDATION_FAILED"

    @classmethod
    def of(cls, problems: Sequence[Problem]) -> Self:
        shown = [f"{field}: {message}" for field, message in problems[:20]]
        if len(problems) > len(shown):
            shown.append(f"and {len(problems) - len(shown)} more")
        return cls("; ".join(shown), errors=[problem._asdict() for problem in problems])


class Malformed(ValidationFailed):
    """The request is not a JSON object."""


class IdentityIncomplete(LedgerError):
    code = "IDENTITY_INCOMPLETE"


class MissingIdentityField(LedgerError):
    code = "MISSING_IDENTITY_FIELD"


class AuthInvalid(LedgerError):
    code = "AUTH_INVALID"


class AuthInsufficient(LedgerError):
    code = "AUTH_INSUFFICIENT"


class NotFound(LedgerError):
    code = "RESOURCE_NOT_FOUND"


class PreconditionFailed(LedgerError):
    code = "PRECONDITION_FAILED"


class IdempotentConflict(LedgerError):
    code = "IDEMPOTENT_CONFLICT"


class PayloadTooLarge(LedgerError):
    code = "PAYLOAD_TOO_LARGE"


class RateLimited(LedgerError):
    code = "RATE_LIMITED"


class Unavailable(LedgerError):
    code = "UNAVAILABLE"
