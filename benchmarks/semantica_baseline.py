"""Semantica, in its own environment. It reads a ledger from the first line of stdin, and times each later line."""

import json
import sys
import time

from semantica.context import ContextGraph


def main() -> None:
    graph, ids = ContextGraph(), {}
    for line in json.loads(sys.stdin.readline()):
        said = {name: line[name] for name in ("category", "scenario", "reasoning", "outcome")}
        own = graph.record_decision(**said, confidence=line.get("confidence", 0.5))
        for field, relation in (("caused_by", "CAUSED"), ("influenced_by", "INFLUENCED")):
            for key in line.get(field, ()):
                graph.add_causal_relationship(ids[key], own, relation)
        ids[line["memory_key"]] = own

    for line in sys.stdin:
        work, argument, category = json.loads(line)
        started = time.perf_counter()
        if work == "precedents":
            graph.find_precedents_by_scenario(argument, category, limit=5, similarity_threshold=0)
        else:
            for direction in ("upstream", "downstream") if work == "both" else (work,):
                graph.get_causal_chain(ids[argument], direction=direction, max_depth=3)
        print("ms", (time.perf_counter() - started) * 1000, flush=True)


if __name__ == "__main__":
    main()
