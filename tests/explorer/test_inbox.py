"""The review inbox, through the forms that its pages really hold."""

import re

import pytest

from tests.conftest import Api, eventually
from tests.explorer.support import CHANGED, HOSTILE, Visitor, decision, position

RETRIES = {"category": "jobs", "scenario": "How many times should a failed job be retried?"}


def doubts(api):
    items = api("decision.review")["items"]
    return {(item["memory_key"], reason["code"], reason["premise"]) for item in items for reason in item["reasons"]}


def propose(api, key, outcome, **fields):
    said = RETRIES | {"memory_key": key, "outcome": outcome, "reasoning": "Outages are long", "agent": "bot"}
    return api("decision.propose", **said | fields)["proposal_id"]


@pytest.fixture
def conflict(api, visitor):
    api.record("three", **RETRIES, outcome="Retry 3 times", agent="ann")
    api.record("five", **RETRIES, outcome="Retry 5 times", agent="bo")
    eventually(lambda: doubts(api))
    return visitor.page("review")


def test_a_proposal_is_shown_against_what_it_replaces_and_accepted(api, visitor):
    api.record("a", **RETRIES, outcome="Never")
    api.record("b", scenario="When to alert?", caused_by=["a"])
    propose(api, "a", "For a day")
    page = visitor.page("review")
    assert page.text.index("For a day") < page.text.index("Would replace") < page.text.index("Never")
    assert "what rests on that: When to alert?" in page.text
    assert "A proposal would change it." in visitor.page("decisions", "a").text
    after = visitor.send(page, "/accept/")
    assert "The proposal is accepted" in after.text
    assert after.response.url.path == visitor.at("review")
    assert "The proposal is accepted" not in visitor.page("review").text
    row = decision(api, "a")
    assert (row["outcome"], row["proposed_by"], row["accepted_by"]) == ("For a day", "bot", "explorer")


def test_accepting_is_refused_until_the_person_has_seen_the_present_record(api, visitor):
    api.record("a", outcome="Never")
    propose(api, "a", "For a day")
    page = visitor.page("review")
    api.record("a", outcome="Twice")
    assert CHANGED in visitor.send(page, "/accept/", 409).text
    page = visitor.page("review")
    assert "has changed since it was proposed" in page.text
    visitor.send(page, "/accept/")
    assert decision(api, "a")["outcome"] == "For a day"


def test_a_rejected_proposal_keeps_its_reason_on_a_page(api, visitor):
    propose(api, "new", HOSTILE)
    page = visitor.page("review")
    assert "The reason must not be blank" in visitor.send(page, "/reject/", 422, reason=" ").text
    assert "Nothing to review" in visitor.send(page, "/reject/", reason="Too slow").text
    assert "Proposal rejected by explorer" in visitor.send(page, "/accept/", 409).text
    page = visitor.page("decisions", "new")
    assert "rejected by explorer. Too slow" in page.text
    assert HOSTILE in page.text


@pytest.mark.conflict_model
def test_picking_one_side_of_a_conflict_retires_the_other_and_both_pages_say_why(api, visitor, conflict):
    assert conflict.text.count("Retry 3 times") == conflict.text.count("Retry 5 times") == 1
    api.record("alerts", scenario="When to alert?", caused_by=["five"])
    page = visitor.page("review")
    assert "will come up for review: When to alert?" in page.text
    head = position(api)
    visitor.send(page, "/pick/decision:three", 422, reason=" ")
    assert position(api) == head
    visitor.send(page, "/pick/decision:three", reason="Five hides outages")
    assert [decision(api, key)["status"] for key in ("three", "five")] == ["active", "superseded"]
    assert doubts(api) == {("decision:alerts", "premise_superseded", "decision:five")}
    for key in ("three", "five"):
        assert re.search(r"Conflict settled by explorer .* Five hides outages", visitor.page("decisions", key).text)


@pytest.mark.conflict_model
def test_a_conflict_outlasts_a_reaffirmation_and_a_confirmation_but_not_a_dismissal(api, visitor, conflict):
    assert "is still open" in visitor.send(visitor.page("decisions", "five"), "/reaffirm/").text
    page = visitor.send(visitor.page("review"), "/confirm/", reason="One queue")
    assert "Confirmed by explorer" in page.text
    assert "1 conflict, 0 decisions in doubt" in page.text
    assert "in doubt" in visitor.page().text
    assert "Nothing to review" in visitor.send(page, "/keep-both/", reason="Two queues").text
    assert [decision(api, key)["status"] for key in ("three", "five")] == ["active", "active"]


@pytest.mark.conflict_model
def test_a_pick_does_not_undo_a_colleagues_keep_both(api, visitor, conflict):
    visitor.send(visitor.page("review"), "/keep-both/", reason="Two queues")
    refused = visitor.send(conflict, "/pick/decision:three", 409, reason="Mine")
    assert re.search("Conflict settled by explorer .* Two queues .* What you wrote.* Mine", refused.text)
    assert decision(api, "five")["status"] == "active"


@pytest.mark.conflict_model
def test_a_decision_that_repeats_a_rejected_proposal_is_shown_beside_it(api, visitor):
    api("decision.reject", proposal_id=propose(api, "idea", "Retry with tenacity"), reason="It hides outages")
    api.record("d", **RETRIES, outcome="Retry with tenacity")
    eventually(lambda: doubts(api))
    page = visitor.page("review")
    assert page.text.index("It hides outages") < page.text.index("In force")
    assert "Nothing to review" in visitor.send(page, "/keep-both/", reason="It logs now").text


def test_each_tray_pages_by_its_own_items(api, visitor):
    said = {"agent": "a", "scenario": "s", "reasoning": "r", "outcome": "o"}
    api("memory.set", memory_key="x", value="Fact")
    keys = [f"k{n}" for n in range(44)]
    writes = [said | {"op": "decision.record", "memory_key": key, "category": "old"} for key in keys]
    writes += [
        {"op": "decision.settle", "memory_key": one, "other": other, "verdict": "confirmed", "reason": "r"}
        for one, other in zip(keys[::2], keys[1::2], strict=True)
    ]
    writes += [said | {"op": "decision.propose", "memory_key": f"p{n}", "category": "old"} for n in range(21)]
    api("ledger.batch", operations=writes)
    api.record("last", premises=["x"], category="New")
    propose(api, "idea", "Late", category="New")
    api("memory.delete", memory_key="x")
    assert "20 proposals on this page, 20 conflicts on this page, 1 decision in doubt" in visitor.page("review").text
    first = visitor.page("review", show="conflicts")
    pairs = [it for page in (first, visitor.open(first.next_page)) for it in page.post_actions if "/keep-both/" in it]
    assert [it.partition("?")[0].rpartition(":")[2] for it in pairs] == keys[1::2]
    assert "1 proposal, 0 conflicts, 1 decision in doubt" in visitor.page("review", category=" new ").text


def test_a_proposals_card_shows_all_that_bears_on_it(api, visitor):
    api("memory.set", memory_key="x", value="The load is low")
    api.record("a", **RETRIES, repo="shop", tags=["old"], files=["a/"], rules=[{"package": "celery"}])
    api.record("target")
    api("decision.reject", proposal_id=propose(api, "a", "Forever"), reason="It hides outages")
    said = {"repo": "till", "category": "ops", "decision_maker": "Cy", "review_by": "2999-01-01", "tags": ["new"]}
    propose(api, "a", "For a day", **said, files=["b/"], premises=["x"], supersedes=["target"])
    api("memory.delete", memory_key="x")
    page = visitor.page("review")
    for old, new in [("shop", "till"), ("jobs", "ops"), ("tester", "Cy"), ("old", "new"), ("a/", "b/")]:
        assert f"<del>{old}</del><ins>{new}</ins>" in page.response.text
    assert "<ins>2999-01-01" in page.response.text
    assert "celery" not in page.text  # it was left out, so it stays
    assert "rejected an earlier proposal, “Forever”: It hides outages" in page.text
    assert "The load is low retired" in page.text
    assert not any("/accept/" in action for action in page.post_actions)
    assert "For a day" in visitor.page("decisions", "target").text


def test_a_proposed_rule_says_what_it_would_hit(api, visitor):
    api.record("a", outcome="Stays")
    trials = [{"lines": 3, "stopped": 2, "commits": 200}]
    propose(api, "a", "A rule", amends=True, rules=[{"text": "print", "files": ["src/"]}], trials=trials)
    page = visitor.page("review")
    assert (
        "text: print · in src/ In its proposer's checkout, this rule hits 3 lines, and would have stopped 2"
        in page.text
    )
    visitor.send(page, "/accept/")
    assert "must not add text: print · in src/" in visitor.page("decisions", "a").text
    assert decision(api, "a")["outcome"] == "Stays"


def test_a_changed_premise_is_quoted_as_it_was_and_as_it_is(api, visitor):
    api("memory.set", memory_key="limit", value="50")
    api.record("d", premises=["limit"])
    api("memory.set", memory_key="limit", value="5000")
    assert "It rested on “50”, which is now “5000”." in visitor.page("review").text


def test_an_overturned_decision_is_shown_and_can_be_brought_back(api, visitor):
    api.record("a", outcome="Postgres", agent="ann")
    api.record("a", outcome="Mongo", agent="bot")
    page = visitor.page("review")
    assert "what ann had decided: “Postgres”" in page.text
    visitor.send(visitor.open(page.link("#bring-back")), "/revert/", reason="Not asked for")
    assert decision(api, "a")["outcome"] == "Postgres"


def test_reaffirming_clears_only_what_was_shown(api, visitor):
    for key in "xyz":
        api("memory.set", memory_key=key, value=f"Fact {key}")
    api.record("d", premises=["x", "y", "z"])
    api("memory.delete", memory_key="x", reason="Untrue")
    api("memory.set", memory_key="y", value="Another")
    page = visitor.page("review", code="premise_deleted")
    assert "It rests on “Fact x”, which was retired. The reason given: Untrue" in page.text
    api("memory.delete", memory_key="z")
    visitor.send(page, "/reaffirm/")
    assert doubts(api) == {("decision:d", "premise_changed", "y"), ("decision:d", "premise_deleted", "z")}


def test_doubt_from_upstream_names_its_source(example):
    assert "in doubt because “The payment provider delivers each webhook exactly once.” was retired" in (
        example.page("review").text
    )


def test_too_early_to_say_asks_for_the_next_date(api, visitor):
    api.record("a", review_by="2020-01-01")
    page = visitor.page("review")
    too_early = {"success": "later", "realized_outcome": "No data"}
    for wrong in ({}, {"review_by": "2021-01-01"}, {"review_by": "2999-01-01", "realized_outcome": "x" * 200_000}):
        visitor.send(page, "/outcome/", 422, **too_early | wrong)
        assert position(api) == 1
    assert "Nothing to review" in visitor.send(page, "/outcome/", **too_early, review_by="2999-01-01").text
    assert "Too early to say. No data" in visitor.page("decisions", "a").text
    assert decision(api, "a")["realized_outcome"] == ""


def test_a_failed_decision_can_be_retired_from_the_inbox(api, visitor):
    api("memory.set", memory_key="x", value="Fact")
    api.record("d", premises=["x"])
    api("memory.delete", memory_key="x")
    page = visitor.send(visitor.page("review"), "/outcome/", realized_outcome="Broke", success="false")
    assert any("/record/decision:d" in href for href in page.values("a", "href"))
    assert "Nothing to review" in visitor.send(page, "/retire/", reason="It failed").text
    assert decision(api, "d")["retired_reason"] == "It failed"


def test_a_filter_that_hides_everything_says_so(example):
    text = example.page("review", category="none").text
    assert "The filter hides" in text
    assert "Nothing to review" not in text


def test_a_form_returns_to_its_page_as_it_is_now(api, visitor):
    api("memory.set", memory_key="x", value="Fact")
    said = {"op": "decision.record", "agent": "a", "sparse": True, "category": "", "scenario": "", "outcome": ""}
    cases = [said | {"memory_key": f"k{n}", "reasoning": "Because", "premises": ["x"]} for n in range(42)]
    api("ledger.batch", operations=[*cases, {"op": "memory.delete", "memory_key": "x"}])
    second = visitor.open(visitor.page("review", show="doubt").next_page)
    after = visitor.send(visitor.open(second.next_page), "/reaffirm/decision:k40")
    assert "1 decision in doubt on this page" in after.text
    assert after.form("/reaffirm/decision:k41")
    assert visitor.open(after.previous_page).form("/reaffirm/decision:k20")


@pytest.mark.parametrize("token", [{"name": "ann"}, {"user_id": "ann"}], ids=str)
def test_a_person_is_credited_by_their_token(guarded, token):
    ledger, url = guarded
    secret = ledger.tokens.create("dev", "writer", **token).secret
    api, visitor = Api(url, secret, namespace=str(token)), Visitor(url, namespace=str(token)).sign_in(secret)
    api.record("a")
    assert "Reaffirmed by ann" in visitor.send(visitor.page("decisions", "a"), "/reaffirm/", note="Still").text


def test_a_proposer_may_propose_and_withdraw_but_not_decide(guarded):
    ledger, url = guarded
    api = Api(url, ledger.tokens.create("dev", "writer").secret, namespace="proposing")
    api.record("a", outcome="Never", review_by="2999-01-01")
    visitor = Visitor(url, namespace="proposing").sign_in(ledger.tokens.create("dev", "proposer", agent="bot").secret)
    page = visitor.send(visitor.page("record", "a"), "/record/", outcome="Always")
    assert "waits in the review inbox" in page.text
    assert "Too early" not in page.text
    assert not any("/accept/" in action for action in page.post_actions)
    assert "withdrawn" in visitor.send(page, "/withdraw/").text
    assert decision(api, "a")["outcome"] == "Never"
    assert "your token opens only the org 'dev'" in visitor.open("/ui/other/example", 403).text
