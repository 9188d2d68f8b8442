"""The cells of a CSV or xlsx file, as text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ...contract import limits
from ..errors import UnreadableFile

HEADER_WITHIN = 50  # rows
_MOST_BYTES = 256 << 20
_MOST_CELLS = 5_000_000
_QUOTED_TSV = re.compile(r'(?: *+(?:"(?:[^"]++|"")*+"|(?!")[^\t\r\n]*+)(?:[\t\r\n]|\Z))*+')


class Table(NamedTuple):
    sheet: str
    rows: list[list[str]]


def read_tables(file: Path, fitness: Callable[[list[str]], int]) -> list[Table]:
    """`fitness` says how much a row looks like the header, which tells a CSV file's separator."""
    if file.stat().st_size > _MOST_BYTES:
        raise UnreadableFile("it is larger than 256 MiB; split it")
    if file.suffix.lower() in (".csv", ".tsv"):
        return [Table("", _csv_rows(file, fitness))]
    if file.suffix.lower() in (".xlsx", ".xlsm"):
        return list(_sheets(file))
    raise UnreadableFile(f"{file.suffix} files are not read; save it as xlsx or CSV")


def _csv_rows(file: Path, fitness: Callable[[list[str]], int]) -> list[list[str]]:
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UnreadableFile(f"it is not UTF-8 (at byte {error.start}); save it as 'CSV UTF-8' or xlsx") from None
    csv.field_size_limit(limits.BODY)

    def reader(separator: str, source: str) -> Iterator[list[str]]:
        # Spreadsheets quote whole cells. Other programs quote nothing in TSV, where `"Boring" tech` is then one cell.
        quoting = csv.QUOTE_NONE if separator == "\t" and not _QUOTED_TSV.fullmatch(text) else csv.QUOTE_MINIMAL
        lines = io.StringIO(source, newline="")
        return csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)

    def best_header(separator: str) -> int:
        found = [0]
        with suppress(csv.Error):
            found += map(fitness, islice(reader(separator, text[: limits.BODY]), HEADER_WITHIN))
        return max(found)

    rows: list[list[str]] = []
    try:
        rows += reader(max(",;\t|", key=best_header), text)
    except csv.Error as error:
        raise UnreadableFile(f"row {len(rows) + 1} is not valid CSV ({error}); look for a stray quote") from None
    return rows


def _sheets(file: Path) -> Iterator[Table]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
            book: Any = load_workbook(file, data_only=True, keep_links=False) if size <= _MOST_BYTES else None
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise UnreadableFile(f"it is not an xlsx workbook, or has a password ({error}); save it again") from None
    if book is None or any(sheet.max_row * sheet.max_column > _MOST_CELLS for sheet in book.worksheets):
        raise UnreadableFile(f"it passes 256 MiB unpacked or {_MOST_CELLS:,} cells in a sheet; save the log as CSV")
    for sheet in book.worksheets:
        rows = [[_text(value) for value in row] for row in sheet.iter_rows(values_only=True)]
        # A cell that is merged downwards holds for each of its rows.
        for merged in sheet.merged_cells.ranges:
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        if sheet.sheet_state == "visible":
            yield Table(sheet.title, rows)


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat()
    if isinstance(value, bool):
        return str(value).lower()
    from openpyxl.utils.escape import unescape

    return "" if value is None else unescape(str(value))  # Excel stores a carriage return as _x000D_.
