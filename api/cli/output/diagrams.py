"""A chain as a tree, or as the source of a Mermaid or Graphviz diagram."""

import re
from typing import Any

from rich.text import Text
from rich.tree import Tree

from ....formats.output.summaries import bracketed, excerpt, standing, whole

Json = dict[str, Any]

_HEADINGS = {"upstream": "rests on", "downstream": "leads to"}
# Mermaid takes "direction TB" for a statement even inside a label.
_MERMAID_SYNTAX = re.compile(r"[^\w ,.?]|(?<=direction) ")


def _labels(chain: Json) -> dict[str, tuple[str, str]]:
    """For each key: the key with its standing, and what it is about."""
    seed = chain["seed_decision"]
    rows = {chain["seed"]: seed} | {node["memory_key"]: node["decision"] or node for node in chain["nodes"]}
    return {
        key: (
            whole(key) + bracketed(standing(row)),
            excerpt(row.get("scenario") or row.get("content", ""), 70),
        )
        if row
        else (whole(key), "")
        for key, row in rows.items()
    }


def as_tree(chain: Json) -> Tree:
    labels = _labels(chain)

    def label(key: str, relation: str = "") -> Text:
        name, about = labels[key]
        return Text.assemble((relation and f"{relation}: ", "dim"), (name, "bold"), about and f"  {about}")

    root = Tree(label(chain["seed"]))
    for direction, heading in _HEADINGS.items():
        if nodes := [node for node in chain["nodes"] if node["direction"] == direction]:
            top = root.add(Text(heading, "italic"))
            branches = {chain["seed"]: top}
            for node in nodes:
                key, via = node["memory_key"], node["via"]
                # In a cycle, the key that led here may be shown on the other side.
                relation = node["relation"] + ("" if via in branches else f" (through {whole(via)})")
                branches[key] = branches.get(via, top).add(label(key, relation))
    return root


def _numbered(chain: Json) -> tuple[dict[str, list[str]], list[tuple[str, str, str]]]:
    """Nodes go by number, so that users' text only ever stands in a label."""
    labels = _labels(chain)
    ids = {key: f"n{number}" for number, key in enumerate(labels)}
    nodes = {ids[key]: [line for line in lines if line] for key, lines in labels.items()}
    return nodes, [(ids[e["upstream"]], ids[e["downstream"]], e["relation"]) for e in chain["edges"]]


def as_mermaid(chain: Json) -> str:
    def quoted(*lines: str) -> str:
        return '"' + "<br>".join(_MERMAID_SYNTAX.sub(lambda c: f"#{ord(c[0])};", line) for line in lines) + '"'

    nodes, edges = _numbered(chain)
    return "\n".join(
        [
            "flowchart LR",
            *(f"  {node}[{quoted(*lines)}]" for node, lines in nodes.items()),
            *(f"  {start} -->|{quoted(relation)}| {end}" for start, end, relation in edges),
            "  style n0 stroke-width:3px",
        ]
    )


def as_dot(chain: Json) -> str:
    def quoted(*lines: str) -> str:
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
        return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'

    nodes, edges = _numbered(chain)
    return "\n".join(
        [
            "digraph chain {",
            "  rankdir=LR; node [shape=box]; n0 [penwidth=3];",
            *(f"  {node} [label={quoted(*lines)}];" for node, lines in nodes.items()),
            *(f"  {start} -> {end} [label={quoted(relation)}];" for start, end, relation in edges),
            "}",
        ]
    )
