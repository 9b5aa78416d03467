"""The limits on size agree, and a writer keeps out of the program's way."""

import errno
import signal

import pytest

from leaklab.recording import limits, open_file
from leaklab.recording.writer import Writer, append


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
