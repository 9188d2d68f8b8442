"""Webhooks, their leases, and how far each has got in each namespace."""

import secrets
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from ..domain.errors import NotFound
from .database import Database, Session

SECRET_PREFIX = "whsec_"

_COLUMNS = "webhook_id, url, secret, kinds, org, namespace, created_at"
_COVERED = """
FROM decisis.webhooks w
    JOIN decisis.heads h ON h.org = coalesce(w.org, h.org) AND h.namespace = coalesce(w.namespace, h.namespace)
"""
# A namespace that began after the webhook has no position yet.
_BEHIND = f"""{_COVERED} LEFT JOIN decisis.webhook_positions p USING (webhook_id, space)
WHERE h.position > coalesce(p.position, 0)
"""
_DUE = f"{_BEHIND} AND (p.due_at > now()) IS NOT TRUE AND NOT is_gone"
_SKIP_TO_END = f"""
INSERT INTO decisis.webhook_positions (webhook_id, space, position)
SELECT webhook_id, space, h.position {_COVERED} WHERE webhook_id = coalesce(%s, webhook_id)
ON CONFLICT (webhook_id, space) DO UPDATE SET position = excluded.position
"""
_RENEW = """
UPDATE decisis.webhooks SET leased_until = now() + make_interval(secs => %(lease)s)
WHERE webhook_id = %(id)s AND leased_to = %(holder)s RETURNING webhook_id
"""
_RELEASE = """
UPDATE decisis.webhooks SET leased_to = NULL, leased_until = now()
WHERE webhook_id = %(id)s AND leased_to = %(holder)s RETURNING true
"""
_SAVE = f"""
WITH held AS ({_RENEW})
INSERT INTO decisis.webhook_positions
SELECT webhook_id, %(space)s::uuid, %(position)s::bigint, %(failures)s::int, %(error)s::text,
    now() + make_interval(secs => %(pause)s) FROM held
ON CONFLICT (webhook_id, space) DO UPDATE
SET position = excluded.position, failures = excluded.failures, error = excluded.error, due_at = excluded.due_at
RETURNING true
"""


@dataclass(frozen=True, slots=True)
class Webhook:
    webhook_id: str
    url: str
    secret: str
    kinds: list[str]
    org: str | None
    namespace: str | None
    created_at: datetime


class Due(NamedTuple):
    space: str
    position: int  # of the last event that is done with
    failures: int


class Lag(NamedTuple):
    events: int = 0
    error: str | None = None


class SetAside(NamedTuple):
    webhook_id: str
    space: str
    position: int
    kind: str
    error: str


class LeaseLost(Exception):
    """The webhook was removed, or another server has taken it over."""


class Webhooks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, url: str, kinds: Sequence[str], org: str | None, namespace: str | None) -> Webhook:
        """It is told of what happens from now on."""
        webhook_id, secret = "wh_" + secrets.token_hex(6), SECRET_PREFIX + b64encode(secrets.token_bytes(32)).decode()
        sql = f"INSERT INTO decisis.webhooks VALUES (%s, %s, %s, %s, %s, %s) RETURNING {_COLUMNS}"
        with self._database.atomic() as session:
            [row] = session.rows(sql, [webhook_id, url, secret, list(kinds), org, namespace])
            skip_to_end(session, webhook_id)
        return Webhook(**row)

    def all(self) -> list[Webhook]:
        rows = self._database.rows(f"SELECT {_COLUMNS} FROM decisis.webhooks ORDER BY created_at")
        return [Webhook(**row) for row in rows]

    def get(self, webhook_id: str) -> Webhook:
        for webhook in self.all():
            if webhook.webhook_id == webhook_id:
                return webhook
        raise NotFound("there is no webhook with that id; `decisis webhook list` shows them")

    def remove(self, webhook_id: str) -> Webhook:
        webhook = self.get(webhook_id)
        self._database.rows("DELETE FROM decisis.webhooks WHERE webhook_id = %s RETURNING true", [webhook_id])
        return webhook

    def end_back_off(self, webhook_id: str) -> None:
        sql = (
            "UPDATE decisis.webhook_positions SET due_at = now() WHERE webhook_id = %s AND failures > 0 RETURNING true"
        )
        self._database.rows(sql, [webhook_id])
        self.mark_gone(webhook_id, False)

    def mark_gone(self, webhook_id: str, is_gone: bool) -> None:
        sql = "UPDATE decisis.webhooks SET is_gone = %s WHERE webhook_id = %s RETURNING true"
        self._database.rows(sql, [is_gone, webhook_id])

    def set_aside(self, message: SetAside) -> None:
        sql = "INSERT INTO decisis.webhook_set_aside VALUES (%s, %s, %s, %s, %s) ON CONFLICT DO NOTHING RETURNING true"
        self._database.rows(sql, message)

    def all_set_aside(self, space: str | None = None) -> list[SetAside]:
        rows = self._database.rows(
            f"SELECT {', '.join(SetAside._fields)} FROM decisis.webhook_set_aside "
            "WHERE space = coalesce(%s::uuid, space) ORDER BY 1, 2, 3, 4",
            [space],
        )
        return [SetAside(**row) for row in rows]

    def mark_resent(self, message: SetAside) -> None:
        self._database.rows(
            "DELETE FROM decisis.webhook_set_aside "
            "WHERE webhook_id = %s AND space = %s AND position = %s AND kind = %s RETURNING true",
            message[:4],
        )

    def lags(self, space: str | None = None) -> dict[str, Lag]:
        """Of the webhooks that are behind, in one namespace or in all."""
        rows = self._database.rows(
            "SELECT webhook_id, sum(h.position - coalesce(p.position, 0))::bigint AS events, min(p.error) AS error "
            f"{_BEHIND} AND space = coalesce(%s::uuid, space) GROUP BY 1 ORDER BY 1",
            [space],
        )
        return {row["webhook_id"]: Lag(row["events"], row["error"]) for row in rows}

    def unattended(self) -> list[str]:
        """The ids of those that have something due, and no server at work on them."""
        rows = self._database.rows(f"SELECT DISTINCT webhook_id {_DUE} AND leased_until < now()")
        return [row["webhook_id"] for row in rows]

    def lease(self, webhook_id: str, seconds: float) -> "Lease | None":
        holder = secrets.token_hex(8)
        rows = self._database.rows(
            "UPDATE decisis.webhooks SET leased_to = %s, leased_until = now() + make_interval(secs => %s) "
            f"WHERE webhook_id = %s AND leased_until < now() RETURNING {_COLUMNS}",
            [holder, float(seconds), webhook_id],
        )
        return Lease(self._database, Webhook(**rows[0]), holder, seconds) if rows else None


class Lease:
    """The right to deliver one webhook's messages. Whoever has lost it can no longer move a position."""

    def __init__(self, database: Database, webhook: Webhook, holder: str, seconds: float) -> None:
        self.webhook = webhook
        self._database = database
        self._held = {"id": webhook.webhook_id, "holder": holder, "lease": float(seconds)}

    def due(self) -> list[Due]:
        """The namespace that has waited longest comes first."""
        rows = self._database.rows(
            "SELECT space, coalesce(p.position, 0) AS position, coalesce(failures, 0) AS failures "
            f"{_DUE} AND webhook_id = %s ORDER BY due_at NULLS FIRST LIMIT 100",
            [self.webhook.webhook_id],
        )
        return [Due(**row) for row in rows]

    def renew(self) -> None:
        if not self._database.rows(_RENEW, self._held):
            raise LeaseLost

    def save(self, due: Due, error: str | None = None, pause: float = 0) -> None:
        if not self._database.rows(_SAVE, self._held | due._asdict() | {"error": error, "pause": float(pause)}):
            raise LeaseLost

    def release(self) -> None:
        self._database.rows(_RELEASE, self._held)


def skip_to_end(session: Session, webhook_id: str | None = None) -> None:
    """Count all that the log holds as told, for one webhook or for every one."""
    session.run(_SKIP_TO_END, [webhook_id])
