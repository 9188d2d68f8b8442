"""Applying the erasures of a later export to a ledger that was restored from an earlier backup."""

from collections import defaultdict

from ...domain.errors import LedgerError
from ...domain.keys import space_id
from ...domain.redaction import Erase
from ...domain.serialization import SEPARATOR, deserialize
from ...domain.values import Author
from ...formats.audit.reader import ExportReader
from ...store.submissions import CommandEnvelope, Submission
from ..services import Services


def apply_erasures(ledger: Services, reader: ExportReader, reason: str, dry_run: bool) -> int:
    """Redacts each event that has lost its text in the export and has it here. Returns how many."""
    found: dict[tuple[Author, str, str], list[int]] = defaultdict(list)
    for exported in reader.events():
        if exported.text is None and "text_digest" in exported.structure:
            event = deserialize(exported.state)
            with ledger.database.session() as session:
                entry = ledger.log.entry_at(session, space_id(event.org, event.namespace), event.position)
            # Past the backup's end, the same position holds another event here.
            if entry and SEPARATOR in entry.state and deserialize(entry.state).without_text() == event:
                run_id = "" if event.memory_key else getattr(event, "run_id", "")
                found[Author(event.org, event.namespace), event.memory_key, run_id].append(event.position)
    count = 0
    for (author, key, run_id), positions in found.items():  # only now is the whole export vouched for
        envelope = CommandEnvelope(Erase(reason, key, run_id, tuple(positions), dry_run), author, len(reason))
        [result] = ledger.submit(Submission([envelope], None)).result().results
        if isinstance(result, LedgerError):
            raise result
        count += len(result["positions"])
    return count
