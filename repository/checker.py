"""Checking work in a checkout, with the evidence that only a checkout has: what its code and its commits cite."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from ..application.connection import Connection, pages
from ..checks.bearing.citations import Citations, Commit, citation_pattern
from ..checks.bearing.ranking import Probe, Ranker, is_usual
from ..checks.work import Work, broken, governing
from ..contract import limits
from .checkout import Checkout
from .config import Repository
from .git import answer_of

Json = dict[str, Any]

MOST_DECISIONS = 2_000  # in force in one namespace; a larger one is asked through decision.check
_CITING_COMMITS, _GIT_SECONDS, _CITATIONS_KEPT_SECONDS = 1_000, 5, 600


class Checker:
    """It keeps its index between checks, so a process that lives long should keep it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._ranker: Ranker | None = None
        self._cited: tuple[str, float, list[tuple[str, str]], list[Commit]] = "", 0, [], []

    def check(self, decisions: Sequence[Json], work: Work, alike: Mapping[str, float] | None = None) -> Json:
        """`decisions` are those in force, with any rejected proposals."""
        in_force = [row for row in decisions if row["status"] == "active"]
        probes = [it._replace(is_familiar=it.is_familiar or self._is_in_own_folder(it)) for it in work.probes]
        return {
            "bears_on": self.ranker_of(in_force).bears_on(probes, alike) if probes else [],
            "broken": broken(decisions, work),
            "governing": governing(in_force, [probe.path for probe in probes if probe.path]),
        }

    def _is_in_own_folder(self, probe: Probe) -> bool:
        """Whether the nearest folder that exists is particular to this project."""
        folders = (str(it) for it in PurePosixPath(probe.path).parents)
        return not is_usual(next((it for it in folders if os.path.isdir(self._root / it)), ""))  # noqa: PTH112 - any name is safe

    def ranker_of(self, decisions: Sequence[Json]) -> Ranker:
        sources = [row["source_resource_id"] for row in decisions]
        pattern = citation_pattern(sources)
        if any(sources) and (pattern != self._cited[0] or time.monotonic() > self._cited[1]):
            self._cited = (
                pattern,
                time.monotonic() + _CITATIONS_KEPT_SECONDS,
                self._lines(pattern),
                self._commits(pattern),
            )
            self._ranker = None
        if self._ranker is None or self._ranker.decisions != decisions:
            self._ranker = Ranker(decisions, Citations(sources, *self._cited[2:]))
        return self._ranker

    def _lines(self, pattern: str) -> list[tuple[str, str]]:
        found = answer_of(
            self._root, "grep", "--no-color", "--no-line-number", "--no-column", "-zIiE", pattern, seconds=_GIT_SECONDS
        )
        return [(path, line) for path, _, line in (it.partition("\0") for it in found.split("\n"))]

    def _commits(self, pattern: str) -> list[Commit]:
        citing = (f"-{_CITING_COMMITS}", "--no-merges", "-i", "-E", f"--grep={pattern}")
        shown = ("--no-renames", "--name-only", "--no-show-signature", "--format=%x01%B%x02")
        log = answer_of(self._root, "log", *citing, *shown, seconds=_GIT_SECONDS)
        entries = (entry.partition("\2") for entry in log.split("\1")[1:])
        return [Commit(message, list(filter(None, paths.split("\n")))) for message, _, paths in entries]


def decisions_in(connection: Connection, repository: Repository, as_of: str | None = None) -> list[Json] | None:
    """What applies in a repository: the decisions in force, and rejected proposals. None if there are too many."""
    rows: list[Json] = []
    for namespace in ("", *repository.also):
        ledger, listed = connection.within(namespace), list[Json]()
        for page in pages(ledger, "decision.list", one_off=False, limit=1000, count=True, as_of=as_of):
            if page["total"] > MOST_DECISIONS:
                return None
            listed += page["decisions"]
        proposals = pages(ledger, "decision.proposals", status="rejected", limit=1000, as_of=as_of)
        listed += [
            as_rejection(it) for page in proposals for it in page["proposals"] if not (it["amends"] or it["one_off"])
        ]
        rows += [
            row | {"namespace": namespace} for row in listed if applies_in(repository, row) and not row["redacted"]
        ]
    return rows


def applies_in(repository: Repository, row: Json) -> bool:
    return not repository.repo or row["repo"] in ("", repository.repo)


def as_rejection(proposal: Json) -> Json:
    """A rejected proposal counts as a decision that has turned its outcome down, and chosen nothing."""
    said = {"alternatives": [proposal["outcome"]], "outcome": "", "reasoning": proposal["reason"]}
    return proposal | said | {"status": "rejected", "stage": "decided", "files": [], "rules": []}


def asked_of_the_ledger(connection: Connection, repository: Repository, work: Work, as_of: str | None = None) -> Json:
    """The same answer for a namespace that is too large to hold, and so without the checkout's evidence."""
    common: Json = {"repo": repository.repo, "also": list(repository.also), "as_of": as_of}
    paths = [probe.path for probe in work.files]
    asked: list[Json] = [{"files": paths[at : at + limits.LIST]} for at in range(0, len(paths), limits.LIST)]
    asked += [{"edits": [{"path": it.path, "before": it.before, "after": it.after}]} for it in work.changes]
    asked += [{"action" if work.commands else "prompt": work.words[: limits.SCENARIO]}] if work.words else []
    answers = [connection.call("decision.check", **fields, **common) for fields in asked]
    joined = {name: [row for it in answers for row in it[name]] for name in ("bears_on", "broken", "governing")}
    best = {row["memory_key"]: row for row in sorted(joined["bears_on"], key=lambda row: row["score"])}
    return joined | {"bears_on": sorted(best.values(), key=lambda row: -row["score"])[:3]}


class Watch:
    """A checkout's checks, for the hook and the MCP server. It reads the decisions again only when they may differ."""

    def __init__(self, checkout: Checkout) -> None:
        self.checkout, self._checker = checkout, Checker(checkout.repository.root)
        self._listed: tuple[object, list[Json] | None] = None, None

    def decisions(self) -> list[Json] | None:
        checkout = self.checkout
        checkout.refresh()
        shared = [checkout.within(it).call("ledger.events", limit=1)["position"] for it in checkout.repository.also]
        if self._listed[0] != (state := (checkout.state, shared)):
            self._listed = state, decisions_in(checkout, checkout.repository)
        return self._listed[1]

    def warm_up(self) -> None:
        self._checker.ranker_of([row for row in self.decisions() or () if row["status"] == "active"])

    def check(self, work: Work, alike: Mapping[str, float] | None = None) -> Json:
        if (decisions := self.decisions()) is None:
            return asked_of_the_ledger(self.checkout, self.checkout.repository, work)
        return self._checker.check(decisions, work, alike)
