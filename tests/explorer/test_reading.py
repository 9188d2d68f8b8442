"""Pages say what is so, and what they hold can be found."""

import csv
import io
import re

import pytest

from decisis.api.explorer.labels import hundredths, percent
from decisis.domain.keys import space_id
from decisis.store.webhooks import SetAside, Webhooks
from tests.conftest import Api, running
from tests.explorer.support import Visitor, listed


def test_every_kind_of_link_is_shown(api, visitor):
    for key in ("svc", "db", "topic"):
        api("memory.set", memory_key=key, value=f"The {key}")
    edge = api("memory.link", from_key="svc", to_key="db", relation="depends_on")["edge_id"]
    api.record("old", scenario="Old question")
    api.record("d", scenario="New question", subject="topic", premises=[edge], supersedes=["old"])
    api.record("d", scenario="New question", subject="topic", premises=[edge], outcome="Again")
    for section, key, said in [
        ("memories", "svc", "This depends on The db"),
        ("memories", "db", "The svc depends on this"),
        ("memories", "topic", "New question is about this"),
        ("memories", edge, "New question rests on this"),
        ("decisions", "d", "This superseded Old question"),
    ]:
        text = visitor.page(section, key).text
        assert said in text
        assert "Nothing is linked" not in text
    api("memory.link", from_key="svc", to_key="db", relation="depends_on", tombstone=True)
    assert "Nothing is linked to it" in visitor.page("memories", "svc").text


def test_a_revived_decision_is_not_drawn_as_superseded(api, visitor):
    api.record("x")
    api.record("y", supersedes=["x"])
    api("decision.revert", memory_key="x", reason="Needed")
    page = visitor.page("decisions", "y")
    assert page.values("path", "data-tail") == []
    assert "in force again" in page.text


def test_a_redacted_record_is_compared_with_nothing(api, visitor):
    ids = [api.record("a", outcome=outcome)["record_id"] for outcome in ("One", "Two", "Three")]
    api("ledger.redact", record_id=ids[1], reason="Asked to")
    page = visitor.page("decisions", "a")
    assert "Redacted." in page.text
    assert not any(tag in ("ins", "del") for tag, _ in page.tags)
    api("ledger.redact", memory_key="a", reason="Asked to")
    assert visitor.page("decisions", "a").text.count("Redacted.") == 3


def test_calibration_counts_a_redacted_record_for_its_agent_and_shows_its_filter(api, visitor):
    for key, success in (("a", True), ("b", False)):
        api.record(key, confidence=0.9, category="ops")
        api("decision.outcome", memory_key=key, realized_outcome="Known", success=success)
    api("ledger.redact", memory_key="b", reason="Asked to")
    page = visitor.page("calibration", category="ops")
    assert "tester 2 records" in page.text
    assert page.forms[-1][1]["category"] == "ops"
    assert [percent(0.125), percent(0.135), hundredths(0.125), hundredths(0.005)] == ["13%", "14%", "0.13", "0.01"]


def test_a_records_displayed_time_leads_to_that_record(api, visitor):
    api.record("a", outcome="The answer")
    shown = re.search(r"Recorded(\S+ \S+ UTC)", visitor.page("decisions", "a").text)[1]
    for as_of in (shown, shown.removesuffix(" UTC").replace(" ", "T")):
        assert "The answer" in visitor.page("decisions", "a", as_of=as_of).text


def test_an_old_record_is_shown_with_its_outcomes(example):
    text = example.open(example.page("decisions", "queue").link("#bring-back")).text.partition("Bring it back")[0]
    assert "polled every 5 seconds" in text
    assert "some customers paid twice" in text
    assert "LISTEN" not in text


def test_counts_agree_and_filters_take_any_letter_case(api, visitor):
    for key, category in (("a", "infra"), ("b", "Infra"), ("c", "infra"), ("d", "infra")):
        api.record(key, category=category, decision_maker="Ann", tags=["Net"], scenario=f"Which {key} gateway?")
    api.record("e", category="other", supersedes=["d"])
    page = visitor.page(category="INFRA", decision_maker="ann", tag="net")
    assert "Category Anyinfra (3) Status" in page.text
    assert "3 decisions, the last" in page.text
    assert {"Ann", "Net"} <= set(page.values("option", "value"))
    assert listed(visitor.open(visitor.at(status="superseded", q="Which d gateway?"))) == ["d"]
    [tag] = [href for href in visitor.page("decisions", "d").values("a", "href") if "tag=" in href]
    assert "d" in listed(visitor.open(tag))


def test_a_key_or_a_number_finds_its_decision(api, visitor):
    for number in ("0008", "0572", "0057"):
        api.record(f"pep-{number}", scenario="A change to the language")
    assert [listed(visitor.page(q=q))[0] for q in ("pep-0572", "PEP 572", "PEP 8")] == ["pep-0572"] * 2 + ["pep-0008"]


def test_cases_are_filtered_by_their_attributes_and_downloaded(example):
    assert "refund-4127" not in listed(example.page())
    page = example.page("cases", where="amount >= 300; region=eu")
    assert listed(page) == ["refund-4140", "refund-4127"]
    assert "620" in page.text
    [link] = [href for href in page.values("a", "href") if "/download" in href]
    rows = list(csv.DictReader(io.StringIO(example.http.get(link).content.decode("utf-8-sig"))))
    assert [row["memory_key"] for row in rows] == ["decision:refund-4127", "decision:refund-4140"]
    [gold] = [href for href in example.page("decisions", "refund-4127").values("a", "href") if "gold" in href]
    assert listed(example.open(gold)) == ["refund-4127"]
    for section in ("cases", "calibration", "evidence"):
        refused = example.page(section, where="gold", status=422)
        assert "should read like tier=gold" in refused.text
        assert refused.forms[-1].fields["where"] == "gold"


def test_the_log_is_filtered_by_key_agent_and_day(api, visitor):
    api.record("a", agent="ann")
    api.record("b", agent='bö "b"')
    api("memory.link", from_key="b", to_key="a", relation="caused", agent="ann")
    today = api("ledger.events")["events"][0]["at"][:10]

    def positions(**query):
        links = visitor.page("audit", **query).values("a", "href")
        return [int(href.partition("=")[2]) for href in links if href.startswith(visitor.at() + "?as_of=")]

    assert positions(key="a") == [1, 3]
    assert positions(agent=" ANN ") == [3, 1]
    assert positions(agent='bö "b"', key="b", since=today) == [2]
    assert positions(until=today)[-1] == 1
    assert positions(until="2001-01-01") == positions(agent="an") == []


def test_the_audit_page_outlasts_its_signing_key(new_settings):
    settings = new_settings()
    with running(settings) as (_, api):
        api.record("a")
        api("ledger.checkpoint")
    (settings.data_dir / "signing.key").unlink()
    with running(settings) as (_, api):
        api.record("b")
        text = Visitor(api.url, namespace="local").page("audit").text
    assert "No checkpoint can be signed" in text
    assert "DecisionRecorded decision:b" in text


@pytest.mark.parametrize("form", ["jsonl", "html"])
def test_evidence_holds_one_persons_case_and_no_other(example, form):
    response = example.http.get(example.at("evidence", of_user_id="customer-311", format=form))
    assert response.headers["content-disposition"].startswith("attachment")
    assert "cracked screen" in response.text
    assert "after 70 days" not in response.text


def test_a_page_counts_once_against_a_rate_limit(new_settings):
    with running(new_settings(rate_limit=0.001)) as (ledger, api):
        api.record("a")
        visitor = Visitor(api.url, namespace="local").sign_in(ledger.tokens.create("dev", "viewer").secret)
        assert "Question a" in visitor.page("decisions", "a").text
        assert "The ledger is busy" in visitor.page("decisions", "a", status=429).text


def test_filters_forgive_spaces_and_letter_case_and_use_the_date_that_rows_show(api, visitor):
    api.record("a", agent="Bot", category="ops", tags=["net"], valid_at="2019-05-05", confidence=0.5)
    api.record("b")
    api("decision.outcome", memory_key="a", realized_outcome="Fine", success=True)
    assert listed(visitor.page(agent="bot ", category="ops ", tag=" net")) == ["a"]
    assert "valid_until" in visitor.page().forms[-1].fields
    assert listed(visitor.page(valid_until="2019-05-05")) == ["a"]
    assert "tag=net" in visitor.page("calibration", tag="net").link("decision_maker=Bot")


def test_a_tokens_name_finds_its_events(guarded):
    ledger, url = guarded
    secret = ledger.tokens.create("dev", "writer", name="Deploy").secret
    Api(url, secret, namespace="tokens").record("a")
    assert (
        "tester (token Deploy)" in Visitor(url, namespace="tokens").sign_in(secret).page("audit", agent="deploy").text
    )


def test_a_list_goes_back_as_it_went_forward_and_loses_nothing_that_is_decided_again(api, visitor):
    said = {"op": "decision.record", "agent": "a", "category": "c", "scenario": "s", "reasoning": "r", "outcome": "o"}
    keys = [f"k{n}" for n in range(25 * 23)]
    api("ledger.batch", operations=[said | {"memory_key": key} for key in keys])
    pages = [visitor.page()]
    api.record("k0")
    while pages[-1].next_page:
        pages.append(visitor.open(pages[-1].next_page))
    assert [key for page in pages for key in listed(page)] == keys[::-1]
    page = pages[-1]
    for earlier in pages[-2:0:-1]:
        page = visitor.open(page.previous_page)
        assert listed(page) == listed(earlier)


def test_a_search_names_a_match_that_is_no_longer_in_force(api, visitor):
    api.record("adr-0007", scenario="Which proxy?")
    api.record("adr-0009", supersedes=["adr-0007"])
    assert "Superseded, and so not listed: Which proxy?" in visitor.page(q="ADR 7").text
    assert "nearest decisions follow" not in visitor.page(q="zebra", category="none").text


def test_doubt_shows_in_the_list_and_in_the_chain(example):
    assert example.page(category="payments").text.count("in doubt") == 2
    assert "in doubt" in example.page("decisions", "queue").text.partition("← Causes")[2]


def test_the_audit_page_lists_webhook_messages_that_were_set_aside(own):
    ledger, api = own
    api.record("a")
    webhooks = Webhooks(ledger.database)
    webhook = webhooks.add("http://127.0.0.1:1/", ["decision.recorded"], "dev", "local")
    webhooks.set_aside(SetAside(webhook.webhook_id, space_id("dev", "local"), 1, "decision.recorded", "HTTP 400"))
    assert "decision.recorded, for event 1 HTTP 400" in Visitor(api.url, namespace="local").page("audit").text
