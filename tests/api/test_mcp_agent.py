"""The agent profile, on every transport, and what strict clients need of both profiles."""

import json
from uuid import uuid4

import jsonschema
import pytest
from agents.mcp import MCPServerStdio, MCPUtil
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp.types import Tool

from decisis.api.mcp.agent.brief import within
from decisis.api.mcp.agent.profile import AgentProfile
from decisis.api.mcp.calls import naming_tools
from decisis.api.mcp.tools import Toolbox
from tests.cli.test_hook import RETRIES
from tests.mcp_support import over_http, over_stdio
from tests.processes import flags_of

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture(scope="module", params=["http", "stdio", "relay"])
def connected(request, shared, tmp_path_factory):
    ledger, api = shared
    if request.param == "http":
        connection = over_http(api.url, path="/mcp/agent?repo=shop", prefix="decisis_")
    else:
        repository = tmp_path_factory.mktemp("repository")
        (repository / ".decisis.toml").write_text('repo = "shop"')
        flags = flags_of(ledger.settings) if request.param == "stdio" else ["--url", api.url]
        flags += ["--profile", "agent", "--directory", repository]
        connection = over_stdio(flags, "handshake", cwd=repository.parent, prefix="decisis_")
    with connection as agent:
        yield agent


@pytest.fixture
def agent(connected, api):
    def call(tool, **arguments):
        result = connected.result(tool, **api.identity, **arguments)
        assert not result.is_error, result.content
        assert len(result.content[0].text) <= arguments.get("max_chars", 3600)
        return json.loads(result.content[0].text)

    return call


def test_the_listing_is_short_and_there_is_a_prompt(connected):
    tools = connected.tools()
    assert list(tools) == [f"decisis_{it}" for it in ("check", "precedents", "record", "outcome", "show", "fact")]
    listed = json.dumps([tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools.values()])
    assert len(listed) + len(connected.client.instructions) <= 6000
    prompts = [it.name for it in connected.call(connected.client.list_prompts).prompts]
    assert prompts == ["propose_decisions", "propose_rules"]
    for name in prompts:
        assert "decisis_record" in connected.call(connected.client.get_prompt, name).messages[0].content.text


def test_one_agent_records_and_another_is_told(agent, api):
    agent("fact", memory_key="fact:psp", value="The payment provider has no idempotency keys")
    assert [it["memory_key"] for it in agent("fact", query="idempotency of payments")["facts"]] == ["fact:psp"]
    key = agent("record", **RETRIES, premises=["fact:psp"])["memory_key"]
    assert api("decision.get", memory_key=key)["decision"]["repo"] == "shop"
    checked = agent("check", action="pip install tenacity", files=["payments/charge.py"])
    assert [(it["memory_key"], it["words"]) for it in checked["goes_against"]] == [(key, "tenacity")]
    assert json.dumps(checked).count(RETRIES["reasoning"]) == 1
    agent("outcome", memory_key=key, realized_outcome="Timeouts lose orders", success=False)
    [row] = agent("precedents", query="retrying payments")["precedents"]
    assert row["success"] is False and all(value not in ("", [], None) for value in row.values())
    assert list(agent("precedents", query="how do we bake sourdough")) == ["result"]
    assert agent("show", memory_key=key)["rests_on"][0]["memory_key"] == "fact:psp"
    assert agent("show", memory_key="fact:psp")["relied_on_by"][0]["memory_key"] == key
    reversal = agent(
        "record", scenario="Which library retries payment calls?", outcome="Use tenacity", reasoning="Easy"
    )
    assert reversal["goes_against"][0]["memory_key"] == key


def test_without_a_token_it_has_only_a_proposers_rights(agent, connected, api):
    key = api.record("retries", **RETRIES)["memory_key"]
    answer = agent("record", **RETRIES | {"outcome": "Retry"}, memory_key=key, agent="tester")
    agent("record", scenario="Which CDN?", outcome="Fastly", reasoning="Quick", propose=True)
    assert api("decision.get", memory_key=key)["decision"]["outcome"] == "No retries"
    assert [it["outcome"] for it in api("decision.proposals")["proposals"]] == ["Retry", "Fastly"]
    api("decision.accept", proposal_id=answer["proposal_id"])
    connected.refused("record", 403, **RETRIES, producer="human", **api.identity)
    connected.refused("fact", 403, memory_key="load", value="Low", grade="verified", **api.identity)


def test_a_writers_token_is_lowered_too(own):
    ledger, api = own
    key = api.record("retries", **RETRIES)["memory_key"]
    secret = ledger.tokens.create("dev", "writer", namespace="local").secret
    with over_http(api.url, token=secret, path="/mcp/agent", prefix="decisis_") as agent:
        assert agent("record", **RETRIES | {"outcome": "Retry"}, memory_key=key)["proposal_id"]


def test_long_answers_are_cut_and_say_how_to_get_the_rest(agent, connected, api):
    for number in range(30):
        api.record(f"k{number}", files=["a.py"], reasoning="Because of this. " * 500, alternatives=["x" * 300] * 30)
    assert "max_chars" in agent("check", files=["a.py"])["more"]
    room = int(agent("show", memory_key="k1")["more"].split("max_chars ")[1].split()[0])
    assert agent("show", memory_key="k1", max_chars=room)["reasoning"] == "Because of this. " * 500
    refused = connected.result("record", **RETRIES | {"files": [1] * 400})
    assert refused.is_error and len(refused.content[0].text) < 3600


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(0, 5000), max_size=40), st.integers(600, 5000))
def test_any_answer_fits_its_room(lengths, room):
    rows = [{"memory_key": "k" * (length % 257), "text": '"\n' * length} for length in lengths]
    brief = within(room, {"memory_key": "k", "first": rows[:3], "second": rows}, can_repeat=True)
    assert len(json.dumps(brief, ensure_ascii=False, separators=(",", ":"))) <= room


def test_a_traceparent_is_kept(connected, api):
    meta = {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}
    key = connected.call(connected.client.call_tool, "decisis_record", RETRIES | api.identity, meta=meta)
    assert api("decision.get", memory_key=key.structured_content["memory_key"])["decision"]["trace_id"] == TRACE


def saying_none(tool, **given):
    """What a model sends under OpenAI's strict mode when it has nothing more to say."""

    def blank(schema):
        if "default" in schema:
            return schema["default"]
        if "enum" in schema:
            return "none"
        if schema["type"] == "object":
            return {name: blank(it) for name, it in schema.get("properties", {}).items()}
        return {"string": "", "array": [], "boolean": False}.get(schema["type"], schema.get("minimum", 0))

    converted = MCPUtil.to_function_tool(Tool.model_validate(tool), MCPServerStdio({"command": "unused"}), True)
    assert converted.strict_json_schema
    schema = converted.params_json_schema
    arguments = {name: blank(it) for name, it in schema["properties"].items()} | given
    if "_unset" in arguments:
        arguments["_unset"] = [it for it in schema["properties"]["_unset"]["items"]["enum"] if it not in given]
    jsonschema.validate(arguments, schema, format_checker=jsonschema.FormatChecker())
    return arguments


def test_a_strict_model_need_claim_nothing(api):
    tools = {tool["name"]: tool for tool in Toolbox("", list_all=True).listing() + AgentProfile().listing()}
    with over_http(api.url) as full, over_http(api.url, path="/mcp/agent", prefix="") as brief:

        def strictly(op, **given):
            return full(op, **saying_none(tools[op.replace(".", "_")], **api.identity, **given))

        strictly("memory.set", memory_key="load", value="Low")
        key = strictly("decision.record", category="c", **RETRIES, premises=["load"], attributes='{"n": 1}')[
            "memory_key"
        ]
        strictly("decision.outcome", memory_key=key, realized_outcome="Too early to say")
        brief(
            "decisis_outcome",
            **saying_none(tools["decisis_outcome"], memory_key=key, realized_outcome="So far"),
            **api.identity,
        )
        strictly("decision.amend", memory_key=key, tags=["x"])
        [row] = strictly("decision.precedents", query="retries")["precedents"]
        assert [row[it] for it in ("grade", "producer", "source_class", "success")] == ["", "", None, None]
        assert (row["alternatives"], row["attributes"]) == (["tenacity"], {"n": 1})
        strictly("memory.set", memory_key="load", value="High")
        assert len(strictly("decision.review")["items"]) == len(strictly("decision.list")["decisions"]) == 1
        strictly("decision.reaffirm", memory_key=key)
        assert strictly("decision.review")["items"] == []
        assert strictly("decision.check", action="pip install tenacity")["goes_against"]


def test_the_new_operations_are_tools_and_advice_names_tools(api):
    with over_http(api.url) as full:
        said = {"category": "c", **RETRIES, **api.identity}
        assert "loom_decision_outcome" in full("decision.record", **said)["next"]
        proposals = [full("decision.propose", **said | {"outcome": uuid4().hex})["proposal_id"] for _ in range(3)]
        assert len(full("decision.proposals", **api.identity)["proposals"]) == 3
        full("decision.reject", proposal_id=proposals[0], reason="No", **api.identity)
        full("decision.withdraw", proposal_id=proposals[1], **api.identity)
        key = full("decision.accept", proposal_id=proposals[2], **api.identity)["memory_key"]
        full("decision.revert", memory_key=key, reason="Wrong", **api.identity)
        assert full("decision.get", memory_key=key, **api.identity)["decision"]["outcome"] == "No retries"
        assert full("memory.find", query="anything", **api.identity)["memories"] == []
    message = "'memory.set' and key:memory.set are unknown; call memory.set."
    assert naming_tools({"message": message}, {"memory.set": "T"})["message"] == message[:-11] + "T."
