"""What an ADR's status says."""

import re
from dataclasses import dataclass

from .dates import DATE
from .document import Passage
from .model import Status
from .vocabulary import words

PARTLY = r"part(?:ly|ial|ially)|in parts?|mostly|largely"
_STATUS_WORDS: dict[Status, str] = {
    "accepted": r"accepted|approved|adopted|agreed|decided|implemented|active|final|done|completed?"
    r"|ratified|in effect|amended|akzeptiert|acceptée?|aceptad[oa]|aceit[oa]|承認済み?|已接受",
    "proposed": r"proposed|proposal|draft|pending|provisional|on hold|open|deferred|postponed|wip|rfc"
    r"|(in|under) (review|discussion|consideration|progress)|not yet (accepted|approved|decided)",
    "rejected": r"rejected|declined|not (accepted|approved|adopted)",
    "deprecated": r"deprecated|obsolete|retired|withdrawn|abandoned|revoked|reverted|cancell?ed",
    "superseded": r"super[sc]ee?ded|replaced|obsoleted",
}
_LEAD_IN = r"((this( adr| decision| record| proposal)?|it) (is|was|has been) )?((now|later|then|fully) )?"
_CLAUSE_END = re.compile(r"[,;.:|/()→]|->|\s[–—-]\s|\b(?:or|and|but)\b")
_REMARK = re.compile(
    r"(implemented|completed?|done|active|final|amended|pending|open|draft|deferred|proposal|rfc) \w"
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
    text = value.text
    for link in reversed(value.links):
        if link.start > 0:
            text = f"{text[: link.start]} link {text[link.end :]}"
    return re.sub(r"^\[[xX]\]|:\w+:", "", text)


def _named_in(clause: str) -> Status | None:
    for status, pattern in _STATUS_WORDS.items():
        if re.match(rf"{_LEAD_IN}({pattern})\b", clause):
            return status
    return None


def read_status(values: list[Passage], warnings: list[str]) -> StatusReading:
    values = [value for value in values if not value.text.startswith("[ ]")]
    text = "; ".join(" ".join(value.text.split()) for value in values)
    named: list[Status] = []
    partly = is_choice = False
    for value in values:
        line = DATE.sub("", _without_link_texts(value))
        here: list[Status] = []
        for clause in filter(None, map(words, _CLAUSE_END.split(line))):
            status = _named_in(re.sub(rf"\b({PARTLY}) ", "", clause))
            if status in ("superseded", "deprecated") and re.search(rf"\b({PARTLY})\b", words(line)):
                partly, status = True, "accepted"
            # Past its opening words, a remark such as "Accepted, pending rollout" names no status.
            is_remark = bool(here or named) and bool(_REMARK.match(clause))
            if status and not is_remark:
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
