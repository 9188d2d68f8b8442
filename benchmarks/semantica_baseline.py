"""Times Semantica in its own environment. Reads the work as JSON on stdin, and prints median milliseconds."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

from semantica.context import ContextGraph


def median_ms(work: Callable[[str], object], inputs: list[str]) -> float:
    times = []
    for item in inputs:
        started = time.perf_counter()
        work(item)
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times)


def main(job: dict[str, Any]) -> None:
    graph, ids = ContextGraph(), {}
    for line in job["lines"]:
        said = {name: line[name] for name in ("category", "scenario", "reasoning", "outcome")}
        own = graph.record_decision(**said, confidence=line.get("confidence", 0.5))
        for field, relation in (("caused_by", "CAUSED"), ("influenced_by", "INFLUENCED")):
            for key in line.get(field, ()):
                graph.add_causal_relationship(ids[key], own, relation)
        ids[line["memory_key"]] = own

    def precedents(query: str) -> object:
        return graph.find_precedents_by_scenario(query, limit=5, similarity_threshold=0)

    def chain(key: str) -> object:
        return graph.get_causal_chain(ids[key], direction="upstream", max_depth=3)

    print(json.dumps({"precedents": median_ms(precedents, job["queries"]), "chain": median_ms(chain, job["keys"])}))


if __name__ == "__main__":
    main(json.load(sys.stdin))
