"""What an agent should know as a session starts, within a budget of tokens."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from ..application.connection import Connection
from ..domain.errors import AuthInsufficient
from ..formats.output.quoting import QUOTED, decision_line, key_of, quoted
from ..formats.output.rows import without_own_namespace
from .changes import recent_files
from .checking import ask_check
from .config import Repository

Json = dict[str, Any]

DEFAULT_BUDGET = 800
_BYTES_A_TOKEN = 3  # prose has about four; keys and punctuation have fewer
_CANDIDATES, _FEW = 200, 25
_OPENING = f"Decisis holds this repository's decisions. {QUOTED}"
_MORE = "There are more; decisis_precedents searches them."


def briefing(connection: Connection, repository: Repository, budget: int) -> str:
    """Empty when the ledger holds nothing, or nothing fits."""
    in_doubt = [it for it in connection.call("decision.review", limit=_FEW)["items"] if _is_here(repository, it)]
    proposals = [
        it for it in connection.call("decision.proposals", limit=_FEW)["proposals"] if _is_here(repository, it)
    ]
    standing, warnings = _standing(connection, repository)
    sections = {
        "Warnings:": [quoted(it["message"], 400) for it in warnings if it["code"].startswith("near_")],
        "In force:": [f"{key_of(row)}: {decision_line(row, why=False)}" for row in standing],
        "In doubt:": list(map(_doubt_line, in_doubt)),
        "Proposed, and not in force:": list(map(_proposal_line, proposals)),
    }
    return _within(sections, budget * _BYTES_A_TOKEN)


def _is_here(repository: Repository, item: Json) -> bool:
    return not repository.repo or item.get("decision", item).get("repo", "") in ("", repository.repo)


def _standing(connection: Connection, repository: Repository) -> tuple[list[Json], list[Json]]:
    """First those on the files being worked on, then those that warn of something, then the newest."""
    checked = ask_check(connection, repository, recent_files(repository.root), "", [])
    checked = without_own_namespace(checked, repository.also)
    rows: list[Json] = sorted(checked["governing"], key=lambda row: -len(row["matched_files"]))
    for namespace in ("", *repository.also):
        with suppress(AuthInsufficient):  # a token may be bound to its own namespace
            listed = connection.within(namespace).call("decision.list", limit=_CANDIDATES)["decisions"]
            rows += [row | {"namespace": namespace} for row in listed]
    distinct: dict[str, Json] = {}
    for row in rows:
        if _is_here(repository, row) and not (row["redacted"] or row.get("one_off") or row["stage"] == "proposed"):
            distinct.setdefault(row["record_id"], row)

    def weight(row: Json) -> tuple[bool, ...]:
        return "matched_files" in row, bool(row["alternatives"]) or row["success"] is False, bool(row["files"])

    return sorted(distinct.values(), key=weight, reverse=True), checked["warnings"]


def _doubt_line(item: Json) -> str:
    codes = ", ".join(dict.fromkeys(reason["code"] for reason in item["reasons"]))
    return f"{key_of(item)} ({codes}): {quoted(item['decision']['outcome'] or item['decision']['reasoning'], 100)}"


def _proposal_line(row: Json) -> str:
    return f"{key_of(row)}: On {quoted(row['scenario'], 100)}. Proposed {quoted(row['outcome'], 120)}."


def _within(sections: dict[str, list[str]], room: int) -> str:
    """The sections take turns, so that a long one cannot crowd out the others."""
    kept: dict[str, list[str]] = {heading: [] for heading in sections}
    room -= _size(_OPENING) + _size(_MORE)
    for heading, line in _in_turns(sections):
        cost = _size(line) + (0 if kept[heading] else _size(heading))
        if cost <= room:
            kept[heading].append(line)
            room -= cost
    if not any(kept.values()):
        return ""
    body = [line for heading, lines in kept.items() if lines for line in (heading, *lines)]
    is_whole = all(len(kept[heading]) == len(lines) for heading, lines in sections.items())
    return "\n".join([_OPENING, *body, *([] if is_whole else [_MORE])])


def _in_turns(sections: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    for turn in zip_longest(*sections.values()):
        yield from ((heading, f"- {line}") for heading, line in zip(sections, turn, strict=True) if line)


def _size(line: str) -> int:
    return len(line.encode()) + 1
