"""Stated confidence against what happened, as a plot for each maker or category."""

from ....contract.calibration import CalibrationAnswer, CalibrationRequest
from ..visit import Page, Visit
from . import filters

_PLOTS = 12
_FILTERS = ("category", "decision_maker", "tag", "where")


def plots(visit: Visit) -> Page:
    found = CalibrationAnswer(group_by="decision_maker", groups=[], truncated=False)
    with filters.keeping_the_form(visit):
        found = visit.ask(CalibrationRequest, group_by=visit.param("group_by"), **filters.asked(visit, _FILTERS))
    plottable = [group for group in found.groups if group.count]
    values = {"found": found, "plotted": plottable[:_PLOTS], "all_plotted": len(plottable) <= _PLOTS}
    values |= {"filters": filters.given(visit, _FILTERS), "suggestions": filters.suggestions(visit)}
    return Page("calibration.html", values)
