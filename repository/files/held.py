"""What the ledger holds of a repository's decision files."""

from contextlib import suppress
from typing import Any

from ...application.connection import Connection, pages
from ...domain.errors import NotFound
from ...domain.tags import FILE_TAG, own_tags
from ..config import Repository
from .stated import BRANCH_TAG, LISTS, SYNC_AGENT, Stated, StatedFiles, is_owned

Json = dict[str, Any]


class Held:
    """`rows` has each decision that came from a file or has a file's key, and `files` has the ledger's keys."""

    def __init__(self, ledger: Connection, repository: Repository, files: StatedFiles) -> None:
        self._ledger = ledger
        listed = list(pages(ledger, "decision.list", tag=FILE_TAG, status="any", limit=1000))
        self.is_stale = listed[0]["stale"]
        self.rows = {
            row["memory_key"]: row for page in listed for row in page["decisions"] if is_owned(repository, row)
        }
        self.files = files.keyed_like(self.rows.values())
        self.owned = set(self.rows)
        for stated in self.files.decisions if listed[0]["position"] else ():
            if stated.key not in self.rows:
                self.read_again(stated.key)

    def read_again(self, key: str) -> None:
        with suppress(NotFound):
            self.rows[key] = self._ledger.call("decision.get", memory_key=key)["decision"]

    def without_a_file(self) -> list[Json]:
        """A file that is only a proposal, or that cannot be read, is no such case."""
        stated = {it.key for it in self.files.decisions if not it.proposal}
        lacking = (self.rows[key] for key in sorted(self.owned - stated))
        return [
            it for it in lacking if it["status"] != "deleted" and not self.files.is_unreadable(it["source_resource_id"])
        ]

    def lists_for(self, stated: Stated) -> Json:
        """Each list that should differ from the ledger's: the file's entries, and those that people have added."""
        row = self.rows[stated.key]
        held = {name: row[name] for name in LISTS} | {"tags": list(own_tags(row["tags"], row["category"]))}
        differing = [name for name in LISTS if _as_set(held[name]) != _as_set(stated.fields[name])]
        added = self._added_by_hand(stated.key) if differing and not stated.is_exported else set[tuple[str, str]]()
        wanted = {
            name: stated.fields[name]
            + [it for it in held[name] if (name, str(it)) in added and it not in stated.fields[name]]
            for name in differing
        }
        return {name: it for name, it in wanted.items() if _as_set(it) != _as_set(held[name])}

    def _added_by_hand(self, key: str) -> set[tuple[str, str]]:
        is_added: dict[tuple[str, str], bool] = {}
        recorder, after = "", 0
        while events := self._ledger.call("ledger.events", memory_key=key, after=after, limit=1000)["events"]:
            for event in events:
                recorder, after = event["agent"] if "version" in event["data"] else recorder, event["position"]
                by_hand = event["type"] == "Amended" and event["agent"] not in (recorder, SYNC_AGENT)
                for name in LISTS if event["type"] != "Proposed" else ():
                    for entry in map(str, event["data"].get(name, ())):
                        is_added.setdefault((name, entry), by_hand and not entry.startswith(BRANCH_TAG))
        return {entry for entry, by_hand in is_added.items() if by_hand}

    def is_replaced_without_a_file(self, row: Json) -> bool:
        """Someone superseded it in the ledger, with a decision that no file that can be read speaks of."""
        stated = {it.key for it in self.files.decisions}
        return row["status"] == "superseded" and any(
            key not in stated
            and (key not in self.owned or self.files.is_unreadable(self.rows[key]["source_resource_id"]))
            for key in row["superseded_by"]
        )


def _as_set(entries: list[Any]) -> set[str]:
    return set(map(str, entries))
