"""What the ledger should answer. It shares no code with the ledger.

The past is a copy of the whole state after each write, so it has none of the views' ranges of positions.
"""

from copy import deepcopy

from tests.model.state import Proposal, Record, State

PROPOSER = "bot"


class Refused(Exception):
    """Its argument is the HTTP status."""


def words(said):
    return said.get("outcome") or said.get("value")


class Model:
    """Each write takes an operation's fields, and returns the fields that its answer must have."""

    def __init__(self):
        self.now, self.by = State(), ""
        self.past = {0: State()}
        # These hold for the past too.
        self.redacted = set()  # positions
        self.texts = {}  # an event with text → its key, and the first record or proposal that held its record's words
        self.lost = {}  # a redacted record or proposal → its words, if the ledger can still tell them

    def write(self, op, fields, by):
        self.by = by
        answer = getattr(self, op.replace(".", "_"))(**fields)
        self.past[len(self.now.events)] = deepcopy(self.now)
        return answer | {"position": len(self.now.events)}

    def decision_record(self, memory_key, expected=None, **said):
        self._claims(said)
        prior = self.now.latest(memory_key)
        if self._repeats(prior, said) or (prior and self._repeats(prior, said, prior.says)):
            self._writable(memory_key, expected)
            return {"created": False, "superseded_prior": False, "record_id": prior.position}
        affected = [prior, *self._references(memory_key, said)]
        was_rejected = any((it.key, it.status) == (memory_key, "rejected") for it in self.now.proposals)
        if not all(map(self._may_change, affected)) or (self.by == PROPOSER and was_rejected):
            return {"created": False, "proposal_id": self.decision_propose(memory_key, expected, **said)["proposal_id"]}
        self._writable(memory_key, expected)
        self._new_text(memory_key, said, expected)
        return self._record(memory_key, said)[1]

    def decision_propose(self, memory_key, expected=None, **said):
        self._claims(said)
        latest = self._writable(memory_key, expected) if expected else self.now.latest(memory_key)
        accepted = latest and latest.status == "active" and latest.proposed_by and self._line_of(latest)
        for old in reversed(self.now.proposals):
            holds = old.status in ("open", "rejected") or old.position == accepted
            if old.key == memory_key and holds and self._repeats(old, said):
                return {"created": False, "proposal_id": old.position, "status": old.status}
        self._new_text(memory_key, said, expected)
        self._references(memory_key, said)
        position = self._emit("Proposed", memory_key, line=len(self.now.events) + 1)
        self.now.proposals.append(Proposal(memory_key, position, said, self.by))
        return {"created": True, "proposal_id": position, "status": "open"}

    def decision_accept(self, proposal, expected=None):
        proposal = self._open(proposal, for_writers=True)
        if proposal.position in self.redacted:
            raise Refused(409)
        others = self._references(proposal.key, proposal.said)
        seen = {record.position: record.key for record in [self.now.latest(proposal.key), *others] if record}
        if (expected and expected not in seen) or set(self.now.has_moved(proposal)) - {seen.get(expected)}:
            raise Refused(409)
        if any(self.now.amended_since(key, proposal.position) for key in seen.values()):
            raise Refused(409)
        record, answer = self._record(proposal.key, proposal.said, line=proposal.position)
        then = self.past[proposal.position]
        record.links = [(key, how, then.latest(key).position) for key, how, _ in record.links if then.latest(key)]
        answer["edges_written"] = sum(how != "premise" for _, how, _ in record.links)
        record.proposed_by, proposal.status = proposal.by, "accepted"
        self._emit("ProposalAccepted", proposal.key)
        return answer

    def decision_reject(self, proposal, reason):
        proposal = self._open(proposal, for_writers=True)
        proposal.status = "rejected"
        self._emit("ProposalRejected", proposal.key, line=proposal.position)
        return {"status": "rejected"}

    def decision_withdraw(self, proposal):
        proposal = self._open(proposal, for_writers=False)
        if self.by == PROPOSER != proposal.by:
            raise Refused(403)
        proposal.status = "withdrawn"
        self._emit("ProposalWithdrawn", proposal.key)
        return {"status": "withdrawn"}

    def decision_revert(self, memory_key, reason, record=None):
        latest = self._own_decision(memory_key)
        replaces = latest.status == "active"
        earlier = [None, *self.now.history(memory_key)][-2] if replaces else latest
        earlier = self.now.at(record) if record else earlier
        if earlier is None or earlier.position in self.redacted or (replaces and earlier is latest):
            raise Refused(409)
        if self.by == PROPOSER and not self._made(earlier):
            raise Refused(403)
        record = self._add("Reverted", memory_key, "decision", earlier.says, line=self._line_of(earlier))
        record.links = [link for link in earlier.links if link[:2] not in earlier.cut]
        last = self._last_restatement(earlier)
        record.outcomes, record.proposed_by = list(last.outcomes), earlier.proposed_by
        last.restated_as = record.position
        if replaces:
            self._emit("Superseded", memory_key)
        return {"record_id": record.position, "restores": earlier.position, "superseded_prior": replaces}

    def decision_amend(self, memory_key, alternatives):
        record = self._own_decision(memory_key)
        if record.status == "deleted" or record.position in self.redacted:
            raise Refused(409)
        if record.says["alternatives"] == alternatives:
            return {"changed": []}
        record.amended, record.amended_by = {"alternatives": alternatives}, self.by
        record.amended_at = self._emit("Amended", memory_key, line=self._line_of(record) if alternatives else None)
        return {"changed": ["alternatives"], "record_id": record.position}

    def decision_supersede(self, memory_key, supersedes):
        record = self.now.latest(memory_key)
        if record is None:
            raise Refused(422)
        others = self._others(memory_key, supersedes)
        due = [old for old in others if (memory_key, record.position) not in old.superseded_by]
        for old in due:
            self._writable(memory_key)
            self._guard(old, record)
            if old.status == "active" != record.status:
                raise Refused(409)
        self._supersede(record, due)
        return {"superseded": [old.key for old in due]}

    def decision_outcome(self, memory_key, realized_outcome, success, record=None):
        now, latest = self.now, self.now.standing(memory_key)
        if latest is None or (record is None and latest.status != "active"):
            raise Refused(404)
        target = self._last_restatement(now.at(record or latest.position))
        if target.position in self.redacted:
            raise Refused(409)
        position = self._emit("OutcomeRealized", memory_key, line=self._line_of(target))
        target.outcomes.append((position, realized_outcome, success))
        used = (success is not None and now.runs.get(target.said["run_id"])) or ()
        now.verdicts |= {(memory, memory_key): success for memory in used}
        return {"memories_credited": len(used), "record_id": target.position}

    def memory_set(self, memory_key, expected=None, **said):
        prior = self._writable(memory_key, expected)
        noop = self._repeats(prior, said) and prior.status == "active"
        if not noop:
            self._new_text(memory_key, said, expected)
            self._add("MemorySet", memory_key, "memory", said)
        return {"noop": noop, "version": len(self.now.history(memory_key))}

    def memory_delete(self, memory_key):
        if record := self.now.standing(memory_key):
            self._guard(record)
            self._writable(memory_key)
            self._retire(record, "deleted", self._emit("Deleted", memory_key))
        return {"deleted": record is not None}

    def memory_link(self, edge_id, tombstone, **said):
        find = self.now.latest if tombstone else self.now.standing
        start, end, own = find(said["from_key"]), find(said["to_key"]), self.now.standing(edge_id)
        if not (start and end):
            raise Refused(404)
        if start is end:
            raise Refused(422)
        if tombstone:
            made = {link[:2] for link in end.links}
            if not self.now.latest(edge_id) and (start.key, said["relation"]) not in made:
                raise Refused(404)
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
        named = self.now.at(record)
        key = named.key if named else memory_key
        if not any(event_key == key for _, event_key in self.now.events):
            raise Refused(404)
        lines = {at: line for at, (of, line) in self.texts.items() if of == key}
        fresh = {at for at, line in lines.items() if not named or line == lines[record]} - self.redacted
        latest = self.now.latest(key)
        can_tell = named and not (latest and latest.position in fresh)
        self.lost |= {at: words(named.said) if can_tell else None for at in fresh if self.now.at(at)}
        if fresh:
            self.redacted |= fresh
            self._emit("Redacted", key)
        return {"redacted": len(fresh)}

    def _last_restatement(self, record):
        return self._last_restatement(self.now.at(record.restated_as)) if record.restated_as else record

    def _line_of(self, record):
        return self.texts[record.position][1]

    def lost_words(self, key):
        return {lost for position, lost in self.lost.items() if self.texts[position][0] == key}

    def _emit(self, event_type, key, line=None):
        self.now.events.append((event_type, key))
        if line:
            self.texts[len(self.now.events)] = key, line
        return len(self.now.events)

    def _add(self, event_type, key, kind, said, line=None):
        position = self._emit(event_type, key, line or len(self.now.events) + 1)
        if prior := self.now.standing(key):
            prior.status = "superseded"
            prior.superseded_by.add((key, position))
        self.now.records.append(Record(key, kind, position, said, by=self.by))
        self.now.moved_at[key] = position
        return self.now.records[-1]

    def _record(self, key, said, line=None):
        now, others, prior = self.now, self._references(key, said), self.now.latest(key)
        asked = [(name, "caused") for name in said["caused_by"] | said["premises"]]
        asked += [(name, "influenced") for name in said["influenced_by"]]
        found = [(now.standing(name), relation) for name, relation in asked if name != key]
        replaces = prior is not None and prior.status == "active"
        record = self._add("DecisionRecorded", key, "decision", said, line)
        record.links = [(r.key, "premise" if r.kind == "link" else how, r.position) for r, how in found if r]
        if replaces:
            self._emit("Superseded", key)
        self._supersede(record, others)
        return record, {
            "created": True,
            "record_id": record.position,
            "superseded_prior": replaces,
            "edges_written": sum(relation != "premise" for _, relation, _ in record.links),
            "skipped_links": {name for name, _ in asked} - {name for name, *_ in record.links},
        }

    def _references(self, key, said):
        if any(name == key or not self.now.standing(name) for name in said["premises"]):
            raise Refused(422)
        return self._others(key, said["supersedes"])

    def _writable(self, key, expected=None):
        latest = self.now.latest(key)
        if (expected != (latest and latest.position)) if expected else latest and latest.position in self.redacted:
            raise Refused(409)
        return latest

    def _new_text(self, key, said, expected):
        if not expected and self.lost_words(key) & {None, words(said)}:
            raise Refused(409)

    def _repeats(self, record, said, says=None):
        if not record or record.position in self.redacted:
            return False
        return (says or record.said) | {"run_id": None} == said | {"run_id": None}

    def _others(self, key, names):
        others = [self.now.latest(name) for name in sorted(names)]
        if key in names or not all(others):
            raise Refused(422)
        return others

    def _supersede(self, record, others):
        for old in others:
            position = self._emit("Superseded", old.key)
            if old.status == "active":
                self._retire(old, "superseded", position)
            old.superseded_by.add((record.key, record.position))
            record.supersedes.add(old.key)

    def _retire(self, record, status, position):
        record.status, record.retired_by, self.now.moved_at[record.key] = status, self.by, position

    def _open(self, position, for_writers):
        if for_writers and self.by == PROPOSER:
            raise Refused(403)
        if (proposal := self.now.at(position)).status != "open":
            raise Refused(409)
        return proposal

    def _own_decision(self, key):
        if (record := self.now.latest(key)) is None:
            raise Refused(404)
        self._guard(record)
        return record

    def _claims(self, said):
        if self.by == PROPOSER and said["grade"] == "verified":
            raise Refused(403)

    def _made(self, record):
        return record.by == PROPOSER == record.said.get("decision_maker", PROPOSER) and not record.proposed_by

    def _may_change(self, record):
        if self.by != PROPOSER or record is None:
            return True
        is_untouched = {record.retired_by, record.amended_by} <= {"", PROPOSER}
        return self._made(record) and is_untouched and record.position not in self.redacted

    def _guard(self, *records):
        if not all(map(self._may_change, records)):
            raise Refused(403)
