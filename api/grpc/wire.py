"""The service's messages. They live in a pool of their own, so a user's stubs can be imported beside them."""

from importlib.resources import files
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection_pb2

SERVICE = "cortexdb.v1.DecisionService"

POOL: Any = descriptor_pool.DescriptorPool()
for _file in descriptor_pb2.FileDescriptorSet.FromString(
    files(__name__.rpartition(".")[0]).joinpath("decision.binpb").read_bytes()
).file:
    POOL.Add(_file)
for _beside in (health_pb2, reflection_pb2):  # reflection describes these too
    POOL.AddSerializedFile(_beside.DESCRIPTOR.serialized_pb)


def message_type(name: str) -> Any:
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"cortexdb.v1.{name}"))
