"""A checkout's own files, laid over the ledger's answers. This is how a branch is seen without a write."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from ...checks.bearing.ranking import Probe, Ranker
from ...domain.errors import NotFound
from ...domain.keys import decision_key
from .held import Held
from .stated import LISTS, StatedFiles, branch_of

Json = dict[str, Any]
Overrides = dict[str, Json | None]  # by key: the row to show, or None if this checkout has no such decision

_EQUAL = ("category", "stage", "decision_maker", "success")
_NO_FILE_PASSES = ("subject", "where", "trace_id", "of_user_id", "one_off", "since", "until", "with_outcome_only")


def overrides_of(held: Held, base: StatedFiles | None) -> Overrides:
    """With `base`, only what differs from those files counts, and the rest is as the ledger has it."""
    before = {it.key: it for it in base.keyed_like(held.rows.values()).decisions} if base else None
    found: Overrides = {}
    for stated in held.files.decisions:
        row = held.rows.get(stated.key)
        if stated.proposal or (row and (row["redacted"] or (before and before.get(stated.key) == stated))):
            continue
        lists = held.lists_for(stated) if row else {}
        has_other_status = row and stated.status != row["status"] and not held.is_replaced_without_a_file(row)
        if (
            row is None
            or lists
            or stated.has_other_words(row)
            or (has_other_status and "active" in (stated.status, row["status"]))
        ):
            unchanged = {name: row[name] for name in LISTS} if row else {}
            found[stated.key] = stated.as_row(row) | unchanged | lists
    for row in held.without_a_file():
        if before is None or row["memory_key"] in before or branch_of(row) is not None:
            found[row["memory_key"]] = None
    return found


def overlaid(op: str, fields: Json, overrides: Overrides, ask: Callable[[], Json]) -> Json:
    """The answer to a read, as it would be if the ledger followed the checkout."""
    if op in ("decision.get", "decision.history") and (key := decision_key(fields.get("memory_key", ""))) in overrides:
        return _one(op, key, overrides[key], ask)
    answer = ask()
    if op == "decision.list" and not fields.get("every_record"):
        own = [] if fields.get("cursor") else _passing(overrides.values(), fields)
        others = [row for row in answer["decisions"] if row["memory_key"] not in overrides]
        answer["decisions"] = own + others
    elif op == "decision.precedents":
        answer["precedents"] = _precedents(answer["precedents"], overrides, fields)
    elif op == "decision.chain":
        seed = overrides.get(answer["seed"], answer["seed_decision"])
        answer["seed_decision"] = seed if seed and seed["status"] == "active" else None
        answer["nodes"] = [
            node | ({"decision": row, "status": row["status"]} if row else {})
            for node in answer["nodes"]
            if (row := overrides.get(node["memory_key"], {})) is not None
        ]
    for name in ("items", "hits", "similar", "goes_against", "texts_against", "rejected_before", "affected"):
        if name in answer:
            answer[name] = [row for row in answer[name] if _is_in_force(overrides.get(row["memory_key"], _IN_FORCE))]
    return answer


_IN_FORCE = {"status": "active"}


def _is_in_force(row: Json | None) -> bool:
    return row is not None and row["status"] == "active"


def _one(op: str, key: str, row: Json | None, ask: Callable[[], Json]) -> Json:
    if row is None and op == "decision.get":
        raise NotFound(f"{key} has no file on this branch; decision.history shows what the ledger holds of it")
    try:
        answer = ask()
    except NotFound:
        answer: Json = {"position": 0, "stale": False, "truncated": False, "next_cursor": None}
        answer |= {"warnings": [], "premises": []}
    if op == "decision.get":
        return answer | {"decision": row}
    unrecorded: Json = {name: [] for name in ("links", "outcomes", "reaffirmations", "amendments", "settled_conflicts")}
    return {"memory_key": key, "records": [unrecorded | {"revert_reason": ""} | row] if row else []} | answer


def _passing(rows: Collection[Json | None], filters: Mapping[str, Any]) -> list[Json]:
    def passes(row: Json) -> bool:
        equal = all(
            str(filters[it]).casefold() == str(row[it]).casefold() for it in _EQUAL if filters.get(it) not in (None, "")
        )
        is_tagged = not filters.get("tag") or filters["tag"].casefold() in map(str.casefold, row["tags"])
        return equal and is_tagged and filters.get("status", "active") in ("any", row["status"])

    return [] if any(map(filters.get, _NO_FILE_PASSES)) else list(filter(passes, filter(None, rows)))


def _precedents(found: list[Json], overrides: Overrides, fields: Json) -> list[Json]:
    """What the ledger's search has not seen is found by its words."""
    own = {row["memory_key"]: row for row in _passing(overrides.values(), fields)}
    kept = [
        row | own.pop(row["memory_key"], {}) | {"similarity": row["similarity"]}
        for row in found
        if row["memory_key"] in own or row["memory_key"] not in overrides
    ]
    close = Ranker(list(own.values())).bears_on([Probe("", fields["query"])])
    kept += [own[it["memory_key"]] | {"similarity": it["score"], "close": True, "in_doubt": []} for it in close]
    return sorted(kept, key=lambda row: -row["similarity"])[: fields.get("top_k") or 5]
