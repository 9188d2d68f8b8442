"""Whether the answers are good: ranking, the index's recall, and false alarms of conflict."""

import json
import math
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks import corpus
from benchmarks.harness import Postgres, report, run, serve
from benchmarks.ledgers import ledger_of
from decisis.api.settings import LedgerSettings
from decisis.application.bootstrap import open_ledger
from decisis.application.identity import DEFAULT_NAMESPACE, DEFAULT_ORG
from decisis.domain.keys import space_id
from decisis.projections.engine.read_context import ReadContext, open_read_context
from decisis.projections.precedents.candidates import Scope, nearest
from decisis.projections.precedents.search import VIEWS
from decisis.projections.review.conflicts import SIMILARITY
from decisis.projections.review.stance import is_another_question
from decisis.projections.vectors.models import DEFAULT_MODEL, Models, Vector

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
    report("possible conflicts among all the PEPs", f"{len(pairs)} pairs: {'; '.join(sorted(pairs))}")
    return report("importing and embedding 527 PEPs", f"{imported.seconds:.0f} s")


def share_found(read_context: ReadContext, vector: Vector, scope: Scope) -> float:
    exact = nearest(read_context, vector, scope, 25, exact=True)
    return len(set(nearest(read_context, vector, scope).positions) & set(exact.positions)) / 25


def recall(postgres: Postgres, size: int = 100_000) -> None:
    database = ledger_of(postgres, size)
    [(busiest,)] = database.execute(
        "SELECT mode() WITHIN GROUP (ORDER BY convert_from(decisis.structure_of(state), 'UTF8')::json ->> 'agent') "
        "FROM decisis.events WHERE position < 2000"
    )
    scopes = {"no filter": Scope(), "the busiest agent": Scope(agent=busiest)}
    scopes |= {f"category number {n + 1} by size": Scope(corpus.CATEGORIES[n]) for n in (0, 1, 3, 9)}
    with open_ledger(LedgerSettings(database.url)) as ledger:
        read_context = open_read_context(ledger.runner, space_id(DEFAULT_ORG, DEFAULT_NAMESPACE), VIEWS, 60)
        vectors = [ledger.embedder.model_of(read_context).embed(query) for query in corpus.queries(50, seed=4)]
        for name, scope in scopes.items():
            found = mean(share_found(read_context, vector, scope) for vector in vectors)
            report(
                f"share of the exact 25 nearest found, {size:,} decisions, {name}",
                f"{found:.3f}",
                "0.95",
                found >= 0.95,
            )


def conflicts(_: Postgres) -> None:
    """On model-labelled pairs of scenarios."""
    model, pairs = Models().get(DEFAULT_MODEL), _lines(Path(__file__).with_name("conflict_pairs.jsonl"))
    for part in ("tuning", "held out"):
        own = [pair for pair in pairs if pair["set"] == part]
        raised = [
            pair["same_question"]
            for pair in own
            if model.embed(pair["one"]) @ model.embed(pair["other"]) >= SIMILARITY
            and not is_another_question(pair["one"], pair["other"])
        ]
        same = sum(pair["same_question"] for pair in own)
        measured = f"precision {sum(raised)}/{len(raised)}, recall {sum(raised)}/{same}"
        report(f"same question or not, {len(own)} {part} pairs", measured)
