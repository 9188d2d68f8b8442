"""The reference of operations, as Markdown for docs/ and as the page at /docs."""
