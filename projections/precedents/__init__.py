"""Search: decisions and memories indexed by their words, and the ranking that joins words and meaning."""
