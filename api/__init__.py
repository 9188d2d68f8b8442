"""The table of operations, and a thin adapter for each way in."""
