"""A decision as its file states it, and how that differs from the ledger's row."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from ...domain.keys import digest
from ...domain.tags import FILE_TAG
from ..config import Repository

Json = dict[str, Any]

BRANCH_TAG = "branch:"  # before the name of the branch that alone has the file
SYNC_AGENT = "import"
LISTS = ("alternatives", "files", "rules", "tags")  # they are amended, so a change to one needs no new record
_NOT_IN_A_ROW = ("sparse", "supersedes", "caused_by", "influenced_by", "subject", *LISTS)
_RENAMED = 0.6  # the share of their words that two texts have in common


@dataclass
class Stated:
    key: str
    fields: Json  # of a decision.record
    text: str  # of a file that people wrote
    is_exported: bool  # Decisis wrote the file, which names its own key
    proposal: str  # for a proposal that Decisis wrote: `open` or `rejected`
    reason: str  # why it is retired, or was rejected
    is_retired: bool  # with no successor
    links: list[Json]
    realized: Json
    superseded_by: list[str] = field(default_factory=list[str])

    @property
    def path(self) -> str:
        return self.fields["source_resource_id"]

    @property
    def supersedes(self) -> list[str]:
        return self.fields.get("supersedes", [])

    @property
    def is_decided(self) -> bool:
        return self.fields["stage"] == "decided" and not self.proposal

    @property
    def status(self) -> str:
        return "deleted" if self.is_retired else "superseded" if self.superseded_by else "active"

    def has_other_words(self, row: Json) -> bool:
        """Than the row, in what cannot be amended."""
        said = {
            name: it
            for name, it in self.fields.items()
            if name not in _NOT_IN_A_ROW and (it or name != "decision_maker")
        }
        return any(_comparable(name, it) != _comparable(name, row[name]) for name, it in said.items())

    def as_row(self, held: Json | None) -> Json:
        """As a read would show it if the ledger followed this file. What the file does not say comes from `held`."""
        keeps_outcome = held is not None and held["outcome"] == self.fields["outcome"]
        row = _UNRECORDED | {"record_id": digest(self.key, self.fields["outcome"])} | (held or {})
        row |= {} if keeps_outcome else {name: _UNRECORDED[name] for name in ("realized_outcome", "success", "metrics")}
        row |= {name: it for name, it in self.fields.items() if name in row}
        standing = {"status": self.status, "superseded_by": self.superseded_by, "supersedes": self.supersedes}
        return row | standing | {"memory_key": self.key, "retired_reason": self.reason}


_EPOCH = "1970-01-01T00:00:00Z"
_TEXTS = """category scenario reasoning outcome decision_maker run_id repo subject source_resource_id trace_id user_id
    proposal_id proposed_by accepted_by stands_for realized_outcome grade producer source state why"""
_UNRECORDED: Json = {
    **dict.fromkeys(_TEXTS.split(), ""),
    **dict.fromkeys(("confidence", "review_by", "source_class", "success")),
    **{name: [] for name in LISTS},
    "attributes": {},
    "metrics": {},
    "stage": "decided",
    "made_at": _EPOCH,
    "valid_at": _EPOCH,
    "position": 0,
    "version": 0,
    "similarity": 0,
    "redacted": False,
    "one_off": False,
    "recorded_by": {"agent": SYNC_AGENT, "token": ""},
}


@dataclass
class StatedFiles:
    decisions: list[Stated]  # each after those that it supersedes or cites
    problems: dict[str, str]  # why a file cannot be read, by its path
    warnings: list[str]

    def is_unreadable(self, path: str) -> bool:
        return any(path == it or path.startswith((f"{it}/", f"{it}#")) for it in self.problems)

    def keyed_like(self, rows: Iterable[Json]) -> "StatedFiles":
        """With the keys that these rows have, which a file keeps through a rename."""
        by_path = {row["source_resource_id"]: row for row in sorted(rows, key=lambda it: it["status"] != "deleted")}
        own = [it for it in self.decisions if not it.is_exported]
        keys = {it.key: by_path[it.path]["memory_key"] for it in own if it.path in by_path}
        taken = {*keys.values(), *(it.key for it in self.decisions if it.is_exported)}
        lost = [row for path, row in by_path.items() if row["memory_key"] not in taken and not self.is_unreadable(path)]
        pairs = [(_likeness(it, row), it.key, row["memory_key"]) for it in own if it.key not in keys for row in lost]
        for likeness, key, earlier in sorted(pairs, reverse=True):
            if likeness >= _RENAMED and key not in keys and earlier not in taken:
                keys[key] = earlier
                taken.add(earlier)
        # A new file may have the name that another was renamed from.
        keys |= {it.key: f"{it.key}~2" for it in own if it.key not in keys and it.key in taken}
        return replace(self, decisions=[_with_keys(it, keys) for it in self.decisions])


def is_owned(repository: Repository, row: Json) -> bool:
    """Whether one of the repository's files is the source of this row."""
    is_ours = row["repo"] in ("", repository.repo or repository.root.name) and not (row["user_id"] or row["one_off"])
    return is_ours and FILE_TAG in row["tags"] and repository.holds(row["source_resource_id"])


def branch_of(row: Json) -> str | None:
    return next((tag.removeprefix(BRANCH_TAG) for tag in row["tags"] if tag.startswith(BRANCH_TAG)), None)


def _comparable(name: str, value: Any) -> Any:
    return datetime.fromisoformat(value) if value and name in ("valid_at", "review_by") else value or None


def _likeness(stated: Stated, row: Json) -> float:
    """Two ADRs of one template share most of their words, so a rename also keeps the title or the choice."""
    said = stated.fields
    if said["outcome"] != row["outcome"] and said["scenario"].partition("\n")[0] != row["scenario"].partition("\n")[0]:
        return 0
    one, other = (set(re.findall(r"\w+", f"{it['scenario']} {it['outcome']} {it['reasoning']}")) for it in (said, row))
    return len(one & other) / (len(one | other) or 1)


def _with_keys(stated: Stated, keys: dict[str, str]) -> Stated:
    def renamed(named: list[str]) -> list[str]:
        return [keys.get(key, key) for key in named]

    named = {
        name: renamed(stated.fields[name])
        for name in ("supersedes", "caused_by", "influenced_by")
        if name in stated.fields
    }
    links = [link | {end: keys.get(link[end], link[end]) for end in ("from_key", "to_key")} for link in stated.links]
    key = keys.get(stated.key, stated.key)
    return replace(
        stated, key=key, fields=stated.fields | named, links=links, superseded_by=renamed(stated.superseded_by)
    )


def rows_of(files: StatedFiles) -> list[Json]:
    """As a ledger that held nothing else would list them. A rejected proposal has `rejected` as its status."""
    return [
        it.as_row(None) | ({"status": "rejected", "reason": it.reason} if it.proposal else {})
        for it in files.decisions
        if it.proposal != "open"
    ]
