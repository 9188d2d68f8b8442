"""reStructuredText, with Sphinx's cross-references, read into a Document."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser

from .document import CODE_SPACE, Document, Link, Passage, Section, join, labelled, table_passages, trim_blank_lines

_SPHINX_ROLE = re.compile(r":([\w:.-]+):`(.*?)(?:\s*<([^<>]+)>)?`", re.S)
_NOT_PROSE = (nodes.system_message, nodes.comment, nodes.literal_block, nodes.section, nodes.title)
_NEVER = 5  # A level above every message that docutils can raise.


def _parse(text: str) -> nodes.document:
    settings = frontend.get_default_settings(Parser)
    settings.file_insertion_enabled = False
    settings.raw_enabled = False
    settings.syntax_highlight = "none"
    settings.line_length_limit = len(text) * 8 + 1
    # Sphinx's roles and directives are errors to plain docutils, and must not stop it.
    settings.report_level = settings.halt_level = _NEVER
    tree = utils.new_document("adr", settings)
    Parser().parse(text, tree)
    return tree


def _passage(element: nodes.Element, targets: dict[str, str]) -> Passage:
    text = bold_opening = ""
    links: list[Link] = []
    for child in element.children:
        shown, target = child.astext(), ""
        if isinstance(child, nodes.reference):
            name = child.get("refname", "")
            target = child.get("refuri") or targets.get(name) or f"label:{name}"
        elif isinstance(child, nodes.problematic) and (role := _SPHINX_ROLE.fullmatch(shown)):
            shown = role[2]
            prefix = {"ref": "label:", "doc": "", "any": ""}.get(role[1])
            target = "" if prefix is None else prefix + (role[3] or shown)
        elif isinstance(child, nodes.literal) and text:
            shown = shown.replace(" ", CODE_SPACE)
        elif isinstance(child, nodes.strong) and not text:
            bold_opening = shown
        if target:
            links.append(Link(len(text), len(text) + len(shown), target))
        text += shown
    return Passage(text, tuple(links), bold_opening=bold_opening)


def _passages(parent: nodes.Element, targets: dict[str, str], depth: int = 0) -> Iterator[Passage]:
    for index, node in enumerate(parent.children):
        if not isinstance(node, nodes.Element) or isinstance(node, _NOT_PROSE):
            continue
        if isinstance(node, nodes.paragraph | nodes.term | nodes.line):
            opens_item = index == 0 and isinstance(parent, nodes.list_item | nodes.definition_list_item)
            kind = "item" if opens_item and depth == 1 else "nested" if depth else "paragraph"
            yield replace(_passage(node, targets), kind=kind)
        elif isinstance(node, nodes.field):
            yield labelled(node.children[0].astext(), join(_passages(node, targets), ", "))
        elif isinstance(node, nodes.table):
            rows = [
                [join(_passages(cell, targets), " ") for cell in row.findall(nodes.entry)]
                for row in node.findall(nodes.row)
            ]
            yield from table_passages(rows, has_header=any(node.findall(nodes.thead)))
        else:
            is_item = isinstance(node, nodes.list_item | nodes.definition_list_item)
            yield from _passages(node, targets, depth + is_item)


def _level(section: nodes.Element) -> int:
    return 1 + _level(section.parent) if isinstance(section, nodes.section) else 0


def _source(lines: list[str]) -> str:
    return trim_blank_lines("\n".join(line for line in lines if not re.fullmatch(r"\.\. _[^:]+:\s*", line)))


def read_restructured(front_matter: dict[str, Any], text: str) -> Document:
    lines = [line.rstrip() for line in re.sub("[\v\f]", " ", text).splitlines()]
    tree = _parse("\n".join(lines))
    targets = {name: node.get("refuri", "") for node in tree.findall(nodes.target) for name in node["names"]}
    sections = [Section(0, "", passages=list(_passages(tree, targets)))]
    body_start = 0
    for node in tree.findall(nodes.section):
        title = next(node.findall(nodes.title))
        end = title.line or body_start + 2  # The number of the underline's line.
        overlined = end - 3 >= body_start and lines[end - 3].strip() == lines[end - 1].strip()
        start = end - 3 if overlined else end - 2
        sections[-1].body = _source(lines[body_start:start])
        heading = "\n".join(lines[start:end])
        passages = list(_passages(node, targets))
        sections.append(Section(_level(node), _passage(title, targets).text, heading, passages=passages))
        body_start = end
    sections[-1].body = _source(lines[body_start:])
    return Document(sections, front_matter, tuple(name for name, uri in targets.items() if not uri))
