"""What check and a checked write say that something goes against, with the real models."""

from dataclasses import replace

import pytest

from tests.conftest import running

pytestmark = pytest.mark.conflict_model


def against(answer):
    return [(row["memory_key"].removeprefix("decision:"), row["kind"], row["words"]) for row in answer["goes_against"]]


def record_retries(api, key="retries", **more):
    said = {"scenario": "How should the payment client handle failed calls?", "outcome": "No retries; fail fast"}
    return api.record(key, **said, **({"reasoning": "A retry can bill twice", "alternatives": ["tenacity"]} | more))


@pytest.fixture(scope="module")
def shop(judging):
    api = judging[1].within(namespace="reversals")
    record_retries(api)
    api.record("http", scenario="HTTP client library", outcome="httpx", alternatives=["requests", "aiohttp"])
    api.record("exports", scenario="Timeout for report exports", outcome="No timeout", alternatives=["A 30 s timeout"])
    api.record("telemetry", scenario="Usage data", outcome="Telemetry is off by default")
    api.record("email", scenario="Email sending", outcome="In a job", alternatives=["Send inline in the request"])
    return api


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("pip install tenacity", [("retries", "rejected", "tenacity")]),
        ('cd app && uv add "requests>=2"', [("http", "rejected", "requests")]),
        ("add retries", [("retries", "conflict", "No retries; fail fast")]),
        ("drop httpx", [("http", "conflict", "httpx")]),
        ("pip uninstall -y httpx", [("http", "conflict", "httpx")]),
        ("enable telemetry by default", [("telemetry", "conflict", "Telemetry is off by default")]),
        ("pip uninstall tenacity", []),
        ("pip install -U httpx", []),
        ("add test for no timeout", []),
        ("# we do not use tenacity here", []),
        ("grep -r tenacity .", []),
    ],
)
def test_actions(shop, action, expected):
    assert against(shop("decision.check", action=action)) == expected


def test_lines_count_for_the_packages_that_they_bring_in(shop):
    lines = [
        ("requirements.txt", "# tenacity was rejected"),
        ("requirements.txt", "Tenacity>=8.2"),
        ("README.md", "pip install tenacity"),
        ("pay.py", "from aiohttp import ClientSession"),
        ("pay.py", "requests = load_requests()"),
    ]
    answer = shop("decision.check", texts=[{"path": path, "text": text} for path, text in lines])
    assert [(row["index"], row["words"]) for row in answer["texts_against"]] == [(1, "tenacity"), (3, "aiohttp")]


def test_sentences_past_the_limit_are_not_skipped_in_silence(api):
    answer = api("decision.check", texts=[{"text": f"paint wall {number}"} for number in range(21)])
    assert [warning["code"] for warning in answer["warnings"]] == ["texts_truncated"]


def test_a_checked_write_is_told_and_review_lists_the_pair(api):
    api.record("first", scenario="Front-end dependencies", outcome="Keep jQuery")
    said = {"scenario": "Cleaning up the bundle", "outcome": "Remove jQuery"}
    assert against(api("decision.check", draft=said | {"supersedes": ["first"]})) == []
    assert against(api.record("second", **said, check=True)) == [("first", "conflict", "Keep jQuery")]
    assert [it["memory_key"] for it in api("decision.review")["items"]] == ["decision:first", "decision:second"]


def test_choosing_what_the_same_key_rejected(api):
    said = {"scenario": "Which queue should checkout use?", "check": True}
    api.record("queue", outcome="SQS", alternatives=["Kafka"], **said)
    assert against(api.record("queue", outcome="Kafka", **said)) == [("queue", "rejected", "Kafka")]
    assert against(api.record("queue", outcome="RabbitMQ", **said)) == []


def test_a_rejected_proposal_counts_as_rejected(api):
    said = {"category": "test", "scenario": "Which queue should checkout use?", "reasoning": "Because"}
    proposed = api("decision.propose", outcome="Use Kafka", **said)
    assert against(api("decision.check", action="pip install kafka-python")) == []
    api("decision.reject", proposal_id=proposed["proposal_id"], reason="Nobody can run it")

    [row] = api("decision.check", action="pip install kafka-python")["goes_against"]
    assert (row["kind"], row["words"], row["reasoning"]) == ("rejected", "Use Kafka", "Nobody can run it")
    assert row["proposal_id"] == proposed["proposal_id"]
    assert against(api("decision.check", action="pip install kafka-python", as_of=proposed["position"])) == []
    api.record("later", scenario="Queue for checkout", outcome="Kafka")
    [item] = api("decision.review")["items"]
    assert (item["memory_key"], item["reasons"][0]["premise"]) == ("decision:later", proposed["memory_key"])


def test_amended_alternatives_count_while_they_are_listed(api):
    record_retries(api, alternatives=[])
    added = api("decision.amend", memory_key="retries", alternatives=["tenacity"])["position"]
    assert against(api("decision.check", action="import tenacity")) == [("retries", "rejected", "tenacity")]
    api("decision.amend", memory_key="retries", alternatives=["backoff"])
    assert against(api("decision.check", action="import tenacity")) == []
    assert against(api("decision.check", action="import tenacity", as_of=added)) != []


def test_what_is_retired_redacted_a_case_or_elsewhere_is_not_held_against_anyone(api):
    record_retries(api, "deleted")
    api("memory.delete", memory_key="decision:deleted")
    record_retries(api, "redacted")
    api("ledger.redact", memory_key="decision:redacted", reason="A secret")
    record_retries(api, "case", one_off=True)
    record_retries(api, "blog", repo="blog")
    assert against(api("decision.check", action="pip install tenacity", repo="shop")) == []
    assert against(api("decision.check", action="pip install tenacity")) == [("blog", "rejected", "tenacity")]


def test_also_adds_the_orgs_shared_decisions(api, shop):
    api.record("own", files=["pay.py"])
    answer = api("decision.check", action="pip install tenacity", files=["pay.py"], also=["reversals", "reversls"])
    assert [row["namespace"] for row in answer["goes_against"]] == ["reversals"]
    assert [row["namespace"] for row in answer["governing"]] == [api.identity["namespace"]]
    assert [warning["code"] for warning in answer["warnings"]] == ["empty_namespace"]


def test_with_the_model_off_what_is_named_is_still_found(new_settings):
    with running(replace(new_settings(), conflict_model="off")) as (_, api):
        api.record("a", scenario="Which database should store orders?", outcome="Postgres", alternatives=["MongoDB"])
        api.record("b", scenario="What database do we keep orders in?", outcome="MongoDB")
        api.record("c", scenario="Front-end dependencies", outcome="Keep jQuery")
        api.record("d", scenario="Cleaning up the bundle", outcome="Remove jQuery")
        answer = api("decision.review")
        assert ([it["memory_key"] for it in answer["items"]], answer["warnings"]) == (["decision:a", "decision:b"], [])


def test_a_model_that_cannot_load_is_named_and_fails_no_write(new_settings, tmp_path):
    with running(replace(new_settings(), conflict_model=str(tmp_path))) as (_, api):
        api.record("a", scenario="Which database should store orders?", outcome="Postgres")
        written = api.record("b", scenario="Order storage", outcome="Store the orders in MongoDB", check=True)
        for answer in (written, api("decision.review")):
            [warning] = answer["warnings"]
            assert (warning["code"], "it has no config.json" in warning["message"]) == ("conflicts_pending", True)


def test_a_rejected_alternative_is_found_under_a_question_in_other_words(api):
    api.record("jobs", scenario="Which queue for background jobs?", outcome="A Postgres table", alternatives=["Kafka"])
    draft = {"scenario": "What should run our jobs?", "outcome": "Use Kafka"}
    assert against(api("decision.check", draft=draft)) == [("jobs", "rejected", "Kafka")]
    assert against(api("decision.check", draft={})) == []
