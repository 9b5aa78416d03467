"""A probe that fails is switched off, and an error of the program's own goes through."""

import signal

import pytest

from leaklab.system.unsupported import Unsupported
from leaklab.watcher.core.recorder import Recorder


def fail_with(error):
    raise error


def test_a_refusal_by_the_programs_own_sandbox_switches_the_probe_off():
    written = []
    recorder = Recorder(written.append)

    assert recorder.guard("threads", fail_with, PermissionError("open")) is None

    assert recorder.guard("threads", pytest.fail) is None
    assert recorder.guard("tapes", abs, -1) == 1
    (note,) = written
    assert note["text"].startswith("The threads probe is switched off (PermissionError at test_guard.py:")


def test_what_the_system_lacks_is_told_in_the_probes_own_words():
    written = []
    Recorder(written.append).guard("NVML", fail_with, Unsupported("there is no driver"))

    assert written[0]["text"] == "The NVML probe is switched off (there is no driver)."


@pytest.mark.parametrize("error", [MemoryError, RecursionError])
def test_a_full_heap_or_stack_leaves_the_probe_on(error):
    recorder = Recorder(pytest.fail)

    assert recorder.guard("threads", fail_with, error) is None
    assert recorder.is_on("threads")


def handler_with_names(number, frame):
    raise TimeoutError


def handler_with_a_star(*_):
    raise TimeoutError


@pytest.mark.parametrize("handler", [handler_with_names, handler_with_a_star])
def test_what_a_signal_handler_raises_inside_a_probe_reaches_the_program(handler):
    recorder = Recorder([].append)
    before = signal.signal(signal.SIGTERM, handler)
    try:
        with pytest.raises(TimeoutError):
            recorder.guard("threads", signal.raise_signal, signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert recorder.is_on("threads")
