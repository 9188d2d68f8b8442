"""Reading a decision log: finding its header, and planning the import of its rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...domain.keys import digest
from ..adr.draft import Draft
from ..adr.model import AdrFolder, Step
from ..adr.plan import check_draft, planned
from ..dates import Order, orders_shown
from ..errors import UnreadableFile
from ..vocabulary import DATA, USUAL, Vocabulary, words
from .rows import Cells, exported_row, written_row
from .tables import HEADER_WITHIN, Table, read_tables

FIELDS = tuple(DATA["columns"])
_JOINED = ("scenario", "reasoning")  # Several columns may fill these.


def _is_export(header: list[str]) -> bool:
    return {"memory_key", "record_id"} <= set(header)


def _fields(header: list[str], columns: Mapping[str, str]) -> list[str | None]:
    """The field that each column fills."""
    if _is_export(header):
        return list(header)
    own = {words(heading) or heading: name for heading, name in columns.items()}
    fields: list[str | None] = []
    for heading in header:
        usual = "id" if heading.strip() == "#" else USUAL.column(heading.replace("/", " and "))
        is_taken = usual in own.values() and usual not in _JOINED
        fields.append(own.get(words(heading) or heading, None if is_taken else usual))
    # Beside a decision, the outcome is how it went.
    if fields.count("outcome") > 1:
        fields = ["realized_outcome" if words(h) == "outcome" else name for h, name in zip(header, fields, strict=True)]
    return [name if name in _JOINED or name not in fields[:at] else None for at, name in enumerate(fields)]


def _fitness(row: list[str], columns: Mapping[str, str]) -> int:
    fields = _fields(row[:200], columns)
    return sum(map(bool, fields)) if "outcome" in fields else 0


def _rows(table: Table, name: str, columns: Mapping[str, str], log: AdrFolder) -> Iterator[tuple[str, Cells]]:
    fitness = [_fitness(row, columns) for row in table.rows[:HEADER_WITHIN]]
    if not any(fitness):
        log.left_out.append((name, "it has no heading such as 'Decision'; --column outcome=HEADING names one"))
        return
    start = fitness.index(max(fitness))
    header = table.rows[start]
    if not any("".join(row).strip() for row in table.rows[start + 1 :]):
        log.left_out.append((name, NO_ROWS))
    fields = _fields(header, columns)
    if ignored := [
        repr(heading) for heading, field in zip(header, fields, strict=True) if words(heading) and not field
    ]:
        log.warnings.append(f"{name}: not read: {', '.join(ignored)}; --column FIELD=HEADING reads a column")
    for number, row in enumerate(table.rows[start + 1 :], start + 2):
        place = f"{name}:{number}"
        cells: Cells = {}
        for field, cell in zip(fields, row, strict=False):
            text = cell if _is_export(header) else cell.replace("\r\n", "\n").replace("\xa0", " ").strip()
            if field and text:
                cells[field] = f"{cells[field]}\n\n{text}" if field in cells else text
        if row == header or not "".join(row).strip():
            continue
        if "".join(row[len(header) :]).strip():
            log.problems.append(f"{place}: it has more cells than the header; put quotes around text with separators")
        elif cells.get("memory_key" if _is_export(header) else "outcome"):
            yield place, cells | ({"record_id": cells.get("record_id", "")} if _is_export(header) else {})
        else:
            log.left_out.append((place, "it holds no decision"))


def _with_earlier_rows(steps: list[Step], earlier: Mapping[str, list[Draft]]) -> Iterator[Step]:
    """Rows that a later one with the same question replaces are recorded before it, under the same key."""
    for step in steps:
        drafts = earlier.get(step.request["memory_key"], []) if step.request["op"] == "decision.record" else []
        requests = ({"op": "decision.record", "memory_key": draft.key, **draft.record} for draft in drafts)
        before = [Step(digest(step.slot, str(at)), drafts[at].path, request) for at, request in enumerate(requests)]
        yield from before
        yield replace(step, follows=step.follows + tuple(it.slot for it in before))


NO_ROWS = "it has a header, and no rows below it"


def read_log(
    file: Path,
    *,
    repo: str = "",
    columns: Mapping[str, str] = {},
    known: Vocabulary = USUAL,
    order: Order | None = None,
) -> tuple[AdrFolder, dict[str, str]]:
    """The log's decisions, and for an export of ours each key's record id. `columns` maps headings to fields.

    Nothing is raised for bad input. A bad row is named in `problems`, and the steps leave it out.
    """
    log = AdrFolder()
    try:
        tables = read_tables(file, partial(_fitness, columns=columns))
    except (UnreadableFile, OSError) as error:
        return AdrFolder(problems=[f"{file}: {error}"]), {}
    headings = {words(cell) for table in tables for row in table.rows[:HEADER_WITHIN] for cell in row}
    log.problems.extend(f"{file}: it has no heading {it!r}" for it in columns if words(it) not in headings)
    names = [f"{file}[{table.sheet}]" if tables[1:] else str(file) for table in tables]
    rows = [row for table, name in zip(tables, names, strict=True) for row in _rows(table, name, columns, log)]
    shown = orders_shown(cells.get(name, "") for _, cells in rows for name in ("valid_at", "review_by"))
    order = order or (shown.pop() if len(shown) == 1 else None)

    by_key: defaultdict[str, list[Draft]] = defaultdict(list)
    for place, cells in rows:
        try:
            is_export = "record_id" in cells
            draft = exported_row(cells, place, order) if is_export else written_row(cells, place, repo, known, order)
            check_draft(draft)
            by_key[draft.key].append(draft)
        except UnreadableFile as error:
            log.problems.append(f"{place}: {error}")
    for drafts in by_key.values():
        # A row that is in force stands, whatever the order of the log.
        drafts.sort(key=lambda it: (it.status.status in ("accepted", "unstated"), it.record.get("valid_at", "")))
        if drafts[1:]:
            places = ", ".join(draft.path for draft in drafts[:-1][:10])
            drafts[-1].warnings.append(f"it replaces {places}, since the question is the same")
            drafts[-1].labels += tuple(label for draft in drafts[:-1] for label in draft.labels)
    planned([drafts[-1] for drafts in by_key.values()], repo, log)
    log.steps[:] = list(_with_earlier_rows(log.steps, {key: drafts[:-1] for key, drafts in by_key.items()}))
    return log, {cells["memory_key"]: cells["record_id"] for _, cells in rows if "record_id" in cells}
