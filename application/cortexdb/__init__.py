"""CortexDB's three decision calls, as operations. Only gRPC offers them, so the registry does not list them."""
