"""An experiment confirms only what it tells apart, and refutes only what it really took away."""

import pytest

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.timeline import Timeline
from leaklab.model.units import KB, MB
from leaklab.recording import records
from tests.support.made_up import STEP_SITE, recording, result_of, sample

STEPS = 200
AFTERWARDS = 20.0


def release_of(experiment, *others):
    recorded = recording(*others, experiment)
    return Evidence(recorded, Timeline.of(recorded)).release(experiment.name, experiment.target)


def with_kernels(**fields):
    return [sample(step, 200 * KB * step, kernels=5 * step, **fields) for step in range(1, STEPS + 1)]


def with_traces(jit=False):
    group = records.Group(id=4, kind="traces", name="train_step", site=STEP_SITE, defined_by_user=True, jit=jit)
    counts = {step: records.GroupCounts(step, step, step * MB) for step in range(1, STEPS + 1)}
    return [group, *(sample(step, step * MB, groups={4: counts[step]}) for step in counts)]


def dropped(freed, taken):
    return records.Experiment("drop-traces", 4, freed, taken, t=AFTERWARDS)


@pytest.mark.parametrize(("taken", "can_refute"), [(STEPS, True), (STEPS // 2, False), (0, False), (None, False)])
def test_dropping_traces_refutes_only_if_they_went(taken, can_refute):
    assert release_of(dropped(0, taken), *with_traces()).can_refute is can_refute


def test_dropping_traces_does_not_clear_what_xla_compiled_for_them():
    assert not release_of(dropped(0, STEPS), *with_traces(jit=True)).can_refute


def test_a_suspect_that_was_refuted_is_no_finding_and_is_named():
    result = result_of(*with_traces(), dropped(100 * KB, STEPS))
    assert "retrace" not in [finding.kind for finding in result.findings]
    assert "An experiment ruled out train_step. Dropping its traces gave back only 100 KB." in result.notes


def test_a_suspect_that_could_not_be_taken_away_stays_unconfirmed():
    [finding] = result_of(*with_traces(), dropped(0, 0)).findings
    assert (finding.kind, finding.certainty) == ("retrace", "measured")


@pytest.mark.parametrize(("each", "can_confirm"), [(40 * KB, True), (2 * MB, False)])
def test_kernels_that_free_more_than_kernels_weigh_kept_something_else(each, can_confirm):
    cleared = records.Experiment("clear-kernels", None, 1000 * each, 1000, t=AFTERWARDS)
    assert release_of(cleared, *with_kernels()).can_confirm is can_confirm


def test_nothing_is_refuted_where_the_allocator_cannot_be_asked():
    cleared = records.Experiment("clear-kernels", None, 0, 1000, t=AFTERWARDS)
    assert release_of(cleared, *with_kernels()).can_refute
    assert not release_of(cleared, *with_kernels(malloc_used=None)).can_refute


def test_a_container_that_would_free_nothing_may_still_share_its_items():
    assert not release_of(records.Experiment("weigh", "kept", 0, t=AFTERWARDS), *with_kernels()).can_refute


@pytest.mark.parametrize(("still_live", "can_confirm"), [(40 * MB, True), (0, False)])
def test_a_trim_tells_nothing_of_what_the_programs_end_freed(still_live, can_confirm):
    last = sample(STEPS, still_live, t=AFTERWARDS - 1, at=None)
    trimmed = records.Experiment("trim", None, 50 * MB, t=AFTERWARDS)
    assert release_of(trimmed, *with_kernels(), last).can_confirm is can_confirm
