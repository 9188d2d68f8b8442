"""The vectors: a view whose rows a model fills in later, off the write path."""
