"""Importing a decision log in a spreadsheet."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ....application.connection import pages
from ....formats.adr import Step
from ....formats.dates import Order
from ....formats.sheets import FIELDS, read_log
from ....formats.sheets.log import NO_ROWS
from ....repository.config import Repository
from ....repository.files.conventions import read_conventions
from ....repository.files.rereading import says
from .report import Report
from .sender import Sender
from .steps import Operation, StepsImport

_NAME_THE_COLUMN = " under a known heading; name yours with --column decision=HEADING"
_USUAL_NAMES = {
    "question": "scenario",
    "decision": "outcome",
    "rationale": "reasoning",
    "date": "valid_at",
    "owner": "decision_maker",
}


def _columns(flags: tuple[str, ...]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for flag in flags:
        name, _, heading = (part.strip() for part in flag.partition("="))
        columns[heading] = _USUAL_NAMES.get(name.lower(), name.lower())
        if not heading or columns[heading] not in FIELDS:
            names = ", ".join(sorted({*FIELDS, *_USUAL_NAMES}))
            raise click.BadParameter(f"write FIELD=HEADING, with one of {names}", param_hint="--column")
    return columns


class SheetImport(StepsImport):
    def __init__(
        self, path: Path, repository: Repository, repo: str, flags: tuple[str, ...], order: Order | None, report: Report
    ) -> None:
        known, usual_order = read_conventions(repository)
        log, self._record_ids = read_log(
            path, repo=repo, columns=_columns(flags), known=known, order=order or usual_order
        )
        super().__init__(str(path), log, report)
        if not (log.adrs or log.problems):
            remedy = ", since it has no rows" if any(NO_ROWS in it for it in log.left_out) else _NAME_THE_COLUMN
            report.problem(f"{path}: it holds no decision{remedy}")
        self._held: dict[str, dict[str, Any]] = {}

    def send(self, sender: Sender, advance: Callable[[int], None]) -> None:
        if self._record_ids:
            rows = (
                row for page in pages(sender.connection, "decision.list", status="any") for row in page["decisions"]
            )
            self._held = {
                it["memory_key"]: it for it in rows if self._record_ids.get(it["memory_key"]) == it["record_id"]
            }
        super().send(sender, advance)

    def request_for(self, step: Step, sender: Sender) -> Operation | None:
        """An export lacks links, so recording its rows in the ledger that it came from would drop them."""
        request = step.request
        held = self._held.get(request.get("memory_key", ""))
        if held and request["op"] in ("decision.record", "decision.outcome"):
            if says(held, request):
                return None
            del self._held[request["memory_key"]]
        return request
