"""One decision as the text of a MADR file."""

import hashlib
import json
import re
import sys
import textwrap
from collections.abc import Mapping
from typing import Any

import yaml

from ...domain.tags import own_tags
from ...domain.values import NOBODY
from .exported import ALWAYS_WRITTEN, BLOCK, CHOSEN, CONTEXT, OPTIONS, OUTCOME, PROVENANCE, REALIZED, REASONING, STATUS
from .style import Style
from .verbatim import fenced, write_block, write_list, write_title

_MAX_TITLE = 120
_CHECKSUM = re.compile(r"^  checksum: (\w+)\n(?=---\n)", re.M)
_COPIED = ("confidence", "valid_at", "review_by", "files", "repo", "subject", "source_class", "trace_id")


class _Dumper(yaml.SafeDumper):
    """Keeps every string on one line, so that no text can end the front matter."""

    def choose_scalar_style(self) -> str:
        event: Any = self.event  # pyright: ignore[reportUnknownMemberType]
        return super().choose_scalar_style() if event.value.isprintable() else '"'


def as_yaml(fields: Mapping[str, Any]) -> str:
    return yaml.dump(fields, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)


def title_of(scenario: str) -> str:
    line = "".join(c if c.isprintable() else " " for c in scenario.strip().partition("\n")[0][:1000])
    shortened = textwrap.shorten(line, _MAX_TITLE, placeholder="…", break_on_hyphens=False)
    return (line.strip()[:_MAX_TITLE].strip() if shortened == "…" else shortened) or "Untitled"


def _checksum(text: str) -> str:
    return "b" + hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def is_unedited(text: str) -> bool:
    found = _CHECKSUM.search(text)
    return found is not None and found[1] == _checksum(text[: found.start()] + text[found.end() :])


def _present(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, "", [], {})}


def _outcome(text: str) -> str:
    if text and text.isprintable() and write_block(text) == text:
        return f'{CHOSEN}"{text}"'
    return fenced(text) if text.strip().startswith(CHOSEN) else write_block(text)


def _status(row: Mapping[str, Any], successor_files: list[str]) -> str:
    if ended := {"deleted": "deprecated", "open": "proposed", "rejected": "rejected"}.get(row.get("status", "")):
        return ended
    if row.get("status") == "superseded":
        return f"superseded by {', '.join(successor_files)}" if successor_files else "superseded"
    return "proposed" if row.get("stage") == "proposed" else "accepted"


def render(
    row: Mapping[str, Any], successors: list[str], file_names: Mapping[str, str], style: Style | None = None
) -> str:
    """`successors` are the keys that supersede the row, and `file_names` has each exported key's file."""
    scenario: str = row.get("scenario") or ""
    style, title = style or Style(), title_of(scenario)
    context = scenario.removeprefix(f"{title}\n\n")
    opens_with_title = context != scenario and bool(context.strip())
    provenance: Mapping[str, Any] = row.get("provenance") or row
    links = [{"memory_key": e["memory_key"], "relation": e["relation"]} for e in row.get("links") or ()]
    block = {
        "key": row["memory_key"],
        "category": row.get("category"),
        "title": None if opens_with_title else title,
        "stage": row.get("stage"),
        **{name: row.get(name) for name in (*_COPIED, "source_resource_id", "success")},
        "provenance": _present({name: provenance.get(name) for name in PROVENANCE}),
        "links": links,
        # Where both files are written, the older one alone says that it is superseded.
        "supersedes": [key for key in row.get("supersedes") or () if key not in file_names],
        "superseded_by": [key for key in successors if key not in file_names or row["status"] == "deleted"],
        "redacted": row.get("redacted") or None,
        "headings": style.headings,
        "numbered": bool(style.title) or None,
        # As JSON, since the front matter is read without types.
        **{name: json.dumps(row[name], ensure_ascii=False) for name in ("attributes", "metrics") if row.get(name)},
    }
    retired = (
        {"retired_reason": row.get("retired_reason") or ""} if row.get("status") in ("deleted", "rejected") else {}
    )
    status = _status(row, [file_names[key] for key in successors if key in file_names])
    front_matter = {
        "status": None if STATUS in style.headings else status,
        "date": (row.get("valid_at") or "")[:10],
        "decision-makers": None if row.get("decision_maker") == NOBODY else row.get("decision_maker"),
        "tags": list(own_tags(row.get("tags") or (), row.get("category") or "")),
        "rules": row.get("rules"),
        BLOCK: _present(block) | retired,
    }
    sections = {
        STATUS: status[0].upper() + status[1:] if STATUS in style.headings else "",
        CONTEXT: write_block(context if opens_with_title else scenario),
        OPTIONS: write_list(row.get("alternatives") or []),
        OUTCOME: _outcome(row.get("outcome") or ""),
        REASONING: write_block(row.get("reasoning") or ""),
        REALIZED: write_block(row.get("realized_outcome") or ""),
    }
    head = "---\n" + as_yaml(_present(front_matter))
    body = f"---\n\n# {style.numbered(write_title(title), file_names.get(row['memory_key'], ''))}\n"
    body += "".join(
        f"\n## {style.headings.get(name, name)}\n" + (text and f"\n{text}\n")
        for name, text in sections.items()
        if text or name in ALWAYS_WRITTEN
    )
    return f"{head}  checksum: {_checksum(head + body)}\n{body}"
