"""Tokens and identity. test_tenancy.py walks every operation for roles and orgs."""

import logging
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from decisis.api.settings import ServerSettings
from decisis.application.bootstrap import open_ledger
from tests.conftest import Api, eventually, running, serving
from tests.mcp_support import ERAS, over_http
from tests.processes import ServerProcess, flags_of

FACT = {"memory_key": "fact", "value": "Load is low"}
QUEUE = {"category": "vendor", "scenario": "Which queue?", "reasoning": "We run it", "outcome": "RabbitMQ"}
LISTING = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.fixture(scope="module")
def team(new_settings):
    with running(new_settings()) as (ledger, api):
        ledger.tokens.create("first", "admin")
        yield ledger, api.url


@pytest.fixture
def holder(team):
    """Makes an Api that holds a new token, by default of this test's own org."""
    ledger, url = team
    own_org = "o" + uuid4().hex[:12]

    def make(role="writer", org=own_org, **bound):
        minted = ledger.tokens.create(org, role, **bound)
        api = Api(url, minted.secret)
        api.secret, api.token = minted.secret, minted.token
        return api

    return make


def test_each_role_can_do_what_those_below_it_can(holder):
    calls = [("memory.get", {"memory_key": "fact"}), ("memory.set", FACT)]
    calls.append(("ledger.redact", {"memory_key": "fact", "reason": "Asked for"}))
    allowed = {"viewer": [200, 403, 403], "writer": [200, 200, 403], "admin": [200, 200, 200]}
    for role, statuses in allowed.items():
        api = holder(role, namespace="shop")
        assert [api.post(op, **body).status_code for op, body in calls] == statuses, role


def test_what_a_token_holds_fills_the_request_and_is_kept_with_the_event(holder):
    api = holder(name="ci", namespace="shop", agent="bot", user_id="u1")
    key = api("decision.record", **QUEUE)["memory_key"]
    [event] = api("ledger.events")["events"]
    assert [event[name] for name in ("agent", "user_id", "token_name")] == ["bot", "u1", "ci"]
    assert event["token_id"] == api.token.token_id
    assert api("decision.get", memory_key=key)["decision"]["recorded_by"] == {"agent": "bot", "token": "ci"}
    assert api("views.status")["namespace"] == "shop"


@pytest.mark.parametrize("field", ["org", "namespace", "agent", "user_id"])
def test_a_bound_field_may_be_repeated_but_not_changed(holder, field):
    api = holder(namespace="shop", agent="bot", user_id="u1")
    held = getattr(api.token, field)
    for other in ("other", held.upper(), held + " "):
        detail = api.refused("memory.set", 403, **FACT, **{field: other})
        assert detail["code"] == "AUTH_INSUFFICIENT" and field in detail["message"]
    [result] = api("ledger.batch", operations=[{"op": "memory.set", **FACT, field: "other"}])["results"]
    assert result["status"] in (403, 422)
    with over_http(api.url, token=api.secret) as agent:
        assert agent.refused("memory.set", 403, **FACT, **{field: "other"})["code"] == "AUTH_INSUFFICIENT"
    assert api("memory.set", **FACT, **{field: held})["position"] == 1


@pytest.mark.parametrize("nobody", ["-", "*", "", " ", None])
def test_a_bound_agent_cannot_write_as_nobody(holder, nobody):
    api = holder(namespace="shop", agent="bot", user_id="u1")
    api("memory.set", **FACT, agent=nobody, user_id=nobody)
    assert [(it["agent"], it["user_id"]) for it in api("ledger.events")["events"]] == [("bot", "u1")]


def test_a_tokens_agent_is_no_filter(holder):
    holder(namespace="shop", agent="author")("decision.record", **QUEUE)
    api = holder(namespace="shop", agent="reader")
    counts = [len(api("decision.list", agent=agent)["decisions"]) for agent in (None, "author", "reader")]
    assert counts == [1, 1, 0]


def test_a_token_bound_to_a_namespace_lists_only_that_one(holder):
    roaming = holder()
    for namespace in ("bank", "shop"):
        roaming("memory.set", **FACT, namespace=namespace)
    for api, expected in ((roaming, ["bank", "shop"]), (holder(namespace="shop"), ["shop"])):
        assert [row["namespace"] for row in api("ledger.namespaces")["namespaces"]] == expected


def test_an_identity_that_nothing_fills_is_incomplete(holder):
    api = holder()
    detail = api.refused("decision.list", 400)
    assert (detail["code"], detail["field"]) == ("IDENTITY_INCOMPLETE", "namespace")
    detail = api.refused("decision.record", 400, **QUEUE, namespace="shop")
    assert (detail["code"], detail["field"]) == ("IDENTITY_INCOMPLETE", "agent")


@pytest.mark.parametrize("era", ERAS)
def test_over_mcp_the_clients_name_fills_the_agent_unless_the_token_has_one(holder, era):
    for bound, expected in ((None, "editor"), ("bot", "bot")):
        api = holder(namespace=expected, agent=bound)
        with over_http(api.url, era, token=api.secret, name="editor") as agent:
            agent("decision.record", **QUEUE)
        assert [event["agent"] for event in api("ledger.events")["events"]] == [expected]


@pytest.mark.parametrize("authorization", [None, "", "Bearer", "Bearer dcs_unknown", "Basic {}", "{}"])
def test_without_a_good_token_every_way_in_is_401(team, holder, authorization):
    secret = holder(namespace="shop").secret
    headers = {} if authorization is None else {"Authorization": authorization.format(secret)}
    http = Api(team[1]).http
    for path, body in (("/v1/decision.list", {}), ("/v1/no.such", {}), ("/mcp", LISTING), ("/mcp/", LISTING)):
        response = http.post(path, json=body, headers=headers)
        assert (response.status_code, response.json()["detail"]["code"]) == (401, "AUTH_INVALID")
        assert response.headers["www-authenticate"] == "Bearer"
    assert http.post("/mcp", json=LISTING, headers={"Authorization": f"bearer  {secret}"}).status_code == 200


def test_a_token_works_until_it_expires(team, holder):
    now = datetime.now(UTC)
    holder(namespace="shop", expires_at=now - timedelta(seconds=5)).refused("decision.list", 401)
    api = holder(namespace="shop", expires_at=now + timedelta(days=1))
    api("decision.list")
    sql = "UPDATE decisis.tokens SET expires_at = now() WHERE token_id = %s RETURNING 1"
    team[0].database.rows(sql, [api.token.token_id])
    eventually(lambda: api.post("decision.list").status_code == 401)


def test_revoking_needs_no_restart_and_ends_an_mcp_session_too(team, holder):
    api, other = holder(namespace="shop"), holder(namespace="shop")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    opened = api.http.post("/mcp", json=LISTING | {"method": "initialize", "params": hello})
    session = {"Mcp-Session-Id": opened.headers["mcp-session-id"]}
    assert api.http.post("/mcp", json=LISTING, headers=session).status_code == 200

    with open_ledger(team[0].settings) as elsewhere:
        elsewhere.tokens.revoke(api.token.token_id)
    eventually(lambda: api.post("decision.list").status_code == 401)
    assert api.http.post("/mcp", json=LISTING, headers=session).status_code == 401
    assert other("decision.list")["decisions"] == []


def test_single_user_mode_ends_for_good_with_the_first_token(own):
    ledger, api = own
    api("memory.set", **FACT)
    Api(api.url, "any-token")("memory.set", **FACT, org="side")
    [event] = api("ledger.events", org="dev", namespace="local")["events"]
    assert event["agent"] == "-"

    first = ledger.tokens.create("dev", "viewer", namespace="local")
    assert first.orgs_out_of_reach == ["side"]
    for stranger in (api, Api(api.url, "any-token")):
        eventually(lambda stranger=stranger: stranger.post("ledger.events").status_code == 401)
    assert Api(api.url, first.secret)("ledger.events")["events"] == [event]

    ledger.tokens.revoke(first.token.token_id)
    with running(ledger.settings) as (_, restarted):
        assert restarted.refused("ledger.events", 401)["code"] == "AUTH_INVALID"


@pytest.mark.parametrize(
    ("settings", "private"),
    [
        *((ServerSettings(host=host), True) for host in ("127.0.0.1", "localhost", "::1")),
        *((ServerSettings(host=host), False) for host in ("0.0.0.0", "::", "", "192.0.2.1", "ledger.example")),
        (ServerSettings(allowed_hosts=("ledger.example",)), False),
    ],
)
def test_only_a_server_that_others_cannot_reach_is_private(settings, private):
    assert settings.is_private is private


def test_a_server_that_is_not_private_needs_a_token_before_any_is_made(new_settings):
    with ServerProcess(*flags_of(new_settings()), "--allowed-host", "ledger.example") as server:
        api = Api(server.url)
        assert api.refused("decision.list", 401)["code"] == "AUTH_INVALID"
        assert api.http.post("/mcp", json=LISTING).status_code == 401
        assert api.http.post("/mcp?token=dcs_misplaced", json=LISTING).status_code == 401
    assert "POST '/mcp' 401" in server.output and "dcs_misplaced" not in server.output


def test_a_retry_key_belongs_to_its_token_org_and_namespace(holder, shared):
    def begin(api, **where):
        response = api.post("run.begin", headers={"Idempotency-Key": key}, goal="Ship", **where)
        return response.json()["run_id"], "x-idempotent-replay" in response.headers

    key, api, single_user = uuid4().hex, holder(), shared[1]
    calls = [
        (api, {"namespace": "shop"}),
        (api, {"namespace": "bank"}),
        (holder(), {"namespace": "shop"}),
        (holder(org="another"), {"namespace": "shop"}),
        (single_user, {"org": "one", "namespace": key}),
        (single_user, {"org": "two", "namespace": key}),
    ]
    first = [begin(caller, **where) for caller, where in calls]
    assert len({run_id for run_id, replayed in first if not replayed}) == len(calls)
    assert [begin(caller, **where) for caller, where in calls] == [(run_id, True) for run_id, _ in first]


def test_no_token_reaches_the_log_an_answer_or_the_database(team, holder, caplog):
    ledger, good, revoked = team[0], holder(namespace="shop"), holder(namespace="shop")
    ledger.tokens.revoke(revoked.token.token_id)
    answers = []
    with caplog.at_level(logging.DEBUG), serving(ledger, ServerSettings(access_log=True)) as url:
        for secret in (good.secret, revoked.secret):
            api = Api(url, secret)
            answers += [api.post("memory.set", **FACT), api.post("memory.set"), api.post("views.rebuild")]
            answers += [api.post("ledger.events"), api.http.post("/mcp", json=LISTING), api.http.post("/mcp")]
    assert "POST '/v1/memory.set' 401" in caplog.text and "POST '/mcp' 200" in caplog.text
    stored = ledger.database.value("SELECT string_agg(t::text, '') FROM decisis.tokens t")
    seen = caplog.text + stored + "".join(answer.text + str(answer.headers) for answer in answers)
    for secret in (good.secret, revoked.secret):
        assert secret.removeprefix("dcs_") not in seen and secret.encode().hex() not in seen
