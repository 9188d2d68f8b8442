"""A namespace or a repo that holds nothing, beside one whose name is nearly the same, is probably a slip."""

import re
from collections.abc import Iterable

from .engine.read_context import ReadContext

_SHORTEST = 4  # `api` and `app` are both meant
_MOST_NAMES = 10_000

_HOLDS_SOMETHING = "SELECT 1 FROM {graph}.records WHERE space = %(space)s AND repo = %(repo)s AND repo <> '' LIMIT 1"
# Each step finds the next name in the index, so the cost follows the number of repos and not of records.
_REPOS = """
    WITH RECURSIVE repos (name) AS (
        SELECT ''::text
        UNION ALL
        SELECT (SELECT min(repo) FROM {graph}.records WHERE space = %(space)s AND repo <> '' AND repo > name)
        FROM repos WHERE name IS NOT NULL
    ) SELECT name FROM repos WHERE name <> '' LIMIT %(most)s"""
_NAMESPACES = "SELECT namespace AS name FROM decisis.heads WHERE org = %(org)s AND position > 0 LIMIT %(most)s"


def warn_of_near_namespace(context: ReadContext, org: str, namespace: str) -> None:
    if context.head == 0:
        _warn(
            context, "namespace", namespace, (it["name"] for it in context.rows(_NAMESPACES, org=org, most=_MOST_NAMES))
        )


def warn_of_near_repo(context: ReadContext, repo: str) -> None:
    if repo and context.head and not context.rows(_HOLDS_SOMETHING, repo=repo):
        _warn(context, "repo", repo, (it["name"] for it in context.rows(_REPOS, most=_MOST_NAMES)))


def _warn(context: ReadContext, kind: str, asked: str, held: Iterable[str]) -> None:
    if near := min((name for name in held if is_nearly(asked, name)), default=None):
        context.warn(f"near_{kind}", f"the {kind} {asked!r} holds nothing, but {near!r} does; did you mean that?")


def is_nearly(one: str, other: str) -> bool:
    """They differ in case and punctuation, and by at most one letter added, lost, changed or swapped."""
    if one == other or re.findall(r"\d+", one) != re.findall(r"\d+", other):
        return False
    short, long = sorted((re.sub(r"[\W_]", "", name.casefold()) for name in (one, other)), key=len)
    if short == long or len(long) < _SHORTEST:
        return short == long
    same = next((at for at, (a, b) in enumerate(zip(short, long, strict=False)) if a != b), len(short))
    short, long = short[same:], long[same:]
    return long[1:] in (short, short[1:]) or short == long[1::-1] + long[2:]
