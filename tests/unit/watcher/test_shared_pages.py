"""The probes of pinned memory and of tmpfs, on this system's real shared pages."""

import mmap
import sys
import tempfile
from pathlib import Path

import pytest

from leaklab.recording import records
from leaklab.system import tmpfs
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.probes.pinned_memory import PinnedMemory
from leaklab.watcher.probes.tmpfs_files import TmpfsFiles
from leaklab.watcher.tensorflow.cache_files import CacheFiles

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

MIB = 2**20
BLOCK = 16 * MIB


@pytest.fixture
def in_memory():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.fixture
def gained():
    """Return a reader of the pinned bytes since the test began."""
    probe = PinnedMemory(Recorder([].append))

    def read():
        sample = records.Sample(rss=0)
        probe.sample(sample)
        return sample.pinned

    before = read()
    return lambda: read() - before


def populated(descriptor=-1):
    return mmap.mmap(descriptor, BLOCK, mmap.MAP_SHARED | mmap.MAP_POPULATE)


def test_shared_memory_counts_from_when_it_is_taken_until_it_is_freed(gained):
    with populated():
        assert gained() == pytest.approx(BLOCK, abs=MIB)
    assert gained() == pytest.approx(0, abs=MIB)


def test_reading_a_file_that_was_in_tmpfs_already_takes_nothing(in_memory, gained):
    (in_memory / "data").write_bytes(bytes(BLOCK))
    with open(in_memory / "data", "r+b") as file, populated(file.fileno()):
        assert gained() == 0


def test_a_shared_buffer_that_fills_slowly_is_no_new_claim_at_each_step(gained):
    with mmap.mmap(-1, 4 * BLOCK) as buffer:
        for _ in range(30):
            buffer.write(bytes(2 * MIB))
            assert gained() == 0


def test_a_region_that_is_seen_half_way_to_being_resident_counts_when_it_is(gained):
    with mmap.mmap(-1, BLOCK) as region:
        region.write(bytes(BLOCK // 2))
        assert gained() == 0
        region.write(bytes(BLOCK // 2))
        assert gained() == BLOCK


def test_tmpfs_is_told_from_other_places_even_through_a_link(in_memory, tmp_path):
    (tmp_path / "scratch").symlink_to(in_memory)

    assert tmpfs.mount_of(str(tmp_path / "scratch/not/made/yet")) == "/dev/shm"
    assert tmpfs.mount_of("/proc/cache") is None


def test_only_a_caches_own_files_count_and_each_only_once(in_memory):
    own = ["scans_0.data-00000-of-00001.tempstate12", "scans.data-00000-of-00001", "scans.index"]
    for name in [*own, "scans_1.data-00000-of-00001", "scans.npy", "labels.index"]:
        (in_memory / name).write_bytes(bytes(MIB))
    files = CacheFiles()
    files.follow(str(in_memory / "scans"), 1)
    files.follow(str(in_memory / "scans"), 2)
    files.follow(str(in_memory / "gone/scans"), 3)

    assert files.bytes_by_stage() == {1: 3 * MIB, 3: 0}


@pytest.mark.parametrize(
    ("turns", "with_caches", "expected"),
    [
        ([(20, 20), (20, 20)], [], 40),
        ([(20, 20), (0, -15)], [], 5),  # It deletes some.
        ([(2, 500), (0, 500)], [], 2),  # Another process writes there.
        ([(500, 0), (0, 500)], [], 0),  # It writes to a pipe, and later another process to tmpfs.
        ([(20, 20)], ["/dev/shm"], 0),
    ],
)
def test_a_mounts_gain_is_the_jobs_only_as_far_as_the_job_wrote(monkeypatch, turns, with_caches, expected):
    written = used = 100 * MIB
    monkeypatch.setattr(tmpfs, "mounts", lambda: {1: "/dev/shm"})
    monkeypatch.setattr(tmpfs, "written_past_the_disks", lambda: written)
    monkeypatch.setattr(tmpfs, "bytes_in", lambda mount: used)
    probe = TmpfsFiles(Recorder([].append), with_caches)
    for more_written, more_used in [(0, 0), *turns]:
        written += more_written * MIB
        used += more_used * MIB
        sample = records.Sample(rss=0)
        probe.sample(sample)

    assert sample.shared_bytes == expected * MIB


def test_a_write_to_tmpfs_reaches_no_disk(in_memory):
    before = tmpfs.written_past_the_disks()
    (in_memory / "checkpoint").write_bytes(bytes(BLOCK))

    assert tmpfs.written_past_the_disks() - before == pytest.approx(BLOCK, abs=MIB)
    assert tmpfs.bytes_in("/dev/shm") >= BLOCK
