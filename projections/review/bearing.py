"""What bears on some work, and which rules it breaks, from the ledger alone."""

from collections.abc import Callable, Sequence

from ...checks.bearing.ranking import Ranker, close_in_meaning
from ...checks.work import Work, broken
from ...contract.check import BearsOn, Broken
from ...domain.ownership import may_see_sql
from ...store.database import Row
from ...store.text_caches import CLEARERS
from ..doubt.marks import add_standing
from ..engine.read_context import ReadContext
from ..graph import records
from ..lifecycle import holds

_MOST_DECISIONS, _MOST_BYTES = 500, 4 << 20  # that are ranked without a search to pick them first
_LONGEST_QUERY, _MOST_KEPT = 4_000, 8

_IN_FORCE = f"""r.space = %(space)s AND r.kind = 'decision' AND r.one_off IS NOT TRUE AND NOT r.redacted
    AND {holds("r", "retired_at")} AND (%(repo)s = '' OR r.repo IN ('', %(repo)s)) AND {may_see_sql("r")}"""
_AMENDABLE = ", ".join(map(records.as_of_field, ("files", "alternatives", "rules")))
# Only an amendment changes a record, so these rows differ whenever an index of the decisions would.
_OUTLINES = f"""
SELECT coalesce(json_agg(json_build_array(position, size, record_id, amended)), '[]') FROM (
    SELECT position, record_id, CASE WHEN amended_at IS NOT NULL THEN md5(ROW({_AMENDABLE})::text) END AS amended,
        coalesce(octet_length(scenario), 0) + coalesce(octet_length(outcome), 0)
            + coalesce(octet_length(reasoning), 0) AS size
    FROM {{graph}}.records r WHERE {_IN_FORCE} ORDER BY position DESC LIMIT {_MOST_DECISIONS + 1}
) outlines"""
_WITH_RULES = f"""SELECT ARRAY(
    SELECT position FROM {{graph}}.records r WHERE rules IS NOT NULL AND {_IN_FORCE}
    UNION SELECT position FROM {{graph}}.records r WHERE amended_at > %(at)s AND {_IN_FORCE}
)"""

_rankers: dict[str, Ranker] = {}  # by the outlines that each was built from
CLEARERS.append(_rankers.clear)


def examine(
    context: ReadContext,
    work: Work,
    repo: str,
    governing: Sequence[int],
    near: Sequence[Row],
    search: Callable[[str], Sequence[Row]],
) -> tuple[list[BearsOn], list[Broken]]:
    """`governing` and `search` pick the decisions to look at, in a namespace that is too large to rank whole."""
    outlines = context.value(_OUTLINES, repo=repo)
    if len(outlines) <= _MOST_DECISIONS and sum(it[1] for it in outlines) <= _MOST_BYTES:
        if len(_rankers) > _MOST_KEPT:
            _rankers.clear()
        if (ranker := _rankers.get(name := str(outlines))) is None:
            ranker = _rankers[name] = Ranker(_in_force(context, [it[0] for it in outlines]))
        ruling = ranker.decisions
    else:
        query = " ".join(f"{it.path} {it.text}" for it in work.probes)[:_LONGEST_QUERY]
        places = [*governing, *(row["position"] for row in (*near, *search(query)))]
        ranker = Ranker(_in_force(context, places))
        ruling = _in_force(context, [*places, *context.value(_WITH_RULES, repo=repo)])
    found = ranker.bears_on(work.probes, close_in_meaning(near))
    positions = {row["memory_key"]: row["position"] for row in ranker.decisions}
    add_standing(context, rows := [row | {"position": positions[row["memory_key"]]} for row in found])
    return list(map(BearsOn.model_validate, rows)), list(map(Broken.model_validate, broken(ruling, work)))


def _in_force(context: ReadContext, places: Sequence[int]) -> list[Row]:
    rows = records.by_positions(context, list(dict.fromkeys(places)))
    return [row for row in rows if not (row["one_off"] or row["redacted"])]
