"""What holds on both transports, in both eras of the protocol, through the SDK's own client."""

import json
from uuid import uuid4

import jsonschema
import pytest
from mcp import MCPError

from decisis.api.mcp.tools import LISTED, Toolbox, tool_name
from tests.mcp_support import ERAS, over_http, over_stdio
from tests.processes import flags_of

QUEUE = {
    "category": "vendor",
    "scenario": "Which queue should checkout use?",
    "reasoning": "We run it already",
    "outcome": "RabbitMQ",
}
WAYS = [(way, era) for way in ("http", "stdio") for era in ERAS] + [("relay", "handshake")]


@pytest.fixture(scope="module", params=WAYS, ids="-".join)
def way(request):
    return request.param


@pytest.fixture(scope="module")
def agent(way, shared, tmp_path_factory):
    (transport, era), (ledger, api) = way, shared
    if transport == "http":
        connection = over_http(api.url, era, name="Éditeur 3")
    else:
        flags = flags_of(ledger.settings) if transport == "stdio" else ["--url", api.url]
        connection = over_stdio(flags, era, cwd=tmp_path_factory.mktemp("cwd"), name="Éditeur 3")
    with connection as connected:
        yield connected


@pytest.fixture
def here(api):
    return api.identity


def test_the_era_is_the_one_asked_for(agent, way):
    assert (agent.client.protocol_version >= "2026") == (way[1] == "stateless")


def test_the_listing_is_small_and_the_instructions_name_each_tool(agent):
    tools = agent.tools()
    assert set(tools) == {tool_name("loom_", op) for op in LISTED}
    assert {f"loom_decision_{it}" for it in ("record", "outcome", "precedents", "chain")} <= set(tools)
    assert all(name in agent.client.instructions for name in tools)
    assert sum(len(tool.description + json.dumps(tool.input_schema)) for tool in tools.values()) < 14_000
    hints = {name: (it.annotations.read_only_hint, it.annotations.idempotent_hint) for name, it in tools.items()}
    assert hints["loom_decision_precedents"] == (True, True)
    assert hints["loom_decision_record"] == (False, True)
    assert hints["loom_decision_outcome"] == (False, False)


def test_optional_inputs_have_a_plain_type(agent):
    for tool in agent.tools().values():
        assert all(isinstance(field["type"], str) for field in tool.input_schema["properties"].values())
        assert not any(word in json.dumps(tool.input_schema) for word in ('"anyOf"', '"$ref"', '"null"'))


def test_the_loop_of_an_agent(agent, api, here):
    agent("memory.set", memory_key="fact:ops", value="Operations know RabbitMQ", **here)
    key = agent("decision.record", **QUEUE, premises=["fact:ops"], files=["queue.py"], **here)["memory_key"]
    assert key == "decision:68a66299f7f545c0"
    agent("decision.outcome", memory_key=key, realized_outcome="It held", success=True, **here)

    found = agent.result("decision.precedents", query="a queue for checkout", **here)
    assert json.loads(found.content[0].text) == found.structured_content
    [row] = found.structured_content["precedents"]
    assert (row["memory_key"], row["success"]) == (key, True)
    assert agent("decision.chain", memory_key=key, **here) == api("decision.chain", memory_key=key)
    assert [it["memory_key"] for it in agent("decision.check", files=["queue.py"], **here)["governing"]] == [key]

    agent("memory.set", memory_key="fact:ops", value="Operations have left", **here)
    assert [item["memory_key"] for item in agent("decision.review", **here)["items"]] == [key]
    agent("decision.reaffirm", memory_key=key, **here)
    assert agent("decision.review", **here)["items"] == []


def test_a_write_is_by_the_client_and_its_connection_unless_it_says_otherwise(agent, api, here, way):
    agent("decision.record", **QUEUE, **here)
    agent("ledger.batch", operations=[{"op": "memory.set", "memory_key": "a", "value": "1"}], **here)
    agent("memory.set", memory_key="b", value="2", agent="planner", session_id="chat-7", **here)
    first, second, third = api("ledger.events")["events"]
    assert [it["agent"] for it in (first, second, third)] == ["Éditeur 3", "Éditeur 3", "planner"]
    assert first["data"]["decision_maker"] == "Éditeur 3"
    assert first["session_id"] == second["session_id"]
    assert (first["session_id"] == "-") == (way == ("http", "stateless"))  # which has no connection
    assert third["session_id"] == "chat-7"


def test_the_clients_name_is_no_filter(agent, api, here):
    key = api.record("theirs", agent="someone-else")["memory_key"]
    assert len(agent("decision.precedents", query="Question", **here)["precedents"]) == 1
    assert agent("decision.outcome", memory_key=key, realized_outcome="Fine", **here)["updated"]
    assert api("ledger.events")["events"][-1]["agent"] == "Éditeur 3"


def test_a_list_sent_as_a_string_is_a_list_and_a_text_stays_text(agent, api, here):
    said = QUEUE | {
        "alternatives": '["a"]',
        "outcome": "[1]",
        "reasoning": '{"a": null}',
        "confidence": "0.5",
    }
    row = api("decision.get", memory_key=agent("decision.record", **said, **here)["memory_key"])["decision"]
    assert (row["alternatives"], row["outcome"], row["reasoning"]) == (["a"], "[1]", '{"a": null}')
    assert row["confidence"] == 0.5


@pytest.mark.parametrize("sent", ["a", '"a"', '{"a": 1}', "[" * 5000], ids=["word", "text", "object", "deep"])
def test_a_string_that_is_no_list_is_refused(agent, here, sent):
    detail = agent.refused("decision.record", 422, **QUEUE, alternatives=sent, **here)
    assert [problem["field"] for problem in detail["errors"]] == ["alternatives"]


def test_a_position_may_come_as_the_string_that_the_schema_asks_for(agent, api, here):
    position = api("memory.set", memory_key="k", value="old")["position"]
    api("memory.set", memory_key="k", value="new")
    assert agent("memory.get", memory_key="k", as_of=str(position), **here)["value"] == "old"


def test_an_error_has_the_status_and_detail_of_http_and_fits_the_output_schema(agent, api, here):
    for op, status, body in [
        ("decision.outcome", 404, {"memory_key": "none", "realized_outcome": "x"}),
        ("decision.record", 422, QUEUE | {"reasoning": "a\0b", "confidence": 2}),
        ("decision.record", 400, QUEUE | {"scenario": "?!"}),
        ("memory.set", 409, {"memory_key": "k", "value": "v", "expected_record_id": "other"}),
    ]:
        result = agent.result(op, **body, **here)
        refusal = {"status": status, "detail": api.refused(op, status, **body)}
        assert result.is_error
        assert json.loads(result.content[0].text) == refusal
        assert result.structured_content == refusal | {it: refusal["detail"][it] for it in ("code", "message")}
        jsonschema.validate(result.structured_content, agent.tools()[tool_name("loom_", op)].output_schema)
    assert api("ledger.events")["events"] == []


def test_a_request_past_the_limit_is_refused(agent, here):
    detail = agent.refused("decision.record", 413, **QUEUE, alternatives=["x" * 99_000] * 11, **here)
    assert detail["code"] == "PAYLOAD_TOO_LARGE"


def test_an_unknown_tool_or_argument_gets_a_hint(agent, here):
    with pytest.raises(MCPError, match=r"loom_decision_record\?") as refused:
        agent("decision.recrod")
    assert refused.value.code == -32602
    answer = agent("decision.record", **QUEUE, confidnce=1, _idempotency_key=uuid4().hex, **here)
    assert (answer["ignored_args"], answer["did_you_mean"]) == (["confidnce"], {"confidnce": "confidence"})


@pytest.mark.parametrize("key", ["try-1", " clé\n"])
def test_a_retry_key_replays_the_first_answer(agent, api, here, key):
    first, again = (agent.result("run.begin", goal="Ship", _idempotency_key=key, **here) for _ in range(2))
    assert first.structured_content == again.structured_content
    assert [(it.meta or {}).get("idempotent_replay") for it in (first, again)] == [None, True]
    assert agent("run.begin", goal="Ship", idempotency_key=key, **here) == first.structured_content
    assert len(api("ledger.events")["events"]) == 1
    detail = agent.refused("run.begin", 409, goal="Other", _idempotency_key=key, **here)
    assert detail["code"] == "IDEMPOTENT_CONFLICT"
    assert "_idempotency_key" in agent.refused("run.begin", 422, goal="x", _idempotency_key=7, **here)["message"]


@pytest.mark.parametrize("tool", Toolbox("loom_", list_all=True).listing(), ids=lambda tool: tool["name"])
def test_every_tool_has_sound_schemas_that_stand_alone(tool):
    for schema in (tool["inputSchema"], tool["outputSchema"]):
        jsonschema.Draft202012Validator.check_schema(schema)
        assert '"$ref"' not in json.dumps(schema)
    assert all(isinstance(field["type"], str) for field in tool["inputSchema"]["properties"].values())
    assert not any(word in json.dumps(tool["inputSchema"]) for word in ('"anyOf"', '"null"'))
    assert not (tool["annotations"]["readOnlyHint"] and tool["annotations"]["destructiveHint"])


def test_an_empty_text_for_an_optional_argument_is_the_same_as_none(agent, here):
    key = agent("decision.record", **QUEUE, **here, tags="", files="null", confidence="")["memory_key"]
    assert agent("decision.outcome", **here, memory_key=key, realized_outcome="Fine", record_id="", success="")[
        "updated"
    ]
    assert len(agent("decision.precedents", **here, query="queue", as_of="", top_k="")["precedents"]) == 1
    assert agent("decision.review", **here, code="", cursor="", memory_key="")["items"] == []
    assert agent.refused("decision.precedents", 422, **here, query="")["message"] == "query: must not be blank"
