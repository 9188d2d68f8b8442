"""The scenario, outcome, reasoning and alternatives of an ADR that people wrote."""

import re
from dataclasses import dataclass

from ...contract import limits
from .document import trim_blank_lines
from .markdown import inline_passage
from .options import not_chosen
from .outline import Outline, Part
from .status import StatusReading
from .vocabulary import field_named, split_label, words

NO_REASONING = "The ADR gives no separate reasoning."

_CHOSEN_OPTION = re.compile(
    r"^[*_]*Chosen (?:option|alternative|solution)[*_]*:?[*_]*\s+(?P<name>.+?)"
    r"(?:(?<!\s)(?P<because>,?\s+[*_]*because\b[*_]*:?)|\n\s*\n|\Z)",
    re.I | re.M | re.S,
)
_QUOTED_NAME = re.compile(r"([\"“].+?[\"”]|'.+?')(?=,?\s+[*_]*because\b|\.?[ \t]*$)", re.I | re.M)
_Y_STATEMENT = re.compile(
    r"(?>(?P<context>In the context of .+?),? (?:we|I) (?:have )?decided (?:for|on|to|in favou?r of) )"
    r"(?=.* to achieve )"
    r"(?P<choice>.+?)(?:,? (?:and )?(?:neglected|against|rejected) (?P<neglected>.+?))?"
    r",? (?P<why>to achieve .*)",
    re.I,
)


@dataclass(frozen=True)
class Content:
    scenario: str
    outcome: str
    reasoning: str
    alternatives: list[str]


def paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text.strip())


def y_statement(outline: Outline) -> re.Match[str] | None:
    for part in (outline.opening, *outline.parts):
        text = " ".join(" ".join(passage.text for passage in part.passages).split())
        if "to achieve" in text.lower() and (found := _Y_STATEMENT.search(text[:4000])):
            return found
    return None


def _opening_prose(outline: Outline) -> str:
    """The text under the title, without the fields that the record holds elsewhere."""

    def is_recorded_field(line: str) -> bool:
        label = split_label(line.lstrip("|:*_->+ ").replace("|", ":"))[0]
        return field_named(label) in ("title", "status", "date", "deciders", "tags", "category")

    lines = [line for line in outline.opening.head.body.split("\n") if not is_recorded_field(line)]
    prose = trim_blank_lines("\n".join(lines))
    return prose if words(prose) else ""


def _with_heading(part: Part) -> str:
    return f"{part.head.title.rstrip(':')}:\n\n{part.text}" if part.text else ""


def split_choice(decision: str) -> tuple[str, str] | None:
    """MADR's `Chosen option: "X", because Y` as X and the rest."""
    found = _CHOSEN_OPTION.search(decision)
    if not found:
        return None
    quoted = _QUOTED_NAME.match(decision, found.start("name"))
    name, end = (quoted[0][1:-1], quoted.end()) if quoted else (found["name"].rstrip("."), found.end("name"))
    rest = re.sub(r"\A[,.]?\s*(?:[*_]*(because)\b[*_]*)?", lambda m: "Because" if m[1] else "", decision[end:])
    return " ".join(inline_passage(name).text.split()), paragraphs(decision[: found.start()].strip(), rest)


def against(proposal: str, outcome: str) -> str:
    return f"Rejected: {proposal}\n\nThis was proposed and not adopted:\n\n{outcome}"


def read_content(outline: Outline, title: str, status: StatusReading, warnings: list[str]) -> Content:
    context_parts = outline.having("context")
    decision_parts = outline.having("decision")
    # A "Proposal" or "Design" beside a "Decision" is what was discussed, not what was decided.
    decision_parts = [p for p in decision_parts if "decision" in words(p.head.title)] or decision_parts
    context = paragraphs(*(part.text for part in context_parts))
    outcome = paragraphs(*(part.text for part in decision_parts))
    opening = _opening_prose(outline)
    taken = {id(part) for part in (*context_parts, *decision_parts)}
    others = [p for p in outline.parts if id(p) not in taken and p.role not in ("status", "fields")]
    others.sort(key=lambda part: {"reasons": 0, "links": 2, "changelog": 3}.get(part.role or "", 1))

    why = ""
    alternatives: list[str] = []
    proposals = [title]
    statement = y_statement(outline)
    if choice := split_choice(outcome):
        outcome, why = choice
        proposals = [outcome]
    elif statement and (not outcome or words(outcome).startswith("in the context of")):
        why = paragraphs(statement["why"][:1].upper() + statement["why"][1:], outcome)
        context, outcome = paragraphs(statement["context"], context), statement["choice"]
        listed = re.split(r",\s*(?:and |or )?| and | or ", statement["neglected"] or "")
        alternatives = [name for name in listed if name]
    elif not outcome:
        warnings.append("it has no text under a 'Decision' heading, so its title is recorded as the outcome")
        outcome = title
    if not context:
        context, opening = opening, ""
    first_sentence = re.split(r"(?<=[.!])\s|\n\n", inline_passage(outcome[:2000]).text)[0]
    alternatives += not_chosen(
        outline.having("options"), outcome if choice else first_sentence, warnings, is_named=bool(choice)
    )
    if status.status == "rejected":
        outcome, alternatives = against(title, outcome), list(dict.fromkeys(proposals + alternatives))

    scenario, overflow = paragraphs(title, context), ""
    if len(scenario) > limits.SCENARIO:
        breaks = (scenario.rfind(gap, limits.SCENARIO // 2, limits.SCENARIO) for gap in ("\n\n", " "))
        cut = next((position for position in breaks if position > 0), limits.SCENARIO)
        scenario, overflow = scenario[:cut], f"Context, continued:\n\n{scenario[cut:].strip()}"
        warnings.append(f"its context passes {limits.SCENARIO:,} characters, so the rest is in the reasoning")
    remark = f"Status: {status.text}" if " " in status.text else ""
    reasoning = paragraphs(why, *map(_with_heading, others), overflow, opening)
    return Content(scenario, outcome, paragraphs(reasoning or NO_REASONING, remark), alternatives)
