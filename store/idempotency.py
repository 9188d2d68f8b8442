"""Retry keys and import receipts. They commit with the events that they stand for."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from ..domain import errors, keys
from ..domain.commands import Quotation, Result
from ..domain.errors import IdempotentConflict, LedgerError
from ..domain.events import Event
from .database import Database, Row, Session, as_json
from .submissions import IdempotencyKey

REPLY_HOURS = 48


class Replies:
    def __init__(self, session: Session, wanted: Iterable[tuple[IdempotencyKey, range]]) -> None:
        self._session = session
        self._new: list[Row] = []
        self._digests: dict[str, str] = {}
        self._replies: dict[tuple[str, int], Any] = {}
        if spans := [{"slot": key.slot, "first": span.start, "stop": span.stop} for key, span in wanted]:
            for row in session.rows(
                "SELECT r.* FROM json_to_recordset(%s::json) AS w (slot uuid, first int, stop int), LATERAL ("
                "SELECT slot, step, digest, reply FROM decisis.replies "
                "WHERE slot = w.slot AND step >= w.first AND step < w.stop OFFSET 0) r",
                [as_json(spans)],
            ):
                self._remember(row)

    def _remember(self, row: Row) -> None:
        self._digests[row["slot"]] = row["digest"]
        self._replies[row["slot"], row["step"]] = row["reply"]

    def check(self, key: IdempotencyKey) -> None:
        if self._digests.get(key.slot, key.digest) != key.digest:
            raise IdempotentConflict("this Idempotency-Key was used for another request; send a new key")

    def find(self, key: IdempotencyKey, step: int) -> Result | LedgerError | None:
        reply = self._replies.get((key.slot, step))
        if reply is not None and "refused" in reply:
            return getattr(errors, reply["refused"])(reply["message"], **reply["details"])
        return reply

    def keep(self, key: IdempotencyKey, step: int, result: Result | LedgerError, quotation: Quotation | None) -> None:
        if isinstance(result, LedgerError):
            result = {"refused": type(result).__name__, "message": result.message, "details": result.details}
        row: Row = {**key._asdict(), "step": step, "reply": result}
        if quotation:
            row["quotes"], row["redacted_fields"] = quotation
        self._remember(row)
        self._new.append(row)

    def save(self) -> None:
        if self._new:
            self._session.run(
                "INSERT INTO decisis.replies (slot, step, digest, reply, quotes, redacted_fields) "
                "SELECT * FROM json_to_recordset(%s::json) "
                "AS r (slot uuid, step int, digest uuid, reply jsonb, quotes text, redacted_fields jsonb)",
                [as_json(self._new)],
            )

    def scrub(self, record_ids: list[str]) -> None:
        self._session.run(
            "UPDATE decisis.replies SET reply = reply || redacted_fields, quotes = NULL, redacted_fields = NULL "
            "WHERE quotes = ANY(%s)",
            [record_ids],
        )


def forget_old_replies(database: Database) -> None:
    with database.session() as session:
        session.run(  # a slice at a time, since it takes one of the writer's threads
            "DELETE FROM decisis.replies WHERE ctid = ANY(ARRAY(SELECT ctid FROM decisis.replies "
            f"WHERE at < now() - interval '{REPLY_HOURS} hours' LIMIT 50000))"
        )


class Receipts:
    """A slot holds the digest of what was last imported into it."""

    def __init__(self, session: Session, wanted: Iterable[tuple[str, IdempotencyKey]] = ()) -> None:
        self._session = session
        self._new: dict[str, str] = {}
        self._digests: dict[str, str] = {}
        self._slot = cache(keys.digest)
        if slots := [self._slot(space, key.slot) for space, key in wanted]:
            rows = session.rows(
                "SELECT r.* FROM json_array_elements_text(%s::json) AS wanted, "
                "LATERAL (SELECT * FROM decisis.receipts WHERE slot = wanted::uuid OFFSET 0) r",
                [as_json(slots)],
            )
            self._digests = {row["slot"]: row["digest"] for row in rows}

    def has(self, space: str, key: IdempotencyKey) -> bool:
        return self._digests.get(self._slot(space, key.slot)) == key.digest

    def keep(self, space: str, key: IdempotencyKey) -> None:
        slot = self._slot(space, key.slot)
        self._digests[slot] = self._new[slot] = key.digest

    def keep_from(self, event: Event) -> None:
        """Recover the receipt that a restored event carries."""
        if event.receipt:
            self.keep(event.space, IdempotencyKey(*event.receipt.split(":")))

    def save(self) -> None:
        if self._new:
            self._session.run(
                "INSERT INTO decisis.receipts SELECT key::uuid, value::uuid FROM json_each_text(%s::json) "
                "ON CONFLICT (slot) DO UPDATE SET digest = excluded.digest",
                [as_json(self._new)],
            )
