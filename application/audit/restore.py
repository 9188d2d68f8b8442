"""Filling an empty ledger from an export, in one transaction."""

from collections.abc import Callable, Iterator

from ...domain.errors import PreconditionFailed, ValidationFailed
from ...domain.events import Event
from ...domain.serialization import deserialize
from ...formats.audit.reader import ExportReader
from ...projections.proofs.signing import LEDGER_NAME
from ...store.database import Session, as_json
from ...store.idempotency import Receipts
from ...store.locks import WRITE_LOCK, evicting
from ...store.log import PAGE_BYTES, Log
from ...store.mapper import Entry, to_entry
from ...store.settings import TOKENS_REQUIRED, pin_setting, replace_setting
from ...store.webhooks import skip_to_end

_BATCH = 1000

_STREAM_LENGTHS = """
SELECT id, (SELECT coalesce(max(originator_version), 0) FROM decisis.events WHERE originator_id = id::uuid)
           AS length
FROM json_array_elements_text(%s::json) AS id
"""


def restore_export(log: Log, reader: ExportReader, on_progress: Callable[[], None] = lambda: None) -> None:
    """The reader checks what is stored, so a file that changed since an earlier check stores nothing."""
    with evicting(log.database, WRITE_LOCK) as session:
        log.lock(session)
        if session.value("SELECT EXISTS (SELECT FROM decisis.events) OR EXISTS (SELECT FROM decisis.checkpoints)"):
            raise PreconditionFailed(
                "this ledger already has a history; restore into a new --data-dir or an empty database"
            )
        had_tokens = reader.header.tokens_required
        for batch in _batches(reader):
            _append(log, session, batch)
            had_tokens |= any(event.token_id for event, _ in batch)  # these are signed, and the header is not
            on_progress()
        if had_tokens:
            pin_setting(session, TOKENS_REQUIRED, "yes")
        replace_setting(session, LEDGER_NAME, reader.ledger_name)
        skip_to_end(session)  # no webhook is told of a restored history


def _batches(reader: ExportReader) -> Iterator[list[tuple[Event, bytes]]]:
    batch: list[tuple[Event, bytes]] = []
    size = 0
    for exported in reader.events():
        state = exported.state
        try:
            event = deserialize(state)
            stated = (exported.structure[name] for name in ("org", "namespace", "position"))
            if (event.org, event.namespace, event.position) != tuple(stated) or event.at.tzinfo is None:
                raise TypeError("no ledger writes such an event")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            where = "{org}/{namespace}, position {position}".format_map(exported.structure)
            # A validation error quotes its input, which may be users' text.
            reason = str(error) if type(error) is ValueError else "it is not a valid event"
            raise ValidationFailed(f"{where} cannot be restored, so nothing was: {reason}") from error
        batch.append((event, state))
        size += len(state)
        if len(batch) == _BATCH or size >= PAGE_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _append(log: Log, session: Session, batch: list[tuple[Event, bytes]]) -> None:
    streams = [event.stream_id for event, _ in batch]
    lengths = {row["id"]: row["length"] for row in session.rows(_STREAM_LENGTHS, [as_json(list(set(streams)))])}
    receipts = Receipts(session)
    entries: list[Entry] = []
    for stream, (event, state) in zip(streams, batch, strict=True):
        lengths[stream] += 1
        entries.append(to_entry(event, lengths[stream], state))
        receipts.keep_from(event)
    log.append(session, entries, {event.space: (event.org, event.namespace) for event, _ in batch})
    receipts.save()
