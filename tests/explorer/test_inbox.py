"""The review inbox, through the forms that its pages really hold."""

import pytest

from tests.conftest import Api, eventually
from tests.explorer.support import HOSTILE, Visitor

CHANGED = "someone changed this while your page was open"
RETRIES = {"category": "jobs", "scenario": "How many times should a failed job be retried?"}


def decision(api, key):
    return api("decision.get", memory_key=key)["decision"]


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
    assert "A proposal would replace it." in visitor.page("decisions", "a").text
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
    assert "was rejected already" in visitor.send(page, "/accept/", 409).text
    page = visitor.page("decisions", "new")
    assert "rejected by explorer. Too slow" in page.text
    assert HOSTILE in page.text


def test_picking_one_side_of_a_conflict_retires_the_other(api, visitor, conflict):
    assert conflict.text.count("Retry 3 times") == conflict.text.count("Retry 5 times") == 1
    assert "Retry 3 times" in visitor.page("decisions", "five").text
    assert "Nothing to review" in visitor.send(conflict, "/pick/decision:three").text
    assert [decision(api, key)["status"] for key in ("three", "five")] == ["active", "superseded"]
    visitor.send(conflict, "/pick/decision:five", 409)


def test_keeping_both(api, visitor, conflict):
    assert "Nothing to review" in visitor.send(conflict, "/keep-both/", note="Two queues").text
    assert [decision(api, key)["status"] for key in ("three", "five")] == ["active", "active"]


def test_a_conflict_is_not_settled_on_a_side_that_has_changed(api, visitor, conflict):
    head = api.record("three", **RETRIES, outcome="Retry 4 times", agent="ann")["position"]
    for path in ("/pick/decision:three", "/pick/decision:five", "/keep-both/"):
        assert CHANGED in visitor.send(conflict, path, 409).text
    assert api("views.status")["position"] == head


def test_a_decision_that_repeats_a_rejected_proposal_is_shown_beside_it(api, visitor):
    api("decision.reject", proposal_id=propose(api, "idea", "Retry with tenacity"), reason="It hides outages")
    api.record("d", **RETRIES, outcome="Retry with tenacity")
    eventually(lambda: doubts(api))
    page = visitor.page("review")
    assert page.text.index("It hides outages") < page.text.index("In force")
    assert "Nothing to review" in visitor.send(page, "/reaffirm/").text


def test_reaffirming_clears_only_what_was_shown(api, visitor):
    for key in "xyz":
        api("memory.set", memory_key=key, value=f"Fact {key}")
    api.record("d", premises=["x", "y", "z"])
    api("memory.delete", memory_key="x", reason="Untrue")
    api("memory.set", memory_key="y", value="Another")
    page = visitor.page("review", code="premise_deleted")
    assert "It rests on “Fact x”, which was deleted. The reason given: Untrue" in page.text
    api("memory.delete", memory_key="z")
    visitor.send(page, "/reaffirm/")
    assert doubts(api) == {("decision:d", "premise_changed", "y"), ("decision:d", "premise_deleted", "z")}


def test_doubt_from_upstream_names_its_source(example):
    assert "in doubt because “The payment provider delivers each webhook exactly once.” was deleted" in (
        example.page("review").text
    )


def test_too_early_to_say_asks_for_the_next_date(api, visitor):
    api.record("a", review_by="2020-01-01")
    page = visitor.page("review")
    assert "pick the next one" in visitor.send(page, "/outcome/", 422, realized_outcome="No data").text
    after = visitor.send(page, "/outcome/", realized_outcome="No data", review_by="2021-01-01")
    assert "passed its review date with no outcome (2021-01-01)" in after.text
    assert "Nothing to review" in visitor.send(after, "/outcome/", realized_outcome="Wait", review_by="2999-01-01").text
    assert "Too early to say. No data" in visitor.page("decisions", "a").text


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
    [back] = [attrs["href"] for _, attrs in after.tags if attrs.get("rel") == "prev"]
    assert visitor.open(back).form("/reaffirm/decision:k20")


@pytest.mark.parametrize("token", [{"name": "ann"}, {"user_id": "ann"}], ids=str)
def test_a_person_is_credited_by_their_token(guarded, token):
    ledger, url = guarded
    secret = ledger.tokens.create("dev", "writer", **token).secret
    api, visitor = Api(url, secret, namespace=str(token)), Visitor(url, namespace=str(token)).sign_in(secret)
    api.record("a")
    assert "Still ann," in visitor.send(visitor.page("decisions", "a"), "/reaffirm/", note="Still").text


def test_a_proposer_may_propose_and_withdraw_but_not_decide(guarded):
    ledger, url = guarded
    api = Api(url, ledger.tokens.create("dev", "writer").secret, namespace="proposing")
    api.record("a", outcome="Never")
    visitor = Visitor(url, namespace="proposing").sign_in(ledger.tokens.create("dev", "proposer", agent="bot").secret)
    page = visitor.send(visitor.page("record", "a"), "/record/", outcome="Always")
    assert "waits in the review inbox" in page.text
    assert not any("/accept/" in action for action in page.post_actions)
    assert "withdrawn" in visitor.send(page, "/withdraw/").text
    assert decision(api, "a")["outcome"] == "Never"
    assert "your token opens only the org 'dev'" in visitor.open("/ui/other/example", 403).text
