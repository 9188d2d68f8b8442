"""What an ADR's status says."""

import re
from dataclasses import dataclass

from .dates import DATE
from .document import Passage
from .model import Status
from .vocabulary import status_opening, status_stated, words

PARTLY = r"part(?:ly|ial|ially)|in parts?|mostly|largely"
_CLAUSE_END = re.compile(r"[,;.:|/()→]|->|\s[–—-]\s|\b(?:or|and|but)\b")
_REMARK = re.compile(
    r"(implemented|completed?|done|active|final|amended|pending|open|draft|deferred|proposal|rfc) \w|proposed by"
    r"|(super[sc]ee?ded|replaced) by( none| nothing| n)?$"
)
_CHOICE = re.compile(r"[|/?]|\bor\b")


@dataclass(frozen=True)
class StatusReading:
    status: Status
    text: str
    partly_superseded: bool = False


def _without_link_texts(value: Passage) -> str:
    """A linked title such as "Rejected ideas" says nothing of this ADR's status."""
    pieces: list[str] = []
    position = 0
    for link in value.links:
        if link.start > 0:
            pieces.append(value.text[position : link.start])
            position = link.end
    return re.sub(r"^\[[xX]\]|:\w+:", "", " link ".join([*pieces, value.text[position:]]))


def read_status(values: list[Passage], warnings: list[str]) -> StatusReading:
    values = [value for value in values if not value.text.startswith("[ ]")]
    text = "; ".join(" ".join(value.text.split()) for value in values)
    named: list[Status] = []
    partly = is_choice = False
    for value in values:
        line = DATE.sub("", _without_link_texts(value))
        here: list[Status] = []
        clauses = [said for clause in _CLAUSE_END.split(line) if (said := words(clause))]
        for clause, following in zip(clauses, [*clauses[1:], ""], strict=False):
            plain = re.sub(rf"\b({PARTLY}) ?\b", "", clause)
            # Past its opening words, a remark such as "Accepted, pending rollout" names no status.
            is_later = bool(here or named)
            status = status_stated(plain) if is_later else status_opening(plain)[0]
            is_partly = re.search(rf"\b({PARTLY})\b", clause) or re.fullmatch(rf"({PARTLY})( only)?", following)
            if status in ("superseded", "deprecated") and is_partly:
                partly, status = True, "accepted"
            if status and not (is_later and _REMARK.match(clause)):
                here.append(status)
            elif not here:
                break
        is_choice |= len(set(here)) > 1 and bool(_CHOICE.search(line))
        is_choice |= len(here) == 1 and line.rstrip().endswith("?")
        named += here

    kinds = set(named)
    is_history = "→" in text or "->" in text or len(DATE.findall(text)) >= len(kinds)
    is_legend = len(kinds) > 2 and not is_history
    if not is_choice and not is_legend:
        if len(kinds) == 1:
            return StatusReading(named[0], text, partly)
        for ended in ("superseded", "deprecated"):
            if ended in kinds:
                return StatusReading(ended, text, partly)
        if is_history and len(kinds) == 2 and "proposed" in kinds:
            return StatusReading((kinds - {"proposed"}).pop(), text, partly)
    # adr-tools keeps its links to other ADRs in the status section.
    if not kinds and all(re.match(r"super[sc]ee?des|amends", value.text, re.I) for value in values):
        return StatusReading("unstated", text)
    warnings.append(
        f"the status '{text[:200]}' is ambiguous, so it is recorded as a proposal; "
        "write one of accepted, proposed, rejected, deprecated or superseded"
    )
    return StatusReading("unclear", text)
