"""Telling other systems of doubt, proposals and events."""
