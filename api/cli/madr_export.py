"""`decisis export --format madr`: a namespace's decisions as a folder of MADR files."""

from pathlib import Path
from typing import Any

from ...application.connection import Connection, pages
from ...contract import limits
from ...domain.errors import PreconditionFailed
from ...formats.adr import write_madr
from ...formats.output.terminal import note
from .answers import warn


def export_madr(connection: Connection, out: Path) -> int:
    """Returns the number of decisions. All are as the ledger stood when the export began."""
    rows: list[dict[str, Any]] = []
    for page in pages(connection, "decision.list", status="any", limit=1000):
        warn(page)
        rows += (row | {"links": _links(connection, row, page["position"])} for row in page["decisions"])
    try:
        return write_madr(rows, out)
    except OSError as error:
        # Only a refusal to overwrite edits comes without an errno, and it says all that there is to say.
        cause = f"{error.filename or out} cannot be written ({error.strerror}); name another folder"
        raise PreconditionFailed(cause if error.errno else str(error)) from None


def _links(connection: Connection, row: dict[str, Any], position: int) -> list[dict[str, Any]]:
    """Those that the decision made itself, and those that were added to it later."""
    chain = connection.call(
        "decision.chain", memory_key=row["memory_key"], direction="upstream", max_hops=1, as_of=position
    )
    if len(chain["nodes"]) >= limits.CHAIN_NODES:
        note(f"warning: only the first {limits.CHAIN_NODES:,} links of {row['memory_key']} are exported")
    return [
        {"memory_key": edge["upstream"], "relation": edge["relation"]}
        for edge in chain["edges"]
        if edge["downstream"] == row["memory_key"]
    ]
