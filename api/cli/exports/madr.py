"""`decisis export --format madr`: a namespace's decisions as a folder of MADR files."""

from pathlib import Path
from typing import Any

from ....application.connection import Connection, pages
from ....contract import limits
from ....domain.errors import PreconditionFailed
from ....formats.adr import write_madr
from ....formats.output.terminal import note
from ....repository.changes import ledger_path
from ....repository.checker import applies_in
from ....repository.checkout import Checkout
from ....repository.config import Repository
from ....repository.files.stated import is_owned
from ....repository.files.writing import style_in
from ..output.answers import warn


def export_madr(checkout: Checkout, out: Path) -> int:
    """Returns the number of decisions. All are as the ledger stood when the export began."""
    repository, rows, private = checkout.repository, list[dict[str, Any]](), 0
    place = ledger_path(repository.root, str(out))
    is_own_folder = place is not None and repository.holds(place)
    checkout.refresh()
    stated = {it.key for it in checkout.files().decisions} if is_own_folder else set[str]()
    for page in pages(checkout.ledger, "decision.list", status="any", limit=1000):
        warn(page)
        for row in page["decisions"]:
            if row["one_off"] or row["user_id"]:
                private += 1
            elif not (is_own_folder and _needs_no_file(repository, row, stated)):
                rows.append(row | {"links": _links(checkout.ledger, row, page["position"])})
    if private:
        note(f"Cases and decisions for one person never go into a file, so {private:,} are left out.")
    try:
        return write_madr(rows, out, style_in(repository, out) if is_own_folder else None)
    except OSError as error:
        # Only a refusal to overwrite edits comes without an errno, and it says all that there is to say.
        cause = f"{error.filename or out} cannot be written ({error.strerror}); name another folder"
        raise PreconditionFailed(cause if error.errno else str(error)) from None


def _needs_no_file(repository: Repository, row: dict[str, Any], stated: set[str]) -> bool:
    has_one = is_owned(repository, row) or row["memory_key"] in stated
    return has_one or row["redacted"] or not applies_in(repository, row)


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
