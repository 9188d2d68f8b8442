"""Whether the answers are good: ranking, and false alarms of conflict on real text."""

import json
import math
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.harness import Postgres, report, run, serve

PEPS = Path(__file__).parents[2] / "shared" / "data" / "peps"
FLOORS = {"similarity": {"long": 0.455, "short": 0.38}, "authority": {"long": 0.47, "short": 0.395}}


def _lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def ndcg(found: list[str], relevant: dict[str, int]) -> float:
    def gain(grades: list[int]) -> float:
        return sum(grade / math.log2(rank + 2) for rank, grade in enumerate(grades[:10]))

    return gain([relevant.get(key, 0) for key in found]) / gain(sorted(relevant.values(), reverse=True))


def peps(postgres: Postgres) -> None:
    if not PEPS.is_dir():
        return report("ranking", "skipped: needs the PEP data in ../shared/data/peps")
    database, queries = postgres.fresh("scratch"), _lines(PEPS / "queries.jsonl")
    imported = run("import", PEPS / "early.jsonl", "--embed", *database.flags)
    with serve(*database.flags) as server:

        def score(query: dict[str, Any], length: str, rank: str) -> float:
            answer = server.call("decision.precedents", query=query[length], top_k=10, rank=rank)
            return ndcg([row["memory_key"] for row in answer["precedents"]], query["relevant"])

        for rank, floors in FLOORS.items():
            for length, floor in floors.items():
                measured = mean(score(query, length, rank) for query in queries)
                report(
                    f"nDCG@10, rank {rank}, {length} queries",
                    f"{measured:.3f}",
                    f"{floor}",
                    measured >= floor,
                )
        run("import", PEPS / "late.jsonl", "--embed", *database.flags)
        raised = server.call("decision.review", code="possible_conflict", limit=1000)["items"]
    pairs = {" and ".join(sorted(reason["path"])) for item in raised for reason in item["reasons"]}
    most = sum(len(_lines(PEPS / name)) for name in ("early.jsonl", "late.jsonl")) // 20
    report("possible conflicts among all the PEPs", f"{len(pairs)} pairs", f"at most {most}", len(pairs) <= most)
    return report("importing and embedding 527 PEPs", f"{imported.seconds:.0f} s")
