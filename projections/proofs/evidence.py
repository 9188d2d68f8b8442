"""Which events make up the evidence for the decisions that pass some filters."""

from typing import NamedTuple

from ...contract.filters import DecisionFilters
from ...domain.ownership import Party, continues_case, is_anothers_premise
from ...formats.audit.bundle import Role
from ...store.database import Row, as_array
from ..engine.read_context import ReadContext
from ..filters import Conditions, matching
from ..graph.records import remarks_on

_PARTY = """r.memory_key AS key, coalesce(r.user_id, '') AS user_id, coalesce(r.subject, '') AS subject,
    r.one_off IS TRUE AS one_off"""
_VERSION_AT = "(SELECT originator_version FROM decisis.events WHERE space = r.space AND position = {})"

# The graph has no row for some of these. They lie in the key's stream, no later than just after its next record.
_CHANGES = f"""
SELECT position FROM decisis.events
WHERE originator_id = r.key_id AND originator_version > {_VERSION_AT.format("r.position")}
    AND originator_version <= coalesce({_VERSION_AT.format("r.replaced_at")} + 1, 9223372036854775807)
    AND CASE WHEN topic IN ('Superseded', 'Amended', 'LinkCut')
        THEN convert_from(decisis.structure_of(state), 'UTF8')::json ->> 'record_id' = r.record_id END
"""
_LINKED_LATER = """
FROM {graph}.links WHERE down_id = r.key_id AND NOT by_decision AND position > r.position
    AND position <= least(r.replaced_at, %(at)s)
"""
_CASE = f"""r.position, {_PARTY},
ARRAY(SELECT position FROM (
    {_CHANGES} UNION SELECT position FROM {remarks_on("r")} AND (type <> 'Deleted' OR position > r.position)
    UNION SELECT position {_LINKED_LATER}
) later WHERE position <= %(at)s ORDER BY position) AS later,
ARRAY(SELECT saw_position FROM {{graph}}.links WHERE space = r.space AND position = r.position
      UNION SELECT saw_position {_LINKED_LATER} ORDER BY 1) AS premises,
ARRAY(SELECT by_record FROM {{graph}}.supersessions WHERE space = r.space AND record = r.position AND position <= %(at)s
      UNION SELECT r.replaced_at WHERE r.replaced_at <= %(at)s ORDER BY 1) AS successors
"""
_NEIGHBOUR = f"""r.position, {_PARTY},
ARRAY(SELECT position FROM {{graph}}.revisions WHERE space = r.space AND record = r.position AND position > r.position
      ORDER BY position) AS amendments,
EXISTS (SELECT FROM {{graph}}.records WHERE subject_id = r.key_id) AND r.kind = 'memory' AS is_a_subject
"""


class Item(NamedTuple):
    position: int
    role: Role


class Case(NamedTuple):
    position: int  # of its record
    items: list[Item]
    party: Party
    left_out: list[int]  # its premises that are another's


def cases(context: ReadContext, filters: DecisionFilters, first: int, limit: int) -> list[Case]:
    """The records that pass, oldest first from this position, whether or not they still stand."""
    where = matching(context, filters, every_record=True)
    rows = context.rows(
        f"SELECT {_CASE} FROM (SELECT * FROM {{graph}}.records r WHERE {where} AND r.position >= %(first)s "
        "ORDER BY position LIMIT %(limit)s) r ORDER BY position",
        first=first,
        limit=limit,
        **where.params,
    )
    neighbours = _neighbours(context, where, {at for row in rows for at in (*row["premises"], *row["successors"])})
    return [_case(row, neighbours) for row in rows]


def _neighbours(context: ReadContext, where: Conditions, positions: set[int]) -> dict[int, Row]:
    """One that passes the filters is left out, since it comes as a case of its own."""
    rows = context.rows(
        f"SELECT {_NEIGHBOUR} FROM unnest(%(positions)s::bigint[]) AS wanted, LATERAL (SELECT * FROM {{graph}}.records "
        f"WHERE space = %(space)s AND position = wanted LIMIT 1) r WHERE ({where}) IS NOT TRUE",
        positions=as_array(list(positions)),
        **where.params,
    )
    return {row["position"]: row for row in rows}


def _case(row: Row, neighbours: dict[int, Row]) -> Case:
    case = Case(row["position"], [], _party(row), [])
    for premise in filter(None, map(neighbours.get, row["premises"])):
        if is_anothers_premise(_party(premise), case.party):
            case.left_out.append(premise["position"])
        else:
            as_it_stood = [premise["position"], *(at for at in premise["amendments"] if at < case.position)]
            case.items.extend(Item(at, "premise") for at in as_it_stood)
    case.items.extend([Item(case.position, "match"), *(Item(at, "later") for at in row["later"])])
    successors = filter(None, map(neighbours.get, row["successors"]))
    case.items.extend(Item(it["position"], "successor") for it in successors if continues_case(_party(it), case.party))
    return case


def _party(row: Row) -> Party:
    return Party(row["key"], row["user_id"], row["key"] if row.get("is_a_subject") else row["subject"], row["one_off"])
