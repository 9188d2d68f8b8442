"""Whose confidence can be believed: stated confidence against verdicts."""

from collections import defaultdict

from ...contract.calibration import CalibrationAnswer, CalibrationGroup, CalibrationRequest, ConfidenceBin
from ...store.database import Row
from ..engine.read_context import ReadContext
from ..filters import matching
from ..graph import records

_MOST_GROUPS = 1_000


def calibration(context: ReadContext, request: CalibrationRequest) -> CalibrationAnswer:
    """Superseded records count too: leaving out what was later replaced would flatter everyone."""
    where = matching(context, request, every_record=True)
    where.add("(r.restated_at <= %(at)s) IS NOT TRUE")  # the record that restates it has taken over its outcomes
    name = "coalesce(r.decision_maker, '')" if request.group_by == "decision_maker" else "r.category"
    same = "coalesce(r.folded_maker, '')" if request.group_by == "decision_maker" else "r.folded_category"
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
    grouped: dict[str, list[Row]] = defaultdict(list)
    for row in bins:
        grouped[row["same"]].append(row)
    groups = sorted(map(_group, grouped.values()), key=lambda group: (-group.count, group.group))
    return CalibrationAnswer(
        group_by=request.group_by, groups=groups[:_MOST_GROUPS], truncated=len(groups) > _MOST_GROUPS
    )


def _group(bins: list[Row]) -> CalibrationGroup:
    def mean(rows: list[Row], column: str) -> float:
        return round(sum(row[column] for row in rows) / sum(row["count"] for row in rows), 6)

    return CalibrationGroup(
        group=min(row["name"] for row in bins),
        count=sum(row["count"] for row in bins),
        mean_confidence=mean(bins, "confidence"),
        success_rate=mean(bins, "successes"),
        brier_score=mean(bins, "squared_error"),
        redacted=all(row["redacted"] and not row["name"] for row in bins),
        bins=[
            ConfidenceBin(
                low=row["tenth"] / 10,
                high=(row["tenth"] + 1) / 10,
                count=row["count"],
                mean_confidence=mean([row], "confidence"),
                success_rate=mean([row], "successes"),
            )
            for row in bins
        ],
    )
