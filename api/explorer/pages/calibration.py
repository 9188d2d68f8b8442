"""Stated confidence against what happened, as a plot for each maker or category."""

from ....contract.review import CalibrationRequest
from ..visit import Page, Visit

_PLOTS = 12


def plots(visit: Visit) -> Page:
    filters = {name: visit.query.get(name, "") for name in ("group_by", "category", "decision_maker")}
    found = visit.ask(CalibrationRequest, **filters)
    return Page("calibration.html", {"found": found, "plotted": found.groups[:_PLOTS]})
