"""The precedents: decisions indexed by their words, and the search that joins words and meaning."""
