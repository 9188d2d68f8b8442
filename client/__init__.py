"""The Python client: `from decisis.client import Client, AsyncClient`."""

from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from .clients import AsyncClient, Client

__all__ = [
    "AsyncClient",
    "AuthInsufficient",
    "AuthInvalid",
    "Client",
    "IdempotentConflict",
    "IdentityIncomplete",
    "LedgerError",
    "Malformed",
    "MissingIdentityField",
    "NotFound",
    "PayloadTooLarge",
    "PreconditionFailed",
    "RateLimited",
    "Unavailable",
    "ValidationFailed",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # Loaded on first use, so that `decisis check` can use the wire without paying for pydantic.
        if name in ("AsyncClient", "Client"):
            from . import clients

            return getattr(clients, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
