"""Finding the decisions that bear on a piece of work. It needs no model."""
