"""Prints docs/operations.md."""

import sys

from .text import reference_markdown

sys.stdout.buffer.write(reference_markdown().encode())
