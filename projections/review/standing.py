"""What a row says about the ground under its decision."""

from collections.abc import Sequence

from ...store.database import Row, as_array
from ..engine.read_context import ReadContext
from .doubt import doubts

STANDING_VIEWS = ("graph",)  # a read that calls `add_standing` declares these


def add_standing(context: ReadContext, rows: Sequence[Row]) -> None:
    """Set `in_doubt` and `rests_on` in rows that came from `graph.records`."""
    links = context.rows(
        """SELECT l.position, l.up_key FROM unnest(%(places)s::bigint[]) AS place, LATERAL (
               SELECT * FROM {graph}.links WHERE space = %(space)s AND position = place AND relation <> 'influenced'
               ORDER BY ordinal) l""",
        places=as_array([row["position"] for row in rows]),
    )
    for row in rows:
        row["rests_on"] = [link["up_key"] for link in links if link["position"] == row["position"]]
        found = doubts(context, row["memory_key"]) if row["rests_on"] else []
        row["in_doubt"] = sorted({doubt.code for doubt in found if doubt.place == row["position"]})
