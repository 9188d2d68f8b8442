import pytest

from tests.api.steps import names
from tests.conftest import Api, running

QUESTION = {"category": "db", "scenario": "Which database?", "reasoning": "It fits", "agent": "bot"}


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def decision(api, key, **fields):
    return api("decision.get", memory_key=key, **fields)["decision"]


def propose(api, outcome="MongoDB", **fields):
    return api("decision.propose", **QUESTION | {"memory_key": "db", "outcome": outcome} | fields)["proposal_id"]


def test_a_proposal_retires_nothing_and_is_listed_beside_what_it_would_replace(api):
    api.record("db", outcome="Postgres")
    api.record("orm", premises=["db"])
    api.record("migrations", premises=["orm"])
    proposal = propose(api, files=["store/"])

    assert decision(api, "db")["outcome"] == "Postgres"
    assert api("decision.check", files=["store/a.py"])["governing"] == []
    assert api("decision.review")["items"] == []
    [row] = api("decision.proposals")["proposals"]
    assert (row["proposal_id"], row["outcome"], row["proposed_by"], row["moved"]) == (proposal, "MongoDB", "bot", False)
    assert [old["outcome"] for old in row["replaces"]] == ["Postgres"]
    assert names(row["affected"]) == ["orm", "migrations"]


def test_accepting_records_it_as_proposed_and_keeps_both_names(api):
    proposal = propose(api, alternatives=["Postgres"], attributes={"tier": "gold"}, confidence=0.7, user_id="ann")
    accepted = api("decision.accept", proposal_id=proposal, agent="lead")

    row = decision(api, "db")
    assert (row["record_id"], row["proposal_id"]) == (accepted["record_id"], proposal)
    assert (row["proposed_by"], row["accepted_by"], row["user_id"]) == ("bot", "lead", "ann")
    assert (row["alternatives"], row["attributes"], row["confidence"]) == (["Postgres"], {"tier": "gold"}, 0.7)
    assert api("decision.proposals")["proposals"] == []
    assert len(api("decision.proposals", as_of=1)["proposals"]) == 1
    api.refused("decision.accept", 409, proposal_id=proposal)


def test_accepting_is_refused_once_the_key_has_moved_unless_the_caller_saw_that(api):
    first = api.record("db", outcome="Postgres")["record_id"]
    proposal = propose(api)
    second = api.record("db", outcome="MySQL")["record_id"]

    assert api("decision.proposals")["proposals"][0]["moved"]
    api.refused("decision.accept", 409, proposal_id=proposal)
    api.refused("decision.accept", 409, proposal_id=proposal, expected_record_id=first)
    assert api("decision.accept", proposal_id=proposal, expected_record_id=second)["superseded_prior"]


def test_a_rejection_holds_against_the_same_proposal_again(api):
    proposal = propose(api)
    api("decision.reject", proposal_id=proposal, reason="No joins", agent="lead")

    again = api("decision.propose", **QUESTION, memory_key="db", outcome="MongoDB")
    assert (again["proposal_id"], again["status"], codes(again)) == (proposal, "rejected", ["still_rejected"])
    [row] = api("decision.proposals", status="rejected")["proposals"]
    assert (row["reason"], row["closed_by"]) == ("No joins", "lead")


def test_proposals_come_in_pages(api):
    made = [propose(api, outcome) for outcome in "abc"]
    first = api("decision.proposals", limit=2)
    second = api("decision.proposals", limit=2, cursor=first["next_cursor"])
    assert [row["proposal_id"] for row in first["proposals"] + second["proposals"]] == made
    assert second["next_cursor"] is None


def test_a_revert_brings_back_the_earlier_record_with_its_outcomes_and_ends_the_doubt(api):
    first = api.record("db", outcome="Postgres")["record_id"]
    api("decision.outcome", memory_key="db", realized_outcome="Fast", success=True, metrics={"p99": 4})
    api.record("orm", premises=["db"])
    api.record("db", outcome="MongoDB")
    assert names(api("decision.review")["items"]) == ["orm"]

    assert api("decision.revert", memory_key="db", reason="A mistake")["restores"] == first
    row = decision(api, "db")
    assert (row["outcome"], row["status"], row["success"], row["metrics"]) == ("Postgres", "active", True, {"p99": 4})
    history = api("decision.history", memory_key="db")["records"]
    assert [(it["outcome"], it["revert_reason"]) for it in history] == [
        ("Postgres", "A mistake"),
        ("MongoDB", ""),
        ("Postgres", ""),
    ]
    assert not api("decision.get", memory_key="orm")["premises"][0]["changed"]
    assert api("decision.review")["items"] == []


def test_two_decisions_cannot_supersede_each_other_and_a_revert_revives_one(api):
    api.record("a")
    api.record("b")
    api("decision.supersede", memory_key="a", supersedes=["b"])
    api.refused("decision.supersede", 409, memory_key="b", supersedes=["a"])

    assert codes(api("decision.revert", memory_key="b", reason="Both hold")) == ["successor_stands"]
    assert names(api("decision.list")["decisions"]) == ["b", "a"]
    api.refused("decision.revert", 409, memory_key="a", reason="There is nothing before it")


def test_a_batch_reverts_a_key_once(api):
    api.record("a")
    api.record("a", outcome="No")
    results = api("ledger.batch", operations=[{"op": "decision.revert", "memory_key": "a", "reason": "Undo"}] * 2)
    assert [result.get("status") for result in results["results"]] == [None, 422]


def test_an_amendment_keeps_the_record_its_outcome_and_its_dependants(api):
    made = api.record("db", files=["old/"], tags=["one"], review_by="2099-01-01")
    api("decision.outcome", memory_key="db", realized_outcome="Fast")
    before = api.record("orm", premises=["db"])["position"]

    assert api("decision.amend", memory_key="db", files=["new/"], review_by="")["changed"] == ["files", "review_by"]
    row = decision(api, "db")
    assert (row["record_id"], row["realized_outcome"]) == (made["record_id"], "Fast")
    assert (row["files"], row["review_by"], row["tags"][-1]) == (["new/"], None, "one")
    assert api("decision.review")["items"] == []
    for path, as_of, governed in [("new/a", None, 1), ("old/a", None, 0), ("new/a", before, 0), ("old/a", before, 1)]:
        assert len(api("decision.check", files=[path], as_of=as_of)["governing"]) == governed
    [amendment] = api("decision.history", memory_key="db")["records"][0]["amendments"]
    assert amendment["changes"] == {"files": ["new/"], "review_by": None}
    assert not api.record("db", files=["old/"], tags=["one"], review_by="2099-01-01")["created"]


def test_an_amendment_of_anything_else_is_refused(api):
    api.record("db")
    assert "outcome cannot be amended" in api.refused("decision.amend", 422, memory_key="db", outcome="No")["message"]
    api.refused("decision.amend", 422, memory_key="db")


@pytest.fixture(scope="module")
def team(new_settings):
    with running(new_settings()) as (ledger, api):
        roles = {"lead": "writer", "bot": "proposer"}
        secrets = {name: ledger.tokens.create("acme", role, agent=name).secret for name, role in roles.items()}
        yield api.url, secrets


@pytest.fixture
def lead_and_bot(team, request):
    url, secrets = team
    return [Api(url, secrets[name], namespace=request.node.name, agent=name) for name in ("lead", "bot")]


def test_a_proposer_settles_new_questions_and_only_proposes_over_another_maker(lead_and_bot):
    lead, bot = lead_and_bot
    assert bot.record("own", agent="bot")["created"]
    assert bot.record("own", agent="bot", outcome="No")["superseded_prior"]
    lead.record("db", agent="lead", outcome="Postgres")

    for attempt in ({"memory_key": "db"}, {"memory_key": "other", "supersedes": ["db"]}):
        answer = bot("decision.record", **QUESTION, **attempt, outcome="MongoDB")
        assert (answer["created"], codes(answer)) == (False, ["became_proposal"])
    assert decision(lead, "db")["status"] == "active"
    bot("decision.withdraw", proposal_id=answer["proposal_id"])
    assert len(lead("decision.proposals")["proposals"]) == 1


def test_a_proposer_cannot_touch_what_is_anothers_and_an_accepted_decision_is(lead_and_bot):
    lead, bot = lead_and_bot
    theirs, proposal = propose(lead, "MySQL", agent="lead"), propose(bot)
    bot.refused("decision.withdraw", 403, proposal_id=theirs)
    bot.refused("decision.accept", 403, proposal_id=proposal)
    bot.refused("decision.reject", 403, proposal_id=theirs, reason="No")
    lead("decision.accept", proposal_id=proposal)

    bot.record("own", agent="bot")
    bot.refused("decision.supersede", 403, memory_key="own", supersedes=["db"])
    for op in ("decision.revert", "decision.amend", "decision.reaffirm", "memory.delete"):
        bot.refused(op, 403, memory_key="db", **{"tags": ["mine"]} if op == "decision.amend" else {"reason": "Mine"})
    assert bot.record("db", agent="bot")["proposal_id"]


@pytest.mark.parametrize("claim", [{"producer": "human"}, {"grade": "verified"}, {"decision_maker": "Ann"}])
def test_a_proposer_cannot_claim_that_a_person_decided(lead_and_bot, claim):
    for op in ("decision.record", "decision.propose"):
        lead_and_bot[1].refused(op, 403, **QUESTION, outcome="Yes", **claim)
