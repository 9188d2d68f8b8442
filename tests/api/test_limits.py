"""Each limit, at its edge and past it."""

import json
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from decisis.application.admission import TOTALS
from decisis.contract.parsing import load_object
from decisis.domain.errors import PayloadTooLarge
from tests.api.steps import fact, link, names, pages, record, write
from tests.conftest import eventually, running

MIB = 1 << 20
JSON = {"Content-Type": "application/json"}
RECORD, FACT, LINK = record("b"), fact("g"), link("f", "caused", "a")
OUTCOME = {"op": "decision.outcome", "memory_key": "a", "realized_outcome": "Fine"}
SEARCH = {"op": "decision.precedents", "query": "question"}


@pytest.fixture(scope="module")
def apart(new_settings):
    """Heavy records stay off the shared server, whose other tests would wait for them."""
    with running(new_settings()) as (_, api):
        yield api


def wide(length, seed=0):
    """Distinct words of four-byte letters, which do not compress."""
    pick = random.Random(seed).randrange
    return "".join(" " if n % 9 == 7 else chr(pick(0x20000, 0x2A6D0)) for n in range(length))


def label(value):
    return value["op"] if isinstance(value, dict) else str(value)


@pytest.mark.parametrize(
    ("step", "fields", "limit"),
    [
        (
            RECORD,
            "org namespace agent user_id session_id run_id memory_key category decision_maker repo",
            256,
        ),
        (RECORD, "scenario", 16_000),
        (RECORD, "reasoning outcome source why source_resource_id", 100_000),
        (FACT, "memory_key memory_type", 256),
        (FACT, "value", 100_000),
        (LINK, "relation edge_id", 256),
        (OUTCOME, "realized_outcome", 100_000),
        (SEARCH, "query", 16_000),
        ({"op": "run.begin"}, "goal", 100_000),
        ({"op": "decision.reaffirm", "memory_key": "a"}, "note", 100_000),
        ({"op": "memory.delete", "memory_key": "f"}, "reason", 100_000),
    ],
    ids=label,
)
def test_a_text_is_taken_at_its_limit_and_refused_past_it(api, step, fields, limit):
    write(api, fact("f"), record("a"))
    for field in fields.split():
        [problem] = api.refused(**step | {field: "é" * (limit + 1)}, status=422)["errors"]
        assert (problem["field"], str(limit) in problem["message"]) == (field, True)
        own_key = {"memory_key": "theirs"} if field == "user_id" else {}  # or it would replace everyone's record
        api(**step | {field: "é" * limit} | own_key)


@pytest.mark.parametrize(
    "field", ["alternatives", "tags", "files", "caused_by", "influenced_by", "premises", "supersedes"]
)
def test_a_list_holds_five_hundred_items(api, field):
    api.record("a")
    [problem] = api.refused(**record("b", **{field: ["a"] * 501}), status=422)["errors"]
    assert (problem["field"], "500" in problem["message"]) == (field, True)
    assert api.record("b", **{field: ["a"] * 500})["created"]


@pytest.mark.parametrize(
    ("step", "field", "taken", "refused"),
    [
        (RECORD, "confidence", [0, 1], [-0.01, 1.01]),
        (RECORD, "tags", [["t" * 256]], [["t" * 257]]),
        (RECORD, "caused_by", [["k" * 256]], [["k" * 257]]),
        (SEARCH, "top_k", [1, 25], [0, 26]),
        ({"op": "decision.chain", "memory_key": "a"}, "max_hops", [1, 4], [0, 5]),
        ({"op": "decision.list"}, "limit", [1, 1000], [0, 1001]),
        ({"op": "ledger.batch"}, "operations", [[], [FACT] * 1000], [[FACT] * 1001]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_range_includes_its_ends(api, step, field, taken, refused):
    statuses = [api.post(**step | {field: value}).status_code for value in taken + refused]
    assert statuses == [200] * len(taken) + [422] * len(refused)


def test_the_longest_key_is_usable_as_it_was_returned(api):
    key = api.record("k" * 256)["memory_key"]
    assert api.record(key, outcome="No")["superseded_prior"]
    assert api.record("b", premises=[key], subject=key, supersedes=[key])["edges_written"] == 1
    assert names(api("decision.list", subject=key)["decisions"]) == ["b"]


def test_the_largest_input_of_each_field_is_projected_by_every_view_and_read_back(apart):
    name = wide(256, 1000)
    api = apart.within(org=name, namespace=name, agent=name, user_id=name, session_id=name)
    text, many = wide(100_000), [wide(256, seed) for seed in range(500)]
    write(api, fact(name, text, memory_type=name, tags=many, repo=name, state=name), record("other"))
    write(api, link(name, name, "other", edge_id=many[0], why=text, source=text))
    write(api, {"op": "run.begin", "run_id": name, "goal": text})
    write(api, {"op": "run.complete", "run_id": name, "memories_used": many})
    named = dict.fromkeys(["category", "decision_maker", "repo", "state", "run_id", "subject"], name)
    largest = [
        named | {"scenario": wide(16_000), "reasoning": text, "outcome": wide(100_000, 1)},
        {"category": "ΐ" * 256, "alternatives": [text], "tags": many},  # this letter triples when folded
        {"source": text, "why": text},
        {"source_resource_id": text, "files": many},
        {"files": ["/".join(wide(2048).replace(" ", "x")), "x" * 4096]},
        {"reasoning": "a" * 100_000, "outcome": "\x01" * 99_999 + "a"},
    ]
    for fields in largest:
        key = api.record(name, premises=[name, many[0]], **fields)["memory_key"]
        got = api("decision.get", memory_key=key)["decision"]
        got["tags"] = got["tags"][2:]
        assert {field: got[field] for field in fields} == fields
    api.record(name, agent=name, **largest[0])
    answer = api("decision.outcome", memory_key=key, realized_outcome=text, success=True)
    assert answer["memories_credited"] == 500
    api("decision.reaffirm", memory_key=key, note=text)

    eventually(lambda: all(view["error"] or not view["lag"] for view in api("views.status")["views"]))
    eventually(lambda: not api("views.status")["pending_embeddings"])
    assert [view for view in api("views.status")["views"] if view["error"]] == []
    [found] = api("decision.precedents", query=wide(16_000), category=name)["precedents"]
    assert (found["realized_outcome"], api("memory.get", memory_key=name)["value"]) == (text, text)
    assert len(api("decision.list", tag=f"decision:category:{name}", subject=name)["decisions"]) == 1


@pytest.mark.parametrize("chunked", [False, True], ids=["declared", "chunked"])
@pytest.mark.parametrize(
    ("step", "limit"), [(FACT, MIB), ({"op": "ledger.batch", "operations": [FACT]}, 16 * MIB)], ids=label
)
def test_a_body_is_taken_at_its_limit_and_refused_past_it(api, step, limit, chunked):
    def send(size):
        body = json.dumps(api.identity | step).encode().ljust(size)
        content = (body[at : at + 65536] for at in range(0, size, 65536)) if chunked else body
        return api.http.post(f"/v1/{step['op']}", content=content, headers=JSON)

    refused = send(limit + 1)
    assert (refused.status_code, refused.json()["detail"]["code"]) == (413, "PAYLOAD_TOO_LARGE")
    assert api("memory.get", memory_key="g")["found"] is False
    assert send(limit).status_code == 200


def test_a_batch_of_a_million_tiny_values_is_refused_before_they_are_built():
    body = json.dumps({"operations": [{}] * 4_000_000}).encode()
    tracemalloc.start()
    try:
        with pytest.raises(PayloadTooLarge, match="1,000,000 JSON values"):
            load_object(body)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_only_values_count_towards_that_limit_and_not_what_texts_hold():
    body = {"text": '\\", [{1}], ' * 500_000, "values": [-1.5] * (1_000_000 - 5)}
    assert load_object(json.dumps(body).encode()) == body
    with pytest.raises(PayloadTooLarge):
        load_object(json.dumps(body | {"values": [*body["values"], None]}).encode())


def test_a_step_of_a_batch_has_the_limit_of_a_body(api):
    large = record("a", alternatives=[str(n) * 100_000 for n in range(10)], reasoning="r" * 100_000)
    refused, served = api("ledger.batch", operations=[large, FACT])["results"]
    assert (refused["status"], served["position"]) == (413, 1)


def test_a_reply_ends_early_at_16_mib(apart):
    api = apart
    heavy = {"outcome": "\x01" * 99_999 + "a", "why": "\x01" * 65_000}  # 990 KB as JSON, and quick to embed
    keys = [f"k{n}" for n in range(30)]
    for half in (keys[:15], keys[15:]):
        write(api, *(record(key, caused_by=["k0"], **heavy) for key in half))
    write(api, *(record("again", reasoning=str(n), **heavy) for n in range(16)))
    write(api, *(record("again", reasoning=str(n), **heavy) for n in range(16, 18)))
    api.record("top", premises=keys)

    def answer_to(op, **body):
        response = api.post(op, **body)
        assert (response.status_code, len(response.content) <= 16 * MIB) == (200, True)
        return response.json()

    listed = list(pages(answer_to, "decision.list", "decisions"))
    assert [name for page in listed for name in names(page)] == ["top", "again", *reversed(keys)]
    assert sum(map(len, pages(answer_to, "decision.history", "records", memory_key="again"))) == 18
    assert sum(map(len, pages(answer_to, "memory.history", "rows", memory_key="again"))) == 18
    assert answer_to("decision.chain", memory_key="k0")["truncated"]
    assert answer_to("decision.get", memory_key="top")["truncated"]
    assert answer_to("decision.precedents", query="question", top_k=25)["truncated"]
    assert 0 < answer_to("ledger.events")["next_after"] < 30

    batch = answer_to("ledger.batch", operations=[*map(record, keys), record("x", premises=["nothing"])])
    assert (batch["truncated"], names(batch["results"][:-1])) == (True, keys)
    assert batch["results"][-1]["status"] == 422


@pytest.mark.parametrize(
    ("resource", "total"),
    [("writes waiting", 8), ("bytes waiting to be written", 900_000), ("bytes in flight", 900_000)],
)
def test_a_flood_past_the_write_queue_is_refused_and_loses_nothing(shared, api, monkeypatch, resource, total):
    monkeypatch.setitem(TOTALS, resource, total)
    with ThreadPoolExecutor(12) as pool:
        with shared[0].database.atomic() as session:
            shared[0].log.lock(session)  # nothing commits, so the queue fills
            session.run("SET LOCAL idle_in_transaction_session_timeout = 0")
            sent = [pool.submit(api.post, **fact(f"f{n}", "v" * 100_000)) for n in range(12)]
            arriving = as_completed(sent)
            refused = [next(arriving).result() for _ in range(8)]
        served = [future.result().json() for future in arriving]
    for response in refused:
        assert (response.status_code, response.json()["detail"]["code"]) == (429, "RATE_LIMITED")
        assert int(response.headers["retry-after"]) > 0
    assert sorted(names(api("ledger.events")["events"])) == sorted(names(served))
    assert api(**fact("after", "v" * 100_000))["position"] == 5


def test_long_polls_past_the_limit_are_refused_and_other_reads_of_events_go_on(own):
    ledger, api = own
    ledger.limiter.take("dev", "long polls open", TOTALS["long polls open"] // 2)
    assert api.refused("ledger.events", 429, wait_s=30)["code"] == "RATE_LIMITED"
    api.record("a")
    assert len(api("ledger.events", wait_s=30)["events"]) == 1
