"""Workers that grow until they are replaced, as Keras replaces them after each epoch."""

import pytest

from leaklab.model.units import MB
from leaklab.recording import records
from tests.support.made_up import result_of, sample

EPOCH = 100


def run(children_at, *others):
    samples = [sample(step, children=children_at(step % EPOCH)) for step in range(1, 5 * EPOCH + 30)]
    return result_of(*samples, *others)


def growing(step_of_epoch):
    return 20 * MB + 2 * MB * step_of_epoch


def test_their_growth_has_a_verdict_and_only_a_possible_cause_where_no_holder_was_seen():
    result = run(growing)
    [finding] = result.findings
    assert (result.verdict, finding.kind, finding.certainty) == ("bounded", "child-process", "possible")
    assert result.forecast.plateau_bytes == result.peak_bytes
    assert "The workers gain 198 MB in 99 steps" in finding.summary


def test_the_holder_is_named_where_a_worker_took_censuses():
    def census(turn):
        kept = records.Holder("slides", None, "dict", 20 * MB * turn, length=10 * turn)
        return records.Census(pid=7, anon=300 * MB + kept.bytes, holders=[kept], t=turn / 2)

    [finding] = run(growing, *map(census, range(1, 9))).findings
    assert (finding.holder, finding.certainty, finding.bytes) == ("slides", "measured", 198 * MB)


@pytest.mark.parametrize(
    "children_at",
    [
        lambda step: 20 * MB + 20 * MB * min(step, 10),  # They load their data, and then stay.
        lambda step: 20 * MB + MB * step // 5,  # They copy a few pages.
        lambda step: 200 * MB * (step % 4),  # Each lives for a few steps.
    ],
)
def test_workers_that_do_not_keep_growing_get_no_finding(children_at):
    assert run(children_at).findings == []


def test_workers_that_grew_and_were_not_measured_leave_the_run_inconclusive():
    censuses = [records.Census(pid=7, anon=(300 + 20 * turn) * MB, t=turn) for turn in range(1, 9)]
    result = run(lambda _: 0, *censuses)
    assert result.verdict == "inconclusive"
    assert "worker processes were seen to grow" in result.summary
