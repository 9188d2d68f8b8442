"""Decisions in a few words. Every text that leaves here is safe to print on one line."""

from typing import Any

from .terminal import plain

_VERDICTS = {True: "worked", False: "failed", None: ""}


def whole(text: str) -> str:
    """For keys and names, which are never cut."""
    return (
        plain(text).replace("\n", "\\n").replace("\t", "\\t").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
    )


def excerpt(text: str, length: int = 100) -> str:
    line = " ".join(text.split())
    return plain(line if len(line) <= length else line[: length - 1].rstrip() + "…")


def moment(time: str) -> str:
    return time[:19].replace("T", " ") + " UTC"


def verdict(row: dict[str, Any]) -> str:
    return _VERDICTS[row["success"]]


def result(row: dict[str, Any]) -> str:
    return ": ".join(filter(None, (verdict(row), row["realized_outcome"])))


def standing(row: dict[str, Any]) -> list[str]:
    """What sets a decision or a memory apart from an ordinary active one."""
    marks = (
        row["status"] if row["status"] != "active" else "",
        "proposed" if row.get("stage") == "proposed" else "",
        "redacted" if row.get("redacted") else "",
        row["grade"],
        _VERDICTS[row.get("success")],
    )
    return [mark for mark in marks if mark]


def bracketed(marks: list[str]) -> str:
    return f" [{', '.join(marks)}]" if marks else ""


def gist(row: dict[str, Any]) -> list[str]:
    """The indented lines that follow a decision's key."""
    parts = {
        "Scenario": row["scenario"],
        "Decided": row["outcome"],
        "Because": row["reasoning"],
        "Result": result(row),
    }
    return [f"  {label + ':':<10}{excerpt(text, 200)}" for label, text in parts.items() if text]
