"""Every read of the ledger, beside what the model expects of it."""

from collections import Counter

import pytest

from decisis.domain.errors import NotFound

DECISIONS = [f"decision:{name}" for name in "abcd"]
MEMORIES = ["f", "g", "h"]


def agrees(got, expected):
    assert {name: got[name] for name in expected} == expected


class Comparison:
    def __init__(self, call, model, ids, position, as_of):
        """`ids` has the record id at each position."""
        self._call, self._as_of, self._position = call, as_of, position
        self._state, self._redacted, self._ids = model.past[position], model.redacted, ids

    def run(self, direction, max_hops):
        for key in DECISIONS:
            self._decision(key)
        for key in DECISIONS + MEMORIES:
            self._memory(key)
            self._chain(key, direction, max_hops)
        self._proposals()
        self._lists()
        self._tally()
        self._events()

    def _read(self, op, **fields):
        answer = self._call(op, as_of=self._as_of, **fields)
        agrees(answer, {"position": self._position, "stale": False})
        return answer

    def _text(self, position, text):
        return "" if position in self._redacted else text

    def _rows_agree(self, rows, records):
        assert [row["record_id"] for row in rows] == [self._ids[record.position] for record in records]
        for row, record in zip(rows, records, strict=True):
            verdicts = [success for *_, success in record.outcomes if success is not None]
            expected = {
                "memory_key": record.key,
                "status": record.status,
                "category": record.said["category"],
                "grade": record.said["grade"],
                "run_id": record.said["run_id"],
                "outcome": self._text(record.position, record.said["outcome"]),
                "redacted": record.position in self._redacted,
                "alternatives": [] if record.position in self._redacted else record.says["alternatives"],
                "attributes": {} if record.position in self._redacted else record.said["attributes"],
                "proposed_by": record.proposed_by,
                "realized_outcome": self._text(*record.outcomes[-1][:2]) if record.outcomes else "",
                "success": verdicts[-1] if verdicts else None,
            }
            agrees(row, expected)
            assert sorted(row["supersedes"]) == sorted(record.supersedes)
            assert sorted(row["superseded_by"]) == sorted({key for key, _ in record.superseded_by})

    def _decision(self, key):
        records = self._state.history(key)[::-1]
        if not records:
            for op in ("decision.get", "decision.history"):
                with pytest.raises(NotFound):
                    self._read(op, memory_key=key)
            return
        got = self._read("decision.get", memory_key=key)
        self._rows_agree([got["decision"]], records[:1])
        premises = {up for up, _, down in self._state.edges() if down == key}
        premises |= {name for name, relation, _ in records[0].links if relation == "premise"}
        assert sorted((premise["memory_key"], premise["status"]) for premise in got["premises"]) == sorted(
            (name, self._state.latest(name).status) for name in premises
        )
        rows = self._read("decision.history", memory_key=key)["records"]
        self._rows_agree(rows, records)
        for row, record in zip(rows, records, strict=True):
            assert sorted((made["memory_key"], made["relation"], made["saw"]) for made in row["links"]) == sorted(
                (name, relation, self._ids[saw]) for name, relation, saw in record.links
            )
            assert [(said["realized_outcome"], said["success"]) for said in row["outcomes"]] == [
                (self._text(position, text), success) for position, text, success in record.outcomes
            ]

    def _memory(self, key):
        records, standing = self._state.history(key), self._state.standing(key)
        got, rows = (
            self._read("memory.get", memory_key=key),
            self._read("memory.history", memory_key=key)["rows"],
        )
        assert got["found"] is (standing is not None)
        if standing:
            verdicts = Counter(success for (memory, _), success in self._state.verdicts.items() if memory == key)
            agrees(got, {"version": len(records), "credited": verdicts[True], "marked": verdicts[False]})
            agrees(got, {name: rows[0][name] for name in ("memory_id", "value", "status", "grade")})
        for version, (row, record) in enumerate(zip(rows[::-1], records, strict=True), 1):
            agrees(row, {"memory_id": self._ids[record.position], "version": version, "status": record.status})
            if record.kind == "memory":
                assert row["value"] == self._text(record.position, record.said["value"])

    def _chain(self, key, direction, max_hops):
        state = self._state
        got = self._read("decision.chain", memory_key=key, direction=direction, max_hops=max_hops)
        hops, seed = state.chain(key, direction, max_hops), state.latest(key)
        assert sorted((node["memory_key"], node["hop"]) for node in got["nodes"]) == sorted(hops.items())
        assert [node["hop"] for node in got["nodes"]] == sorted(hops.values())
        assert got["truncated"] is (hops.keys() != state.chain(key, direction, 9).keys())
        assert bool(got["seed_decision"]) is bool(seed and (seed.kind, seed.status) == ("decision", "active"))
        for node in got["nodes"]:
            edge, record = (
                (node["via"], node["relation"], node["memory_key"]),
                state.latest(node["memory_key"]),
            )
            assert (edge if node["direction"] == "downstream" else edge[::-1]) in state.edges()
            assert node["status"] == record.status
            if record.kind == "decision":
                self._rows_agree([node["decision"]], [record])
            else:
                agrees(node, {"decision": None, "content": self._text(record.position, record.said["value"])})

    def _proposals(self):
        rows, state = self._read("decision.proposals", status="any", limit=1000)["proposals"], self._state
        for row, proposal in zip(rows, state.proposals, strict=True):
            is_open, keys = proposal.status == "open", [proposal.key, *sorted(proposal.said["supersedes"])]
            expected = {
                "proposal_id": self._ids[proposal.position],
                "status": proposal.status,
                "proposed_by": proposal.by,
                "outcome": self._text(proposal.position, proposal.said["outcome"]),
                "moved": is_open
                and (bool(state.has_moved(proposal)) or any(self._amended(key, proposal) for key in keys)),
            }
            agrees(row, expected)
            self._rows_agree(
                row["replaces"], [r for r in map(state.latest, keys) if is_open and r and r.status == "active"]
            )
        open_ones = self._read("decision.proposals", limit=1000)["proposals"]
        assert open_ones == [row for row in rows if row["status"] == "open"]

    def _amended(self, key, proposal):
        return self._state.amended_since(key, proposal.position)

    def _lists(self):
        current = self._state.current("decision")
        for status in ("any", "active", "superseded", "deleted"):
            rows = self._read("decision.list", status=status)["decisions"]
            self._rows_agree(rows, [record for record in current if status in ("any", record.status)])
        active = [r for r in current if r.status == "active" and r.position not in self._redacted]
        for only, records in (
            ({}, active),
            ({"category": "DB"}, [record for record in active if record.said["category"] == "db"]),
            ({"with_outcome_only": True}, [record for record in active if record.outcomes]),
        ):
            rows = self._read("decision.precedents", query="a question", top_k=25, **only)["precedents"]
            self._rows_agree(sorted(rows, key=lambda row: -row["position"]), records)

    def _tally(self):
        got, current = self._read("ledger.tally"), self._state.current("decision")
        assert Counter(got["by_status"]) == Counter(record.status for record in current)
        assert got["by_category"] == Counter(r.said["category"] for r in current if r.status != "deleted")
        for name, kind in (("decisions", "decision"), ("memories", "memory"), ("links", "link")):
            assert Counter(got["by_grade"][name]) == self._state.grades(kind)

    def _events(self):
        events = self._read("ledger.events", limit=1000)["events"]
        assert [(e["position"], e["type"], e["memory_key"], e["redacted"]) for e in events] == [
            (position, *event, position in self._redacted) for position, event in enumerate(self._state.events, 1)
        ]
