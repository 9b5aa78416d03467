"""One record as one checked line of JSON."""

from __future__ import annotations

import json
import zlib

from leaklab.model.units import duration
from leaklab.recording.records import Json as Json

FORMAT = "leaklab-recording"
VERSION = 1
CUT_SHORT = "cut short"  # The id of the note with which a recording ends when the job goes on without it.
CUT_SHORT_WORDS = "The recording could not be written after"
THINNED = "thinned"  # The last record of a file that a thinned one has replaced.

Record = Json  # OLD

_SUFFIX_LENGTH = len(b',"crc":"00000000"}')
_encode = json.JSONEncoder(separators=(",", ":"), default=str).encode


def _suffix(body: bytes) -> bytes:
    return b',"crc":"%08x"}' % zlib.crc32(body)


def encode(record: Record) -> bytes:
    body = _encode(record)[:-1].encode("ascii")
    return body + _suffix(body) + b"\n"


def decode(line: bytes) -> Record | None:
    """The record, or None if the line is torn or damaged."""
    line = line.strip()
    body = line[:-_SUFFIX_LENGTH]
    if line[-_SUFFIX_LENGTH:] != _suffix(body):
        return None
    try:
        return json.loads(body + b"}")
    except (ValueError, RecursionError):
        return None


def cut_short_note(time: float, why: str) -> Record:
    text = f"{CUT_SHORT_WORDS} {duration(time)} ({why}); the rest was not seen."
    return {"r": "note", "t": time, "id": CUT_SHORT, "text": text}


def live_bytes(sample: Record) -> int:
    """Where malloc cannot be asked, resident memory has to stand in."""
    if "malloc_used" not in sample:
        return sample.get("anon", sample["rss"]) - sample.get("own", 0)
    idle_pool = sample.get("pool_reserved", 0) - sample.get("pool_used", 0) if "pool_reserved" in sample else 0
    return sample["malloc_used"] + sample.get("python_used", 0) - idle_pool - sample.get("own", 0)
