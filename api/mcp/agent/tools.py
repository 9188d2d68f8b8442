"""Each tool: the operations that it calls, and the part of their answers that an agent needs."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from ....domain.errors import NotFound, Problem, ValidationFailed
from ..calls import Json
from .brief import decision, excerpts, filled, picked

_SHOW = "Texts that end in … are cut; decisis_show reads a key whole."


class Ask(Protocol):
    async def __call__(self, op: str, arguments: Json, /) -> Json: ...


def _against(answer: Json) -> list[Json]:
    rows = (
        picked(row, "memory_key", "namespace", "kind", "words", "outcome", "reasoning")
        for row in answer["goes_against"]
    )
    # A conflict's words are often the whole outcome.
    return [{name: it for name, it in row.items() if name != "outcome" or it != row.get("words")} for row in rows]


def _listed(nothing: str, **lists: list[Json]) -> Json:
    brief = filled({name: list(map(excerpts, rows)) for name, rows in lists.items()})
    is_cut = any(rows != lists[name] for name, rows in brief.items())
    return brief | ({"more": _SHOW} if is_cut else {}) if brief else {"result": nothing}


async def check(ask: Ask, arguments: Json) -> Json:
    if not any(map(arguments.get, ("action", "files", "texts", "edits", "prompt"))):
        raise ValidationFailed.of([Problem("action", "give an action, files or both")])
    answer = await ask("decision.check", arguments)
    against = _against({"goes_against": answer["goes_against"] + answer["texts_against"]})
    rules = [picked(row, "memory_key", "words", "message", "path", "text") for row in answer["broken"] if row["rule"]]
    named = {row["memory_key"] for row in against}
    bears_on = [
        picked(row, "memory_key", "why")
        if row["memory_key"] in named
        else picked(row, "memory_key", "namespace", "title", "passage", "why", "in_doubt")
        for row in answer["bears_on"]
    ]
    named.update(row["memory_key"] for row in bears_on)
    governing = [
        picked(row, "memory_key", "matched_files", "in_doubt")
        if row["memory_key"] in named
        else decision(row, "matched_files")
        for row in answer["governing"]
    ]
    brief = _listed(
        "No decision bears on this.", breaks=rules, goes_against=against, bears_on=bears_on, governing=governing
    )
    return brief | ({"next": "Take another way, or ask the user before you go on."} if against or rules else {})


async def precedents(ask: Ask, arguments: Json) -> Json:
    answer = await ask("decision.precedents", arguments)
    rows = [decision(row) for row in answer["precedents"] if row["close"]]
    return _listed("No earlier decision is close to this.", precedents=rows)


async def record(ask: Ask, arguments: Json) -> Json:
    fields = {"check": True} | arguments | {"category": arguments.get("category") or "general"}
    proposes = fields.pop("propose", None) in (True, "true") or fields.get("amends") in (True, "true")
    answer = await ask("decision.propose" if proposes else "decision.record", fields)
    if answer["rejected_because"] is not None:
        result = f"This was proposed before, and rejected: {answer['rejected_because']}"
    elif answer.get("status", "open") != "open":
        result = f"This was proposed before, and {answer['status']}."
    elif answer["proposal_id"]:
        result = "Proposed. It is not in force until a person runs `decisis accept` on it; tell the user."
    elif not answer["created"]:
        result = "It was recorded already."
    else:
        result = "Recorded, in place of the earlier record." if answer["superseded_prior"] else "Recorded."
    against = list(map(excerpts, _against(answer)))
    advice = "Tell the user what this goes against. To replace that, record again with `supersedes`."
    return (
        {"result": result}
        | picked(answer, "memory_key", "proposal_id", "file", "skipped_links")
        | ({"goes_against": against, "next": advice} if against else {})
    )


async def outcome(ask: Ask, arguments: Json) -> Json:
    return {"result": "Recorded."} | picked(await ask("decision.outcome", arguments), "memory_key")


async def show(ask: Ask, arguments: Json) -> Json:
    try:
        answer = await ask("decision.get", arguments)
    except NotFound:
        if not (answer := await ask("memory.get", arguments))["found"]:
            raise
        shown = picked(answer, "memory_key", "value", "files")
    else:
        more = ("category", "files", "rules", "decision_maker", "supersedes", "superseded_by", "retired_reason")
        shown = decision(answer["decision"], *more) | {"date": answer["decision"]["valid_at"][:10]}
        shown["rests_on"] = [
            excerpts(picked(row, "memory_key", "scenario", "content") | filled({"changed": row["changed"] or None}))
            for row in answer["premises"]
        ]
    affected = (await ask("decision.impact", arguments | {"memory_key": shown["memory_key"]}))["affected"]
    return filled(shown | {"relied_on_by": [excerpts(picked(row, "memory_key", "scenario")) for row in affected]})


async def fact(ask: Ask, arguments: Json) -> Json:
    given = filled(arguments)
    if "value" in given:
        answer = await ask("memory.set", {name: it for name, it in given.items() if name != "query"})
        result = "It said that already." if answer["noop"] else "Stored." if answer["version"] == 1 else "Updated."
        return {"result": result} | picked(answer, "memory_key")
    if "query" in given:
        rows = (await ask("memory.find", {name: it for name, it in given.items() if name != "memory_key"}))["memories"]
        facts = [picked(row, "memory_key", "value") for row in rows if row["close"]]
        return _listed("No fact is close to this.", facts=facts)
    if "memory_key" in given:
        return await show(ask, given)
    raise ValidationFailed.of([Problem("query", "give a query, or a memory_key and a value")])


HANDLERS: dict[str, Callable[[Ask, Json], Awaitable[Json]]] = {
    f"decisis_{tool.__name__}": tool for tool in (check, precedents, record, outcome, show, fact)
}
