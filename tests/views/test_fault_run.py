"""The short form of benchmarks/faults.py, and proof that its checks can fail."""

import pytest

from benchmarks.faults import fault_run
from benchmarks.writers import Acknowledged, check_log


def test_no_acknowledged_write_is_lost_or_doubled_through_one_round_of_every_fault():
    report = fault_run(faults=13, seed=1, pause=0.3)
    assert report.problems == [], str(report)
    assert len(report.faults) == 10
    assert report.counts["retries answered from a stored reply"] > 0
    assert report.counts["passes of `decisis verify`"] == 1


def recorded(position, tag, replaces=""):
    data = {"record_id": tag, "previous_record_id": replaces, "reasoning": tag}
    return {"position": position, "type": "DecisionRecorded", "memory_key": "k", "data": data}


@pytest.mark.parametrize(
    ("later_events", "problems"),
    [
        ([recorded(2, "b", "a")], []),
        ([], ["b was lost"]),
        ([recorded(2, "b", "a"), recorded(3, "b", "b")], ["b was doubled"]),
        ([recorded(2, "b")], ["k has two active records at position 2"]),
        ([recorded(3, "b", "a")], ["positions have a gap"]),
        ([recorded(2, "b", "a"), recorded(3, "c", "b")], ["c is in the log, and was never acknowledged"]),
    ],
)
def test_the_fault_run_notices_each_kind_of_damage(later_events, problems):
    acknowledged = [Acknowledged("n", "a", "a", 1), Acknowledged("n", "b", "b", 2)]
    assert list(check_log([recorded(1, "a"), *later_events], acknowledged)) == problems
