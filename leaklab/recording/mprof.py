"""Reads the .dat files of memory_profiler's `mprof run` as recordings."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from leaklab.model.errors import LeaklabError
from leaklab.recording import records
from leaklab.recording.contents import Recording, Skipped

_MIB = 2**20
_MOST_SAMPLES = 3000
_MOST_HELD = 48_000  # Readings. Beyond this many, neighbours are merged while the file is read.
_LONGEST_GAP_SECONDS = 7 * 86400


@dataclass
class _MemLine:
    """One MEM line with the CHLD lines after it. Sizes are in MiB."""

    time: float
    own: float
    children: float
    peak: float  # The highest sum of those two since the reading before.


class _MemLines:
    """However long the file is, few are held: each stands for a block of readings, and the blocks grow."""

    def __init__(self) -> None:
        self.held: list[_MemLine] = []
        self._block_length = 1
        self._room_in_block = 0

    def add(self, reading: _MemLine) -> None:
        if self._room_in_block:
            self._room_in_block -= 1
            self.held[-1] = _merged([self.held[-1], reading])
            return
        if len(self.held) > _MOST_HELD:
            self.held = _thinned(self.held, stride=2)
            self._block_length *= 2
        self.held.append(reading)
        self._room_in_block = self._block_length - 1


def convert(lines: Iterable[bytes], name: str) -> Recording:
    """Return the last run of an mprof file as a recording of resident memory."""
    command: list[str] = []
    readings = _MemLines()
    skipped = Skipped()
    runs = 0
    for line in lines:
        if not line.endswith(b"\n"):  # A number that was cut short would still be a number.
            break
        tag, *fields = line.split()
        if tag == b"CMDLINE":  # mprof appends to a file that exists.
            command = [field.decode(errors="replace") for field in fields]
            readings = _MemLines()
            runs += 1
        elif tag != b"FUNC" and not _add(readings, tag, fields):
            skipped.damaged_lines += 1
    if not readings.held:
        raise LeaklabError(f"{name} is an mprof file with no readable MEM line")
    started = readings.held[0].time
    recording = Recording(records.Header(mode="mprof", started=started, command=command), skipped)
    stride = len(readings.held) // _MOST_SAMPLES + 1
    recording.samples = [_sample(reading, started) for reading in _thinned(readings.held, stride)]
    if runs > 1:
        recording.add(records.Note("runs", f"The file holds {runs} runs; this is the last."))
    return recording


def _add(readings: _MemLines, tag: bytes, fields: list[bytes]) -> bool:
    """Add one line to the readings. Returns False if it makes no sense."""
    if tag == b"CHLD":
        fields = fields[1:]  # The first is the child's number.
    try:
        size, time = map(float, fields)
    except ValueError:
        return False
    if tag not in (b"MEM", b"CHLD") or not (-1 <= size < 1e9 and 0 <= time < 1e11):
        return False
    last = None
    if readings.held:
        last = readings.held[-1]
    if last and abs(time - last.time) > _LONGEST_GAP_SECONDS:
        return False
    if size <= 0:  # A process that has ended reads 0 or -1.
        return True
    if tag == b"MEM" and (last is None or time > last.time):
        readings.add(_MemLine(time, own=size, children=0.0, peak=size))
    elif tag == b"CHLD" and last:
        last.children += size
        last.peak = max(last.peak, last.own + last.children)
    return True


def _thinned(readings: list[_MemLine], stride: int) -> list[_MemLine]:
    blocks = (readings[start : start + stride] for start in range(1, len(readings), stride))
    return [readings[0], *map(_merged, blocks)]


def _merged(block: list[_MemLine]) -> _MemLine:
    """Return the last reading of a block, with the highest peak of them all."""
    last = block[-1]
    return _MemLine(last.time, last.own, last.children, max(reading.peak for reading in block))


def _sample(reading: _MemLine, started: float) -> records.Sample:
    return records.Sample(
        rss=round(reading.own * _MIB),
        children=round(reading.children * _MIB),
        peak=round((reading.peak - reading.children) * _MIB),
        t=round(reading.time - started, 4),
    )
