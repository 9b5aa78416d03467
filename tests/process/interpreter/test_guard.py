"""A probe that the system refuses is switched off, and an error of the program's own goes through."""

import signal

import pytest

from leaklab.watcher.core.recorder import Recorder


def test_a_refusal_by_the_programs_own_sandbox_switches_the_probe_off():
    def audit(event, arguments):
        raise PermissionError(event)

    records = []
    assert Recorder(records.append).guard("files", audit, "open", ("/proc",)) is None
    assert records[0]["text"].startswith("The files probe is switched off (PermissionError")


def _named(number, frame):
    raise TimeoutError


def _starred(*_):
    raise TimeoutError


@pytest.mark.parametrize("handler", [_named, _starred])
def test_what_a_signal_handler_raises_inside_a_probe_reaches_the_program(handler):
    recorder = Recorder([].append)
    before = signal.signal(signal.SIGTERM, handler)
    try:
        with pytest.raises(TimeoutError):
            recorder.guard("files", signal.raise_signal, signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert not recorder.switched_off
