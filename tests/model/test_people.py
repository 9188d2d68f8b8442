"""Random writes by several people and roles. Each text is marked with whose it is, and no mark may go astray.

DECISIS_TEST_PROFILE=long runs many more of them.
"""

import io
import json
import os
import random
import re
from contextlib import suppress
from dataclasses import replace
from itertools import count
from uuid import uuid4

import pytest

from decisis.application.audit.bundle import write_bundle
from decisis.application.bootstrap import open_ledger
from decisis.application.identity import OWNER, Caller, as_proposer
from decisis.application.view_progress import finish_rebuilds
from decisis.domain import recording
from decisis.domain.errors import AuthInsufficient, NotFound, PreconditionFailed, ValidationFailed
from decisis.projections.graph import records

LONG = os.environ.get("DECISIS_TEST_PROFILE") == "long"
PEOPLE, KEYS, FACTS = ("ann", "bob"), ("a", "b", "c"), ("f", "g")
REFUSALS = (AuthInsufficient, NotFound, PreconditionFailed, ValidationFailed)
MARK = re.compile(r"mark\d+x")


class Story:
    def __init__(self, ledger, seed):
        self.ledger, self.pick, self.namespace, self.numbers = ledger, random.Random(seed), uuid4().hex, count()
        self.bound = {it: Caller(ledger.tokens.create("dev", "writer", user_id=it).token) for it in PEOPLE}
        self.authors = {}  # a mark → the person who wrote it
        self.owners = {}  # a mark → the person whose record it is, or follows on
        self.records = {}  # a record or proposal → its owner, and the mark of its outcome or value
        self.goes_with = {}  # the mark of an outcome or an amendment → that of its record
        self.latest, self.proposals = {}, {}
        self.kept = set()  # the marks that no erasure may have taken

    def call(self, op, caller=OWNER, **fields):
        body = {"namespace": self.namespace, "agent": "*" if op == "decision.outcome" else ""} | fields
        return self.ledger.call(op, body, caller).model_dump(mode="json")

    def step(self):
        pick = self.pick
        person, mark = pick.choice([*PEOPLE, "", ""]), f"mark{next(self.numbers)}x"
        caller = pick.choice([OWNER, OWNER, as_proposer(OWNER), self.bound.get(person, OWNER)])
        caller = replace(caller, agent="bot" if caller.role == "proposer" else "lead")

        def write(op, **fields):
            return self.call(op, caller, user_id=person, **fields)

        writes = [self.record] * 5 + [self.amend, self.outcome, self.revert, self.settle, self.remember] * 2
        with suppress(*REFUSALS):
            owner = pick.choice([*writes, self.link])(write, person, mark)
            if mark in json.dumps(self.call("ledger.events", limit=1000)):
                self.authors[mark], self.owners[mark] = person, owner
                self.kept.add(mark)
        if pick.random() < 0.06:
            self.erase(pick.choice(PEOPLE))

    def owner_of(self, key):
        return self.records.get(self.latest.get(key), ("",))[0]

    def record(self, write, person, mark):
        key, op = self.pick.choice(KEYS), self.pick.choice(["record", "record", "propose"])
        said = {"category": "c", "scenario": "Late parcel", "reasoning": "Because", "outcome": mark}
        premises = self.pick.sample([*KEYS, *FACTS], 2)
        prior = self.owner_of(key)
        answer = write(f"decision.{op}", memory_key=key, caused_by=premises, **said)
        assert not (person and prior and person != prior), "one person's write touched another's record"
        self.records[answer["proposal_id"] or answer["record_id"]] = person or prior, mark
        if answer["proposal_id"]:
            self.proposals[answer["proposal_id"]] = key
        else:
            self.latest[key] = answer["record_id"]
        return person or prior

    def settle(self, write, person, mark):
        proposal = self.pick.choice([*self.proposals, "none"])
        owner, said = self.records.get(proposal, ("", ""))
        if self.pick.random() < 0.3:
            write("decision.reject", proposal_id=proposal, reason=mark)
            return owner
        answer, key = write("decision.accept", proposal_id=proposal), self.proposals[proposal]
        if self.latest.get(key) in self.records and not self.owner_of(key):
            self.owners[said] = ""  # a decision for everyone stays so, in whoever's words
        self.latest[key] = answer["record_id"]
        self.records[answer["record_id"]] = self.owners.get(said, owner), said
        return ""

    def amend(self, write, person, mark):
        key = self.pick.choice(KEYS)
        write("decision.amend", memory_key=key, **{self.pick.choice(["files", "alternatives"]): [mark]})
        return self.follows_on(self.latest[key], mark)

    def outcome(self, write, person, mark):
        key = self.pick.choice(KEYS)
        answer = write("decision.outcome", memory_key=key, realized_outcome=mark, success=True)
        return self.follows_on(answer["record_id"], mark)

    def revert(self, write, person, mark):
        key = self.pick.choice(KEYS)
        answer = write("decision.revert", memory_key=key, reason=mark)
        self.latest[key], self.records[answer["record_id"]] = answer["record_id"], self.records[answer["restores"]]
        return self.follows_on(answer["record_id"], mark)

    def follows_on(self, record_id, mark):
        owner, said = self.records[record_id]
        self.goes_with[mark] = said
        return owner

    def remember(self, write, person, mark):
        key = self.pick.choice(FACTS)
        prior = self.owner_of(key)
        self.latest[key] = write("memory.set", memory_key=key, value=mark)["memory_id"]
        assert not (person and prior and person != prior), "one person's write replaced another's memory"
        self.records[self.latest[key]] = person, mark
        return person

    def link(self, write, person, mark):
        ends = self.pick.sample([*KEYS, *FACTS], 2)
        write("memory.link", from_key=ends[0], to_key=ends[1], relation="caused", why=mark, edge_id=uuid4().hex)
        return person or self.owner_of(ends[0]) or self.owner_of(ends[1])

    def erase(self, person):
        self.call("ledger.erase", of_user_id=person)
        gone = {mark for mark in self.kept if person in (self.authors[mark], self.owners[mark])}
        self.kept -= gone | {mark for mark, said in self.goes_with.items() if said in gone}
        self.records = {name: it for name, it in self.records.items() if it[1] not in gone}
        everything = [self.call("ledger.events", limit=1000), *self.reads(OWNER)]
        assert not gone & marks_in(everything), "an erasure left text behind"
        assert f'"{person}"' not in json.dumps(everything), "an erasure left the person's id"

    def reads(self, caller, **reader):
        asked = [
            ("decision.list", {"every_record": True}),
            ("decision.precedents", {"query": "Late parcel", "status": "any"}),
            ("decision.proposals", {"status": "any"}),
            ("decision.review", {"conflicts": "none"}),
            ("memory.find", {"query": "mark"}),
            ("ledger.events", {"limit": 1000}),
            *(
                (op, {"memory_key": key})
                for key in KEYS
                for op in ("decision.history", "decision.get", "decision.chain")
            ),
            *(("memory.history", {"memory_key": key}) for key in FACTS),
        ]
        answers = []
        for op, fields in asked:
            with suppress(NotFound):
                answers.append(self.call(op, caller, **fields, **reader))
        return answers

    def check(self):
        assert self.kept <= marks_in(self.call("ledger.events", limit=1000)), "an erasure took another's text"
        person = self.pick.choice(PEOPLE)
        others = {mark for mark in self.kept if self.owners[mark] not in ("", person)}
        caller, reader = self.pick.choice([(self.bound[person], {}), (OWNER, {"user_id": person})])
        seen = marks_in(self.reads(caller, session_id="s", **reader))
        assert not seen & others, "a read showed another person's text"

        bundle = io.BytesIO()
        write_bundle(self.call, {"user_id": person}, bundle)
        held = bundle.getvalue().decode()
        decisions = [row["outcome"] for row in self.call("decision.list", every_record=True, limit=1000)["decisions"]]
        assert {it for it in decisions if self.owners.get(it) == person} <= marks_in(held), "a bundle lacks a case"
        assert not marks_in(held) & others, "a bundle holds another person's text"
        assert not any(f'"{it}"' in held for it in PEOPLE if it != person), "a bundle holds another person's id"


def marks_in(answers):
    return set(MARK.findall(json.dumps(answers)))


def tell_stories(settings, stories, steps):
    with open_ledger(settings) as ledger:
        for seed in range(stories):
            story = Story(ledger, seed)
            for _ in range(steps):
                story.step()
                story.check()
        before = story.reads(OWNER)
        finish_rebuilds(ledger, ledger.call("views.rebuild", {}).rebuilding)
        assert story.reads(OWNER) == before


def test_no_persons_text_goes_astray(new_settings):
    tell_stories(new_settings(), 60 if LONG else 4, 45)


PLANTED = {
    "an override forgets whose case it was": (recording, "following_on", lambda *_: {}),
    "a read shows everyone's records": (records, "may_see", lambda *_: True),
}


@pytest.mark.parametrize("bug", PLANTED)
def test_the_default_run_finds_a_planted_bug(bug, new_settings, monkeypatch):
    monkeypatch.setattr(*PLANTED[bug])
    with pytest.raises(AssertionError):
        tell_stories(new_settings(), 4, 45)
