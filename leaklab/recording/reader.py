"""Opens a recording, whole, cut short or damaged."""

from __future__ import annotations

import codecs
import gzip
import io
import itertools
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, cast

from leaklab.model.errors import LeaklabError
from leaklab.recording import limits, mprof
from leaklab.recording.contents import Recording
from leaklab.recording.lines import decode
from leaklab.recording.records import FORMAT, VERSION, Header, Json
from leaklab.recording.records.reading import InvalidRecord, from_json, header_from_json

_GZIP_MARK = b"\x1f\x8b"
_LONGEST_LINE = 4_000_000
_VERSION_FIELD = re.compile(rb'"version":\s*(\d{1,9})')


def read(path: str | os.PathLike[str], contents: bytes | None = None) -> Recording:
    """Read a leaklab recording or an mprof file, either of them gzipped or not. `contents` stands in for the file."""
    name = os.fspath(path)
    try:
        if contents is not None:
            return _parse(io.BytesIO(contents), name, len(contents))
        with open(name, "rb") as file:
            unzipped: IO[bytes] = file
            if file.peek(2).startswith(_GZIP_MARK):
                unzipped = cast("IO[bytes]", gzip.GzipFile(fileobj=file))
            return _parse(unzipped, name, os.fstat(file.fileno()).st_size)
    except (OSError, zlib.error) as error:
        raise LeaklabError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
    except MemoryError:
        pass  # What was read is freed only once this block is left.
    raise LeaklabError(f"there is not enough memory to read {name}")


def read_header(path: str) -> Header:
    """Read the header alone, of a file that is not gzipped."""
    with open(path, "rb") as file:
        return _header(file.readline(_LONGEST_LINE), path)


def add_decoded(recording: Recording, lines: Iterable[Json]) -> None:
    """Add decoded lines as typed records. One of an unknown type is ignored, and an invalid one is counted."""
    for line in lines:
        try:
            record = from_json(line)
        except InvalidRecord as problem:
            recording.skipped.invalid_records += 1
            recording.skipped.first_problem = recording.skipped.first_problem or str(problem)
            continue
        if record is not None:
            recording.add(record)


def _lines(file: IO[bytes], name: str, limit: limits.Limit) -> Iterator[bytes]:
    """Yield the lines that are not blank. The limit is checked here too,
    since neither a gzip file nor a pipe tells how much it holds.
    """
    byte_count = 0
    line_count = 0
    try:
        for line in iter(lambda: file.readline(_LONGEST_LINE), b""):
            byte_count += len(line)
            line_count += 1
            limit.check(name, byte_count, line_count)
            if line.strip():
                yield line
    except EOFError:  # A gzip stream that was cut short is a torn tail like any other.
        return


def _parse(file: IO[bytes], name: str, file_size: int) -> Recording:
    first = next(_lines(file, name, limits.RECORDING), b"").removeprefix(codecs.BOM_UTF8)
    if first.startswith((b"CMDLINE", b"MEM ")):
        limits.MPROF.check(name, file_size)
        return mprof.convert(itertools.chain([first], _lines(file, name, limits.MPROF)), name)
    recording = Recording(_header(first, name))
    limits.RECORDING.check(name, file_size)
    add_decoded(recording, _decoded(_lines(file, name, limits.RECORDING), recording, name))
    return recording


def _decoded(lines: Iterable[bytes], recording: Recording, name: str) -> Iterator[Json]:
    """Yield the lines that pass their check, and count the others as damaged."""
    allowance = limits.MemoryAllowance(name)
    for line in lines:
        allowance.spend_on(line)
        decoded = decode(line)
        if decoded and isinstance(decoded.get("r"), str) and isinstance(decoded.get("t"), (int, float)):
            yield decoded
        elif line.endswith(b"\n"):  # A torn last line is how a killed run ends, and no damage.
            recording.skipped.damaged_lines += 1


def _header(line: bytes, name: str) -> Header:
    if not line:
        raise LeaklabError(f"{name} is empty")
    if FORMAT.encode() not in line[:60]:
        raise LeaklabError(f"{name} is not a leaklab recording: {_what_else(line)}")
    header = decode(line)
    version = _VERSION_FIELD.search(line)
    # A later format may check its lines in another way. One that fails this format's check is merely damaged.
    if version and int(version[1]) > VERSION and (header is not None or b',"crc":"' not in line):
        raise LeaklabError(
            f"{name} has recording format {int(version[1])}, and this leaklab reads up to {VERSION}; upgrade leaklab"
        )
    if header is None:
        raise LeaklabError(f"{name} is a leaklab recording whose first line is damaged or cut short")
    try:
        return header_from_json(header)
    except InvalidRecord as problem:
        raise LeaklabError(f"{name} has an {problem}") from None


def _what_else(line: bytes) -> str:
    """Say what a file that begins with this line is, so that the error names the cause."""
    start = line.lstrip().lower()
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "it is UTF-16 text; copy a recording as it is, and give a log to `leaklab explain`"
    if b"\0" in line or start.startswith((b"\x80", b"\x89")):
        return "it is a binary file"
    if start.startswith(b"<"):
        return "it is an HTML or XML page"
    if start.startswith((b"{", b"[")):
        return "it is JSON of another kind, such as a result"
    return "it is plain text; for a log, use `leaklab explain`"
