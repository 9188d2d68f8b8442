"""The file names of ADRs. They stand apart so that telling one does not load the parsers."""

MARKDOWN = (".md", ".markdown", ".mdx", ".mdown")
ADR = (*MARKDOWN, ".rst", ".rest")
