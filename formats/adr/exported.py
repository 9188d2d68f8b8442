"""The layout of the MADR files that Decisis exports, and reading one back.

Texts live only in the body, so an edit there is what imports. The front matter's `decisis` block
holds what MADR has no place for.
"""

import re
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, Json, ValidationError

from ..dates import rfc3339
from ..errors import UnreadableFile
from ..markup.document import paragraphs, trim_blank_lines
from ..markup.markdown import inline_passage, parser
from ..vocabulary import USUAL, words
from .claims import Claim, Reference, claims_in
from .content import NO_REASONING, against, split_choice
from .draft import Draft, number_in, own_name
from .status import read_status
from .verbatim import read_block, read_list

BLOCK = "decisis"
CONTEXT = "Context and Problem Statement"
OPTIONS = "Considered Options"
OUTCOME = "Decision Outcome"
REASONING = "Rationale"
REALIZED = "Realized Outcome"
ALWAYS_WRITTEN = (CONTEXT, OUTCOME)
PROVENANCE = ("grade", "producer", "source", "state", "why")
STATUS = "Status"
CHOSEN = "Chosen option: "
_REDACTED = "[redacted]"
_RECORDED = {"confidence", "files", "repo", "source_class", "source_resource_id", "trace_id", "one_off", "attributes"}


class _Link(BaseModel):
    memory_key: str
    relation: Literal["caused", "influenced", "derived_from"]


class _Block(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: str = Field(pattern="^decision:")
    category: str = ""
    title: str | None = None
    stage: Literal["decided", "proposed"] = "decided"
    confidence: float | None = Field(None, ge=0, le=1)
    valid_at: AwareDatetime | None = None
    review_by: AwareDatetime | None = None
    files: list[str] | None = None
    repo: str = ""
    subject: str = ""
    source_class: str | None = None
    source_resource_id: str = ""
    provenance: dict[Literal["grade", "producer", "source", "state", "why"], str] = {}
    links: list[_Link] = []
    supersedes: list[str] = []
    superseded_by: list[str] = []
    success: bool | None = None
    retired_reason: str | None = None
    trace_id: str | None = None
    one_off: bool | None = None
    attributes: Json[dict[str, Any]] | None = None
    metrics: Json[dict[str, Any]] | None = None
    redacted: bool = False
    headings: dict[str, str] = {}  # a folder's own, by the one of MADR that each stands for
    numbered: bool = False  # its title opens with its number
    checksum: str = ""


class _FrontMatter(BaseModel):
    status: str = ""
    date: str = ""
    makers: str | list[str] = Field("", alias="decision-makers")
    tags: list[str] = []
    decisis: _Block


def _validated(front_matter: dict[str, Any]) -> _FrontMatter:
    try:
        return _FrontMatter.model_validate(front_matter)
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise UnreadableFile(f"its front matter needs correcting ({faults})") from error


def _sections(body: str, headings: dict[str, str], warnings: list[str]) -> tuple[str, dict[str, str]]:
    """The title, and each section's source. Sections that a person added join the reasoning."""
    lines = body.split("\n")
    tokens = parser().parse(body)
    known = {words(name): name for name in (CONTEXT, OPTIONS, OUTCOME, REASONING, REALIZED)}
    known |= {"context": CONTEXT, "decision": OUTCOME} | {words(own): name for name, own in headings.items()}
    title, name, start = "", "", 0
    met: set[str] = set()
    found: dict[str, list[str]] = {name: [] for name in ("", *known.values())}
    for index, token in enumerate(tokens):
        if token.type != "heading_open" or token.level or token.tag not in ("h1", "h2") or not token.map:
            continue
        found[name] += lines[start : token.map[0]]
        heading = inline_passage(tokens[index + 1].content).text
        if token.tag == "h1" and not title:
            title, name, start = heading, "", token.map[1]
        else:
            name = known.get(words(heading), "")
            met.add(name)
            start = token.map[1] if name else token.map[0]
    found[name] += lines[start:]
    warnings += [
        f"its heading '## {name}' is gone, so that field is empty; put the heading back"
        for name in ALWAYS_WRITTEN
        if name not in met
    ]
    sources = {name: trim_blank_lines("\n".join(source)) for name, source in found.items()}
    sources[REASONING] = paragraphs(sources[REASONING], sources.pop(""))
    return title, sources


def _scenario(title: str, exported_title: str | None, context: str) -> str:
    if exported_title is None:
        return paragraphs(title, context)
    if not title or title == exported_title or context.startswith(title):
        return context
    first_line, line_break, rest = context.partition("\n")
    return title + line_break + rest if first_line == exported_title else paragraphs(title, context)


def _outcome(source: str) -> tuple[str, str]:
    """The outcome, and the "because" that a person may have added to it."""
    written = source.strip()
    if as_exported := re.fullmatch(f'{CHOSEN}"(.*)"', written):
        return as_exported[1], ""
    edited = split_choice(written) if written.startswith(CHOSEN) else None
    return edited or (read_block(source), "")


def read_exported(front_matter: dict[str, Any], body: str, path: str) -> Draft:
    front = _validated(front_matter)
    block = front.decisis
    warnings: list[str] = []
    title, sections = _sections(body, block.headings, warnings)
    title = re.sub(r"^\D{0,10}\d+[.:]?\s+(?:[-–—]\s+)?", "", title) if block.numbered else title
    stated = [inline_passage(it) for it in [sections.get(STATUS, "").strip() or front.status] if it]
    status = read_status(stated, USUAL, warnings)
    scenario = _scenario(title, block.title, read_block(sections[CONTEXT]))
    outcome, because = _outcome(sections[OUTCOME])
    reasoning = paragraphs(because, read_block(sections[REASONING]))
    stage = "proposed" if status.status in ("proposed", "unclear") else "decided"
    has_ended = status.status in ("superseded", "deprecated")
    record: dict[str, Any] = {
        "category": block.category,
        "scenario": scenario or (_REDACTED if block.redacted else ""),
        "outcome": against(title, outcome) if status.status == "rejected" else outcome,
        "reasoning": reasoning if reasoning.strip() else _REDACTED if block.redacted else NO_REASONING,
        "alternatives": read_list(sections[OPTIONS]),
        "stage": block.stage if has_ended else stage,
        "decision_maker": front.makers if isinstance(front.makers, str) else ", ".join(front.makers),
        "tags": front.tags,
        **block.model_dump(include=_RECORDED, exclude_none=True),
        **block.provenance,
    }
    if not all(record[name].strip() for name in ("category", "scenario", "outcome")):
        record["sparse"] = True
    is_redated = front.date and not (block.valid_at and front.date == rfc3339(block.valid_at)[:10])
    valid_at = None if is_redated else block.valid_at
    record |= {name: rfc3339(at) for name, at in (("valid_at", valid_at), ("review_by", block.review_by)) if at}

    claims = [claim for value in stated for claim in claims_in(value, in_field=True)]
    claims += [Claim(Reference(f"key:{key}", key), "supersedes", False) for key in block.supersedes]
    if has_ended:
        claims += [Claim(Reference(f"key:{key}", key), "supersedes", True) for key in block.superseded_by]
    realized: dict[str, Any] = {}
    if (realized_outcome := read_block(sections[REALIZED])).strip():
        realized = {"realized_outcome": realized_outcome, "success": block.success}
        realized |= {"metrics": block.metrics} if block.metrics else {}
    elif block.success is not None:
        warnings.append(f"it has no text under '{REALIZED}', so its success is not recorded")
    return Draft(
        path=path,
        key=block.key,
        title=title,
        status=status,
        record=record,
        warnings=warnings,
        claims=claims,
        number=number_in(own_name(path)),
        dates=[[], [front.date]] if is_redated else [],
        is_exported=True,
        is_only_a_stage=block.stage == "proposed",
        links=[(link.memory_key, link.relation) for link in block.links],
        subject=block.subject,
        realized=realized,
        retired_reason=block.retired_reason,
    )
