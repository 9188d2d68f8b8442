"""What a server offers."""

from ..domain.values import Role
from .base import Answer, Model, Request


class Capability(Model):
    name: str
    required_role: Role
    read_only: bool
    description: str


class CapabilitiesAnswer(Answer):
    ops: list[Capability]


class CapabilitiesRequest(Request[CapabilitiesAnswer]):
    """List the operations that this server has, each with the least role that may call it."""

    op = "ops.capabilities"
    needs_namespace = False
