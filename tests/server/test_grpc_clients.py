"""CortexDB's own Python client, from PyPI, which knows only ToolsService and AdminService."""

import json

import grpc
import pytest
from cortexdb_client import CortexClient, proto
from jsonschema import Draft202012Validator

from decisis.api.grpc.messages import CUT_MARK
from decisis.api.grpc.server import GrpcServer
from decisis.api.settings import ServerSettings
from tests.conftest import Api, running


class Tools:
    def __init__(self, client, api):
        self.client, self.api = client, api

    def __call__(self, name, **arguments):
        request = proto.CallToolRequest(name=name, args_json=json.dumps(arguments, ensure_ascii=False))
        return json.loads(self.client.tools.CallTool(request).result_json)


def refusal(call, *arguments, **fields):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **fields)
    return caught.value.code().name, caught.value.details()


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def served(new_settings):
    with running(new_settings()) as (ledger, api):
        server = GrpcServer(ledger, ServerSettings(grpc_port=0), "127.0.0.1")
        with server.running():
            yield ledger, api.url, f"127.0.0.1:{server.port}"


@pytest.fixture
def connect(served, request):
    """The client sends no metadata but a token, so each test has tokens that are bound to its namespace."""
    ledger, url, address = served

    def as_role(role):
        secret = ledger.tokens.create("acme", role, namespace=request.node.name, agent=role).secret
        client = CortexClient.connect(address, token=secret)
        request.addfinalizer(client.close)
        return Tools(client, Api(url, secret))

    return as_role


def test_it_connects_and_lists_tools_with_schemas(connect, served):
    client = connect("viewer").client
    assert client.admin.Health(proto.HealthRequest()).ok
    assert client.admin.Info(proto.InfoRequest()).version
    listed = client.tools.ListTools(proto.ListToolsRequest()).tools
    schemas = {tool.name: Draft202012Validator(json.loads(tool.input_schema_json)) for tool in listed}
    assert list(schemas) == ["decision_record", "decision_chain", "decision_precedents"]
    assert schemas["decision_record"].is_valid({"actor": "a", "note": "n", "premises": ["p"]})
    assert not schemas["decision_record"].is_valid({"actor": "a"})
    assert not schemas["decision_chain"].is_valid({"id": "d", "max_depth": "deep"})
    with CortexClient.connect(served[2]) as stranger:
        assert refusal(stranger.admin.Health, proto.HealthRequest())[0] == "UNAUTHENTICATED"


def test_it_records_and_reads_back_in_cortexdbs_json(connect):
    tools = connect("writer")
    tools.api("memory.set", memory_key="svc", value="checkout", grade="asserted")
    tools.api("memory.set", memory_key="db", value="orders")
    tools.api("memory.link", from_key="svc", to_key="db", relation="DEPENDS_ON", edge_id="uses")
    stamp = {"grade": "verified", "source": "decision-ledger"}
    first = tools("decision_record", id="first", actor="ann", note="Wait", at="2026-01-01T00:00:00Z")["decision"]
    said = {"kind": "review", "actor": "bo", "note": "Hold it", "verdict": "hold", "subject": "svc"}
    second = tools(
        "decision_record", **said, id="hold", premises=["first", "uses"], at="2026-03-01T11:00:00.75+02:00", why=None
    )["decision"]
    assert second == said | stamp | {
        "id": "decision:hold",
        "at": "2026-03-01T09:00:00Z",
        "producer": "human",
        "premises": [
            {"id": "decision:first", "type": "Decision", "content": "Wait", "decision": True} | stamp,
            {"id": "uses", "edge": True, "type": "DEPENDS_ON", "from": "svc", "to": "db"},
        ],
    }
    assert tools("decision_chain", id="hold") == {"root": "decision:hold", "decisions": [second, first], "depth": 1}
    assert tools("decision_chain", id="first", max_depth=1)["depth"] == 0
    assert tools("decision_precedents", subject="svc") == {"decisions": [second], "count": 1}
    assert tools("decision_precedents", kind="other") == {"decisions": [], "count": 0}
    tools("decision_record", **said)
    assert tools("decision_precedents", kind="review", limit=1)["truncated"] is True


def test_refusals(connect):
    writer, viewer = connect("writer"), connect("viewer")
    assert refusal(viewer, "decision_record", actor="a", note="n")[0] == "PERMISSION_DENIED"
    assert refusal(writer, "knowledge_save")[0] == refusal(viewer, "decision_chain", id="none")[0] == "NOT_FOUND"
    assert "actor: must not be blank" in refusal(writer, "decision_record", note="n")[1]
    for name, arguments in [
        ("decision_record", '{"actor": "a", "note": 1}'),
        ("decision_record", '{"actor": "a", "note": "\\ud800"}'),
        ("decision_record", '{"actor": "a", "note": "n", "premises": "p"}'),
        ("decision_record", '{"actor": "a", "note": "n", "premises": [null]}'),
        ("decision_record", '{"actor": "a", "note": "n", "\\ud800": 1, "kind": {}}'),
        ("decision_chain", '{"id": "d", "max_depth": 1e99}'),
        ("decision_chain", '{"id": "d", "max_depth": NaN}'),
        ("decision_chain", "[" * 100_000),
        ("decision_chain", "[]"),
        ("decision_precedents", ""),
    ]:
        request = proto.CallToolRequest(name=name, args_json=arguments)
        assert refusal(writer.client.tools.CallTool, request)[0] == "INVALID_ARGUMENT", arguments[:80]
    assert writer.api("views.status")["position"] == 0


def test_text_that_grows_as_json_still_fits_a_default_client(connect):
    tools = connect("writer")
    for n in range(8):
        tools.api("memory.set", memory_key=f"m{n}", value="\x01" * 100_000)
    for n in range(3):
        premises = ["m0", "m1", "m2", *[f"d{n - 1}"] * bool(n)]
        tools("decision_record", id=f"d{n}", actor="a", note="n", premises=premises)
    chain = tools("decision_chain", id="d2")
    assert (len(chain["decisions"]), chain["depth"], chain["truncated"]) == (2, 1, True)
    huge = tools("decision_record", actor="a", note="n", premises=[f"m{n}" for n in range(8)])["decision"]
    assert [premise["content"].endswith(CUT_MARK) for premise in huge["premises"]] == [True] * 8


def test_a_proposer_records_what_is_new_and_is_refused_the_rest(connect):
    writer, proposer = connect("writer"), connect("proposer")
    writer("decision_record", id="rule", actor="ann", note="No retries")
    for note in ("First", "Second"):
        own = proposer("decision_record", id="own", actor="proposer", note=note)["decision"]
        assert (own["note"], own["grade"], own.get("producer")) == (note, "asserted", None)
    before = writer.api("views.status")["position"]
    for fields, said in [
        ({"id": "rule"}, "decision.propose"),
        ({"supersedes": "rule"}, "decision.propose"),
        ({"actor": "ann"}, "send actor 'proposer'"),
        ({"grade": "verified"}, "leave grade out"),
    ]:
        code, details = refusal(proposer, "decision_record", **{"actor": "proposer", "note": "Retry"} | fields)
        assert (code, said in details) == ("PERMISSION_DENIED", True), details
    assert writer.api("views.status")["position"] == before


def test_a_proposer_that_is_bound_to_no_agent_decides_as_its_actor(served):
    ledger, _, address = served
    secret = ledger.tokens.create("acme", "proposer", namespace="unbound").secret
    with CortexClient.connect(address, token=secret) as client:
        for note in ("First", "Second"):
            assert Tools(client, None)("decision_record", id="d", actor="bot", note=note)["decision"]["note"] == note
