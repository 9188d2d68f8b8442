"""Who is calling over HTTP."""

from starlette.requests import Request

from ...application.identity import Caller
from ...application.ledger import Ledger

OWN_USER = "decisis.own_user"  # in a request's state: the user who started this server made its connection


def is_own_user(request: Request) -> bool:
    return request.scope.get("state", {}).get(OWN_USER, False)


async def admit(ledger: Ledger, request: Request, secret: str | None) -> Caller:
    return await ledger.admit(secret, own_user=is_own_user(request))
