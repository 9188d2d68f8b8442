"""What the ledger should answer, in plain lists and dicts. It shares no code with the ledger.

The past is a copy of the whole state after each write, so it has none of the views' ranges of positions.
"""

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field


class Refused(Exception):
    """Its argument is the HTTP status."""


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


@dataclass
class State:
    records: list = field(default_factory=list)
    events: list = field(default_factory=list)  # (type, key)
    runs: dict = field(default_factory=dict)  # the memories used, or None while it is open
    verdicts: dict = field(default_factory=dict)  # (memory, decision) → success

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


class Model:
    """Each write takes an operation's fields, and returns the fields that its answer must have."""

    def __init__(self):
        self.now = State()
        self.past = {0: State()}
        self.redacted = set()  # positions; it holds for the past too

    def write(self, op, fields):
        answer = getattr(self, op.replace(".", "_"))(**fields)
        self.past[len(self.now.events)] = deepcopy(self.now)
        return answer | {"position": len(self.now.events)}

    def decision_record(self, memory_key, expected=None, **said):
        now, key = self.now, memory_key
        prior = self._writable(key, expected)
        if self._repeats(prior, said):
            return {"created": False, "superseded_prior": False, "record_id": prior.position}
        if any(name == key or not now.standing(name) for name in said["premises"]):
            raise Refused(422)
        others = self._others(key, said["supersedes"])
        asked = [(name, "caused") for name in said["caused_by"] | said["premises"]]
        asked += [(name, "influenced") for name in said["influenced_by"]]
        found = [(now.standing(name), relation) for name, relation in asked if name != key]
        replaces = prior is not None and prior.status == "active"
        record = self._add("DecisionRecorded", key, "decision", said)
        record.links = [(r.key, "premise" if r.kind == "link" else how, r.position) for r, how in found if r]
        if replaces:
            self._emit("Superseded", key)
        self._supersede(record, others)
        return {
            "created": True,
            "record_id": record.position,
            "superseded_prior": replaces,
            "edges_written": sum(relation != "premise" for _, relation, _ in record.links),
            "skipped_links": {name for name, _ in asked} - {name for name, *_ in record.links},
        }

    def decision_supersede(self, memory_key, supersedes):
        record = self.now.latest(memory_key)
        if record is None:
            raise Refused(422)
        others = self._others(memory_key, supersedes)
        due = [old for old in others if (memory_key, record.position) not in old.superseded_by]
        self._supersede(record, due)
        return {"superseded": [old.key for old in due]}

    def decision_outcome(self, memory_key, realized_outcome, success, record=None):
        now, latest = self.now, self.now.standing(memory_key)
        if latest is None or (record is None and latest.status != "active"):
            raise Refused(404)
        self._writable(memory_key)
        [target] = [r for r in now.records if r.position == (record or latest.position)]
        target.outcomes.append((self._emit("OutcomeRealized", memory_key), realized_outcome, success))
        used = (success is not None and now.runs.get(target.said["run_id"])) or ()
        now.verdicts |= {(memory, memory_key): success for memory in used}
        return {"memories_credited": len(used), "record_id": target.position}

    def memory_set(self, memory_key, expected=None, **said):
        prior = self._writable(memory_key, expected)
        noop = self._repeats(prior, said) and prior.status == "active"
        if not noop:
            self._add("MemorySet", memory_key, "memory", said)
        return {"noop": noop, "version": len(self.now.history(memory_key))}

    def memory_delete(self, memory_key):
        if record := self.now.standing(memory_key):
            self._writable(memory_key)
            record.status = "deleted"
            self._emit("Deleted", memory_key)
        return {"deleted": record is not None}

    def memory_link(self, edge_id, tombstone, **said):
        find = self.now.latest if tombstone else self.now.standing
        start, end, own = find(said["from_key"]), find(said["to_key"]), self.now.standing(edge_id)
        if not (start and end):
            raise Refused(404)
        if start is end:
            raise Refused(422)
        if tombstone:
            self.memory_delete(edge_id)
            if (start.key, said["relation"], end) in self.now.decisions_links():
                end.cut.add((start.key, said["relation"]))
                self._emit("LinkCut", end.key)
        elif not self._repeats(own, said):
            self._add("Linked", edge_id, "link", said)
        return {"linked": not tombstone}

    def run_begin(self, run_id, goal):
        if run_id not in self.now.runs:
            self.now.runs[run_id] = None
            self._emit("RunBegun", "")
        return {"run_id": run_id}

    def run_complete(self, run_id, memories_used):
        if run_id not in self.now.runs:
            raise Refused(404)
        if self.now.runs[run_id] is None:
            self.now.runs[run_id] = memories_used
            self._emit("RunCompleted", "")
        elif self.now.runs[run_id] != memories_used:
            raise Refused(409)
        return {"status": "completed"}

    def ledger_redact(self, reason, memory_key=None, record=None):
        records = [r for r in self.now.records if r.key == memory_key or r.position == record]
        if not records:
            raise Refused(404)
        texts = {r.position for r in records} | {position for r in records for position, *_ in r.outcomes}
        if fresh := texts - self.redacted:
            self.redacted |= fresh
            self._emit("Redacted", records[0].key)
        return {"redacted": len(fresh)}

    def _emit(self, event_type, key):
        self.now.events.append((event_type, key))
        return len(self.now.events)

    def _add(self, event_type, key, kind, said):
        if prior := self.now.standing(key):
            prior.status = "superseded"
            prior.superseded_by.add((key, len(self.now.events) + 1))
        self.now.records.append(Record(key, kind, self._emit(event_type, key), said))
        return self.now.records[-1]

    def _writable(self, key, expected=None):
        latest = self.now.latest(key)
        if expected != latest.position if expected else latest and latest.position in self.redacted:
            raise Refused(409)
        return latest

    def _repeats(self, record, said):
        ignored = {"run_id": None}
        return bool(record) and record.position not in self.redacted and record.said | ignored == said | ignored

    def _others(self, key, names):
        others = [self.now.latest(name) for name in sorted(names)]
        if key in names or not all(others):
            raise Refused(422)
        return others

    def _supersede(self, record, others):
        for old in others:
            old.status = "deleted" if old.status == "deleted" else "superseded"
            old.superseded_by.add((record.key, record.position))
            record.supersedes.add(old.key)
            self._emit("Superseded", old.key)
