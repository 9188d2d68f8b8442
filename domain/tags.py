"""The tags that every decision has. They follow from its other fields, so they are never stored."""

from collections.abc import Iterable

DECISION_TAG, CATEGORY_TAG, PROPOSED_TAG = "decision", "decision:category:", "decision:proposed"


FILE_TAG = "adr"  # not automatic: every decision that was read from a file, or written to one, is given it


def automatic_tags(category: str, stage: str) -> list[str]:
    by_category = [CATEGORY_TAG + category] if category else []
    return [DECISION_TAG, *by_category, *([PROPOSED_TAG] if stage == "proposed" else [])]


def own_tags(tags: Iterable[str], category: str) -> tuple[str, ...]:
    """Without the automatic ones, which a client sends back when it records what it has read."""
    automatic = automatic_tags(category, "proposed")
    return tuple(tag for tag in tags if tag not in automatic)
