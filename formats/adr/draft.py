"""One file's decision, before its references to other files are resolved."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from ...contract import limits
from .claims import Claim, Reference, read_claims, references_in
from .content import paragraphs, read_content, y_statement
from .dates import DATE, earliest_date, rfc3339, stated_date
from .document import Document
from .outline import Outline, outline
from .status import StatusReading, read_status
from .vocabulary import status_opening, words

_INDEX_NAMES = ("readme", "index", "toc", "summary", "contents", "sidebar")
_TEMPLATE_NAME = re.compile(
    r"((adrs?|madr|decision|record|0+|x+|n+|yyyymmdd) )*(template|skeleton)"
    r"( (adr|madr|name|bare|minimal|short|long|full|v?\d+))*|(\w+ )?template"
)
_ADR_HEADING = re.compile(r"ADR[ #-]*\d", re.I)
_PLACEHOLDER = re.compile(r"(ADR\W*)?(\{.*\}|\[[^\]]*\]|<[^>]*>|((N{3,}|X{3,}|NUMBER)\W+)?(short )?title)", re.I)


@dataclass
class Draft:
    path: str
    key: str
    title: str
    status: StatusReading
    record: dict[str, Any]
    warnings: list[str]
    claims: list[Claim]
    citations: list[Reference] = field(default_factory=list[Reference])
    number: int | None = None
    labels: tuple[str, ...] = ()
    # Only files that Decisis exported have the rest.
    links: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])
    subject: str = ""
    realized: dict[str, Any] = field(default_factory=dict[str, Any])
    retired_reason: str | None = None


def key_for(repo: str, path: str) -> str:
    # Escaping ":" keeps repo "a:b" with path "c" apart from repo "a" with path "b:c".
    parts = [part.replace("%", "%25").replace(":", "%3A") for part in (repo, path) if part]
    key = unicodedata.normalize("NFC", ":".join(["decision:adr", *parts]))
    if len(key) <= limits.NAME:
        return key
    digest = hashlib.blake2b(key.encode(), digest_size=8).hexdigest()
    return f"{key[:100]}~{digest}~{key[-130:]}"


def is_index_name(path: str) -> bool:
    return words(PurePosixPath(path).stem) in _INDEX_NAMES


def own_name(path: str) -> str:
    """The file's name, or its folder's where each ADR is a folder with a README."""
    file = PurePosixPath(path)
    is_generic = is_index_name(path) or file.stem.lower() in ("adr", "decision")
    return file.parent.name if is_generic else file.stem


def number_in(name: str) -> int | None:
    found = re.match(r"(?:[a-z]{1,8}[ _-]?)?(\d{1,7})(?!\d)", name, re.I)
    return int(found[1]) if found and not DATE.match(name, found.start(1)) else None


def _is_numbered(path: str) -> bool:
    return number_in(own_name(path)) is not None or bool(DATE.match(own_name(path)))


def is_template_name(path: str) -> bool:
    file = PurePosixPath(path)
    name = words(file.stem)
    ends = (words(file.parent.name), *name.split()[:1], *name.split()[-1:])
    is_filed_as_template = not _is_numbered(path) and not {"template", "templates"}.isdisjoint(ends)
    return is_filed_as_template or bool(_TEMPLATE_NAME.fullmatch(name) and not number_in(file.stem))


def _reason_to_leave_out(path: str, parsed: Outline, *, has_siblings: bool) -> str | None:
    file, is_numbered = PurePosixPath(path), _is_numbered(path)
    if _PLACEHOLDER.fullmatch(parsed.title):
        return "a template"
    statuses, has_context = parsed.values("status"), bool(parsed.having("context"))
    has_decision = bool(parsed.having("decision") or y_statement(parsed))
    if is_index_name(path):
        is_whole = has_decision and bool(statuses or has_context)
        is_adr = (is_numbered and is_whole and statuses) if has_siblings else (is_numbered or is_whole)
        return None if is_adr else "an index"
    is_called_index = not {"index", "toc", "readme", "log"}.isdisjoint(words(file.stem).split())
    lists_others = len(statuses) > 2 or (is_called_index and not statuses)
    if lists_others and not (has_decision or has_context or number_in(file.stem)):
        return "an index"
    if not (parsed.title or parsed.parts or parsed.opening.text):
        return "an empty file"
    has_status = any(status_opening(value.text)[0] for value in statuses)
    return None if has_decision or has_status or is_numbered else "not an ADR: it has no number, status or decision"


def _names(values: list[str], what: str, record: dict[str, Any], warnings: list[str]) -> list[str]:
    """The values that fit a name's length. Longer ones move to the reasoning."""
    for value in values:
        if len(value) > limits.NAME:
            record["reasoning"] = paragraphs(record["reasoning"], f"{what.capitalize()}: {value}")
            warnings.append(f"its {what} field passes {limits.NAME} characters, so it is in the reasoning")
    return [value for value in values if 0 < len(value) <= limits.NAME]


def _decision_date(parsed: Outline, file_name: str, warnings: list[str]) -> datetime | None:
    def texts(field_name: str) -> list[str]:
        return [value.text for value in parsed.values(field_name)]

    if texts("date"):
        return stated_date(texts("date"), warnings)
    # A date beside "Superseded" or "Deprecated" says when the decision ended, not when it was taken.
    beside_status = [
        re.split(r"(?i)super[sc]e|deprecat|replac|amend|obsolet|retired|withdrawn", text)[0]
        for text in texts("status")
        if status_opening(DATE.sub("", text))[0] not in ("superseded", "deprecated")
    ]
    accepted = [text for text in beside_status if re.search("(?i)accepted|approved", text)]
    changelog = [
        text
        for part in parsed.having("changelog")
        for text in (*(child.title for child in part.children), *(p.text for p in part.passages))
    ]
    sources = [accepted, beside_status, texts("created"), changelog, [file_name.replace("_", "-")], texts("updated")]
    return earliest_date(sources, warnings)


def draft_of(document: Document, path: str, repo: str, *, has_siblings: bool) -> Draft | str:
    """The decision in a file that people wrote, or the reason to leave the file out."""
    parsed = outline(document)
    if reason := _reason_to_leave_out(path, parsed, has_siblings=has_siblings):
        return reason
    warnings: list[str] = []
    if sum(bool(_ADR_HEADING.match(section.title)) for section in document.sections) > 1:
        warnings.append("it seems to hold several ADRs, and is recorded as one; give each its own file")
    name = own_name(path)
    title = parsed.title or re.sub(r"[_-]+", " ", re.sub(r"(?i)^(adr)?[\d_-]+(?=\D)", "", name)) or path
    if not parsed.title:
        warnings.append("it has no title, so its name stands in; open it with a heading")
    status = read_status(parsed.values("status"), warnings)
    content = read_content(parsed, title, status, warnings)
    record: dict[str, Any] = {
        "scenario": content.scenario,
        "outcome": content.outcome,
        "reasoning": content.reasoning,
        "alternatives": content.alternatives,
        "stage": "proposed" if status.status in ("proposed", "unclear") else "decided",
        "repo": repo,
        "source_class": "imported",
        "source_resource_id": path,
    }

    def stated(field_name: str) -> list[str]:
        return [" ".join(value.text.split()) for value in parsed.values(field_name)]

    tags = [tag.strip(" #") for text in stated("tags") for tag in text.split("," if "," in text else None)]
    # The status tag makes a change of status a new record, which is what makes a key active again.
    record["tags"] = list(dict.fromkeys(["adr", f"adr:{status.status}", *_names(tags, "tag", record, warnings)]))
    record["category"] = next(iter(_names(stated("category"), "category", record, warnings)), "architecture")
    makers = ", ".join(stated("deciders") or stated("authors"))
    if _names([makers], "deciders", record, warnings):
        record["decision_maker"] = makers
    if date := _decision_date(parsed, name, warnings):
        record["valid_at"] = rfc3339(date)

    number = parsed.number if number_in(name) is None else number_in(name)
    claims, citations = read_claims(parsed, number)
    if status.status == "superseded" and not any(claim.other_is_newer for claim in claims):
        # "Superseded, see ADR 7"
        claimed = {claim.other for claim in claims}
        named = {other for value in parsed.values("status") for other in references_in(value)} - claimed
        if len(named) == 1:
            claims.append(Claim(named.pop(), "supersedes", other_is_newer=True))
    return Draft(
        path=path,
        key=key_for(repo, path),
        title=title,
        status=status,
        record=record,
        warnings=warnings,
        claims=claims,
        citations=citations,
        number=number,
        labels=document.labels,
    )
