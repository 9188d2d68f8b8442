"""Queries that bring decisions to you: doubt, conflicts, checks before an edit, and calibration."""
