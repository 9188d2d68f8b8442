"""Errors, unknown fields, and the checks that keep web pages out."""

import json
from urllib.parse import unquote

import psycopg
import pytest

from decisis.api.settings import ServerSettings
from tests.api.steps import fact, link, record, write
from tests.conftest import Api, serving

JSON = {"Content-Type": "application/json"}


def send(api, step, headers=JSON, spliced=""):
    """Unlike the client's own encoder, this lets NaN and lone surrogates through."""
    body = json.dumps(api.identity | {name: value for name, value in step.items() if name != "op"})
    return api.http.post(f"/v1/{step['op']}", content=body[:-1] + spliced + "}", headers=headers)


@pytest.mark.parametrize(
    ("step", "status", "code", "named"),
    [
        (record(None, scenario="?!"), 400, "MISSING_IDENTITY_FIELD", "scenario"),
        (link("f", "caused", "nothing"), 404, "RESOURCE_NOT_FOUND", "to_key"),
        ({"op": "decision.get", "memory_key": "f"}, 404, "RESOURCE_NOT_FOUND", "memory_key"),
        ({"op": "decision.recrod"}, 404, "RESOURCE_NOT_FOUND", "decision.record"),
        (record("a", outcome="No", expected_record_id="x"), 409, "PRECONDITION_FAILED", "expected_record_id"),
        (record("b", supersedes=["a"], premises=["nothing"]), 422, "VALIDATION_FAILED", "premises"),
        (record("a", outcome="No", supersedes=["f"]), 422, "VALIDATION_FAILED", "supersedes"),
        (record("b", subject="nothing"), 422, "VALIDATION_FAILED", "subject"),
        (record("b", reasoning="a\0b"), 422, "VALIDATION_FAILED", "reasoning"),
        (record("b", alternatives=["\ud800"]), 422, "VALIDATION_FAILED", "alternatives.0"),
        (record("b", agent="\0"), 422, "VALIDATION_FAILED", "agent"),
        (record("b", confidence=float("nan")), 422, "VALIDATION_FAILED", "confidence"),
        (record("b", outcome=" \u00a0\r\n"), 422, "VALIDATION_FAILED", "outcome"),
        (record("b", reasoning=None), 422, "VALIDATION_FAILED", "reasoning"),
        (record("decision: "), 422, "VALIDATION_FAILED", "memory_key"),
        (record("b", grade="held"), 422, "VALIDATION_FAILED", "why"),
        (fact("g", grade="refused", why=" "), 422, "VALIDATION_FAILED", "why"),
        (link("f", "caused", "a", source="db://u:hunter2@h"), 422, "VALIDATION_FAILED", "source"),
        (fact("g", **{"\udfff": 1}), 422, "VALIDATION_FAILED", "surrogate"),
        ({"op": "decision.precedents", "query": "\0"}, 422, "VALIDATION_FAILED", "query"),
        ({"op": "run.complete", "run_id": "r", "status": "done"}, 422, "VALIDATION_FAILED", "cancelled"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause_and_writes_nothing(api, step, status, code, named):
    write(api, fact("f"), record("a"))
    response = send(api, step)
    detail = response.json()["detail"]
    assert (response.status_code, detail["code"]) == (status, code)
    assert named in detail["message"] and "hunter2" not in response.text
    assert api("memory.set", memory_key="next", value="true")["position"] == 3
    assert api("decision.precedents", query="question")["stale"] is False


def test_every_problem_is_listed_under_its_field(api):
    detail = api.refused("decision.record", 422, category="c", confidence=2, stage="x", tags=["t", 1], grade="held")
    fields = ["confidence", "outcome", "reasoning", "scenario", "stage", "tags.1", "why"]
    assert sorted(problem["field"] for problem in detail["errors"]) == fields
    detail = api.post("decision.list", status="x", stage="x", subject=1, as_of="x").json()["detail"]
    assert sorted(problem["field"] for problem in detail["errors"]) == ["as_of", "stage", "status", "subject"]


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b"null", b'{"a": "\xff"}', b"{} {}", b'{"a": 1' + b"0" * 5000 + b"}"], ids=len
)
def test_what_is_no_json_object_is_a_400(api, body):
    response = api.http.post("/v1/decision.list", content=body, headers=JSON)
    assert (response.status_code, response.json()["detail"]["code"]) == (400, "VALIDATION_FAILED")


def test_a_byte_order_mark_and_a_charset_are_fine(api):
    body = "\ufeff" + json.dumps(api.identity | {"memory_key": "é", "value": "v"}, ensure_ascii=False) + "\r\n"
    headers = {"Content-Type": "Application/JSON; charset=UTF-8"}
    assert api.http.post("/v1/memory.set", content=body, headers=headers).json()["memory_key"] == "é"


@pytest.mark.parametrize(("levels", "status"), [(32, 200), (33, 422), (900, 422), (200_000, 422)])
@pytest.mark.parametrize("step", [fact("f"), {"op": "ledger.batch", "operations": [fact("f")]}], ids=["one", "batch"])
def test_nesting_ends_at_32_levels(api, step, levels, status):
    nested = ', "extra": ' + "[" * (levels - 1) + "]" * (levels - 1)
    response = send(api, step, JSON | {"Idempotency-Key": "k"}, nested)
    assert response.status_code == status
    assert api("memory.get", memory_key="f")["found"] is (status == 200)


@pytest.mark.parametrize("name", ["extra", "\ud800"], ids=["plain", "surrogate"])
@pytest.mark.parametrize(
    "value", ["\ud800", float("inf"), json.loads("[" * 300 + "]" * 300)], ids=["text", "number", "list"]
)
def test_what_no_field_may_hold_fails_only_its_own_step_of_a_batch(api, name, value):
    batch = {"op": "ledger.batch", "operations": [fact("g", **{name: value}), fact("f")]}
    refused, served = send(api, batch, JSON | {"Idempotency-Key": "k"}).json()["results"]
    assert (refused["status"], served["position"]) == (422, 1)


def test_a_wrong_path_or_method_gets_an_error_of_the_same_shape(api):
    for response, status in ((api.http.post("/v2/x"), 404), (api.http.get("/v1/decision.list"), 405)):
        assert (response.status_code, set(response.json()["detail"])) == (status, {"code", "message"})


def test_identity_errors_and_a_lost_database_have_their_codes(own, postgres):
    ledger, anyone = own
    writer, viewer = (Api(anyone.url, ledger.tokens.create("o", role).secret) for role in ("writer", "viewer"))
    for api, more, status, code in (
        (Api(anyone.url, "wrong"), {}, 401, "AUTH_INVALID"),
        (viewer, {"namespace": "n", "agent": "a"}, 403, "AUTH_INSUFFICIENT"),
        (writer, {"agent": "a"}, 400, "IDENTITY_INCOMPLETE"),
        (writer, {"namespace": "n"}, 400, "IDENTITY_INCOMPLETE"),
    ):
        assert api.refused(**record("a", **more), status=status)["code"] == code
    assert [writer.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]

    name = ledger.database.value("SELECT current_database()")
    with psycopg.connect(postgres.url, autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
    for response in (writer.post(**fact("f", namespace="n")), writer.http.get("/readyz")):
        assert (response.status_code, response.json()["detail"]["code"]) == (503, "UNAVAILABLE")
        assert int(response.headers["retry-after"]) > 0
    assert writer.http.get("/healthz").status_code == 200


def test_unknown_fields_are_served_and_named(api):
    response = api.post(**record("a", zebra={"x": 1}, confidense=0.9, Tags=["t"]))
    assert response.json()["ignored_args"] == ["Tags", "confidense", "zebra"]
    assert response.json()["did_you_mean"] == {"Tags": "tags", "confidense": "confidence"}
    assert response.headers["x-loom-ignored-args"] == "Tags,confidense,zebra"
    assert api("decision.get", memory_key="a")["decision"]["confidence"] is None


def test_identity_fields_and_run_id_are_never_listed(api):
    response = api.post("ledger.tally", org="dev", agent="a", user_id="u", session_id="s", run_id="r")
    assert "ignored_args" not in response.json()
    assert "x-loom-ignored-args" not in response.headers


def test_a_hostile_field_name_stays_text_in_the_header(api):
    hostile = sorted(["a\r\nSet-Cookie: x=1", "b,c", "数😀", " ", "%0A"])
    response = send(api, {"op": "ledger.tally"} | dict.fromkeys(hostile, 1))
    assert response.json()["ignored_args"] == hostile
    assert list(map(unquote, response.headers["x-loom-ignored-args"].split(","))) == hostile
    assert "set-cookie" not in response.headers


def test_the_header_stays_short_while_the_body_names_every_field(api):
    many = sorted([f"field{n}" for n in range(5000)] + ["😀" * 20_000])
    response = api.post("ledger.tally", **dict.fromkeys(many, 1))
    assert response.json()["ignored_args"] == many
    assert len(response.headers["x-loom-ignored-args"]) < 4096


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (JSON | {"Host": "localhost:8470"}, 200),
        (JSON | {"Host": "[::1]:8470"}, 200),
        (JSON | {"Host": "localhost:8470", "Origin": "http://localhost:8470"}, 200),
        (JSON | {"Host": "localhost:8470", "Origin": "http://localhost:3000"}, 403),
        (JSON | {"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        (JSON | {"Host": "127.0.0.1.rebound.example"}, 403),
        (JSON | {"Host": "["}, 403),
        (JSON | {"Origin": "https://page.example"}, 403),
        (JSON | {"Origin": "null"}, 403),
        ({"Content-Type": "text/plain"}, 400),
        ({"Content-Type": "text/plain; application/json"}, 400),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 400),
        ({}, 400),
    ],
    ids=str,
)
def test_a_web_page_cannot_reach_the_server(api, headers, status):
    response = send(api, fact("f"), headers)
    assert (response.status_code, response.headers.get("access-control-allow-origin")) == (status, None)
    assert api("memory.get", memory_key="f")["found"] is (status == 200)


def test_an_allowed_host_leaves_the_check_on(shared):
    with serving(shared[0], ServerSettings(allowed_hosts=("ledger.example",))) as url:
        hosts = ("Ledger.example:443", "other.example")
        assert [Api(url).http.get("/healthz", headers={"Host": host}).status_code for host in hosts] == [
            200,
            403,
        ]
