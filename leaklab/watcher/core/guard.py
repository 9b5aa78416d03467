"""Keeps a probe's failure from the program: the probe is switched off, and the report says so."""

from __future__ import annotations

import os
from typing import Any, Callable, Iterable, TypeVar

from leaklab.system.probe_names import ProbeName
from leaklab.system.unsupported import Unsupported
from leaklab.watcher.core.timed_writer import TimedWriter
from leaklab.watcher.cpython import interrupts

T = TypeVar("T")

_LONGEST_MESSAGE = 200  # Characters of an error's text that a note quotes.


class Guard:
    """Knows which probes are off, and runs the code of the others."""

    def __init__(self, writer: TimedWriter, switched_off: Iterable[str]) -> None:
        self._writer = writer
        self._switched_off = set(switched_off)

    def run(self, probe: ProbeName, call: Callable[..., T], *arguments: Any) -> T | None:
        """Run part of a probe, and return its result. Return None if the probe is off, or fails now."""
        if self._writer.closed or probe in self._switched_off:
            return None
        try:
            return call(*arguments)
        except Unsupported as reason:
            self.switch_off(probe, str(reason))
        except Exception as error:
            interrupts.raise_if_the_programs(error)
            # A full stack or a full heap is the program's trouble, and may pass.
            if not isinstance(error, (RecursionError, MemoryError)):
                self.switch_off(probe, _describe(error))
        return None

    def is_on(self, probe: ProbeName) -> bool:
        return probe not in self._switched_off

    def leave_out(self, probe: ProbeName) -> None:
        """Switch off a probe that this session has no need of, without a note."""
        self._switched_off.add(probe)

    def switch_off(self, probe: ProbeName, why: str) -> None:
        self._switched_off.add(probe)
        self._writer.note(probe, f"The {probe} probe is switched off ({why}).")


def _describe(error: Exception) -> str:
    """Return the error's class, the place that raised it, and the start of its message."""
    innermost = error.__traceback__
    assert innermost is not None
    while innermost.tb_next is not None:
        innermost = innermost.tb_next
    file = os.path.basename(innermost.tb_frame.f_code.co_filename)
    return f"{type(error).__name__} at {file}:{innermost.tb_lineno}: {str(error)[:_LONGEST_MESSAGE]}"
