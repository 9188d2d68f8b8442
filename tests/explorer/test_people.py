"""A person's page: their cases, the evidence, and erasure."""

import pytest

from tests.conftest import Api
from tests.explorer.support import Visitor, listed, position


def record_cases(api):
    api.record("policy", outcome="Thirty days")
    api.record("ann-1", user_id="Ann", one_off=True, agent="bot", outcome="Deny the kettle", attributes={"no": "40417"})
    api.record("ann-1", agent="lead", outcome="Refund the kettle", attributes={"no": "40417"})
    api.record("bo-1", user_id="bo", one_off=True, agent="bot", outcome="Refund the lamp", attributes={"no": 40417})
    return api


@pytest.fixture
def cases(api):
    return record_cases(api)


def test_a_persons_page_has_their_cases_and_overrides_and_nobody_elses(cases, visitor):
    page = visitor.page("people", of_user_id=" ann ")
    assert page.response.url.path == visitor.at("people", "Ann")
    assert "Refund the kettle Override. bot had decided: Deny the kettle" in page.text
    assert "lamp" not in page.text
    assert "Thirty" not in page.text
    assert listed(visitor.page("cases", q="ANN")) == ["ann-1"]
    assert "ann-1 Ann" in visitor.page("cases").text
    assert "bot 0 ––– 1" in visitor.page("calibration").text
    visitor.page("people", "-", status=422)


@pytest.mark.parametrize(
    ("segments", "count", "absent"),
    [(("people", "Ann"), 2, "lamp"), (("decisions", "bo-1"), 1, "kettle"), (("cases",), 3, "Thirty")],
    ids=str,
)
def test_evidence_is_counted_before_it_is_downloaded(cases, visitor, segments, count, absent):
    counted = visitor.open(visitor.page(*segments).link("/evidence"))
    assert f"{count} record" in counted.text
    bundle = visitor.http.get(counted.link("format=jsonl")).text
    assert bundle.count('"role":"match"') == count
    assert absent not in bundle


def test_a_filter_that_matches_nothing_gives_no_bundle(cases, visitor):
    assert "nothing to download" in visitor.page("evidence", of_user_id="nobody", format="jsonl").text


def test_an_attribute_is_found_as_a_number_or_as_text(cases, visitor):
    assert listed(visitor.page("cases", where=" NO = 40417")) == ["bo-1", "ann-1"]


def test_erasure_shows_first_what_will_go(cases, visitor):
    head = position(cases)
    preview = visitor.open(visitor.page("people", "Ann").link("/erase/"))
    assert "2 events would lose their text Question ann-1" in preview.text
    assert position(cases) == head
    assert "The text of 2 events is erased." in visitor.send(preview, "/erase/", reason="Asked to").text
    pages = [("cases",), ("audit",), ("people", "Ann"), ("decisions", "ann-1")]
    assert not any("kettle" in visitor.page(*segments).text for segments in pages)
    assert "lamp" in visitor.page("people", "bo").text


def test_only_an_admin_erases_and_a_bound_token_sees_no_other_person(guarded):
    ledger, url = guarded
    secret = ledger.tokens.create("dev", "writer").secret
    record_cases(Api(url, secret, namespace="people")).record("hers", user_id="Ann", supersedes=["policy"])
    writer = Visitor(url, namespace="people").sign_in(secret)
    assert "Erase" not in writer.page("people", "Ann").text
    writer.page("erase", "Ann", status=403)
    assert writer.act("erase", "Ann", seen=5, reason="r").status_code == 403

    bo = Visitor(url, namespace="people").sign_in(ledger.tokens.create("dev", "writer", user_id="bo").secret)
    pages = [bo.page(*it) for it in [("cases",), ("audit",), ("people", "Ann"), ("decisions", "policy")]]
    assert not any("kettle" in page.text for page in pages)
    refused = bo.act("outcome", "policy", shown='["decision:ann-1"]', realized_outcome=" ")
    assert refused.status_code == 422
    assert "ann-1" not in refused.text


def test_a_persons_fact_stays_theirs_and_keeps_its_other_fields_when_it_is_updated(api, visitor):
    api("memory.set", memory_key="m", value="Likes tea", user_id="ann", confidence=0.4, valid_at="2020-01-01")
    visitor.send(visitor.page("memories", "m"), "/fact/", source="A call")
    [row, _] = api("memory.history", memory_key="m")["rows"]
    assert (row["source"], row["confidence"], row["valid_at"][:10]) == ("A call", 0.4, "2020-01-01")
    assert not api("memory.get", memory_key="m", user_id="bo")["found"]


def test_one_persons_case_cannot_replace_anothers(cases, visitor):
    refused = visitor.send(visitor.page("record", "ann-1"), "/record/", 409, outcome="Both", supersedes="bo-1")
    assert "holds a record for another person." in refused.text
    assert "expected_record_id" not in refused.text


def test_erasure_takes_a_verdict_on_a_persons_record_from_both_sides(api, visitor):
    api.record("hers", user_id="ann")
    api.record("shared")
    api("decision.settle", memory_key="hers", other="shared", verdict="dismissed", reason="She is unwell")
    api("ledger.erase", of_user_id="ann")
    assert "unwell" not in visitor.page("decisions", "shared").text + visitor.page("audit").text
