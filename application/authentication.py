"""Who gets in: the holder of a token, or while there is none, the operating-system user who started the server."""

import time

from ..domain.errors import AuthInvalid
from ..store.tokens import Tokens
from .identity import Caller

RECHECK_SECONDS = 1.0  # how long a revoked token may go on working


class Authenticator:
    """`own_user` says that the transport has found the caller to be the user who runs this process."""

    def __init__(self, tokens: Tokens, *, single_user_allowed: bool) -> None:
        self._tokens = tokens
        self._single_user_allowed = single_user_allowed
        self._admitted: dict[tuple[str | None, bool], tuple[float, Caller]] = {}

    def recall(self, secret: str | None, own_user: bool) -> Caller | None:
        """A caller admitted a moment ago. It never waits for the database."""
        until, caller = self._admitted.get((secret, own_user), (0, None))
        return caller if time.monotonic() < until else None

    def admit(self, secret: str | None, own_user: bool = False) -> Caller:
        if caller := self.recall(secret, own_user):
            return caller
        token = self._tokens.find(secret) if secret else None
        # Clients of other systems may always send a token, so an unknown one does not keep the single user out.
        if token is None and not (own_user and self.is_single_user()):
            raise AuthInvalid(self._why_refused(secret))
        if len(self._admitted) > 10_000:
            self._admitted.clear()
        caller = Caller(token)
        self._admitted[secret, own_user] = (time.monotonic() + RECHECK_SECONDS, caller)
        return caller

    def is_single_user(self) -> bool:
        return self._single_user_allowed and not self._tokens.required()

    def _why_refused(self, secret: str | None) -> str:
        if self.is_single_user():
            return "with no token, this server lets in only the user who started it; ask them for a token"
        if secret:
            return "the token is unknown, expired or revoked; ask for a new one"
        return "send `Authorization: Bearer <token>`; `decisis token create` makes one"
