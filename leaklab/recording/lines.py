"""One record as one checked line of JSON."""

from __future__ import annotations

import json
import zlib

from leaklab.model.units import duration
from leaklab.recording import records
from leaklab.recording.records import Json as Json

# The id of the note with which a recording ends when the job goes on without it.
CUT_SHORT = "cut short"
CUT_SHORT_WORDS = "The recording could not be written after"


_SUFFIX_LENGTH = len(b',"crc":"00000000"}')
_to_text = json.JSONEncoder(separators=(",", ":"), default=str).encode


def _suffix(body: bytes) -> bytes:
    return b',"crc":"%08x"}' % zlib.crc32(body)


def encode(record: Json) -> bytes:
    """Return the line for a record. Its last field is the checksum of all that comes before."""
    body = _to_text(record)[:-1].encode("ascii")  # Without the closing brace.
    return body + _suffix(body) + b"\n"


def decode(line: bytes) -> Json | None:
    """Return the record, or None if the line is torn or damaged."""
    line = line.strip()
    body = line[:-_SUFFIX_LENGTH]
    if line[-_SUFFIX_LENGTH:] != _suffix(body):
        return None
    try:
        record: Json = json.loads(body + b"}")
    except (ValueError, RecursionError):
        return None
    return record


def cut_short_note(time: float, why: str) -> Json:
    """Return the note that ends a recording which could not be written any further."""
    text = f"{CUT_SHORT_WORDS} {duration(time)} ({why}); the rest was not seen."
    return records.to_json(records.Note(CUT_SHORT, text, t=time))
