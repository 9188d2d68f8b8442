"""Tokens. Only a digest is stored; the secret is random enough to need no slow hash."""

import secrets
from dataclasses import dataclass, fields
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

from ..domain.errors import NotFound
from ..domain.values import Role
from .database import ADMISSION, Database
from .settings import TOKENS_REQUIRED, pin_setting


@dataclass(frozen=True, slots=True)
class Token:
    token_id: str
    name: str
    org: str
    role: Role
    namespace: str | None
    agent: str | None
    user_id: str | None
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class Minted(NamedTuple):
    secret: str
    token: Token
    orgs_out_of_reach: list[str]  # named once, by the token that ends single-user mode


_COLUMNS = ", ".join(field.name for field in fields(Token))


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self,
        org: str,
        role: Role,
        *,
        name: str | None = None,
        namespace: str | None = None,
        agent: str | None = None,
        user_id: str | None = None,
        expires_at: datetime | None = None,
    ) -> Minted:
        token_id, secret = secrets.token_hex(6), "dcs_" + secrets.token_urlsafe(32)
        with self._database.atomic() as session:
            [row] = session.rows(
                "INSERT INTO decisis.tokens (token_id, digest, name, org, role, namespace, agent, user_id, "
                f"expires_at) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s) RETURNING {_COLUMNS}",
                [
                    token_id,
                    _digest(secret),
                    name or token_id,
                    org,
                    role,
                    namespace,
                    agent,
                    user_id,
                    expires_at,
                ],
            )
            first = pin_setting(session, TOKENS_REQUIRED, "yes")
            others = session.rows("SELECT DISTINCT org FROM decisis.heads WHERE org <> %s ORDER BY org", [org])
        return Minted(secret, Token(**row), [other["org"] for other in others if first])

    def claim_first(self) -> bool:
        """True for one caller only, however many servers start together."""
        with self._database.atomic() as session:
            return pin_setting(session, "first token", "made")

    def all(self) -> list[Token]:
        rows = self._database.rows(f"SELECT {_COLUMNS} FROM decisis.tokens ORDER BY created_at")
        return [Token(**row) for row in rows]

    def revoke(self, token_id: str) -> Token:
        sql = f"""UPDATE decisis.tokens SET revoked_at = coalesce(revoked_at, now()) WHERE token_id = %s
                  RETURNING {_COLUMNS}"""
        for row in self._database.rows(sql, [token_id]):
            return Token(**row)
        raise NotFound("no token has that id; `decisis token list` shows the ids")

    def find(self, secret: str) -> Token | None:
        """The token with this secret, if it is still good."""
        rows = self._database.rows(
            f"SELECT {_COLUMNS} FROM decisis.tokens WHERE digest = %s "
            "AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > now())",
            [_digest(secret)],
            pool=ADMISSION,
        )
        return Token(**rows[0]) if rows else None

    def required(self) -> bool:
        sql = "SELECT 1 FROM decisis.settings WHERE name = %s"
        return bool(self._database.rows(sql, [TOKENS_REQUIRED], pool=ADMISSION))


def _digest(secret: str) -> bytes:
    return sha256(secret.encode(errors="replace")).digest()
