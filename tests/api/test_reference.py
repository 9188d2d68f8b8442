"""The generated reference, in docs/ and at /docs."""

import re
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from decisis.api.reference.page import to_html
from decisis.api.reference.text import REGENERATE, reference_markdown
from decisis.application.handlers import OPERATIONS


def test_the_page_in_docs_is_current():
    page = Path(__file__).parents[2] / "docs" / "operations.md"
    current = page.read_text(encoding="utf-8") == reference_markdown()
    assert current, f"docs/operations.md has drifted from the table; run: {REGENERATE}"


def test_every_field_is_in_its_operations_section_or_a_shared_one():
    sections = dict(part.split("\n", 1) for part in reference_markdown().split("\n### ")[1:])
    shared = "".join(text for title, text in sections.items() if " " in title or title == "Provenance")
    for op, operation in OPERATIONS.items():
        fields = [*operation.request_type.model_fields, *operation.request_type.answer_type.model_fields]
        assert [field for field in fields if f"`{field}`" not in sections[op] + shared] == [], op


def test_the_served_page_stands_alone(api):
    response = api.http.get("/docs")
    page, policy = response.text, response.headers["content-security-policy"]
    ids = re.findall(r' id="([^"]+)"', page)
    assert all(f">{op}</h3>" in page for op in OPERATIONS)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href|src)="([^"]*)"', page)) <= {"/openapi.json", *(f"#{it}" for it in ids)}
    assert "<script" not in page and "url(" not in page

    [style] = re.findall("<style>(.*?)</style>", page, re.DOTALL)
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    assert f"style-src 'sha256-{b64encode(sha256(style.encode()).digest()).decode()}'" in policy


def test_markup_in_a_description_stays_text():
    html = to_html('# <b>"x"\n\n<script>alert(1)</script> [a](javascript:alert(1))')
    assert "&lt;script&gt;" in html
    assert not any(markup in html for markup in ("<script", "<b>", "href="))
