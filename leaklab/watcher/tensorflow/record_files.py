"""Estimates how many records the files of a reader have, from their sizes and the start of a few."""

from __future__ import annotations

import os
import stat
import struct
import zlib
from typing import NamedTuple, Sequence

from leaklab.model.units import KB
from leaklab.watcher.cpython.interrupts import raise_if_the_programs

# These bound the time that the making of an iterator is held up.
_MOST_FILES_SIZED = 64
_MOST_FILES_OPENED = 4
_START_READ = 256 * KB
_MOST_UNPACKED = 16 * _START_READ

_LENGTH = struct.Struct("<Q")  # What a TFRecord begins with.
_AROUND_A_RECORD = 16  # Bytes: that length, and two checksums.
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class FileFormat(NamedTuple):
    """How a reader cuts its files into records."""

    op: str  # tfrecord, text_line or fixed_length_record.
    is_compressed: bool = False
    record_bytes: int | None = None  # Where all have one length.


class FileRecords(NamedTuple):
    """What the files of a reader hold."""

    in_a_file: float
    bytes_each: float


class _Start(NamedTuple):
    """The first records of a file."""

    records: int
    bytes: int
    on_disk: float


def estimate(names: Sequence[bytes], file_format: FileFormat) -> FileRecords | None:
    """Return the mean of these files. None unless all that are looked at are plain local files of this format."""
    try:
        found = [(name, os.stat(name)) for name in _spread(names, _MOST_FILES_SIZED)]
        if not all(stat.S_ISREG(status.st_mode) for _, status in found):  # Reading a pipe would take its data.
            return None
        filled = [name for name, status in found if status.st_size]
        starts = [_start_of(name, file_format) for name in _spread(filled, _MOST_FILES_OPENED)]
    except (OSError, ValueError, zlib.error) as error:
        raise_if_the_programs(error)
        return None
    records = sum(start.records for start in starts)
    if not records:
        return None
    mean_size = sum(status.st_size for _, status in found) / len(found)
    in_a_file = mean_size * records / sum(start.on_disk for start in starts)
    return FileRecords(in_a_file, sum(start.bytes for start in starts) / records)


def _spread(names: Sequence[bytes], most: int) -> list[bytes]:
    count = min(len(names), most)
    return [names[number * len(names) // count] for number in range(count)]


def _start_of(name: bytes, file_format: FileFormat) -> _Start:
    with open(name, "rb") as file:
        data = file.read(_START_READ)
        size = os.fstat(file.fileno()).st_size
    packing = 1.0  # The bytes on disk for each that the reader sees.
    if file_format.is_compressed:
        unpacker = zlib.decompressobj(_GZIP_OR_ZLIB)
        packed = len(data)
        data = unpacker.decompress(data, _MOST_UNPACKED)
        packing = (packed - len(unpacker.unconsumed_tail)) / max(len(data), 1)
    records, length = _whole_records(data, file_format)
    if length * packing > 2 * size:  # Its first bytes were no length.
        raise ValueError("not of this format")
    around = 0
    if file_format.op == "tfrecord":
        around = _AROUND_A_RECORD * records
    return _Start(records, length - around, length * packing)


def _whole_records(data: bytes, file_format: FileFormat) -> tuple[int, int]:
    """Return the number of records whose length these bytes tell, and how far they reach."""
    if file_format.record_bytes:
        return 1, file_format.record_bytes
    if file_format.op == "text_line":
        return data.count(b"\n"), data.rfind(b"\n") + 1
    if file_format.op != "tfrecord":
        return 0, 0
    records = 0
    end = 0
    while end + _LENGTH.size <= len(data):
        end += _LENGTH.unpack_from(data, end)[0] + _AROUND_A_RECORD
        records += 1
    return records, end
