"""AdminService: what CortexDB's clients ask before they start."""

from importlib.metadata import version
from typing import Any

from .calls import Call, Method


def health(call: Call, _: Any) -> dict[str, Any]:
    call.ledger.database.check_health()
    return {"ok": True}


def info(_: Call, __: Any) -> dict[str, Any]:
    """`db_path` stays empty, since a database's address is not for every token to know."""
    return {"version": version("decisis"), "has_embedder": True}


METHODS: dict[str, Method] = {"Health": health, "Info": info}
