"""What is too large is refused in one line, by a process that has little memory."""

import gzip
import sys

import pytest

from leaklab.recording.lines import encode
from leaklab.recording.records import FORMAT, VERSION
from tests.support.jobs import leaklab_after

HEADER = encode({"format": FORMAT, "version": VERSION, "mode": "run"})
CAPPED = leaklab_after("import resource\nresource.setrlimit(resource.RLIMIT_AS, (400_000_000,) * 2)")


def too_many_bytes(path):
    with path.open("wb") as file:
        file.write(HEADER)
        file.truncate(100_000_000)


def too_many_bytes_once_unzipped(path):
    path.write_bytes(gzip.compress(HEADER) + gzip.compress(b"x" * 1_000_000 + b"\n") * 1000)


def too_many_objects(path):
    line = encode({"r": "sample", "t": 0, "clocks": [{}] * 500_000})
    path.write_bytes(HEADER + line * 20)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a cap on memory that is enforced")
@pytest.mark.parametrize(
    ("make", "words"),
    [(too_many_bytes, "up to 64 MB"), (too_many_bytes_once_unzipped, "up to 64 MB"), (too_many_objects, "memory")],
)
def test_a_recording_that_is_too_large(tmp_path, start, make, words):
    make(tmp_path / "large.leaklab")
    reader = start([*CAPPED, "report", "large.leaklab"])
    assert (reader.wait(), len(reader.stderr.splitlines())) == (2, 1), reader.stderr
    assert words in reader.stderr
