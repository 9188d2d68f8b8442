"""Which part of a chain to draw, and in which columns. What is left out is counted where it would be."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, Self

from ...contract.lookups import ChainAnswer
from ...contract.rows import ChainNodeRow, DecisionRow
from ...domain.values import DOUBTFUL_GRADES
from .layout import Layout, lay_out

SUPERSEDED_BY = "superseded_by"
ROWS, ALL_ROWS = 7, 100  # boxes in a column
_ALWAYS_FITS = 5  # columns
_MOST_CROSS_LINKS, _MOST_CROSSINGS, _MOST_LANES = 12, 1, 3


@dataclass(frozen=True, slots=True)
class Node:
    key: str
    text: str
    status: str
    grade: str
    success: bool | None = None
    stage: str = ""  # empty for a memory
    superseded_by: Sequence[str] = ()
    column: int = 0  # its hops from the seed; causes are negative
    via: str = ""
    relation: str = ""

    @classmethod
    def of(cls, row: DecisionRow) -> Self:
        return cls(row.memory_key, row.scenario, row.status, row.grade, row.success, row.stage, row.superseded_by)

    @property
    def memory_key(self) -> str:
        return self.key

    @property
    def in_trouble(self) -> bool:
        return self.status == "deleted" or self.success is False or self.grade in DOUBTFUL_GRADES


class Edge(NamedTuple):
    tail: str
    head: str
    relation: str


class Drawing(NamedTuple):
    nodes: list[Node]  # left to right, then top to bottom, which is the order of the Tab key
    edges: list[Edge]
    layout: Layout
    columns: int
    beyond: Counter[tuple[str, int]]  # the neighbours not drawn, by key and side (-1 or 1)
    cross_links: list[Edge]  # between boxes, other than those by which they were reached
    undrawn: list[Edge]  # those of them that would tangle the drawing
    reached: list[Node]  # all within the hops, drawn or not


def draw(seed: Node, chain: ChainAnswer, rivals: Sequence[DecisionRow], hops: int, rows: int) -> Drawing:
    """`chain` goes one hop further than is drawn. It does not follow supersession, so `rivals` adds that."""
    known = {row.memory_key: _node(row) for row in chain.nodes}
    for rival in rivals:
        side = 1 if rival.memory_key in seed.superseded_by else -1
        known[rival.memory_key] = replace(Node.of(rival), column=side, via=seed.key, relation=SUPERSEDED_BY)
    edges = _edges(chain, [seed, *known.values()])
    reached = [node for node in known.values() if abs(node.column) <= hops]
    shown = _choose(seed, reached, hops, rows)

    beyond = Counter[tuple[str, int]]()
    for tail, head, _ in edges:
        if tail in shown and head not in shown and shown[tail].column >= 0:
            beyond[tail, 1] += 1
        elif head in shown and tail not in shown and shown[head].column <= 0:
            beyond[head, -1] += 1

    between = [edge for edge in edges if edge.tail in shown and edge.head in shown]
    tree = {(node.via, key) if node.column > 0 else (key, node.via) for key, node in shown.items()}
    cross_links = [edge for edge in between if (edge.tail, edge.head) not in tree]
    columns, drawn, layout = _arrange(shown, between, set(cross_links), hops)
    undrawn = [edge for edge in cross_links if edge not in drawn]
    nodes = sorted(shown.values(), key=lambda node: layout.corners[node.key])
    return Drawing(nodes, drawn, layout, len(set(columns.values())), beyond, cross_links, undrawn, reached)


def _node(row: ChainNodeRow) -> Node:
    node = Node.of(row.decision) if row.decision else Node(row.memory_key, row.content, row.status, row.grade)
    column = row.hop if row.direction == "downstream" else -row.hop
    return replace(node, column=column, via=row.via, relation=row.relation)


def _edges(chain: ChainAnswer, nodes: Sequence[Node]) -> list[Edge]:
    """One for each pair of keys: supersession before a cause, and a cause before an influence."""
    edges = [Edge(link.upstream, link.downstream, link.relation) for link in chain.edges]
    edges.sort(key=lambda edge: edge.relation != "influenced")
    for node in nodes:  # not from `supersedes`, which also names a key that has come back since
        edges += [Edge(node.key, key, SUPERSEDED_BY) for key in node.superseded_by]
    return list({(edge.tail, edge.head): edge for edge in edges if edge.tail != edge.head}.values())


def _choose(seed: Node, reached: Sequence[Node], hops: int, rows: int) -> dict[str, Node]:
    """Supersession comes first, then trouble and the way to it, then causes, then what leads on to most."""
    children = Counter(node.via for node in reached)
    troubled: set[str] = set()
    for node in sorted(reached, key=lambda node: -abs(node.column)):
        if node.in_trouble or node.key in troubled:
            troubled |= {node.key, node.via}

    def weight(node: Node) -> tuple[bool, bool, bool, int]:
        firm = node.relation != "influenced"
        return node.relation == SUPERSEDED_BY, node.key in troubled, firm, children[node.key]

    shown = {seed.key: seed}
    for column in (side * hop for hop in range(1, hops + 1) for side in (-1, 1)):
        inner = {key for key, node in shown.items() if node.column == column - column // abs(column)}
        candidates = [node for node in reached if node.column == column and node.via in inner]
        # Among equals, each parent gets one child before any gets a second.
        turns, ranks = Counter[str](), dict[str, tuple[int, ...]]()
        for node in sorted(candidates, key=weight, reverse=True):
            turns[node.via] += 1
            ranks[node.key] = (*weight(node)[:-1], -turns[node.via])
        by_key = {node.key: node for node in candidates}
        shown |= {key: by_key[key] for key in sorted(ranks, key=ranks.__getitem__, reverse=True)[:rows]}
    return shown


def _arrange(
    shown: dict[str, Node], edges: list[Edge], cross_links: set[Edge], hops: int
) -> tuple[dict[str, int], list[Edge], Layout]:
    """Every link, if that stays legible. Cross-links that only influence go first, and then the rest."""
    tree = [edge for edge in edges if edge not in cross_links]
    firm = [edge for edge in edges if edge not in cross_links or edge.relation != "influenced"]
    for drawn in (edges, firm):
        fits = len(drawn) - len(tree) <= _MOST_CROSS_LINKS
        columns = _pushed_apart(shown, drawn) if fits else None
        if columns and len(set(columns.values())) <= max(_ALWAYS_FITS, 2 * hops + 1):
            layout = lay_out(columns, [(edge.tail, edge.head) for edge in drawn])
            if layout.crossings <= _MOST_CROSSINGS and layout.lanes <= _MOST_LANES:
                return columns, drawn, layout
    columns = {key: node.column for key, node in shown.items()}
    return columns, tree, lay_out(columns, [(edge.tail, edge.head) for edge in tree])


def _pushed_apart(shown: dict[str, Node], edges: Iterable[Edge]) -> dict[str, int] | None:
    """Move boxes away from the seed until every edge points right. None if no such order exists."""
    causes: dict[str, list[str]] = {key: [] for key in shown}
    effects: dict[str, list[str]] = defaultdict(list)
    for tail, head, _ in edges:
        causes[head].append(tail)
        effects[tail].append(head)
    try:
        order = list(TopologicalSorter(causes).static_order())
    except CycleError:
        return None
    columns = {key: node.column for key, node in shown.items()}
    for key in order:
        if columns[key] > 0:
            columns[key] = max([columns[key], *(columns[cause] + 1 for cause in causes[key])])
    for key in reversed(order):
        if columns[key] < 0:
            columns[key] = min([columns[key], *(columns[effect] - 1 for effect in effects[key])])
    return columns if all(columns[cause] < columns[key] for key in shown for cause in causes[key]) else None
