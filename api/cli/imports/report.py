"""What an import has found and done, told as it happens and counted for the end."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ....formats.output.terminal import note

_NAMED_LINKS = 20
_LABELS = {
    "recorded": "recorded",
    "unchanged": "unchanged",
    "already_imported": "already imported",
    "redacted": "skipped as redacted",
    "skipped_links": "skipped links",
    "refused": "refused",
}


@dataclass
class Report:
    skips_invalid: bool = False
    problems: int = 0
    can_skip: bool = False  # whether --skip-invalid would pass over a problem
    first_problem: str = ""
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_LABELS, 0))
    _warnings: Counter[str] = field(default_factory=Counter[str])

    def problem(self, text: str) -> None:
        self.problems += 1
        self.first_problem = self.first_problem or text
        note(text)

    def invalid(self, text: str) -> None:
        """A file, line or row that cannot be imported."""
        if self.skips_invalid:
            self.counts["invalid"] = self.counts.get("invalid", 0) + 1
            note(f"skipped: {text}")
        else:
            self.can_skip = True
            self.problem(text)

    def take(self, place: str, result: dict[str, Any]) -> None:
        """Count one of a batch's results."""
        self.counts[kind := kind_of(result)] += 1
        if kind == "refused":
            note(f"{place}: {result['detail']['code']}: {result['detail']['message']}")
        for link in result.get("skipped_links", ()):
            self.counts["skipped_links"] += 1
            if self.counts["skipped_links"] <= _NAMED_LINKS:
                note(f"warning: {place}: {link['memory_key']} is not linked: {link['reason']}")
        for warning in result.get("warnings", ()):
            self._warnings[warning["code"]] += 1
            if self._warnings[warning["code"]] == 1:
                note(f"warning: {place}: {warning['message']} ({warning['code']})")

    def tell_the_rest(self) -> None:
        if self.counts["skipped_links"] > _NAMED_LINKS:
            note(f"warning: {self.counts['skipped_links'] - _NAMED_LINKS:,} more links were skipped")
        for code, count in self._warnings.items():
            if count > 1:
                note(f"warning: {count - 1:,} more with {code}")

    def summary(self) -> str:
        shown = (name for name, count in self.counts.items() if count or name != "redacted")
        return ", ".join(f"{self.counts[name]:,} {_LABELS.get(name, 'skipped as invalid')}" for name in shown)


def kind_of(result: dict[str, Any]) -> str:
    if "detail" in result:
        return "redacted" if result["detail"].get("redacted") else "refused"
    if result.get("already_imported"):
        return "already_imported"
    wrote_nothing = (
        result.get("noop")
        or (result.get("created") is False and not result.get("proposal_id"))
        or result.get("deleted") is False
        or result.get("superseded") == []
        or result.get("changed") == []
    )
    return "unchanged" if wrote_nothing else "recorded"
