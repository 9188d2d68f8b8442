"""ops.capabilities, which Loom's SDK calls to probe a server."""

from ...contract.capabilities import CapabilitiesAnswer, CapabilitiesRequest, Capability
from ..registry import OPERATIONS, RequestContext, serve


@serve(CapabilitiesRequest)
def capabilities(_: CapabilitiesRequest, __: RequestContext) -> CapabilitiesAnswer:
    return CapabilitiesAnswer(
        ops=[
            Capability(
                name=name, required_role=it.request_type.role, read_only=it.read_only, description=it.description
            )
            for name, it in sorted(OPERATIONS.items())
        ]
    )
