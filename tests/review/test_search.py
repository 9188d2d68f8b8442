import pytest


def found(api, query, **fields):
    return [
        row["memory_key"].removeprefix("decision:")
        for row in api("decision.precedents", query=query, **fields)["precedents"]
    ]


def test_meaning_finds_what_shares_no_word(api):
    api.record("car", scenario="Which automobile should the company lease?")
    api.record("db", scenario="Which database should store orders?")
    assert found(api, "renting a vehicle") == ["car", "db"]


@pytest.mark.parametrize("identifier", ["ERR_CONN_RESET", "libfoo-2.3", "E1101"])
@pytest.mark.parametrize("query", ["{}", "what did we do the last time a deploy failed with {} in the logs?"])
def test_an_exact_identifier_finds_its_decision_however_far_in_it_stands(api, identifier, query):
    for n, near_miss in enumerate(
        ["ERR_CONN_REFUSED", "a connection reset error", "libfoo-2.4", "libfoo 3.2", "E1102"]
    ):
        api.record(f"near{n}", scenario=f"What to do about {near_miss}")
    api.record(
        "it",
        scenario="Pin the gateway image",
        reasoning="Many words before it. " * 200 + f"We saw {identifier}.",
    )
    assert found(api, query.format(identifier))[0] == "it"


def test_words_without_spaces_are_found(api):
    api.record("db", scenario="为订单服务选择数据库")
    api.record("queue", scenario="为结账选择消息队列")
    assert found(api, "消息队列")[0] == "queue"


def test_authority_favours_what_active_decisions_cite(api):
    api.record("cited", scenario="Retry failed webhooks with backoff", reasoning="Receivers go down")
    api.record("closer", scenario="Retry failed webhooks", reasoning="Receivers go down")
    citing = [api.record(f"other{n}", scenario="Office plants", influenced_by=["cited"]) for n in range(20)]
    query = "retry failed webhooks"
    assert (found(api, query)[0], found(api, query, rank="authority")[0]) == ("closer", "cited")
    api.record("sweep", scenario="No more plants", supersedes=[it["memory_key"] for it in citing])
    assert found(api, query, rank="authority")[0] == "closer"


def test_a_search_in_the_past_gives_the_very_scores_that_it_gave_then(api):
    for key, scenario in (
        ("a", "Cache product pages"),
        ("b", "Cache search results"),
        ("c", "Page the on-call"),
    ):
        api.record(key, scenario=scenario)
    then = api("decision.precedents", query="cache pages")
    for n in range(5):
        api.record(f"later{n}", scenario="Cache everything", supersedes=["b"])
    assert api("decision.precedents", query="cache pages", as_of=then["position"])["precedents"] == then["precedents"]
