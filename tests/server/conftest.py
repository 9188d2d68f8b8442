"""gRPC as its users meet it: through stubs that protoc makes from the contract."""

import importlib
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest

from decisis.api.grpc.server import GrpcServer
from decisis.api.settings import ServerSettings

ROOT = Path(__file__).parents[2]
OUR_PROTO = ROOT / "api" / "grpc" / "decision.proto"
THEIR_PROTO = ROOT.parent / "shared" / "wire" / "decision.proto"


def protoc(proto, *outputs):
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{proto.parent}", *outputs, proto.name], check=True)


class Rpc:
    def __init__(self, stubs, channel, token=None, **identity):
        self.stubs, self.channel = stubs, channel
        self.stub = stubs[1].DecisionServiceStub(channel)
        self.metadata = [(f"x-{name}", value) for name, value in identity.items()]
        self.metadata += [("authorization", f"Bearer {token}")] if token else []

    def call(self, method, **fields):
        request = getattr(self.stubs[0], method + "Request")(**fields)
        answer, call = getattr(self.stub, method).with_call(request, metadata=self.metadata, timeout=120)
        self.trailers = dict(call.trailing_metadata())
        return answer

    def refused(self, method, code, **fields):
        with pytest.raises(grpc.RpcError) as caught:
            self.call(method, **fields)
        assert caught.value.code().name == code, caught.value.details()
        return caught.value.details()

    def record(self, id="", **fields):
        return self.call("RecordDecision", **{"id": id, "actor": "ann", "note": f"Why {id}"} | fields).decision

    def chain(self, id, **fields):
        return self.call("DecisionChain", id=id, **fields)

    def precedents(self, **fields):
        return self.call("Precedents", **fields)

    def using(self, token=None, **identity):
        return Rpc(self.stubs, self.channel, token, **identity)


@contextmanager
def serving_grpc(ledger):
    """Yields a channel to a gRPC server in this process."""
    server = GrpcServer(ledger, ServerSettings(grpc_port=0), "127.0.0.1")
    with server.running(), open_channel(f"127.0.0.1:{server.port}") as channel:
        yield channel


def open_channel(address, certificate=None):
    options = [("grpc.enable_http_proxy", 0)]
    if certificate:
        return grpc.secure_channel(address, grpc.ssl_channel_credentials(certificate.read_bytes()), options)
    return grpc.insecure_channel(address, options)


@pytest.fixture(scope="session")
def stubs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stubs")
    proto = THEIR_PROTO if THEIR_PROTO.exists() else OUR_PROTO
    protoc(proto, f"--python_out={folder}", f"--grpc_python_out={folder}")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("decision_pb2"), importlib.import_module("decision_pb2_grpc")


@pytest.fixture(scope="session")
def channel(shared):
    with serving_grpc(shared[0]) as channel:
        yield channel


@pytest.fixture
def rpc(stubs, channel, api):
    """In the same namespace as `api`."""
    return Rpc(stubs, channel, **api.identity)
