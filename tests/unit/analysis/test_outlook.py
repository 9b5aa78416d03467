"""What a job needs by its last step, which limit it meets, and how fast."""

import pytest

from leaklab.analysis.diagnose import diagnose
from leaklab.analysis.redacted import redacted
from leaklab.model.units import GB, MB
from leaklab.recording import records
from leaklab.supervisor import fail_on
from leaklab.supervisor.early_warning import seconds_until_it_fails
from tests.support import made_up

CGROUP = records.Limit("cgroup", 16 * GB)
STEPS = 200
RESIDENT_NOW = 500 * MB  # After those steps, at 1 MB each.


def leaking(*others, how="stopped", limits=(CGROUP,), samples=None):
    samples = samples or [made_up.sample(step, step * MB) for step in range(1, STEPS + 1)]
    recording = made_up.recording(*samples, records.Limits(list(limits)), *others)
    recording.ends = [records.End(how)]
    return recording


def loop_of(turns, may_end_early=False):
    return [records.Progress(1, count, [records.Loop(turns, count - 1, may_end_early)]) for count in (1, 150)]


def test_a_job_that_ends_first_is_told_its_need_and_is_not_warned():
    run = diagnose(leaking(*loop_of(10_000)))
    assert run.result.forecast.bytes_at_end == pytest.approx(10_300 * MB, rel=0.001)
    assert run.result.forecast.steps_to_limit == 15_500
    assert run.result.summary == (
        "Leak: +1.0 MB a step (72 GB an hour); the job needs about 10 GB of RAM by its last step, 10,000. "
        "It ends before it reaches the 16 GB limit. That limit is set by the job's cgroup."
    )
    assert seconds_until_it_fails(run) is None


def test_a_job_that_will_not_finish_is_told_when_it_fails():
    run = diagnose(leaking(*loop_of(100_000, may_end_early=True)))
    assert "needs at most 100 GB of RAM by step 100,000, where it ends at the latest." in run.result.summary
    assert "the 16 GB limit is reached in about 13 min" in run.result.summary
    assert seconds_until_it_fails(run) == 775


def test_without_a_length_no_need_is_stated():
    result = diagnose(leaking()).result
    assert result.forecast.bytes_at_end is None
    assert result.summary.startswith("Leak: +1.0 MB a step (72 GB an hour). At this rate")


def test_a_run_that_ended_needed_its_peak_and_may_have_been_a_trial():
    result = diagnose(leaking(how="exit")).result
    assert result.forecast.bytes_at_end == RESIDENT_NOW
    assert "A longer run would reach the 16 GB limit near step 15,700" in result.summary
    assert "--total-steps" in result.summary


def test_a_given_length_comes_before_the_stored_one_and_that_before_the_loops():
    recording = leaking(*loop_of(STEPS), how="exit")
    recording.header.total_steps = 1200
    assert diagnose(recording).result.forecast.bytes_at_end == pytest.approx(1500 * MB, rel=0.001)
    run = diagnose(recording, total_steps=2200)
    assert run.result.forecast.bytes_at_end == pytest.approx(2500 * MB, rel=0.001)
    assert redacted(run).result.summary == run.result.summary


def test_a_given_length_that_the_job_has_passed_is_not_used():
    result = diagnose(leaking(), total_steps=50).result
    assert result.forecast.bytes_at_end is None
    assert "The job has made more than the total of 50 steps that was given." in result.notes


def test_the_need_is_never_below_the_peak():
    samples = [made_up.sample(step, step * MB, peak=(step == 2) * 5 * GB) for step in range(1, STEPS + 1)]
    assert diagnose(leaking(*loop_of(300), samples=samples)).result.forecast.bytes_at_end == 5 * GB


def test_a_peak_that_comes_in_each_epoch_stands_on_top_of_the_leak():
    def sample(step):
        return made_up.sample(step, step * MB, peak=(step % 40 == 0) * (2300 + step) * MB)

    result = diagnose(leaking(*loop_of(10_000), samples=list(map(sample, range(1, STEPS + 1))))).result
    assert result.forecast.bytes_at_end == pytest.approx(12_300 * MB, rel=0.001)


def test_a_job_whose_peak_did_not_fit_is_not_said_to_end_first():
    samples = [made_up.sample(step, step * MB, peak=(step == 2) * 5 * GB) for step in range(1, STEPS + 1)]
    summary = diagnose(leaking(*loop_of(300), samples=samples), limit=4 * GB).result.summary
    assert "Its peak of 5.0 GB is above the 4.0 GB limit." in summary
    assert "ends before" not in summary


@pytest.mark.parametrize(
    ("other", "limit", "steps_left", "words"),
    [
        (records.Limit("machine", 20 * GB, others=12 * GB), 20 * GB, 7500, "other processes hold 12 GB of it"),
        (records.Limit("machine", 8 * GB, swap=2 * GB), 8 * GB, 9500, "2.0 GB of swap"),
        (records.Limit("machine", 8 * GB, swap=20 * GB), 16 * GB, 15_500, "cgroup"),
        (records.Limit("slurm", 4 * GB), 4 * GB, 3500, "Slurm's grant"),
        (records.Limit("address-space", 16_100 * MB), 16_100 * MB, 15_300, "ulimit -v"),
    ],
)
def test_the_limit_is_the_one_that_is_met_first(other, limit, steps_left, words):
    result = diagnose(leaking(limits=[CGROUP, other])).result
    assert (result.forecast.limit_bytes, result.forecast.steps_to_limit) == (limit, steps_left)
    assert words in result.summary


def test_address_space_that_grows_faster_has_its_own_rate():
    samples = [made_up.sample(step, step * MB, mapped=GB + step * 10 * MB) for step in range(1, STEPS + 1)]
    result = diagnose(leaking(samples=samples, limits=[records.Limit("address-space", 8 * GB)])).result
    assert result.forecast.steps_to_limit == 500
    assert "With address space at +10 MB a step (720 GB an hour)," in result.summary


@pytest.mark.parametrize(("turns", "status"), [(1000, 0), (100_000, fail_on.FAILED), (None, fail_on.FAILED)])
def test_a_ceiling_above_the_limit_fails_only_a_job_that_may_get_there(turns, status):
    def census(step):
        buffer = records.Holder(path="replay", parent=None, type="deque", length=step, bytes=step * MB, capacity=50_000)
        return records.Census(holders=[buffer], t=step / made_up.STEPS_A_SECOND)

    run = diagnose(leaking(*map(census, range(20, STEPS + 1, 20)), *loop_of(turns)))
    assert run.result.verdict == "bounded"
    assert run.result.forecast.bytes_at_end is None or run.result.forecast.bytes_at_end <= 50_400 * MB
    assert fail_on.exit_status([run], ["over-limit"]) == status


def with_waits(after_steps, busy=False, is_sampled=True):
    """Return samples between which the job waits for a minute after each of these steps."""
    samples = []
    waited = 0
    for step in range(1, STEPS + 1):
        worked = step / made_up.STEPS_A_SECOND
        samples.append(made_up.sample(step, step * MB, t=worked + waited, cpu=worked + waited * busy))
        for _ in range(60 * (step in after_steps)):
            waited += 1
            if is_sampled:
                beat = {"at": None, "t": worked + waited, "cpu": worked + waited * busy}
                samples.append(made_up.sample(step, step * MB, **beat))
    return samples


@pytest.mark.parametrize(
    ("samples", "note"),
    [
        pytest.param(with_waits([150], is_sampled=False), "was suspended for 60 s", id="suspended"),
        pytest.param(with_waits([90, 120, 150], is_sampled=False), "was suspended for 3.0 min", id="again and again"),
        pytest.param(with_waits([150]), "stood idle for 60 s", id="idle"),
    ],
)
def test_a_pause_is_left_out_of_the_pace(samples, note):
    result = diagnose(leaking(samples=samples)).result
    assert result.forecast.seconds_to_limit == pytest.approx(775, rel=0.01)
    assert note in " ".join(result.notes)


@pytest.mark.parametrize(
    "samples",
    [
        pytest.param(with_waits([150], busy=True), id="validation"),
        pytest.param(with_waits([150], busy=True, is_sampled=False), id="a call that holds the GIL"),
        pytest.param(with_waits([90, 120, 150]), id="a wait in each epoch"),
    ],
)
def test_work_and_habits_count(samples):
    result = diagnose(leaking(samples=samples)).result
    assert result.forecast.seconds_to_limit > 5 * 775
    assert "leave that time out" not in " ".join(result.notes)


def test_slices_of_time_stand_still_while_the_job_is_suspended():
    def sample(second):
        suspended = 600 * (second > 120)
        return made_up.sample(second, second * MB, clocks={}, at=None, t=second + suspended, cpu=second)

    result = diagnose(leaking(samples=list(map(sample, range(1, STEPS + 1))))).result
    assert result.verdict == "leak"
    assert result.forecast.seconds_to_limit == pytest.approx(15_500, rel=0.02)
    assert "was suspended for 10 min" in " ".join(result.notes)
