"""Doubt, checks before an edit, and calibration."""

from ...contract.review import (
    CalibrationAnswer,
    CalibrationRequest,
    CheckAnswer,
    CheckRequest,
    ForFileAnswer,
    ForFileRequest,
    ImpactAnswer,
    ImpactRequest,
    ReviewAnswer,
    ReviewRequest,
)
from ...projections.engine.reading import Reading
from ...projections.precedents.search import VIEWS
from ...projections.review import calibration, check, doubt, files, queue
from ..table import Call, read


@read(ImpactRequest, "graph")
def impact(request: ImpactRequest, reading: Reading, _: Call) -> ImpactAnswer:
    return doubt.impact(reading, request)


@read(ReviewRequest, *VIEWS)
def review(request: ReviewRequest, reading: Reading, call: Call) -> ReviewAnswer:
    return queue.review(reading, call.ledger.embedder, request)


@read(CheckRequest, *VIEWS)
def check_before(request: CheckRequest, reading: Reading, call: Call) -> CheckAnswer:
    return check.check(reading, call.ledger.embedder, request)


@read(ForFileRequest, "graph")
def for_file(request: ForFileRequest, reading: Reading, _: Call) -> ForFileAnswer:
    return files.for_file(reading, request)


@read(CalibrationRequest, "graph")
def calibrate(request: CalibrationRequest, reading: Reading, _: Call) -> CalibrationAnswer:
    return calibration.calibration(reading, request)
