"""A cursor holds the position that its first page stood at, so that later writes do not shift the pages."""

from ..contract.fields import MAX_POSITION
from ..domain.errors import Problem, ValidationFailed
from .engine.read_context import ReadContext


def next_cursor(context: ReadContext, last_position: int) -> str:
    return f"{context.position}-{last_position}"


def resume(context: ReadContext, cursor: str) -> int | None:
    """Move the reading to where the first page stood, and return the last position handed out."""
    if not cursor:
        return None
    parts = cursor.split("-")
    if len(parts) != 2 or not all(part.isdecimal() and int(part) <= MAX_POSITION for part in parts):
        raise bad_cursor()
    context.position = min(context.position, int(parts[0]))
    return int(parts[1])


def bad_cursor() -> ValidationFailed:
    return ValidationFailed.of([Problem("cursor", "is not a next_cursor of this operation; leave it out to start")])
