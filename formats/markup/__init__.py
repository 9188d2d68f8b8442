"""Markdown, reStructuredText and AsciiDoc, each parsed into the same Document."""
