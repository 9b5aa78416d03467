"""Reads the .dat files of memory_profiler's `mprof run` as recordings."""

from __future__ import annotations

from collections.abc import Iterable

from leaklab.model.errors import LeaklabError
from leaklab.recording.lines import Record
from leaklab.recording.reader import Recording

_MIB = 2**20
_MOST_SAMPLES, _MOST_HELD = 3000, 48_000
_LONGEST_GAP_SECONDS = 7 * 86400

_Reading = list[float]  # Time, MiB, MiB of the children, and the highest sum of those two since the reading before.


class _Readings:
    """However long the file is, few are held: each stands for a block of readings, and the blocks grow."""

    def __init__(self) -> None:
        self.held: list[_Reading] = []
        self._block_length = 1
        self._room_in_block = 0

    def add(self, reading: _Reading) -> None:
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
    command: list[str] = []
    readings = _Readings()
    damaged = runs = 0
    for line in lines:
        if not line.endswith(b"\n"):  # A number that was cut short would still be a number.
            break
        tag, *fields = line.split()
        if tag == b"CMDLINE":  # mprof appends to a file that exists.
            command = [field.decode(errors="replace") for field in fields]
            readings = _Readings()
            runs += 1
        elif tag != b"FUNC":
            damaged += not _add(readings, tag, fields)
    if not readings.held:
        raise LeaklabError(f"{name} is an mprof file with no readable MEM line")
    started = readings.held[0][0]
    stride = len(readings.held) // _MOST_SAMPLES + 1
    records = [_sample(reading, started) for reading in _thinned(readings.held, stride)]
    if runs > 1:
        records.append({"r": "note", "t": 0, "id": "runs", "text": f"The file holds {runs} runs; this is the last."})
    recording = Recording.of({"mode": "mprof", "started": started, "command": command}, records)
    recording.damaged_lines = damaged
    return recording


def _add(readings: _Readings, tag: bytes, fields: list[bytes]) -> bool:
    """False if the line makes no sense."""
    try:
        size, time = map(float, fields[1:] if tag == b"CHLD" else fields)
    except ValueError:
        return False
    last = readings.held[-1] if readings.held else None
    if not (-1 <= size < 1e9 and 0 <= time < 1e11) or (last and abs(time - last[0]) > _LONGEST_GAP_SECONDS):
        return False
    if tag == b"MEM" and size > 0 and (last is None or time > last[0]):  # A process that has ended reads 0 or -1.
        readings.add([time, size, 0.0, size])
    elif tag == b"CHLD" and size > 0 and last:
        last[2] += size
        last[3] = max(last[3], last[1] + last[2])
    return tag in (b"MEM", b"CHLD")


def _thinned(readings: list[_Reading], stride: int) -> list[_Reading]:
    blocks = (readings[start : start + stride] for start in range(1, len(readings), stride))
    return [readings[0], *map(_merged, blocks)]


def _merged(block: list[_Reading]) -> _Reading:
    return [*block[-1][:3], max(reading[3] for reading in block)]


def _sample(reading: _Reading, started: float) -> Record:
    time, size, children, peak = reading
    sizes = {"rss": size, "children": children, "peak": peak - children}
    return {"r": "sample", "t": round(time - started, 4), **{key: round(mib * _MIB) for key, mib in sizes.items()}}
