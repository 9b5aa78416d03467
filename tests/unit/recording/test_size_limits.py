"""What is too large is refused in one line, and a writer keeps out of the program's way."""

import errno
import gzip
import signal
import sys

import pytest

from leaklab.recording import limits, open_file
from leaklab.recording.lines import FORMAT, VERSION, encode
from leaklab.recording.writer import Writer, append
from tests.support.jobs import leaklab_after

HEADER = encode({"format": FORMAT, "version": VERSION, "mode": "run"})
CAPPED = leaklab_after("import resource\nresource.setrlimit(resource.RLIMIT_AS, (400_000_000,) * 2)")


def too_many_bytes(path):
    with path.open("wb") as file:
        file.write(HEADER)
        file.truncate(limits.RECORDING.most_bytes + 1)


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


def test_more_is_read_than_is_ever_written():
    assert limits.RECORDING.most_bytes >= 2 * limits.LARGEST_WRITTEN


@pytest.fixture(params=[["too slow"], [errno.ETIMEDOUT, "too slow"]], ids=["plain", "numbered"])
def alarm(request):
    def handler(*_):
        raise TimeoutError(*request.param)

    earlier = signal.signal(signal.SIGTERM, handler)
    yield lambda *_: signal.raise_signal(signal.SIGTERM)
    signal.signal(signal.SIGTERM, earlier)


def test_an_error_from_the_programs_signal_handler_passes_through_a_write(tmp_path, monkeypatch, alarm):
    writer, note = Writer(str(tmp_path / "run.leaklab"), {}), {"r": "note", "t": 0}
    monkeypatch.setattr(open_file, "_write", alarm)
    with pytest.raises(TimeoutError):
        writer.write(note)
    with pytest.raises(TimeoutError):
        append(writer.path, note)
    assert writer.failure is None
    writer.close()
