"""Whether `no_close_precedent` comes for queries on another subject, and stays away when the answer was found."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from benchmarks import labelled
from benchmarks.harness import Postgres, Server, report, serve
from decisis.formats.adr.folder import read_adrs

DATA = Path(__file__).parents[2] / "shared" / "data"


class Corpus(NamedTuple):
    name: str
    decisions: list[dict[str, Any]]
    answers: dict[str, set[str]]  # for each query, the keys that answer it


def queries() -> dict[str, list[str]]:
    parts = re.split(
        r"^\[(.+)\]$", Path(__file__).with_name("search_queries.txt").read_text("utf-8"), flags=re.MULTILINE
    )
    return {name: lines.strip().splitlines() for name, lines in zip(parts[1::2], parts[2::2], strict=True)}


def corpora() -> Iterator[Corpus]:
    def lines(name: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (DATA / "peps" / name).read_bytes().splitlines()]

    asked = lines("queries.jsonl")
    answers = {query[length]: set(query["relevant"]) for query in asked for length in ("short", "long")}
    yield Corpus("PEPs", lines("early.jsonl"), answers)

    for name, numbered in queries().items():
        if (folder := DATA / "adr" / name).is_dir():
            adrs = read_adrs(folder, root=folder, repo=name).adrs
            keys = {int(number[0]): adr.key for adr in adrs if (number := re.search(r"\d+", adr.path))}
            answers = {line.partition(" ")[2]: {keys[int(line.split()[0])]} for line in numbered}
            yield Corpus(name, [_decision(adr.key, vars(adr)) for adr in adrs], answers)

    topics = {f"decision:{part}{n}x": it for part in labelled.PARTS for n, it in enumerate(labelled.topics(part))}
    answers = {action: {key} for key, topic in topics.items() for action, against in topic.actions if against}
    yield Corpus("short decisions", [_decision(key, topic.settled) for key, topic in topics.items()], answers)


def _decision(key: str, said: dict[str, Any]) -> dict[str, Any]:
    texts = {name: said[name] or "-" for name in ("scenario", "outcome", "reasoning")}
    return {"memory_key": key, "category": "any", "alternatives": said["alternatives"], **texts}


def closeness(postgres: Postgres) -> None:
    if not DATA.is_dir():
        return report("closeness", "skipped: needs the data in ../shared/data")
    with serve(*postgres.fresh("scratch").flags) as server:
        for corpus in corpora():
            _measure(server, corpus)
    return None


def _measure(server: Server, corpus: Corpus) -> None:
    operations = [line | {"op": "decision.record"} for line in corpus.decisions]
    server.call("ledger.batch", namespace=corpus.name, agent="bench", operations=operations)

    def ask(query: str) -> tuple[set[str], bool]:
        answer = server.call("decision.precedents", namespace=corpus.name, query=query)
        warned = any(warning["code"] == "no_close_precedent" for warning in answer["warnings"])
        return {row["memory_key"] for row in answer["precedents"][:3]}, warned

    server.settle(corpus.name, embedded=True)
    caught = mean(ask(query)[1] for query in queries()["elsewhere"])
    report(f"{corpus.name}: queries on another subject that are warned", f"{caught:.0%}", "90%", caught >= 0.9)
    asked = [(*ask(query), right) for query, right in corpus.answers.items()]
    answered = [warned for found, warned, right in asked if found & right]
    measured = f"{sum(answered)} of {len(answered)}"
    report(
        f"{corpus.name}: queries answered in the first three that are warned", measured, "10%", mean(answered) <= 0.1
    )
