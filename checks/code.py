"""Matching ast-grep patterns, and refusing those that could never match."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from ast_grep_py import SgNode, SgRoot

from ..store.text_caches import text_cache


class Language(NamedTuple):
    suffixes: str
    aliases: str = ""
    # Code to put round a pattern, where its grammar would misread it alone: Go takes `log.Print($A)` for a conversion.
    contexts: tuple[str, ...] = ("…",)


_IN_C = ("void f() { …; }", "void f() { … }", "…\n")
_IN_A_CLASS = ("…", "…;", "class C { … }")
_IN_JAVASCRIPT = ("…", "class C { … }", "x = { … }", "try {} …")
_LANGUAGES = {
    "bash": Language("sh bash zsh ksh bats", "shell"),
    "c": Language("c h", contexts=_IN_C),
    "cpp": Language("cpp cc cxx c++ hpp hh hxx h cu ino", contexts=_IN_C),
    "csharp": Language("cs", "c#", _IN_A_CLASS),
    "css": Language("css scss", contexts=("a { …; }", "a { … }", "…")),
    "dart": Language("dart", contexts=_IN_C),
    "elixir": Language("ex exs"),
    "go": Language("go", "golang", ("func f() {\n…\n}", "…\n")),
    "haskell": Language("hs"),
    "hcl": Language("hcl tf tfvars nomad", "terraform", ("…", "x = …")),
    "html": Language("html htm xhtml"),
    "java": Language("java", contexts=(*_IN_A_CLASS, "… class C {}", "class C { void f() { try {} … } }")),
    "javascript": Language("js jsx mjs cjs", contexts=_IN_JAVASCRIPT),
    "json": Language("json", contexts=("…", "{ … }")),
    "kotlin": Language("kt kts"),
    "lua": Language("lua"),
    "markdown": Language("md markdown", contexts=("…\n",)),
    "nix": Language("nix", contexts=("…", "{ … }")),
    "php": Language("php", contexts=("…", "…;")),
    "python": Language("py pyi", contexts=("…", "try: pass\n…", "…\ndef f(): pass")),
    "ruby": Language("rb rake gemspec"),
    "rust": Language("rs", contexts=("…", "…;", "fn f() { … }")),
    "scala": Language("scala sc sbt"),
    "solidity": Language("sol", contexts=("…", "contract C { function f() { …; } }")),
    "swift": Language("swift"),
    "tsx": Language("tsx", contexts=_IN_JAVASCRIPT),
    "typescript": Language("ts mts cts", contexts=_IN_JAVASCRIPT),
    "yaml": Language("yaml yml"),
    "zig": Language("zig", contexts=("fn f() void { …; }", "…")),
}
_NAMES = {
    spelling: name for name, it in _LANGUAGES.items() for spelling in f"{name} {it.suffixes} {it.aliases}".split()
}
_ALSO_READS = {"typescript": ("tsx",), "tsx": ("typescript",)}  # each file is parsed with its own grammar
_VARIABLE = re.compile(r"\$(?:\$\$)?[A-Z_][A-Z_\d]*|\$\$\$")


def grammar_for(language: str, path: str) -> str | None:
    """The grammar with which a rule in this language reads the file; None if it is in another language."""
    own = _NAMES[language.strip().lower()]
    suffix = path.rpartition(".")[2].lower()
    return next((it for it in (own, *_ALSO_READS.get(own, ())) if suffix in _LANGUAGES[it].suffixes.split()), None)


def check_pattern(pattern: str, language: str) -> None:
    """Raises ValueError with the cause."""
    if language.strip().lower() not in _NAMES:
        raise ValueError(f"the language {language!r} is unknown; pick from {', '.join(_LANGUAGES)}")
    if _matcher(pattern, _NAMES[language.strip().lower()]) is None:
        raise ValueError(f"the pattern is not one whole piece of {language} code")


def matches(pattern: str, grammar: str, root: SgNode) -> list[tuple[int, str]]:
    """Each match's first line, counted from 1, and its text."""
    matcher = _matcher(pattern, grammar)
    found = root.find_all({"rule": {"pattern": matcher}}) if matcher else []
    return [(node.range().start.line + 1, node.text()) for node in found]


@text_cache(1024)
def _matcher(pattern: str, grammar: str) -> Any:
    """ast-grep takes any text as a pattern, so it is tried on an example: itself, with names for its variables."""
    pattern = pattern.strip()
    named = _VARIABLE.sub(lambda it: "$x" if grammar == "php" else "x", pattern)
    emptied = _VARIABLE.sub(lambda it: "" if it[0].startswith("$$$") else "x", pattern)
    for context in _LANGUAGES[grammar].contexts if _VARIABLE.sub("", pattern).strip() else ():
        start = context.index("…")
        for example in (named, emptied):
            root = SgRoot(context.replace("…", example), grammar).root()
            for node in [] if root.find(kind="ERROR") else _spanning(root, start, start + len(example)):
                matcher: Any = {"context": context.replace("…", pattern), "selector": node.kind()}
                with suppress(RuntimeError):
                    if root.find({"rule": {"pattern": matcher}}):
                        return matcher
    return None


def _spanning(node: SgNode, start: int, end: int) -> list[SgNode]:
    """The nodes that are the text between these places, with or without a semicolon. The innermost comes first."""
    found: list[SgNode] = []
    while inner := [
        it for it in node.named_children() if it.range().start.index <= start and end <= it.range().end.index
    ]:
        node = inner[0]
        if node.range().start.index == start and len(node.text().rstrip("; \n")) <= end - start:
            found.insert(0, node)
    return found
