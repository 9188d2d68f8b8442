"""Writing decisions to a folder of MADR files."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import UnreadableFile
from ..markup.front_matter import split_front_matter
from .draft import Draft, number_in, settle_date
from .exported import BLOCK, read_exported
from .folder import read_text
from .render import is_unedited, render, title_of
from .style import Style


def _draft(text: str, name: str) -> Draft | None:
    front_matter, body = split_front_matter(text)
    draft = read_exported(front_matter, body, name) if BLOCK in front_matter else None
    if draft:
        settle_date(draft, None)
    return draft


def _earlier_exports(out: Path) -> dict[str, tuple[Draft, str]]:
    found: dict[str, tuple[Draft, str]] = {}
    for file in sorted(out.glob("*.md")):
        if file.is_file() and not file.is_symlink():
            # A file that cannot be read is someone else's, and is left alone.
            with suppress(UnreadableFile):
                text = read_text(file)
                if draft := _draft(text, file.name):
                    found.setdefault(draft.key, (draft, text))
    return found


def _says_the_same(old: Draft, text: str) -> bool:
    new = _draft(text, old.path)
    return new is not None and all(
        getattr(old, name) == getattr(new, name) for name in ("record", "realized", "status", "links")
    )


def replace_file(file: Path, text: str) -> None:
    """Swap the file in one step, so that an interrupted export leaves no half of one."""
    partial = file.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        partial.write_text(text, encoding="utf-8", newline="")
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def write_madr(decisions: Iterable[Mapping[str, Any]], out: Path, style: Style | None = None) -> int:
    """Write a file for each decision into `out`, and return how many.

    A decision keeps the file that an earlier export gave it. Raises FileExistsError, before writing
    anything, if such a file holds edits that the decision does not.
    """
    rows = {row["memory_key"]: row for row in decisions}
    style = style or Style()
    out.mkdir(parents=True, exist_ok=True)
    earlier = _earlier_exports(out)
    names = {key: draft.path for key, (draft, _) in earlier.items() if key in rows}
    taken = {entry.name.casefold() for entry in out.iterdir()}
    number = max((number_in(name) or 0 for name in taken), default=0)
    for key in sorted(rows, key=lambda key: (rows[key].get("valid_at") or "", key)):
        while key not in names:
            number += 1
            if (name := style.file_name(number, title_of(rows[key].get("scenario") or ""))).casefold() not in taken:
                names[key] = name

    claimants: defaultdict[str, list[str]] = defaultdict(list)
    for key, row in rows.items():
        for older in row.get("supersedes") or ():
            claimants[older].append(key)
    texts: dict[str, str] = {}
    for key, row in rows.items():
        has_ended = row.get("status") in ("superseded", "deleted")
        texts[key] = render(row, (row.get("superseded_by") or claimants[key]) if has_ended else [], names, style)

    edited = [
        draft.path
        for key, (draft, text) in earlier.items()
        if key in texts and not is_unedited(text) and not _says_the_same(draft, texts[key])
    ]
    if edited:
        raise FileExistsError(
            f"Nothing was written: {out} has edits that the ledger lacks, in {', '.join(edited)}. "
            "Import the folder first, remove those files, or export to another folder."
        )
    for key, text in texts.items():
        if key not in earlier:
            with (out / names[key]).open("x", encoding="utf-8", newline="\n") as file:
                file.write(text)
        elif text != earlier[key][1]:
            replace_file(out / names[key], text)
    return len(texts)
