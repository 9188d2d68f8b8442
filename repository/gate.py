"""The gate: which decisions a change is held to, and what it does to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .checker import as_rejection
from .config import CONFIG, Repository, repository_with
from .files.reading import read_commit, read_tree
from .files.stated import Stated, is_owned, rows_of
from .git import contents

Json = dict[str, Any]


@dataclass
class FromFiles:
    """`passed` has the keys that the change supersedes, each with its successor."""

    repository: Repository
    decisions: list[Json] = field(default_factory=list[Json])
    added: list[str] = field(default_factory=list[str])
    retired: list[str] = field(default_factory=list[str])
    changed: list[str] = field(default_factory=list[str])
    passed: dict[str, str] = field(default_factory=dict[str, str])
    problems: dict[str, str] = field(default_factory=dict[str, str])


def with_folders_at(repository: Repository, base: str) -> Repository:
    """A change cannot hide a folder by editing the settings."""
    [config] = contents(repository.root, [f"{base}:{CONFIG}"]) if base else [None]
    earlier = repository_with(repository.root, config) if config else repository
    if not earlier.folders:
        return repository
    table = earlier.tables["adr"] | {"folders": list(dict.fromkeys(earlier.folders + repository.folders))}
    return replace(repository, repo=earlier.repo, tables=repository.tables | {"adr": table})


def from_files(repository: Repository, base: str, held: Sequence[Json]) -> FromFiles:
    """The decisions at `base`, and those that the change adds. `held` has the rows of a ledger, if there is one."""
    owned = [row for row in held if is_owned(repository, row)]
    now = read_tree(repository).keyed_like(owned)
    before = read_commit(repository, base).keyed_like(owned) if base else now
    now = now.keyed_like(rows_of(before)) if base else now
    old, new = ({it.key: it for it in files.decisions if it.proposal != "open"} for files in (before, now))
    # A file that was unreadable at the base fails no change that mends it.
    found = FromFiles(repository, problems=now.problems)
    for key, stated in new.items():
        if _is_in_force(stated) and not _is_in_force(old.get(key)):
            found.added.append(key)
        elif _is_in_force(stated) and stated.fields != old[key].fields:
            found.changed.append(key)
    for key, stated in old.items():
        if _is_in_force(stated) and not _is_in_force(new.get(key)):
            found.retired.append(key)
        successors = (it for it in new.values() if key in it.supersedes and _is_in_force(it))
        if _is_in_force(stated) and (successor := next(successors, None)):
            found.passed[key] = successor.key
    rows = {row["memory_key"]: row for row in rows_of(before)}
    for row in rows_of(now):
        key = row["memory_key"]
        if key in found.added or key not in rows:
            rows[key] = row
        elif key in found.changed:  # a rule that the change takes out still holds for it
            rows[key] |= {
                it: rows[key][it] + [x for x in row[it] if x not in rows[key][it]] for it in ("files", "rules")
            }
    in_force = [row for row in rows.values() if row["status"] == "active"]
    found.decisions = in_force + [as_rejection(row) for row in rows.values() if row["status"] == "rejected"]
    return found


def _is_in_force(stated: Stated | None) -> bool:
    return stated is not None and stated.is_decided and stated.status == "active"
