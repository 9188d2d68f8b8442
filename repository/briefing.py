"""What an agent should know as a session starts: a line for each decision, within a budget of tokens."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from ..application.connection import Connection
from ..checks.work import governing
from ..formats.output.quoting import QUOTED, key_of, quoted
from .changes import recent_files
from .checker import applies_in, decisions_in
from .config import Repository

Json = dict[str, Any]

DEFAULT_BUDGET = 1500
_BYTES_A_TOKEN = 3  # prose has about four; keys and punctuation have fewer
_NEWEST, _FEW = 200, 25
_OPENING = f"Decisis holds this repository's decisions. {QUOTED}"
_MORE = "There are more; decisis_precedents searches them."


def briefing(connection: Connection, repository: Repository, budget: int) -> str:
    """Empty when the ledger holds nothing, or nothing fits."""
    in_doubt = connection.call("decision.review", limit=_FEW, conflicts="confirmed")
    proposals = connection.call("decision.proposals", limit=_FEW)["proposals"]
    decisions = decisions_in(connection, repository)
    if decisions is None:
        decisions = connection.call("decision.list", one_off=False, limit=_NEWEST)["decisions"]
    more = {
        "Warnings:": [quoted(it["message"], 400) for it in in_doubt["warnings"] if it["code"].startswith("near_")],
        "In doubt:": [_doubt_line(it) for it in in_doubt["items"] if applies_in(repository, it["decision"])],
        "Proposed, and not in force:": [_proposal_line(it) for it in proposals if applies_in(repository, it)],
    }
    return index_of(decisions, repository, budget, more)


def index_of(decisions: Sequence[Json], repository: Repository, budget: int, more: dict[str, list[str]]) -> str:
    """First those on the files being worked on, then those that forbid or warn of something, then the newest."""
    rows = [
        it for it in decisions if (it["status"], it["stage"]) == ("active", "decided") and applies_in(repository, it)
    ]
    nearby = {it["memory_key"] for it in governing(rows, recent_files(repository.root))}

    def weight(row: Json) -> tuple[bool, ...]:
        return row["memory_key"] in nearby, bool(row["rules"] or row["alternatives"]) or row["success"] is False

    lines = list(map(_index_line, sorted(rows, key=weight, reverse=True)))
    return _within({"In force:": lines} | more, budget * _BYTES_A_TOKEN)


def _index_line(row: Json) -> str:
    """An ADR's title states its choice. Any other decision needs its outcome beside its question."""
    title, outcome = row["scenario"].strip().partition("\n")[0], row["outcome"] or row["reasoning"]
    is_titled = row["source_class"] == "imported" and len(outcome) > 80
    return f"{key_of(row)}: {quoted(title, 80)}" + ("" if is_titled or title == outcome else f" {quoted(outcome, 80)}")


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
