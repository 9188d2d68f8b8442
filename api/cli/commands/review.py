"""review, conflicts, settle, impact and calibration."""

from functools import partial

import click

from ....contract.calibration import CalibrationRequest
from ....contract.review import ConflictsRequest, ImpactRequest, ReviewRequest, SettleRequest
from ....domain.errors import Unavailable
from ....domain.values import NOBODY
from ....formats.output.summaries import excerpt, moment, whole
from ....formats.output.terminal import note, say
from ..flags import all_pages, with_request
from ..output.answers import Json, ask, ask_pages, warn_if_truncated
from ..output.drawing import draw_table
from ..target import Target

_INCOMPLETE = ("conflicts_pending", "doubt_truncated")


def _path(keys: list[str]) -> str:
    return " -> ".join(map(whole, keys))


@click.command()
@click.option("--fail", is_flag=True, help="Exit with 1 if any decision needs review.")
@all_pages
@with_request(ReviewRequest)
def review(target: Target, fields: Json, every: bool, fail: bool) -> None:
    """List the active decisions that need another look, each with why."""
    last = ask_pages(target, ReviewRequest.op, fields, "items", every, _draw_review)
    if fail and last["shown"]:
        raise click.exceptions.Exit(1)
    if fail and (last["stale"] or any(warning["code"] in _INCOMPLETE for warning in last["warnings"])):
        raise Unavailable("the review is incomplete, so a decision may have been missed; try again shortly")


def _draw_review(answer: Json) -> None:
    for item in answer["items"]:
        say(f"{whole(item['memory_key'])}  {excerpt(item['decision']['scenario'])}")
        for reason in item["reasons"]:
            cause = _path(reason["path"]) if len(reason["path"]) > 1 else whole(reason["premise"])
            say(f"  {reason['code']}" + (cause and f": {cause}"))
            if reason["was"] or reason["now"]:
                say(f"    was: {excerpt(reason['was'])}\n    now: {excerpt(reason['now'])}")
    if not (answer["items"] or answer["next_cursor"]):
        note("Nothing needs review.")


@click.command()
@all_pages
@with_request(ConflictsRequest)
def conflicts(target: Target, fields: Json, every: bool) -> None:
    """List the pairs of decisions that seem to go against each other."""
    ask_pages(target, ConflictsRequest.op, fields, "conflicts", every, _draw_conflicts)


def _draw_conflicts(answer: Json) -> None:
    for pair in answer["conflicts"]:
        say(pair["status"].capitalize())
        for side in (pair["decision"], pair["other"] or pair["rejected_proposal"]):
            name = f"rejected proposal {side['proposal_id']}" if "reason" in side else whole(side["memory_key"])
            say(f"  {name}  {excerpt(side['scenario'])}\n    {excerpt(side['outcome'])}")
        if settled := pair["settled"]:
            who = settled["token"] or "someone" if settled["agent"] == NOBODY else settled["agent"]
            say(f"  By {whole(who)}, {moment(settled['at'])}: {excerpt(settled['reason'])}")
    if any(pair["status"] == "candidate" for pair in answer["conflicts"]):
        note("To settle one: decisis settle KEY --other KEY --verdict confirmed|dismissed --reason TEXT")
    elif not answer["conflicts"]:
        note("No conflicts.")


@click.command()
@with_request(SettleRequest, "memory_key")
def settle(target: Target, fields: Json) -> None:
    """Confirm or dismiss a conflict between two decisions."""
    ask(target, SettleRequest.op, fields, _draw_settled)


def _draw_settled(answer: Json) -> None:
    say(f"{answer['verdict'].capitalize()} the conflict of {whole(answer['memory_key'])} with {whole(answer['other'])}")


@click.command()
@with_request(ImpactRequest, "memory_key")
def impact(target: Target, fields: Json) -> None:
    """List the active decisions that rest on a key, at any depth."""
    ask(target, ImpactRequest.op, fields, _draw_impact)


def _draw_impact(answer: Json) -> None:
    for row in answer["affected"]:
        say(f"{whole(row['memory_key'])}  {excerpt(row['scenario'])}\n  {_path(row['path'])}")
    if not answer["affected"]:
        note("No active decision rests on it.")
    warn_if_truncated(answer, "raise --limit")


@click.command()
@click.option("--bins", is_flag=True, help="Also show each tenth of confidence.")
@with_request(CalibrationRequest)
def calibration(target: Target, fields: Json, bins: bool) -> None:
    """Compare stated confidence with how decisions turned out."""
    ask(target, CalibrationRequest.op, fields, partial(_draw_calibration, bins))


def _draw_calibration(with_bins: bool, answer: Json) -> None:
    def rates(row: Json) -> tuple[str, ...]:
        return f"{row['count']:,}", f"{row['mean_confidence']:.0%}", f"{row['success_rate']:.0%}"

    rows: list[tuple[str, ...]] = []
    for group in answer["groups"]:
        rows.append((whole(group["group"]), *rates(group), f"{group['brier_score']:.3f}"))
        if with_bins:
            rows += [(f"  {bin_['low']:.1f} to {bin_['high']:.1f}", *rates(bin_), "") for bin_ in group["bins"]]
    if rows:
        grouped_by = answer["group_by"].replace("_", " ").capitalize()
        draw_table((grouped_by, "Decisions", "Confidence", "Worked", "Brier score"), rows)
    else:
        note("No decision has both a confidence and a verdict yet.")
    warn_if_truncated(answer, "add a filter")
