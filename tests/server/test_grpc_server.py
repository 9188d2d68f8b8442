"""The contract, reflection, health and identity."""

import grpc
import pytest
from google.protobuf import descriptor_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from decisis.api.grpc import wire
from tests.conftest import eventually
from tests.server.conftest import OUR_PROTO, THEIR_PROTO, Rpc, protoc, serving_grpc


@pytest.mark.parametrize(
    "proto", [*sorted(OUR_PROTO.parent.glob("*.proto")), THEIR_PROTO], ids=lambda it: f"{it.parent.name}/{it.name}"
)
def test_the_committed_descriptors_are_those_of_the_proto(proto, tmp_path):
    if not proto.exists():
        pytest.skip("needs the reference contract in ../shared/wire")
    protoc(proto, f"--descriptor_set_out={tmp_path / 'set'}")
    committed, compiled = (
        descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes())
        for path in (OUR_PROTO.with_suffix(".binpb"), tmp_path / "set")
    )
    assert compiled.file[0] in committed.file, "run `make descriptors`"


def test_a_users_own_stubs_import_beside_ours(stubs):
    assert stubs[0].Decision.DESCRIPTOR.file.pool is not wire.POOL
    assert stubs[0].Decision.FromString(wire.message_type("Decision")(id="x").SerializeToString()).id == "x"


def test_reflection_describes_every_service(channel):
    described = ProtoReflectionDescriptorDatabase(channel)
    services = described.get_services()
    assert sorted(services) == [
        "cortexdb.v1.AdminService",
        wire.SERVICE,
        "cortexdb.v1.ToolsService",
        "grpc.health.v1.Health",
        "grpc.reflection.v1alpha.ServerReflection",
    ]
    for service in services:
        assert described.FindFileContainingSymbol(service).service[0].name == service.rpartition(".")[2]


def test_health(own):
    with serving_grpc(own[0]) as channel:

        def check(service):
            answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
            return answer.ServingStatus.Name(answer.status)

        assert check("") == check(wire.SERVICE) == "SERVING"
        with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
            check("another")
        own[0].database.close()
        assert check("") == "NOT_SERVING"


def test_tokens_roles_and_tenants(own, stubs):
    ledger, api = own
    writer = ledger.tokens.create("acme", "writer", namespace="shop", agent="bot", name="ci")
    viewer = ledger.tokens.create("acme", "viewer").secret
    stranger = ledger.tokens.create("other", "admin", namespace="shop").secret
    with serving_grpc(ledger) as channel:
        nobody = Rpc(stubs, channel)
        for method in ("RecordDecision", "DecisionChain", "Precedents"):
            nobody.refused(method, "UNAUTHENTICATED")
            nobody.using("wrong").refused(method, "UNAUTHENTICATED")

        nobody.using(writer.secret).record("d", kind="k")
        row = ledger.call("decision.get", {"org": "acme", "namespace": "shop", "memory_key": "d"}).decision
        assert (row.recorded_by.agent, row.recorded_by.token, row.decision_maker) == ("bot", "ci", "ann")

        reader = nobody.using(viewer, org="acme", namespace="shop")
        assert reader.precedents(kind="k").count == len(reader.chain("d").decisions) == 1
        reader.refused("RecordDecision", "PERMISSION_DENIED")
        assert "namespace" in nobody.using(viewer).refused("DecisionChain", "INVALID_ARGUMENT", id="d")
        nobody.using(viewer, namespace="else").refused("DecisionChain", "NOT_FOUND", id="d")

        said = {"actor": "a", "note": "n"}
        nobody.using(writer.secret, namespace="else").refused("RecordDecision", "PERMISSION_DENIED", **said)
        nobody.using(writer.secret, org="x" * 300).refused("RecordDecision", "INVALID_ARGUMENT", **said)
        nobody.using(stranger, org="acme").refused("DecisionChain", "PERMISSION_DENIED", id="d")
        nobody.using(stranger).refused("DecisionChain", "NOT_FOUND", id="d")
        assert nobody.using(stranger).precedents(kind="k").count == 0

        ledger.tokens.revoke(writer.token.token_id)
        eventually(lambda: ledger.authenticator.recall(writer.secret, True) is None)
        nobody.using(writer.secret).refused("Precedents", "UNAUTHENTICATED", kind="k")
    assert 'op="Precedents",status="401",way="grpc"} 3.0' in api.http.get("/metrics").text


def test_a_write_takes_its_trace_from_traceparent(rpc, api):
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    rpc.metadata.append(("traceparent", f"00-{trace}-00f067aa0ba902b7-01"))
    rpc.record("traced")
    assert api("decision.get", memory_key="traced")["decision"]["trace_id"] == trace
