"""Every test that docs/promises.md names exists."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "promises.md").read_text("utf-8")
NAMED = re.compile(r"`(tests/[\w/]+\.py)::(test_\w+)`")


def is_defined(path, name):
    file = ROOT / path
    return file.is_file() and f"\ndef {name}(" in file.read_text("utf-8")


def test_every_named_test_exists():
    named = NAMED.findall(PAGE)
    assert len(named) == PAGE.count("::") > 0, "write each name as `tests/path.py::test_name`"
    assert [f"{path}::{name}" for path, name in named if not is_defined(path, name)] == []
