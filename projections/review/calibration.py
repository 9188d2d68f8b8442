"""Whose confidence can be believed: stated confidence against verdicts."""

from collections import defaultdict
from itertools import groupby

from ...contract.calibration import CalibrationAnswer, CalibrationGroup, CalibrationRequest, ConfidenceBin
from ...store.database import Row
from ..engine.read_context import ReadContext
from ..filters import matching
from ..graph import records

_MOST_GROUPS = 1_000
# An erasure takes the maker's name with the text, but the agent's is signed, and most agents decide for themselves.
_MAKER = "coalesce(r.decision_maker, CASE WHEN r.has_other_maker THEN '' ELSE r.agent END)"
# Earlier releases did not mark an override, so there it is told by the text.
_OVERRIDDEN = """r.retired_at <= %(at)s AND (r.overridden_at <= %(at)s OR EXISTS (
    SELECT FROM {graph}.records s WHERE s.space = r.space AND s.position <= %(at)s AND s.position = ANY(
        ARRAY(SELECT by_record FROM {graph}.supersessions WHERE space = r.space AND record = r.position)
        || r.replaced_at
    ) AND s.position = s.origin AND s.folded_maker <> r.folded_maker
        AND lower(regexp_replace(s.outcome, '\\W', '', 'g')) <> lower(regexp_replace(r.outcome, '\\W', '', 'g'))
))"""


def calibration(context: ReadContext, request: CalibrationRequest) -> CalibrationAnswer:
    """Superseded records count too: leaving out what was later replaced would flatter everyone."""
    where = matching(context, request, every_record=True)
    where.add("(r.restated_at <= %(at)s) IS NOT TRUE")  # the record that restates it has taken over its outcomes
    by_maker = request.group_by == "decision_maker"
    name, same = (_MAKER, f"coalesce(r.folded_maker, {_MAKER})") if by_maker else ("r.category", "r.folded_category")
    # Errors are squared as decimals, since Postgres refuses a float's square that underflows.
    bins = context.rows(
        f"""SELECT {same} AS same, min({name}) AS name, least(floor(confidence::numeric * 10), 9)::int AS tenth,
                bool_and(r.redacted) AS redacted, count(*), sum(confidence) AS confidence,
                sum(verdict::int) AS successes,
                sum(round((confidence - verdict::int)::numeric, 12) ^ 2)::float AS squared_error
            FROM {{graph}}.records r, LATERAL {records.last_remark("OutcomeRealized", "verdict")} outcome
            WHERE {where} AND outcome_at <= %(at)s AND confidence IS NOT NULL AND verdict IS NOT NULL
            GROUP BY 1, 3 ORDER BY 1, 3""",
        **where.params,
    )
    overrides = context.rows(
        f"""SELECT {same} AS same, min({name}) AS name, bool_and(r.redacted) AS redacted, count(*) AS overridden
            FROM {{graph}}.records r WHERE {where} AND {_OVERRIDDEN} GROUP BY 1""",
        **where.params,
    )
    grouped: dict[str, list[Row]] = defaultdict(list)
    for row in bins + overrides:
        grouped[row["same"].casefold()].append(row)
    groups = sorted(map(_group, grouped.values()), key=lambda group: (-group.count, group.group))
    return CalibrationAnswer(
        group_by=request.group_by, groups=groups[:_MOST_GROUPS], truncated=len(groups) > _MOST_GROUPS
    )


def _group(rows: list[Row]) -> CalibrationGroup:
    def mean(bins: list[Row], column: str) -> float:
        return round(sum(row[column] for row in bins) / (sum(row["count"] for row in bins) or 1), 6)

    bins = sorted((row for row in rows if "tenth" in row), key=lambda row: row["tenth"])
    tenths = {tenth: list(same) for tenth, same in groupby(bins, lambda row: row["tenth"])}
    return CalibrationGroup(
        group=min(row["name"] for row in rows),
        count=sum(row["count"] for row in bins),
        mean_confidence=mean(bins, "confidence"),
        success_rate=mean(bins, "successes"),
        brier_score=mean(bins, "squared_error"),
        overridden=sum(row.get("overridden", 0) for row in rows),
        redacted=all(row["redacted"] and not row["name"] for row in rows),
        bins=[
            ConfidenceBin(
                low=tenth / 10,
                high=(tenth + 1) / 10,
                count=sum(row["count"] for row in same),
                mean_confidence=mean(same, "confidence"),
                success_rate=mean(same, "successes"),
            )
            for tenth, same in tenths.items()
        ],
    )
