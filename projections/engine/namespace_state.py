"""Where one namespace stands: the end of its log, and how far each view instance has got. It takes one statement."""

from collections.abc import Sequence
from typing import NamedTuple

from ...store.database import Database
from .instances import ViewInstance

_HEAD = "SELECT json_build_array(position, at) FROM decisis.heads WHERE space = %(space)s::uuid"

# Every read begins with this, so it comes as one value: that decodes faster than a row for each instance.
_STANDING = f"""
SELECT json_build_array(
    ({_HEAD}),
    (SELECT json_agg(json_build_array(
        coalesce(p.position, 0), c.id, c.name, c.schema, c.version, c.shape, c.setting, c.state,
        CASE WHEN c.error_space IS NULL THEN coalesce(p.error, c.error) ELSE p.error END,
        CASE WHEN p.error IS NOT NULL THEN replace(p.space::text, '-', '') END,
        coalesce((SELECT notification_id FROM decisis.tracking WHERE application_name = c.schema), 0)
     )) FROM decisis.view_copies c
        LEFT JOIN decisis.view_positions p ON p.copy_id = c.id AND p.space = %(space)s::uuid
     WHERE %(names)s::text IS NULL OR c.name = ANY(string_to_array(%(names)s::text, ' ')))
)
"""


class NamespaceState(NamedTuple):
    head: int
    head_at: str  # when the last event was written, which tells two histories of one length apart
    instances: list[ViewInstance]  # each with the error of this namespace alone, or of its model
    positions: dict[int, int]  # by the id of the instance


def head_of(database: Database, space: str) -> tuple[int, str]:
    position, at = database.value(_HEAD, {"space": space}) or (0, "")
    return position, at


def state_of_namespace(database: Database, space: str, views: Sequence[str] | None = None) -> NamespaceState:
    """Of these views, or of all."""
    head, rows = database.value(_STANDING, {"space": space, "names": None if views is None else " ".join(views)})
    position, at = head or (0, "")
    rows = rows or ()
    return NamespaceState(position, at, [ViewInstance(*row[1:]) for row in rows], {row[1]: row[0] for row in rows})
