"""Conflicts: which decisions go against each other, judged by a model off the write path."""
