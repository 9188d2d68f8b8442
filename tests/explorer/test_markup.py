"""Markdown and reStructuredText are rendered, and nothing in them runs or loads."""

from types import SimpleNamespace

import pytest

from decisis.api.explorer import markup
from decisis.api.explorer.markup import plain, rendered
from tests.explorer.support import Html

PAGES = {"adr/0003-queue.rst": "/ui/three", "adr/0004-db.md": "/ui/four"}


def html(text, path="a.md", **parts):
    return Html(SimpleNamespace(text="".join(rendered({"outcome": text} | parts, path, PAGES).values())))


def tags(page):
    return {tag for tag, _ in page.tags}


def test_markdown():
    page = html(
        "# Title\n\n| a |\n|---|\n| 1 |\n\n- `code`\n\n```\nx\n```\n\n"
        "[db](./0004-db.md#why), [gone](0005.md), https://a.example/x and setup.py",
        "adr/0001.md",
    )
    assert tags(page) >= {"h3", "table", "li", "code", "pre"}
    assert page.values("a", "href") == ["/ui/four#text-why", "https://a.example/x"]


@pytest.mark.parametrize(
    ("path", "use", "definition"),
    [("a.md", "See [the plan][p].", "[p]: https://a.example"), ("a.rst", "See `p`_.", ".. _p: https://a.example")],
)
def test_a_link_may_be_defined_in_another_part(path, use, definition):
    assert html(use, path, reasoning=f"Why.\n\n{definition}").values("a", "href") == ["https://a.example"]


def test_a_files_sections_are_headings_above_their_own():
    page = html("See [below](#positive).", reasoning="Why.\n\nConsequences:\n\n### Positive\n\nFast.")
    assert [tag for tag, _ in page.tags if tag.startswith("h")] == ["h3", "h4"]
    assert page.values("a", "href") == ["#" + page.values("h4", "id")[0]]


def test_footnotes_task_lists_alerts_and_pictures():
    page = html("> [!NOTE]\n> Mind[^1]\n\n- [x] Done\n\n![](img/flow.png)", reasoning="[^1]: The gap")
    assert page.text.startswith("Note Mind[1] ☑ Done [Image: flow.png] The gap")
    assert {href[1:] for href in page.values("a", "href")} <= {attrs.get("id") for _, attrs in page.tags}


def test_markdown_runs_and_loads_nothing():
    page = html(
        "<script>x()</script> <img src=x onerror=x()>\n\n![chart](https://a.example/c.png) "
        "![](data:image/png;base64,AA)\n\n"
        "[a](javascript:x()) [b](JaVa&#115;cript:x()) [c](//a.example) [d](/ui/sign-out) "
        "[e](\\\\\\\\a.example) <vbscript:x>"
    )
    assert tags(page) == {"p", "a"}
    assert page.values("a", "href") == ["https://a.example/c.png"]
    assert "<script>x()</script>" in page.text


def test_restructured_text(tmp_path):
    (secret := tmp_path / "secret").write_text("Not for readers")
    page = html(
        "Title\n-----\n\nSee :ref:`ADR-3`, :doc:`this <0003-queue>`, ``code``, `a <https://a.example>`_, "
        "`b <javascript:x()>`_ and *an open mark.\n\n"
        "=== ===\na   b\n=== ===\n\n.. sphinx-only:: Kept as typed\n\n"
        ".. image:: https://a.example/c.png\n\n.. raw:: html\n\n   <script>x()</script>\n\n"
        f".. include:: {secret}\n\n.. csv-table::\n   :file: {secret}\n",
        "adr/0001.rst",
    )
    assert page.values("a", "href") == ["/ui/three", "/ui/three", "https://a.example", "https://a.example/c.png"]
    assert tags(page) >= {"h4", "table", "code"}
    assert tags(page).isdisjoint({"script", "img"})
    assert "*an open mark" in page.text
    assert "Kept as typed" in page.text
    assert "Not for readers" not in page.text


@pytest.mark.parametrize("text", ["*a <b> " * 14_000, "".join(" " * n + "<b>\n\n" for n in range(400))], ids=len)
def test_text_that_docutils_cannot_finish_is_shown_as_typed(monkeypatch, text):
    monkeypatch.setattr(markup, "_DEADLINE_SECONDS", 1)
    page = html(text, "a.rst")
    assert page.tags == [("p", {"class": "prose"})]
    assert page.text == " ".join(text.split())


def test_a_list_shows_words_without_their_marks():
    assert plain("Use **[Redis](https://a.example)**\n\n- for `jobs`", "a.md") == "Use Redis for jobs"
    assert plain("See `the plan <https://a.example>`_ and :ref:`ADR-3`", "a.rst") == "See the plan and ADR-3"


def test_an_imported_link_leads_to_the_other_decisions_page(api, visitor):
    imported = {"source_class": "imported", "repo": "shop", "agent": "import"}
    api.record("adr:shop:adr/1.md", source_resource_id="adr/1.md", **imported)
    said = {"reasoning": "After [the first](1.md).", "influenced_by": ["adr:shop:adr/1.md"]}
    api.record("adr:shop:adr/2.md", source_resource_id="adr/2.md", **said, **imported)
    page = visitor.page("decisions", "adr:shop:adr/2.md")
    assert f'href="{visitor.at("decisions", "decision:adr:shop:adr/1.md")}" rel="noreferrer nofollow">the first' in (
        page.response.text
    )
    assert "Decided by" not in page.text
    assert "After [the first](1.md)." in visitor.page("decisions", "adr:shop:adr/2.md", source=1).text
