"""Which runs get the early warning, and when."""

import pytest

from leaklab.supervisor.early_warning import EarlyWarning, seconds_until_it_fails
from leaklab.supervisor.results import diagnose_file
from tests.support.fake_clock import FakeClock
from tests.support.recordings import stored

MB = 10**6
GB = 10**9
LEAK = "python-container--leak--views-pin-their-base"  # It reaches 20 GB in 11 min, and plans no end.


def diagnosis_of(name, limit=20 * GB):
    return diagnose_file(str(stored(name)), limit)


@pytest.mark.parametrize(
    ("name", "limit", "fails"),
    [
        pytest.param(LEAK, 20 * GB, True, id="no planned end"),
        pytest.param("native--leak--without-steps", 20 * GB, True, id="no steps"),
        pytest.param("no-finding--leak--attached-from-outside", 20 * GB, True, id="from outside"),
        pytest.param("native--leak--without-steps", 10_000 * GB, False, id="four days away"),
        pytest.param("python-container--leak--fills-a-simulated-gpu", 700 * MB, True, id="before its planned end"),
        pytest.param("python-container--leak--fills-a-simulated-gpu", 20 * GB, False, id="after its planned end"),
        pytest.param("dataset-buffer--bounded--shuffle-after-decode", 20 * GB, False, id="an unknown ceiling"),
        pytest.param("healthy--steady--plain-training-loop", 20 * GB, False, id="steady"),
    ],
)
def test_only_a_job_that_will_not_finish_is_expected_to_fail(name, limit, fails):
    assert (seconds_until_it_fails(diagnosis_of(name, limit)) is not None) == fails


class ScriptedReporter:
    """Gives the diagnoses in turn, the last one for ever, and notes the time of each call."""

    def __init__(self, clock, diagnoses):
        self._clock = clock
        self._diagnoses = list(diagnoses)
        self.looks = []
        self.warnings = []

    def diagnose(self):
        self.looks.append(self._clock())
        diagnosis = self._diagnoses[0]
        if len(self._diagnoses) > 1:
            del self._diagnoses[0]
        if isinstance(diagnosis, Exception):
            raise diagnosis
        return diagnosis

    def warn(self, result):
        self.warnings.append(self._clock())


def follow(*diagnoses, seconds=60, bytes_a_second=100 * MB):
    """Poll twice a second for a while, and return the reporter."""
    clock = FakeClock(start=0.0)
    reporter = ScriptedReporter(clock, diagnoses)
    warning = EarlyWarning(reporter)
    while clock() < seconds:
        warning.poll(clock(), resident=GB + int(bytes_a_second * clock()))
        clock.advance(0.5)
    return reporter


@pytest.fixture(scope="module")
def leaking():
    return diagnosis_of(LEAK)


@pytest.fixture(scope="module")
def steady():
    return diagnosis_of("healthy--steady--plain-training-loop")


def test_the_warning_comes_once_at_the_second_look(leaking):
    reporter = follow(leaking)
    assert reporter.looks == [5, 7.5]
    assert reporter.warnings == [7.5]


def test_it_comes_at_the_first_look_if_there_is_no_time_for_two():
    assert follow(diagnosis_of(LEAK, limit=700 * MB)).warnings == [5]


def test_warm_up_does_not_use_it_up(leaking, steady):
    reporter = follow(leaking, steady, leaking)
    assert reporter.warnings == [reporter.looks[3]]


def test_a_diagnosis_that_fails_is_tried_again(leaking):
    reporter = follow(MemoryError(), leaking)
    assert reporter.warnings == [reporter.looks[2]]


def test_a_job_that_does_not_grow_is_not_diagnosed(steady):
    assert follow(steady, bytes_a_second=0).looks == []


def test_looks_get_rarer_until_they_are_a_quarter_of_an_hour_apart(steady):
    looks = follow(steady, seconds=3 * 3600).looks
    assert len(looks) < 30
    assert looks[-1] - looks[-2] == 900


def test_the_warning_is_one_line_with_the_place_and_the_way_to_the_cause(reporter_of, capfd):
    reporter = reporter_of(stored(LEAK).read_bytes(), limit=700 * MB)
    EarlyWarning(reporter).poll(now=5, resident=GB)
    (line,) = capfd.readouterr().err.splitlines()
    result = reporter.diagnose().result
    assert line.startswith(f"leaklab: warning: {result.summary} See ")
    assert line.endswith(f".py:{result.findings[0].line}. For the cause: leaklab report run.leaklab")
