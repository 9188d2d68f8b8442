"""The active decisions and memories whose `files` cover some paths."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...contract.check import FileHit, ForFileAnswer, ForFileRequest
from ...domain.ownership import may_see_sql
from ...domain.patterns import coverage
from ..budget import Budget
from ..engine.read_context import ReadContext
from ..graph import records
from ..graph.patterns import anchors_of_paths
from ..lifecycle import holds

_CHARACTERS_A_TOKEN = 4
_ABSOLUTE = re.compile(r"([A-Za-z]:|~)?[/\\]")


class Match(NamedTuple):
    closeness: int
    position: int
    patterns: list[str]
    paths: list[str]


def matches(context: ReadContext, paths: Sequence[str], repo: str, *, decisions_only: bool = False) -> list[Match]:
    """The closest first, then the newest."""
    if absolute := next(filter(_ABSOLUTE.match, paths), None):
        remedy = "if it is a path on your disk, give it from there instead"
        context.warn("absolute_path", f"{absolute!r} was read from the repository's root; {remedy}")
    rows = context.rows(
        f"""SELECT position, {records.as_of_field("files")} AS files FROM {{graph}}.records r
            WHERE file_anchors && %(anchors)s::uuid[] AND (space = %(space)s AND {holds("r", "retired_at")}) IS TRUE
                AND (%(repo)s = '' OR repo IN ('', %(repo)s)) AND (kind = 'decision' OR NOT %(decisions_only)s)
                AND {may_see_sql("r")}""",
        anchors=anchors_of_paths(context.space, paths),
        repo=repo,
        decisions_only=decisions_only,
    )
    covered = coverage(paths)
    found: list[Match] = []
    for row in rows:
        hits = {pattern: its for pattern in row["files"] or () if (its := covered(pattern))}
        if hits:
            best = max(near for its in hits.values() for near in its.values())
            own_paths = [path for path in dict.fromkeys(paths) if any(path in its for its in hits.values())]
            found.append(Match(best, row["position"], list(hits), own_paths))
    return sorted(found, reverse=True)


def for_file(context: ReadContext, request: ForFileRequest) -> ForFileAnswer:
    found = matches(context, [request.path], request.repo)
    patterns = {match.position: match.patterns for match in found[: request.top_k]}
    hits = [
        FileHit.model_validate(
            record | {"value": records.value_of(record), "matched_files": patterns[record["position"]]}
        )
        for record in records.by_positions(context, list(patterns), Budget())
    ]
    lines = "\n".join(f"- {hit.memory_key}: {' | '.join(hit.value.splitlines())}" for hit in hits)
    room = request.token_budget * _CHARACTERS_A_TOKEN
    rendered = lines if len(lines) <= room else (lines[: room - 1] + "…" if room else "")
    truncated = len(hits) < len(found) or rendered != lines
    return ForFileAnswer(path=request.path, total=len(found), hits=hits, rendered=rendered, truncated=truncated)
