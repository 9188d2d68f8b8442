"""A layered drawing of a graph whose edges all point right: order within columns, heights and curves."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from statistics import fmean
from typing import NamedTuple

WIDTH, HEIGHT = 204, 104
_COLUMN_GAP, _ROW_GAP, _MARGIN_X, _MARGIN_Y = 60, 16, 16, 14
_ORDERING_SWEEPS, _SETTLING_SWEEPS = 8, 24


class Layout(NamedTuple):
    corners: dict[str, tuple[int, int]]
    paths: list[str]  # one for each edge, in SVG's notation
    width: int
    height: int
    crossings: int
    lanes: int  # how often an edge passes through a column


@dataclass(eq=False)
class _Slot:
    """A box, or the lane by which a long edge passes through a column."""

    column: int
    height: int
    y: float = 0  # of its middle
    left: list["_Slot"] = field(default_factory=list["_Slot"])
    right: list["_Slot"] = field(default_factory=list["_Slot"])

    @property
    def x(self) -> int:
        return _MARGIN_X + self.column * (WIDTH + _COLUMN_GAP)


def lay_out(columns: Mapping[str, int], edges: Sequence[tuple[str, str]]) -> Layout:
    first = min(columns.values())
    boxes = {key: _Slot(column - first, HEIGHT) for key, column in columns.items()}
    routes = [_route(boxes[tail], boxes[head]) for tail, head in edges]
    by_column: dict[int, list[_Slot]] = defaultdict(list)
    for slot in [*boxes.values(), *(lane for route in routes for lane in route[1:-1])]:
        by_column[slot.column].append(slot)
    layers = _untangled([by_column[column] for column in sorted(by_column)])

    for _ in range(_SETTLING_SWEEPS):
        for layer in [*layers, *reversed(layers), layers[-1]]:
            _settle(layer, [fmean(n.y for n in slot.left + slot.right or [slot]) for slot in layer])
    slots = [slot for layer in layers for slot in layer]
    top = min(slot.y - slot.height / 2 for slot in slots) - _MARGIN_Y
    for slot in slots:
        slot.y -= top
    return Layout(
        {key: (slot.x, round(slot.y - HEIGHT / 2)) for key, slot in boxes.items()},
        [_path(route) for route in routes],
        layers[-1][0].x + WIDTH + _MARGIN_X,
        round(max(slot.y + slot.height / 2 for slot in slots)) + _MARGIN_Y,
        sum(map(_crossings, layers)),
        len(slots) - len(boxes),
    )


def _route(tail: _Slot, head: _Slot) -> list[_Slot]:
    route = [tail, *(_Slot(column, 4) for column in range(tail.column + 1, head.column)), head]
    for one, following in pairwise(route):
        one.right.append(following)
        following.left.append(one)
    return route


def _untangled(layers: list[list[_Slot]]) -> list[list[_Slot]]:
    """Sort each column by where its neighbours are, to and fro, and keep the order that crosses least."""
    orders: list[tuple[int, list[list[_Slot]]]] = []
    for layer in layers:
        _settle(layer, [0] * len(layer))
    for sweep in range(_ORDERING_SWEEPS):
        orders.append((sum(map(_crossings, layers)), [list(layer) for layer in layers]))
        for layer in reversed(layers) if sweep % 2 else layers:
            layer.sort(key=lambda slot: fmean(n.y for n in (slot.right if sweep % 2 else slot.left) or [slot]))
            _settle(layer, [0] * len(layer))
    return min(orders, key=lambda order: order[0])[1]


def _crossings(layer: list[_Slot]) -> int:
    spans = [(slot.y, neighbour.y) for slot in layer for neighbour in slot.right]
    return sum((a[0] - b[0]) * (a[1] - b[1]) < 0 for a, b in combinations(spans, 2))


def _settle(layer: list[_Slot], wishes: Sequence[float]) -> None:
    """The heights nearest to those wished for that keep the order and the gaps (isotonic regression)."""
    offsets = [0.0]
    for above, below in pairwise(layer):
        offsets.append(offsets[-1] + (above.height + below.height) / 2 + _ROW_GAP)
    runs: list[list[float]] = []
    for wish, offset in zip(wishes, offsets, strict=True):
        runs.append([wish - offset])
        while len(runs) > 1 and fmean(runs[-2]) > fmean(runs[-1]):
            last = runs.pop()
            runs[-1] += last
    levels = (level for run in runs for level in [fmean(run)] * len(run))
    for slot, level, offset in zip(layer, levels, offsets, strict=True):
        slot.y = level + offset


def _path(route: list[_Slot]) -> str:
    steps: list[str] = []
    for one, following in pairwise(route):
        start, end = _port(one, following, one.right), _port(following, one, following.left)
        x = one.x + WIDTH
        middle, tip = x + _COLUMN_GAP // 2 - 4, following.x - 1
        steps.append(f"{'L' if steps else 'M'}{x} {start}C{middle} {start} {middle} {end} {tip - 8} {end}H{tip}")
    return "".join(steps)


def _port(slot: _Slot, other: _Slot, neighbours: list[_Slot]) -> int:
    """Edges meet a box side by side, in the order of their other ends."""
    rank = sum(neighbour.y < other.y for neighbour in neighbours)
    step = min(14, slot.height * 0.7 / len(neighbours))
    return round(slot.y + (rank - (len(neighbours) - 1) / 2) * step)
