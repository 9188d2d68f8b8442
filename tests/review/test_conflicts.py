import pytest

from tests.conftest import eventually

pytestmark = pytest.mark.conflict_model


def in_conflict(api, **filters):
    def settled():
        answer = api("decision.review", code="possible_conflict", **filters)
        return not answer["warnings"] and answer

    return {item["memory_key"]: item["reasons"][0]["premise"] for item in eventually(settled)["items"]}


@pytest.fixture
def rivals(api):
    api.record("a", scenario="Which database should store orders?", outcome="Postgres", reasoning="We know it")
    api.record("b", scenario="What database do we keep orders in?", outcome="MongoDB", reasoning="Flexible documents")
    api.record("c", scenario="Which database should store sessions?", outcome="Redis")
    return api


def test_two_answers_to_one_question_conflict(rivals):
    assert in_conflict(rivals) == {"decision:a": "decision:b", "decision:b": "decision:a"}
    assert in_conflict(rivals, memory_key="b") == {"decision:b": "decision:a"}
    assert in_conflict(rivals, as_of=1) == {}


@pytest.mark.parametrize(
    ("op", "fields"),
    [
        ("memory.link", {"from_key": "a", "to_key": "b"}),
        ("memory.link", {"from_key": "b", "to_key": "a", "relation": "influenced"}),
        ("decision.supersede", {"memory_key": "b", "supersedes": ["a"]}),
        ("decision.reaffirm", {"memory_key": "a"}),
    ],
)
def test_linking_superseding_or_reaffirming_clears_it(rivals, op, fields):
    assert in_conflict(rivals)
    rivals(op, **fields)
    assert in_conflict(rivals) == {}


def test_long_scenarios_conflict_only_when_they_ask_the_same(api):
    scenarios = {
        "a": "Orders are kept in one database on a virtual machine that we patch and back up by hand. It has run out "
        "of disk twice this year, and the last restore took a whole day. Sales are expected to triple before the "
        "winter. We have to decide where the orders database should be hosted from now on, and who looks after it.",
        "b": "We keep orders in a single database on a virtual machine, which we patch and back up ourselves. Its disk "
        "has filled twice this year, and the last restore took all day. We expect sales to triple before winter. We "
        "must decide where to host the orders database from now on, and which people will look after it.",
        "c": "Orders are kept in one database on a virtual machine that we patch and back up by hand. Its backups are "
        "plain files on the same disk, and nobody has tested a restore this year. The auditors will visit before the "
        "winter. We have to decide how long backups of the orders database are kept, and whether they are encrypted.",
    }
    for (key, scenario), outcome in zip(scenarios.items(), ("RDS", "A larger machine", "Ten years"), strict=True):
        api.record(key, scenario=scenario, outcome=outcome)
    assert in_conflict(api) == {"decision:a": "decision:b", "decision:b": "decision:a"}


def test_the_same_answer_in_other_words_is_no_conflict(api):
    api.record("a", scenario="Which database should store orders?", outcome="Use Postgres.")
    api.record("b", scenario="What database do we keep orders in?", outcome="We go with Postgres for orders")
    assert in_conflict(api) == {}


@pytest.mark.parametrize(
    ("one", "other", "conflict"),
    [
        (("Language", "Python over Rust"), ("Language", "Rust over Python"), True),
        (("Retries", "Retry 3 times"), ("Retries", "Retry 5 times"), True),
        (("Use Kafka?", "Yes"), ("Do we use Kafka?", "No"), True),
        (("Keep sessions in Redis", "Redis"), ("Keep sessions in Postgres, not Redis", "Postgres"), True),
        (("Keep sessions in Redis", "Accepted"), ("Keep sessions in Postgres, not Redis", "Accepted"), True),
        (("Keep sessions in Redis", "Redis"), ("Send invoices as PDF", "PDF"), False),
        (("Cache prices in Redis", "Accepted and final"), ("Cache prices in Redis", "Rejected"), True),
        (("Cache prices in Redis", "Accepted"), ("Cache thumbnails on a CDN", "Rejected"), False),
        (("Do we cache prices?", "Yes"), ("Do we cache whole pages on a CDN?", "No"), False),
        (("Sign the packages", "Withdrawn by its authors"), ("Mirror the package index", "Accepted and final"), False),
        (("Remote work", "Staff may work remotely"), ("Remote work", "We pay for a home desk"), False),
        (("When do we retire API v1?", "June"), ("When do we retire API v2?", "December"), False),
        (("Minimum password length", "12"), ("Maximum password length", "128"), False),
    ],
)
def test_pairs(api, one, other, conflict):
    for key, (scenario, outcome) in zip("ab", (one, other), strict=True):
        api.record(key, scenario=scenario, outcome=outcome)
    assert bool(in_conflict(api)) is conflict


def test_notes_alone_can_conflict(api):
    for key, note in (("a", "Keep the legacy XML export"), ("b", "Delete the legacy XML export")):
        api("decision.record", memory_key=key, sparse=True, category="", scenario="", outcome="", reasoning=note)
    assert len(in_conflict(api)) == 2


def test_a_key_that_returns_to_its_first_text_is_judged_again(api):
    first = {"scenario": "Which database should store orders?", "outcome": "Postgres"}
    api.record("a", **first)
    assert in_conflict(api) == {}
    api.record("a", **first | {"outcome": "MongoDB"})
    api.record("b", scenario="What database do we keep orders in?", outcome="MongoDB")
    assert in_conflict(api) == {}
    api.record("a", **first)
    assert in_conflict(api) == {"decision:a": "decision:b", "decision:b": "decision:a"}


@pytest.mark.parametrize("apart", [{"one_off": True}, {"repo": "blog"}])
def test_cases_and_other_repositories_stay_out(api, apart):
    api.record("a", scenario="Which database should store orders?", outcome="Postgres", repo="shop")
    api.record("b", scenario="What database do we keep orders in?", outcome="MongoDB", **apart)
    assert in_conflict(api) == {}


def test_keeping_both_clears_that_pair_alone(rivals):
    rivals.record("d", scenario="Which database should hold the orders?", outcome="Oracle")
    assert len(in_conflict(rivals)) == 3
    rivals("decision.reaffirm", memory_key="a", reasons=[{"code": "possible_conflict", "premise": "decision:b"}])
    assert in_conflict(rivals) == {"decision:a": "decision:d", "decision:b": "decision:d", "decision:d": "decision:a"}


def test_an_amended_alternative_raises_a_conflict_until_it_is_taken_back(api):
    api.record("a", scenario="How do we measure site traffic?", outcome="Count page views in our logs")
    api.record("b", scenario="How do we measure site traffic?", outcome="Count page views in our logs and Mixpanel")
    assert in_conflict(api) == {}
    api("decision.amend", memory_key="a", alternatives=["Mixpanel"])
    assert len(in_conflict(api)) == 2
    api("decision.amend", memory_key="a", alternatives=[])
    assert in_conflict(api) == {}
