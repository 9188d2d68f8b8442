"""The file names that tell a format. They stand apart so that telling one does not load the parsers."""

MARKDOWN = (".md", ".markdown", ".mdx", ".mdown")
ASCIIDOC = (".adoc", ".asciidoc")
ADR = (*MARKDOWN, *ASCIIDOC, ".rst", ".rest")
SPREADSHEET = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
