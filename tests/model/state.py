"""The model's state, in plain lists and dicts."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Record:
    key: str
    kind: str
    position: int
    said: dict
    status: str = "active"
    links: list = field(default_factory=list)  # (key, relation, the position of the record seen)
    cut: set = field(default_factory=set)
    outcomes: list = field(default_factory=list)  # (position, text, success)
    supersedes: set = field(default_factory=set)
    superseded_by: set = field(default_factory=set)
    by: str = ""
    retired_by: str = ""
    proposed_by: str = ""
    amended: dict = field(default_factory=dict)
    amended_by: str = ""
    amended_at: int = 0
    restated_as: int = 0

    @property
    def says(self):
        return self.said | self.amended


@dataclass
class Proposal:
    key: str
    position: int
    said: dict
    by: str
    status: str = "open"


@dataclass
class State:
    records: list = field(default_factory=list)
    events: list = field(default_factory=list)  # (type, key)
    runs: dict = field(default_factory=dict)  # the memories used, or None while it is open
    verdicts: dict = field(default_factory=dict)  # (memory, decision) → success
    proposals: list = field(default_factory=list)
    moved_at: dict = field(default_factory=dict)  # key → the position of its last record or retirement

    def at(self, position):
        return next((it for it in self.records + self.proposals if it.position == position), None)

    def has_moved(self, proposal):
        keys = [proposal.key, *sorted(proposal.said["supersedes"])]
        return [key for key in keys if self.moved_at.get(key, 0) > proposal.position]

    def amended_since(self, key, position):
        record = self.latest(key)
        return bool(record) and record.amended_at > max(position, self.moved_at[key])

    def history(self, key):
        return [record for record in self.records if record.key == key]

    def latest(self, key):
        return next(reversed(self.history(key)), None)

    def standing(self, key):
        record = self.latest(key)
        return record if record and record.status != "deleted" else None

    def current(self, kind):
        """Each key's latest record, newest first."""
        return [r for r in reversed(self.records) if r.kind == kind and r is self.latest(r.key)]

    def decisions_links(self):
        return [
            (key, relation, record)
            for record in self.current("decision")
            for key, relation, _ in record.links
            if relation != "premise" and (key, relation) not in record.cut
        ]

    def edges(self):
        """(upstream, relation, downstream)"""
        edges = {(key, relation, record.key) for key, relation, record in self.decisions_links()}
        for link in self.current("link"):
            start, relation, end = link.said["from_key"], link.said["relation"], link.said["to_key"]
            if link.status == "active" and relation != "related_to":
                edges.add((end, relation, start) if relation == "derived_from" else (start, relation, end))
        return edges

    def chain(self, seed, direction, max_hops):
        """Each key that is reached, with its nearest hop."""
        hops, down = {}, {(upstream, downstream) for upstream, _, downstream in self.edges()}
        for way, steps in (("downstream", down), ("upstream", {(b, a) for a, b in down})):
            frontier = {seed} if direction in (way, "both") else set()
            for hop in range(1, max_hops + 1):
                frontier = {far for near, far in steps if near in frontier} - {seed}
                hops |= {key: min(hop, hops.get(key, hop)) for key in frontier}
        return hops

    def grades(self, kind):
        graded = [record for record in self.current(kind) if record.status != "deleted"]
        graded += [record for *_, record in self.decisions_links() if kind == "link"]
        return Counter(record.said["grade"] or "ungraded" for record in graded)
