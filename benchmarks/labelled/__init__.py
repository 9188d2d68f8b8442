"""Model-labelled decisions, with what does and does not go against each.

A line's first character says what it is:

    =  scenario | outcome | reasoning | alternative; alternative    a settled decision
    +  scenario | outcome | reasoning                               a decision that conflicts with it
    -  the same                                                     one that looks as if it might, and does not
    !  an action that goes against it
    .  an action that looks as if it might, and does not
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PARTS = ("tuning", "held_out")


@dataclass
class Topic:
    settled: dict[str, Any]
    decisions: list[tuple[dict[str, Any], bool]] = field(default_factory=list[tuple[dict[str, Any], bool]])
    actions: list[tuple[str, bool]] = field(default_factory=list[tuple[str, bool]])


def topics(part: str) -> list[Topic]:
    found: list[Topic] = []
    for line in Path(__file__).with_name(f"{part}.txt").read_text("utf-8").splitlines():
        mark, text = line[:1], line[1:].strip()
        if mark == "=":
            found.append(Topic(_decision(text)))
        elif mark in ("+", "-"):
            found[-1].decisions.append((_decision(text), mark == "+"))
        elif mark in ("!", "."):
            found[-1].actions.append((text, mark == "!"))
    return found


def _decision(text: str) -> dict[str, Any]:
    scenario, outcome, reasoning, alternatives = [part.strip() for part in (text + "|||").split("|")[:4]]
    listed = [alternative.strip() for alternative in alternatives.split(";") if alternative]
    return {"scenario": scenario, "outcome": outcome, "reasoning": reasoning, "alternatives": listed}
