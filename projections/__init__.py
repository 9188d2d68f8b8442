"""The views, and the projectors that build them from the log."""
