"""How far each view instance has read in each namespace, and where an event has stopped it."""

from ...store.database import Database, Session
from .instances import ViewInstance


def positions_of(source: Database | Session, instance: ViewInstance) -> dict[str, int]:
    """By space. A namespace of which it has taken nothing is left out."""
    sql = "SELECT space, max(position) AS position FROM decisis.events WHERE notification_id <= %s GROUP BY space"
    return {row["space"]: row["position"] for row in source.rows(sql, [instance.last_notification_id])}


def position_of(source: Database | Session, instance: ViewInstance, space: str) -> int:
    return positions_of(source, instance).get(space, 0)


def stops_of(source: Database | Session, instance: ViewInstance) -> dict[str, str]:
    """By space, why it cannot take that namespace's next event."""
    return {instance.error_space: instance.error or ""} if instance.error_space else {}
