"""Doubt: why a decision needs another look, and the view that remembers which ones do."""
