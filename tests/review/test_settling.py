"""A conflict is a candidate until a person confirms or dismisses it."""

import pytest

from decisis.domain.keys import space_id
from decisis.projections.doubt.reasons import raised_by
from decisis.projections.engine.instances import begin_rebuild
from decisis.projections.runner.status import finish_rebuilds
from tests.conftest import Api, eventually, running
from tests.review.test_doubt import queue, short

ORDERS = "Which database should store orders?"


@pytest.fixture(scope="module")
def team(new_settings):
    with running(new_settings(conflict_model=None)) as (ledger, api):
        roles = {"lead": "writer", "bot": "proposer", "root": "admin"}
        secrets = {name: ledger.tokens.create("acme", role, agent=name).secret for name, role in roles.items()}
        yield ledger, api.url, secrets


@pytest.fixture
def people(team, request):
    _, url, secrets = team
    return {name: Api(url, secrets[name], namespace=request.node.name) for name in secrets}


@pytest.fixture
def bot(people):
    return people["bot"]


@pytest.fixture
def lead(people, bot):
    """The lead's `a` and the bot's `b` answer one question differently, and `c` rests on `a`."""
    lead = people["lead"]
    lead.record("a", agent="lead", scenario=ORDERS, outcome="Postgres", category="storage", files=["a.py"])
    bot.record("b", agent="bot", scenario=ORDERS, outcome="MongoDB")
    lead.record("c", agent="lead", scenario="How are reports built?", outcome="With SQL views", premises=["a"])
    assert pairs(lead) == {"ba": "candidate"}
    return lead


def judged(api, **filters):
    return eventually(lambda: not (answer := api("decision.conflicts", **filters))["warnings"] and answer)


def pairs(api, **filters):
    rows = judged(api, **filters)["conflicts"]
    return {name(row): row["status"] for row in rows}


def name(row):
    return short(row["decision"]["memory_key"]) + (short(row["other"]["memory_key"]) if row["other"] else "!")


def settle(api, verdict, key="b", **more):
    return api("decision.settle", memory_key=key, verdict=verdict, **{"other": "a", "reason": "One store"} | more)


def in_doubt(api):
    rows = api("decision.precedents", query="database orders reports SQL views")["precedents"]
    assert len(rows) >= 2
    return {short(row["memory_key"]): row["in_doubt"] for row in rows if row["in_doubt"]}


def raised(team, api, since):
    space = space_id("acme", api.identity["namespace"])
    return {(short(it.key), it.code) for it in team[0].read(space, ["graph"], lambda read: raised_by(read, since))}


def test_a_candidate_is_for_review_and_is_no_doubt(team, lead):
    assert queue(lead) == {"a": {("possible_conflict", "b→a")}, "b": {("possible_conflict", "a→b")}}
    assert queue(lead, conflicts="confirmed") == in_doubt(lead) == {}
    assert lead("decision.check", files=["a.py"])["governing"][0]["in_doubt"] == []
    assert raised(team, lead, 1) == set()


def test_a_confirmed_conflict_is_doubt_and_reaches_dependants(team, lead):
    before = settle(lead, "confirmed")["position"] - 2
    assert pairs(lead) == {"ba": "confirmed"}
    doubts = {"a": ["confirmed_conflict"], "b": ["confirmed_conflict"], "c": ["upstream_in_doubt"]}
    assert in_doubt(lead) == doubts
    assert raised(team, lead, before + 1) == {(key, code) for key, [code] in doubts.items()}
    assert queue(lead, conflicts="confirmed") == queue(lead)
    assert queue(lead, conflicts="none") == {"c": {("upstream_in_doubt", "b→a→c")}}
    assert pairs(lead, as_of=before) == {"ba": "candidate"}


def test_it_ends_with_either_side_and_returns_with_it(lead):
    settle(lead, "confirmed")
    confirmed = queue(lead)
    lead("memory.delete", memory_key="b")
    assert queue(lead) == pairs(lead) == in_doubt(lead) == {}
    lead("decision.revert", memory_key="b", reason="Deleted by mistake")
    assert queue(lead) == confirmed
    lead("decision.supersede", memory_key="a", supersedes=["b"])
    assert queue(lead) == pairs(lead) == {}


def test_reaffirming_one_side_of_a_confirmed_conflict_leaves_the_other_in_doubt(lead):
    settle(lead, "confirmed")
    lead("decision.reaffirm", memory_key="a")
    assert in_doubt(lead) == {"b": ["confirmed_conflict"]}


def test_the_last_verdict_stands_and_both_decisions_say_who_gave_it(lead):
    settle(lead, "confirmed")
    settle(lead, "dismissed", key="a", other="b", reason="Different orders")
    assert queue(lead) == pairs(lead) == {}
    [row] = judged(lead, status="dismissed")["conflicts"]
    assert (row["settled"]["agent"], row["settled"]["reason"]) == ("lead", "Different orders")
    for key, other in ("ab", "ba"):
        said = lead("decision.history", memory_key=key)["records"][0]["settled_conflicts"]
        assert [(short(it["other_key"]), it["confirmed"], it["agent"], it["reason"]) for it in said] == [
            (other, True, "lead", "One store"),
            (other, False, "lead", "Different orders"),
        ]


def test_a_dismissal_outlasts_a_correction_and_not_a_new_decision(lead):
    settle(lead, "dismissed")
    lead.record("a", agent="lead", scenario=ORDERS, outcome="Postgres", reasoning="Spelt right", corrects=True)
    assert pairs(lead) == {}
    lead.record("a", agent="lead", scenario=ORDERS, outcome="Oracle")
    assert pairs(lead) == {"ab": "candidate"}


def test_verdicts_survive_a_rebuild_even_where_no_model_raised_the_pair(team, lead):
    settle(lead, "dismissed")
    settle(lead, "confirmed", other="c")
    before, ledger, views = queue(lead), team[0], ["graph", "doubt", "conflicts"]
    for view in views:
        begin_rebuild(ledger.database, ledger.runner.views[view])
    finish_rebuilds(ledger.runner, views)
    assert pairs(lead, status="any") == {"ba": "dismissed", "cb": "confirmed"}
    assert queue(lead) == before


def test_a_proposer_cannot_settle_a_conflict_in_any_way(lead, bot):
    bot.refused("decision.settle", 403, memory_key="b", other="a", verdict="dismissed", reason="Fine")
    bot("decision.reaffirm", memory_key="b")
    bot.post("memory.link", from_key="a", to_key="b", relation="influenced")
    assert pairs(lead) == {"ba": "candidate"}
    bot.record("b", agent="bot", scenario=ORDERS, outcome="MongoDB", influenced_by=["a"])
    assert pairs(lead) == {"ba": "candidate"}
    settle(lead, "confirmed")
    bot("decision.reaffirm", memory_key="b")
    assert list(queue(lead)) == ["a", "c", "b"]


def test_a_verdict_is_refused_if_its_author_has_not_seen_the_latest(lead, bot):
    said = {"memory_key": "b", "other": "a", "verdict": "confirmed", "reason": "One store"}
    seen = judged(lead)["position"]
    after_verdict = settle(lead, "dismissed", seen=seen)["position"]
    lead.refused("decision.settle", 409, **said, seen=seen)
    bot.record("b", agent="bot", scenario=ORDERS, outcome="Oracle")
    lead.refused("decision.settle", 409, **said, seen=after_verdict)


def test_what_cannot_be_settled(lead):
    lead.record("case", agent="lead", one_off=True)
    said = {"memory_key": "b", "verdict": "confirmed", "reason": "One store"}
    for status, other in ((422, {}), (422, {"other": "b"}), (404, {"other": "nothing"}), (409, {"other": "case"})):
        lead.refused("decision.settle", status, **said, **other)
    lead.refused("decision.settle", 422, **said | {"other": "a", "reason": " "})


def test_redaction_takes_the_reason_and_the_pair(lead, people):
    settle(lead, "confirmed", reason="Dana said so")
    people["root"]("ledger.redact", memory_key="a", reason="Private")
    assert pairs(lead, status="any") == queue(lead, code="confirmed_conflict") == {}
    assert "Dana" not in str(lead("decision.history", memory_key="a"))


def test_a_decision_that_repeats_a_rejected_proposal(people, bot):
    lead = people["lead"]
    said = {"category": "c", "scenario": "How do we measure traffic?", "reasoning": "Funnels"}
    proposal = bot("decision.propose", memory_key="p", outcome="Use Mixpanel", **said)["proposal_id"]
    lead("decision.reject", proposal_id=proposal, reason="It tracks people")
    lead("decision.record", memory_key="m", outcome="Send events to Mixpanel", **said)
    [row] = judged(lead)["conflicts"]
    assert (name(row), row["rejected_proposal"]["reason"]) == ("m!", "It tracks people")
    settle(lead, "confirmed", key="m", other=None, proposal_id=proposal)
    assert queue(lead) == {"m": {("confirmed_conflict", "p→m")}}


def test_pairs_are_paged_once_each_and_filtered_by_either_side(lead):
    for key, other in ("ca", "cb"):
        settle(lead, "confirmed", key=key, other=other)
    for filters, expected in (({}, "ba ca cb"), ({"category": "STORAGE"}, "ba ca"), ({"memory_key": "b"}, "ba cb")):
        found, cursor = [], ""
        while cursor is not None:
            page = judged(lead, limit=1, cursor=cursor, **filters)
            [row], cursor = page["conflicts"], page["next_cursor"]
            found.append(name(row))
        assert found == expected.split()
