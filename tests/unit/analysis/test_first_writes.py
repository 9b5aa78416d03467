"""Resident memory that rises while live bytes do not: arrays that are being written, and mapped files."""

import pytest

from leaklab.model.site import Site
from leaklab.model.units import GB, KB, MB
from leaklab.recording import records
from tests.support import made_up

FILE = "/job/train.py"
SOURCE = """\
class Replay:
    def __init__(self, capacity):
        self.frames = np.zeros((capacity, 84, 84), np.float32)
        self.following = np.empty_like(self.frames)
    def add(self, frame):
        self.frames[self.at] = frame
"""
STEPS = 600
RATE = 400 * KB
CENSUS_STEPS = (3, 20, 130, 330)


def samples(private=lambda step: 0, backed=lambda step: 0, mapped=lambda step: 0):
    for step in range(1, STEPS + 1, 4):
        sample = made_up.sample(step)
        sample.anon += private(step)
        sample.rss += private(step) + backed(step)
        sample.mapped += mapped(step)
        yield sample


def census(step, **fields):
    return records.Census(t=step / made_up.STEPS_A_SECOND, **fields)


def array(name, written):
    parts = records.Parts(arrays=2 * GB)
    where = {"owner": Site(FILE, 2), "parts": parts, "dtype": "float32"}
    return records.Holder(f"replay.{name}", "replay", "ndarray", 2 * GB, unwritten=2 * GB - written, **where)


def result_of_writing(written, resident=None):
    """Diagnose two arrays of 2 GB, of which the first gets three quarters of what is written."""
    owner = records.Holder("replay", None, "Replay", 4 * GB)
    censuses = [
        census(step, holders=[owner, array("following", written(step) // 4), array("frames", written(step) * 3 // 4)])
        for step in CENSUS_STEPS
    ]
    return made_up.result_of(records.Source(FILE, SOURCE), *samples(private=resident or written), *censuses)


def test_arrays_that_are_being_written_end_at_their_whole_size():
    result = result_of_writing(lambda step: step * RATE)
    (finding,) = result.findings

    assert result.verdict == "bounded"
    assert (finding.kind, finding.holder, finding.line) == ("python-container", "replay.frames", 3)
    assert finding.bytes_per_step == result.bytes_per_step == RATE
    assert finding.bytes == pytest.approx(STEPS * RATE, rel=0.02)
    assert finding.ceiling_bytes == 4 * GB
    assert result.forecast.plateau_bytes == pytest.approx(4 * GB + 300 * MB, rel=0.01)
    assert "uint8" in finding.fix


def result_beside_a_list(**fields):
    """Diagnose an array that is written beside a list, which gains live bytes a little more slowly."""
    item = RATE - 50 * KB
    steps = list(samples(private=lambda step: step * (RATE + item)))
    for sample in steps:
        sample.malloc_used += sample.clocks[1] * item
        sample.mapped += sample.clocks[1] * item
    censuses = []
    for step in (*CENSUS_STEPS, STEPS - 3):
        kept = records.Holder("kept", None, "deque", step * item, step, parts=records.Parts(step * item), **fields)
        censuses.append(census(step, holders=[kept, array("frames", step * RATE)]))
    return made_up.result_of(*steps, *censuses), item


def test_written_pages_are_not_also_counted_as_the_overhead_of_a_list():
    result, item = result_beside_a_list(capacity=10_000)

    assert result.forecast.plateau_bytes == pytest.approx(300 * MB + 2 * GB + 10_000 * item, rel=0.02)


def test_a_leak_is_listed_before_a_larger_array():
    result, _ = result_beside_a_list()

    assert result.verdict == "leak"
    assert [finding.holder for finding in result.findings] == ["kept", "replay.frames"]


def test_writing_that_stopped_after_the_last_census_is_not_carried_on():
    result = result_of_writing(lambda step: min(step, 350) * RATE)

    assert result.verdict == "bounded"
    assert result.forecast.plateau_bytes == pytest.approx(300 * MB + 350 * RATE, rel=0.01)


def test_arrays_of_which_no_more_is_written_are_no_finding():
    result = result_of_writing(lambda step: 100 * MB)

    assert (result.verdict, result.findings) == ("steady", [])


def test_pages_that_only_stop_being_shared_are_no_growth():
    assert result_of_writing(lambda step: step * RATE, resident=lambda step: 0).verdict == "steady"


def test_first_writes_to_what_was_not_found_are_no_all_clear():
    result = made_up.result_of(*samples(private=lambda step: step * RATE))

    assert (result.verdict, result.findings, result.forecast.plateau_bytes) == ("bounded", [], None)
    assert any("written for the first time" in note for note in result.notes)


def result_of_mapping(backing, mapped):
    censuses = [census(step, **{"file_bytes": 0, "shared_bytes": 0, backing: step * RATE}) for step in CENSUS_STEPS]
    return made_up.result_of(*samples(backed=lambda step: step * RATE, mapped=mapped), *censuses)


@pytest.mark.parametrize("mapped", [lambda step: 0, lambda step: step * RATE], ids=["one file", "shard after shard"])
def test_a_mapped_data_set_is_harmless_and_a_note_says_why(mapped):
    result = result_of_mapping("file_bytes", mapped)

    assert result.verdict == "steady"
    assert any("the system drops such pages" in note for note in result.notes)


@pytest.mark.parametrize(("mapped", "verdict"), [(lambda step: 0, "bounded"), (lambda step: step * RATE, "leak")])
def test_shared_memory_is_not_called_harmless(mapped, verdict):
    result = result_of_mapping("shared_bytes", mapped)

    assert result.verdict == verdict
    assert not any("the system drops such pages" in note for note in result.notes)
