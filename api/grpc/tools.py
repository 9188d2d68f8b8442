"""ToolsService: the same three methods as tools with JSON arguments, which is how CortexDB's clients call them."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from google.protobuf import json_format

from ...contract.parsing import load_object
from ...contract.unknown_fields import refusals_of
from ...domain.errors import NotFound, Problem, ValidationFailed
from . import decisions
from .calls import Call, Method
from .messages import Dialect, at_in_utc_seconds
from .wire import message_type


class _Tool(NamedTuple):
    method: Callable[[Call, Any, Dialect], dict[str, Any]]
    request: str
    description: str
    required: tuple[str, ...]
    arguments: dict[str, str]


_TOOLS = {
    "decision_record": _Tool(
        decisions.record_decision,
        "RecordDecisionRequest",
        "Record a decision with what it rests on. If any part is invalid, nothing is written.",
        ("actor", "note"),
        {
            "id": "Names it, so that sending it again updates it.",
            "kind": "Its category, such as review or action.",
            "actor": "The person or agent that decided.",
            "note": "What was decided, and why.",
            "verdict": "The result in a word or two.",
            "subject": "The existing memory or decision that it concerns.",
            "premises": "The existing memories, decisions and links that it rests on.",
            "supersedes": "An existing decision that it replaces.",
            "at": "When it took effect, in RFC 3339; now if left out.",
            "source": "Where it came from.",
            "producer": "What made it: human, measured, compiled, llm-extract, tabular, graph-import or ddl.",
            "grade": "How well it is established: verified, self_consistent, asserted, held or refused.",
            "state": "Your own word for its standing.",
            "why": "The reason for a grade of held or refused.",
        },
    ),
    "decision_chain": _Tool(
        decisions.decision_chain,
        "DecisionChainRequest",
        "Read a decision, those that it replaced and those that it rests on, each with its premises.",
        ("id",),
        {"id": "The decision to start from.", "max_depth": "How many hops to follow: 5 if left out, at most 32."},
    ),
    "decision_precedents": _Tool(
        decisions.precedents,
        "PrecedentsRequest",
        "List the decisions of a kind, or about a subject, or both. The newest comes first.",
        (),
        {
            "kind": "Only this category.",
            "subject": "Only those that concern this memory or decision.",
            "exclude": "One decision to leave out.",
            "limit": "How many to return: 20 if left out, at most 1,000.",
        },
    ),
}


def _as_json(value: Any) -> str:
    """A message leaves out its empty fields, as CortexDB's JSON does."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=json_format.MessageToDict)


def _size(message: Any) -> int:
    return len(_as_json(message).encode())


_JSON = Dialect(at_in_utc_seconds, "Decision", _size)


def list_tools(_: Call, __: Any) -> dict[str, Any]:
    return {
        "tools": [
            {"name": name, "description": tool.description, "input_schema_json": _as_json(_schema(tool))}
            for name, tool in _TOOLS.items()
        ]
    }


def _schema(tool: _Tool) -> dict[str, Any]:
    def of(field: Any) -> dict[str, Any]:
        item = {"type": "string" if field.type == field.TYPE_STRING else "integer"}
        shape = {"type": "array", "items": item} if field.is_repeated else item
        return {**shape, "description": tool.arguments[field.name]}

    properties = {field.name: of(field) for field in message_type(tool.request).DESCRIPTOR.fields}
    return {"type": "object", "properties": properties, "required": tool.required}


def call_tool(call: Call, message: Any) -> dict[str, Any]:
    if (tool := _TOOLS.get(message.name)) is None:
        raise NotFound(f"unknown tool {message.name[:100]!r}; Decisis has {', '.join(_TOOLS)}")
    given = load_object(message.args_json.encode() or b"{}")
    arguments = {name: given.pop(name) for name in tool.arguments if name in given}
    if problems := refusals_of(
        given, tool.arguments, "writes" if tool.method is decisions.record_decision else "reads"
    ):
        raise ValidationFailed.of([Problem(ascii(it.field)[1:-1], it.message) for it in problems])
    try:
        request = json_format.ParseDict(arguments, message_type(tool.request)())
    except json_format.ParseError as error:
        raise ValidationFailed(f"args_json does not fit the tool's schema: {str(error)[:300]!a}") from None
    result = tool.method(call, request, _JSON)
    if not result.get("truncated"):
        result.pop("truncated", None)
    return {"result_json": _as_json(result)}


METHODS: dict[str, Method] = {"ListTools": list_tools, "CallTool": call_tool}
