"""Text for a terminal or a model to read."""
