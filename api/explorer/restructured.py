"""reStructuredText to HTML, as a program of its own: a text in and its HTML out, both as JSON.

docutils takes minutes over some texts, and a `role` directive changes it for every later one. A process can be
given a deadline, and takes that state with it.
"""

import json
import re
import sys
from typing import Any, cast

from docutils import nodes
from docutils.core import publish_parts  # pyright: ignore[reportUnknownVariableType]
from docutils.parsers.rst import Parser

_SPHINX_ROLE = re.compile(r":([\w:.-]+):`([^`<]*)(?:<([^`<>]+)>)?`")
_NEVER = 5  # above every level of message
_SETTINGS = {
    "_disable_config": True,
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "doctitle_xform": False,
    "docinfo_xform": False,
    "initial_header_level": 3,
    "syntax_highlight": "none",
    "math_output": "latex",
    "report_level": _NEVER,
    "halt_level": _NEVER,
}


class _Parser(Parser):
    """Keeps what plain docutils would drop or load: Sphinx's roles and directives, and images."""

    def parse(self, inputstring: str, document: nodes.document) -> None:
        super().parse(inputstring, document)
        for node in list(document.findall(nodes.problematic)):
            node.parent.replace(node, _role(node.astext()))
        for message in list(document.findall(nodes.system_message)):
            message.parent.replace(message, list(message.findall(nodes.literal_block)))
        for image in list(document.findall(nodes.image)):
            link = nodes.reference(text=f"[Image: {image.get('alt') or image['uri']}]", refuri=image["uri"])
            image.parent.replace(image, nodes.inline("", "", link))
        for literal in document.findall(nodes.literal):
            literal["classes"].append("code")  # which makes it a <code>


def _role(source: str) -> nodes.Node:
    if not (role := _SPHINX_ROLE.fullmatch(source)):
        return nodes.Text(source)
    name, shown, target = role[1], role[2].strip(), role[3] or role[2]
    if name in ("ref", "doc"):
        return nodes.reference(text=shown or target, refuri=("label:" if name == "ref" else "") + target)
    return nodes.literal(text=shown)


def _html(text: str) -> str:
    settings = _SETTINGS | {"line_length_limit": 8 * len(text) + 1_000}  # it also bounds what substitutions grow to
    return cast(Any, publish_parts(text, parser=_Parser(), writer="html5", settings_overrides=settings))["body"]


if __name__ == "__main__":
    json.dump(_html(json.load(sys.stdin)), sys.stdout)
