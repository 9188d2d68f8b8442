"""Stated confidence against what happened, as a plot for each maker or category."""

from ....contract.calibration import CalibrationRequest
from ..visit import Page, Visit
from . import filters

_PLOTS = 12


def plots(visit: Visit) -> Page:
    chosen = filters.asked(visit, ("category", "decision_maker", "tag", "where"))
    found = visit.ask(CalibrationRequest, group_by=visit.param("group_by"), **chosen)
    values = {"found": found, "plotted": found.groups[:_PLOTS], "is_filtered": bool(chosen)}
    return Page("calibration.html", values | {"suggestions": filters.suggestions(visit)})
