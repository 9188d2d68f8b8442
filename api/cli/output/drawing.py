"""Tables and trees. Texts come from `wording`, and none is read as markup."""

import shutil
import sys
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

_ENDLESS = 100_000
_GAP, _NARROWEST = 2, 20


def draw(drawing: RenderableType) -> None:
    """Never wrapped or cropped, so that a key can always be copied."""
    console = Console(width=_ENDLESS, markup=False, emoji=False, highlight=False)
    for line in console.render_lines(drawing, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        console.print(text)


def draw_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """On a terminal, the last column gives way if the table would be too wide."""
    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(header, no_wrap=True)
    if sys.stdout.isatty():
        *fixed, _ = (max(map(cell_len, column)) + _GAP for column in zip(headers, *rows, strict=True))
        table.columns[-1].max_width = max(shutil.get_terminal_size().columns - sum(fixed), _NARROWEST)
    for row in rows:
        table.add_row(*map(Text, row))
    draw(table)
