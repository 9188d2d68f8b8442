"""A change to one file, as its whole text before and after."""

import re
from collections import Counter
from typing import NamedTuple


class Change(NamedTuple):
    path: str  # from the repository's root
    before: str  # empty for a new file
    after: str  # empty for a deleted one
    old_path: str = ""  # set if the file was renamed

    def added_lines(self) -> list[tuple[int, str]]:
        """Each with its number. A line that only moved, or whose indentation changed, is not added."""
        old = Counter(line.strip() for line in normalised(self.before).split("\n"))
        added: list[tuple[int, str]] = []
        for number, line in enumerate(normalised(self.after).split("\n"), 1):
            if old[line.strip()]:
                old[line.strip()] -= 1
            elif line.strip():
                added.append((number, line))
        return added


def normalised(text: str) -> str:
    """Without a byte order mark, with one kind of line end, and safe to encode as UTF-8."""
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")).encode(errors="replace").decode()
