"""The MCP way in. Only `server` and `stdio` import the SDK, which takes about a second to load."""
