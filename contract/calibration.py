"""Calibration: stated confidence against how decisions turned out."""

from typing import Annotated, Literal

from .base import Model, Read, ReadAnswer
from .fields import about
from .filters import DecisionFilters, StatusFilter


class ConfidenceBin(Model):
    low: float
    high: float
    count: int
    mean_confidence: float
    success_rate: float


class CalibrationGroup(Model):
    group: str
    count: Annotated[int, about("The records with both a confidence and a verdict. With none, the rates are 0.")]
    mean_confidence: float
    success_rate: float
    brier_score: Annotated[float, about("0 is perfect; always saying 0.5 gives 0.25.")]
    overridden: Annotated[int, about("Its records that someone else then decided differently.")] = 0
    bins: Annotated[list[ConfidenceBin], about("Tenths of confidence; empty ones are left out.")]
    redacted: Annotated[bool, about("It gathers the redacted records whose maker was not their agent.")] = False


class CalibrationAnswer(ReadAnswer):
    group_by: str
    groups: Annotated[list[CalibrationGroup], about("The largest first.")]
    truncated: bool


class CalibrationRequest(DecisionFilters, Read[CalibrationAnswer]):
    """Compare stated confidence with how decisions turned out."""

    op = "decision.calibration"

    group_by: Literal["decision_maker", "category"] = "decision_maker"
    status: StatusFilter = "any"
