"""The views that a ledger runs: its own, and those in files that the operator names."""

import re
import runpy
from collections.abc import Sequence
from pathlib import Path

from ..domain.errors import ValidationFailed
from .conflicts.view import ConflictsView
from .doubt.sweeper import DoubtView
from .graph.view import GraphView
from .precedents.view import PrecedentsView
from .proofs.view import ProofsView
from .vectors.view import VectorsView
from .view import View

BUILT_IN: tuple[type[View], ...] = (GraphView, PrecedentsView, VectorsView, ProofsView, DoubtView, ConflictsView)

_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")  # it becomes part of a schema's name


def all_views(files: Sequence[Path] = ()) -> list[View]:
    views = {kind.name: kind() for kind in BUILT_IN}
    for file in files:
        for kind in _defined_in(file):
            name = getattr(kind, "name", "")
            if not _NAME.fullmatch(name) or name in views or not hasattr(kind, "tables"):
                raise ValidationFailed(
                    f"{file}: {kind.__name__} needs `tables`, and a `name` of its own, from a-z, 0-9 and _"
                )
            views[name] = kind()
    return list(views.values())


def _defined_in(file: Path) -> list[type[View]]:
    module = "decisis_view_" + file.stem
    try:
        names = runpy.run_path(str(file), run_name=module)
    except Exception as error:
        raise ValidationFailed(f"{file} cannot be loaded: {type(error).__name__}: {error}") from error
    kinds = [it for it in names.values() if isinstance(it, type) and issubclass(it, View) and it.__module__ == module]
    if not kinds:
        raise ValidationFailed(f"{file} defines no subclass of decisis.projections.view.View")
    return kinds
