"""Random commands go to the ledger and to a model, and every answer must agree.

DECISIS_TEST_PROFILE=long runs many more of them.
"""

import os
from dataclasses import replace
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from decisis.application.bootstrap import open_ledger
from decisis.application.identity import OWNER, as_proposer
from decisis.contract.errors import status_of
from decisis.domain import revisions
from decisis.domain.errors import LedgerError
from decisis.projections.graph import view
from decisis.projections.runner.status import finish_rebuilds
from tests.model.comparison import DECISIONS, MEMORIES, Comparison, agrees
from tests.model.model import PROPOSER, Model, Refused, words

LONG = os.environ.get("DECISIS_TEST_PROFILE") == "long"
RUNS, RELATIONS = ["r1", "r2"], ["caused", "influenced", "derived_from", "related_to"]
ALTERNATIVES = [[], [], ["Other"], ["Other", "None"]]
# One seeded generator a step gives evener choices than Hypothesis's own, which favour the simplest.
dice = st.randoms(use_true_random=True)


def some(pick, items, chance):
    return {item for item in items if pick.random() < chance}


def someone(pick):
    return PROPOSER if pick.random() < 0.3 else "lead"


class LedgerMachine(RuleBasedStateMachine):
    def __init__(self, ledger):
        super().__init__()
        self.ledger, self.namespace = ledger, uuid4().hex
        self.model, self.ids, self.sent = Model(), {}, []

    def call(self, op, caller=OWNER, **fields):
        return self.ledger.call(op, fields | {"namespace": self.namespace}, caller).model_dump(mode="json")

    def write(self, op, by="lead", **fields):
        """The model names a record by its position, and the ledger by its id."""
        self.sent.append((op, fields | {"by": by}))
        self._avoid_chance(op, fields)
        body = {name: sorted(value) if isinstance(value, set) else value for name, value in fields.items()}
        for own, its in (("expected", "expected_record_id"), ("record", "record_id"), ("proposal", "proposal_id")):
            body[its] = self.ids.get(body.pop(own, None))
        body["caller"] = replace(as_proposer(OWNER) if by == PROPOSER else OWNER, agent=by)
        try:
            expected = self.model.write(op, fields, by)
        except Refused as refusal:
            with pytest.raises(LedgerError) as raised:
                self.call(op, **body)
            assert (status_of(raised.value),) == refusal.args, raised.value
            return
        before, answer = max(self.ids, default=0), self.call(op, **body)
        for event in self.call("ledger.events", after=before)["events"]:
            self.ids[event["position"]] = event["data"]["record_id"]
        expected |= {
            name: self.ids[expected[name]] for name in expected.keys() & {"record_id", "proposal_id", "restores"}
        }
        answer["skipped_links"] = {skipped["memory_key"] for skipped in answer.get("skipped_links", ())}
        agrees(answer, expected)

    def _avoid_chance(self, op, fields):
        """One new text in 4,096 has the check digits of a redacted one, so such a write is made on purpose."""
        if op in ("decision.record", "decision.propose", "memory.set") and not fields["expected"]:
            lost = self.model.lost_words(fields["memory_key"])
            if lost and lost.isdisjoint({None, words(fields)}):
                latest = self.model.now.latest(fields["memory_key"])
                fields["expected"] = latest and latest.position

    def a_record_of(self, pick, key, chance):
        positions = [record.position for record in self.model.now.history(key)]
        return pick.choice(positions + positions[-1:] * 2) if positions and pick.random() < chance else None

    def links(self):
        return [record.key for record in self.model.now.current("link")]

    def record(self, pick, op="decision.record"):
        key, by = pick.choice(DECISIONS), someone(pick)
        self.write(
            op,
            by,
            decision_maker=by,
            alternatives=pick.choice(ALTERNATIVES),
            attributes=pick.choice([{}, {}, {}, {"amount": 1}]),
            memory_key=key,
            expected=self.a_record_of(pick, key, 0.4),
            category=pick.choice(["db", "queue"]),
            scenario="Which one?",
            reasoning="It fits",
            outcome=pick.choice(["This", "That"]),
            grade=pick.choice(["", "", "", "verified"]),
            run_id=pick.choice(["", *RUNS]),
            caused_by=some(pick, DECISIONS + MEMORIES, 0.2),
            influenced_by=some(pick, DECISIONS + MEMORIES, 0.1),
            premises=some(pick, DECISIONS + MEMORIES + self.links(), 0.06),
            supersedes=some(pick, DECISIONS, 0.08),
        )

    def propose(self, pick):
        self.record(pick, "decision.propose")

    def settle(self, pick):
        proposals = self.model.now.proposals
        if not proposals:
            return
        proposal = pick.choice([it for it in proposals if it.status == "open"] * 5 + proposals[-1:])
        op, fields = pick.choice(
            [("accept", {"expected": self.a_record_of(pick, proposal.key, 0.5)})] * 3
            + [("reject", {"reason": "No"}), ("withdraw", {})]
        )
        self.write(f"decision.{op}", someone(pick), proposal=proposal.position, **fields)

    def revert(self, pick):
        key = pick.choice(DECISIONS)
        self.write(
            "decision.revert", someone(pick), memory_key=key, reason="Undo", record=self.a_record_of(pick, key, 0.3)
        )

    def amend(self, pick):
        self.write(
            "decision.amend", someone(pick), memory_key=pick.choice(DECISIONS), alternatives=pick.choice(ALTERNATIVES)
        )

    def supersede(self, pick):
        named = {"memory_key": pick.choice(DECISIONS), "supersedes": some(pick, DECISIONS, 0.3)}
        self.write("decision.supersede", someone(pick), **named)

    def outcome(self, pick):
        key = pick.choice(DECISIONS)
        said = {
            "realized_outcome": pick.choice(["Fine", "Slow"]),
            "success": pick.choice([True, False, None]),
        }
        self.write("decision.outcome", memory_key=key, record=self.a_record_of(pick, key, 0.4), **said)

    def remember(self, pick):
        key, said = (
            pick.choice(MEMORIES),
            {"value": pick.choice("12"), "grade": pick.choice(["", "asserted"])},
        )
        self.write("memory.set", memory_key=key, expected=self.a_record_of(pick, key, 0.4), **said)

    def delete(self, pick):
        self.write("memory.delete", someone(pick), memory_key=pick.choice(DECISIONS + MEMORIES + self.links()))

    def link(self, pick):
        start, end = pick.choices(DECISIONS + MEMORIES, k=2)
        self._link(start, pick.choice(RELATIONS), end, tombstone=pick.random() < 0.1)

    def tombstone(self, pick):
        if edges := sorted(self.model.now.edges()):
            edge = pick.choice(edges)
            self._link(*(edge[::-1] if edge[1] == "derived_from" else edge), tombstone=True)

    def _link(self, start, relation, end, tombstone):
        said = {"from_key": start, "relation": relation, "to_key": end, "grade": ""}
        self.write("memory.link", edge_id=f"edge {start} {relation} {end}", tombstone=tombstone, **said)

    def run(self, pick):
        if pick.random() < 0.4:
            self.write("run.begin", run_id=pick.choice(RUNS), goal="Ship")
        else:
            self.write("run.complete", run_id=pick.choice(RUNS), memories_used=some(pick, MEMORIES, 0.7))

    def redact(self, pick):
        key = pick.choice(DECISIONS + MEMORIES)
        record = self.a_record_of(pick, key, 0.7)
        if self.model.now.proposals and pick.random() < 0.2:
            record = pick.choice(self.model.now.proposals).position
        self.write("ledger.redact", reason="Leak", memory_key=None if record else key, record=record)

    def repeat(self, pick):
        if self.sent:
            op, fields = pick.choice(self.sent[-8:])
            self.write(op, **fields)

    @initialize(pick=dice)
    def begin(self, pick):
        for command in (self.remember, self.record, self.run) * 3:
            command(pick)

    @rule(pick=dice)
    def write_some_and_compare(self, pick):
        """The views take the whole burst as one batch, since nothing reads them meanwhile."""
        weights = {self.record: 6, self.outcome: 4, self.remember: 3, self.link: 3, self.repeat: 3}
        weights |= {self.run: 2, self.delete: 2, self.supersede: 2, self.tombstone: 1, self.redact: 0.7}
        weights |= {self.propose: 2, self.settle: 4, self.revert: 3, self.amend: 2}
        for command in pick.choices(list(weights), list(weights.values()), k=pick.randint(1, 20)):
            command(pick)
        self.compare(pick, in_the_past=False)

    @rule(pick=dice)
    def write_some_and_look_back(self, pick):
        self.write_some_and_compare(pick)
        self.compare(pick, in_the_past=True)

    @rule(pick=dice)
    def rebuild_and_compare(self, pick):
        views = self.call("views.rebuild")["rebuilding"]
        self.record(pick)
        finish_rebuilds(self.ledger.runner, views)
        self.compare(pick, in_the_past=False)
        self.compare(pick, in_the_past=True)

    def compare(self, pick, in_the_past):
        position = pick.choice(list(self.model.past)) if in_the_past else max(self.model.past)
        as_of = position if in_the_past else None
        if as_of and pick.random() < 0.5:
            as_of = self.call("ledger.events", after=position - 1, limit=1)["events"][0]["at"]
        direction = pick.choice(["both", "both", "upstream", "downstream"])
        Comparison(self.call, self.model, self.ids, position, as_of).run(direction, pick.randint(1, 4))


def explore(ledger_settings):
    profile = settings(
        max_examples=100 if LONG else 15,
        stateful_step_count=12 if LONG else 8,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # a seed does not shrink
        report_multiple_bugs=False,
        suppress_health_check=HealthCheck,
    )
    with open_ledger(ledger_settings) as ledger:
        run_state_machine_as_test(lambda: LedgerMachine(ledger), settings=profile)


def test_the_ledger_agrees_with_the_model_now_in_the_past_and_after_a_rebuild(new_settings):
    explore(new_settings())


PLANTED = {
    "a revert loses its outcomes": (view, "_FILE_UNDER_ORIGIN", view._FILE_UNDER_ORIGIN + " AND false"),
    "a proposer can undo anything": (revisions, "guard_change", lambda *_: None),
}


@pytest.mark.parametrize("bug", PLANTED)
def test_the_default_run_finds_a_planted_bug(bug, new_settings, monkeypatch):
    monkeypatch.setattr(*PLANTED[bug])
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        explore(new_settings())
