"""One file's decision, before its references to other files are resolved."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass, field
from datetime import UTC
from pathlib import PurePosixPath
from typing import Any

from ...contract import limits
from ..dates import DATE, Order, UnclearDate, read_date, rfc3339
from ..markup.document import Passage, paragraphs
from ..vocabulary import words
from .claims import Claim, Reference, read_claims
from .content import decision_parts, fitted_reasoning, read_content, y_statement
from .outline import Outline
from .status import StatusReading, read_status, unclear

_INDEX_NAMES = ("readme", "index", "toc", "summary", "contents", "sidebar")
_NUMBERED = re.compile(
    r"(?:(?i:[a-z]{1,8})[ _-]?|(?:[A-Z]+-){0,3}ADR-(?:[A-Za-z]+-){0,2}|(?:[A-Z]+-){2,3})?(\d{1,7})(?!\d)"
)
_PLACEHOLDER = re.compile(
    r"(ADR\W*)?(\{.*\}|\[[^\]]*\]|<[^>]*>|((N{3,}|X{3,}|NUMBER)\W+)?(short |decision )?title)"
    r"|\W*(YYYY-MM-DD|[A-Z]+-(N{2,}|X{2,}))\b.*",
    re.I,
)
_FENCED = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)", re.M | re.S)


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
    dates: list[list[str]] = field(default_factory=list[list[str]])  # texts that may date it, the likeliest first
    files: list[str] = field(default_factory=list[str])  # apart from the record, since they can change alone
    rules: list[dict[str, Any]] = field(default_factory=list[dict[str, Any]])  # as are these
    anchor: str = ""  # in a log of many decisions, what names this one; `path` then ends in "#" and the anchor
    # Only files that Decisis exported have the rest.
    is_exported: bool = False
    is_only_a_stage: bool = False  # it was recorded at the stage proposed, and is no proposal that waits
    links: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])
    subject: str = ""
    realized: dict[str, Any] = field(default_factory=dict[str, Any])
    retired_reason: str | None = None

    @property
    def name(self) -> str:
        return self.anchor or own_name(self.path)

    @property
    def file(self) -> str:
        return self.path.removesuffix(f"#{self.anchor}") if self.anchor else self.path


def key_for(repo: str, path: str) -> str:
    # Escaping ":" keeps repo "a:b" with path "c" apart from repo "a" with path "b:c".
    parts = [part.replace("%", "%25").replace(":", "%3A") for part in (repo, path) if part]
    key = unicodedata.normalize("NFC", ":".join(["decision:adr", *parts]))
    digest = hashlib.blake2b(key.encode(), digest_size=8).hexdigest()
    return key if len(key) <= limits.NAME else f"{key[:100]}~{digest}~{key[-130:]}"


def without_code_blocks(text: str) -> str:
    return _FENCED.sub("", text)


def own_name(path: str) -> str:
    """The file's name, or its folder's where each ADR is a folder with a README."""
    file = PurePosixPath(path)
    return file.parent.name if words(file.stem) in (*_INDEX_NAMES, "adr", "decision") else file.stem


def number_in(name: str) -> int | None:
    found = _NUMBERED.match(name)
    return int(found[1]) if found and not DATE.match(name[found.start(1) :]) else None


def is_template_name(path: str) -> bool:
    name = own_name(path)
    said = {*words(name).split(), words(PurePosixPath(path).parent.name)}
    is_numbered = number_in(name) or DATE.match(name) or not said.isdisjoint({"use", "using"})
    return not (is_numbered or said.isdisjoint({"template", "templates", "skeleton", "vorlage", "plantilla"}))


def is_placeholder(title: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(title))


def reason_to_leave_out(path: str, parsed: Outline, *, has_siblings: bool) -> str | None:
    name, stem = own_name(path), words(PurePosixPath(path).stem)
    is_numbered = number_in(name) is not None or bool(DATE.match(name))
    statuses, has_context = parsed.texts("status"), bool(parsed.having("context"))
    has_status = any(parsed.known.status_opening(text)[0] for text in statuses + parsed.texts("banner"))
    has_decision = bool(parsed.having("decision", "proposal") or y_statement(parsed))
    if is_placeholder(parsed.title):
        return "a template"
    if stem in _INDEX_NAMES:
        is_whole = (has_decision and bool(statuses or has_context)) or (has_status and len(statuses) == 1)
        is_adr = (is_numbered and is_whole and statuses) if has_siblings else (is_numbered or is_whole)
        return None if is_adr else "an index"
    lists_others = len(statuses) > 2 or not (statuses or {"index", "toc", "readme", "log"}.isdisjoint(stem.split()))
    if lists_others and not (has_decision or has_context or number_in(name)):
        return "an index"
    if not (parsed.title or parsed.parts or parsed.opening.text):
        return "an empty file"
    is_adr = has_decision or has_status or is_numbered or (statuses and parsed.texts("date"))
    return None if is_adr else "not an ADR: it has no number, status or decision"


def _status(parsed: Outline, path: str, text: str, warnings: list[str]) -> StatusReading:
    known = parsed.known
    if re.search(r"^(<{7}|>{7}) ", without_code_blocks(text), re.M):
        return unclear("it holds the markers of a merge conflict", warnings)
    values = [found.value for found in parsed.fields if found.name == "status"]
    # A status without a label counts if there is no other, or if it ends the decision.
    ignored = ("accepted", "proposed") if parsed.values("status") else ()
    values += [banner for banner in parsed.values("banner") if known.status_opening(banner.text)[0] not in ignored]
    folder = PurePosixPath(path).parent.name
    if known.status_opening(folder.removesuffix("s")) in (("deprecated", ""), ("rejected", ""), ("superseded", "")):
        values = [Passage(folder)] if not parsed.values("status") else values
    elif not values and words(folder) in ("draft", "drafts", "proposed"):
        values = [Passage("proposed")]
    # Markup that the parser does not look into, such as a component or a code block, may hold it.
    unread = re.search(r"(?i)\bstatus\W{1,6}(\w+)", parsed.opening.text)
    if not values and unread and known.status_opening(unread[1])[0] not in (None, "accepted"):
        return unclear(f"the status seems to be '{unread[1]}', but is in no field", warnings)
    return read_status(values, known, warnings)


def _date_sources(parsed: Outline, path: str) -> list[list[str]]:
    # A date beside "Superseded" or "Deprecated" says when the decision ended, not when it was taken.
    beside_status = [
        re.split(r"(?i)super[sc]e|deprecat|replac|amend|obsolet|retired|withdrawn", text)[0]
        for text in parsed.texts("status") + parsed.texts("banner")
        if parsed.known.status_opening(DATE.sub("", text))[0] not in ("superseded", "deprecated")
    ]
    accepted = [text for text in beside_status if re.search("(?i)accepted|approved", text)]
    history = [
        it
        for part in parsed.having("changelog")
        for it in (*(c.title for c in part.children), *(p.text for p in part.passages))
    ]
    names = [[name.replace("_", "-")] for name in PurePosixPath(path).parts[:-3:-1]]
    stated = parsed.texts("decided"), parsed.texts("date")
    return [*stated, accepted, beside_status, parsed.texts("created"), history, *names, parsed.texts("updated")]


def settle_date(draft: Draft, order: Order | None) -> None:
    """The earliest date in the likeliest source that has any."""
    stated = draft.dates[1] if draft.dates else []
    dated = ([text for text in texts if DATE.search(text)] for texts in draft.dates)
    try:
        if moments := [read_date(text, order) for text in next(filter(None, dated), stated[:1])]:
            moment = min(moments)
            # The day as it was written matters more than the hour.
            is_same_day = moment.astimezone(UTC).date() == moment.date()
            draft.record["valid_at"] = rfc3339(moment) if is_same_day else f"{moment.date()}T00:00:00Z"
    except (UnclearDate, OverflowError) as error:
        draft.warnings.append(f"{error}, so no date is recorded; write YYYY-MM-DD")


def draft_of(parsed: Outline, path: str, repo: str, text: str, labels: tuple[str, ...], anchor: str = "") -> Draft:
    """The decision in a file that people wrote, or in the entry of it that `anchor` names."""
    warnings: list[str] = []
    if sum(bool(re.match(r"(?i)ADR[ #-]*\d", part.head.title)) for part in parsed.parts) > (parsed.number is None):
        warnings.append("it seems to hold several ADRs, and is recorded as one; give each its own file")
    name = anchor or own_name(path)
    number = parsed.number if anchor or number_in(name) is None else number_in(name)
    title = re.sub(rf"^0*{number} (?=\D)", "", parsed.title)
    if not title:
        title = re.sub(r"[_-]+", " ", re.sub(r"(?i)^(adr)?[\d_-]+(?=\D)", "", name)) or path
        warnings.append("it has no title, so its name stands in; open it with a heading")
    status = _status(parsed, path, text, warnings)
    if not (anchor or any(part.text for part in decision_parts(parsed)) or y_statement(parsed)):
        warnings.append("it has no text under a 'Decision' heading, so its title is recorded as the outcome")
    record = read_content(parsed, title, status, warnings)
    dates, path = _date_sources(parsed, path), f"{path}#{anchor}" if anchor else path
    stage = "proposed" if status.status in ("proposed", "unclear") else "decided"
    record |= {"stage": stage, "repo": repo, "source_class": "imported", "source_resource_id": path}

    def names(what: str, values: list[str]) -> list[str]:
        """The values that fit a name's length. Longer ones move to the reasoning."""
        for value in (value for value in values if len(value) > limits.NAME):
            record["reasoning"] = paragraphs(record["reasoning"], f"{what.capitalize()}: {value}")
            warnings.append(f"its {what} field passes {limits.NAME} characters, so it is in the reasoning")
        return [value for value in values if 0 < len(value) <= limits.NAME]

    tags = [tag.strip(" #") for text in parsed.texts("tags") for tag in text.split("," if "," in text else None)]
    # The status tag makes a change of status a new record, which is what makes a key active again.
    record["tags"] = list(dict.fromkeys(["adr", f"adr:{status.status}", *names("tag", tags)]))
    record["category"] = next(iter(names("category", parsed.texts("category"))), "architecture")
    for makers in names("deciders", [", ".join(parsed.texts("deciders") or parsed.texts("authors"))]):
        record["decision_maker"] = makers
    record["reasoning"] = fitted_reasoning(record["reasoning"], warnings)
    claims, citations = read_claims(parsed, name, number, is_superseded=status.status == "superseded")
    key = key_for(repo, path)
    return Draft(path, key, title, status, record, warnings, claims, citations, number, labels, dates, anchor=anchor)
