"""Opens a recording, whole, cut short or damaged."""

from __future__ import annotations

import codecs
import gzip
import io
import itertools
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, cast

from leaklab.model.errors import LeaklabError
from leaklab.recording import limits
from leaklab.recording.lines import FORMAT, VERSION, Record, decode

_LONGEST_LINE = 4_000_000
_VERSION_FIELD = re.compile(rb'"version":\s*(\d{1,9})')


@dataclass
class Recording:
    """The records of one run, by type and in the order of writing."""

    header: Record
    records: dict[str, list[Record]] = field(default_factory=lambda: defaultdict(list))
    damaged_lines: int = 0

    @classmethod
    def of(cls, header: Record, records: Iterable[Record]) -> Recording:
        recording = cls(header)
        for record in records:
            recording.records[record["r"]].append(record)
        return recording

    def all(self, kind: str) -> list[Record]:
        return self.records.get(kind, [])

    def latest(self, kind: str) -> dict[str, Record]:
        """The last record for each id, keyed as the samples key them."""
        return {str(record["id"]): record for record in self.all(kind)}

    @property
    def stages(self) -> list[Record]:
        """Those of all pipelines."""
        return [stage for pipeline in self.latest("pipeline").values() for stage in pipeline["stages"]]

    @property
    def sources(self) -> dict[str, str]:
        return {record["file"]: record["text"] for record in self.all("source")}

    @property
    def worker(self) -> str | None:
        """A program may set TF_CONFIG itself, after the header was written."""
        return next((record["name"] for record in self.all("worker")[-1:]), self.header.get("worker"))

    @property
    def environment(self) -> dict[str, str]:
        values = dict(self.header.get("environment", {}))
        for record in self.all("environment"):
            values.update(record["values"])
        return values


def read(path: str | os.PathLike[str], contents: bytes | None = None) -> Recording:
    """Read a leaklab recording or an mprof file, either of them gzipped or not. `contents` stands in for the file."""
    name = os.fspath(path)
    try:
        if contents is not None:
            return _parse(io.BytesIO(contents), name, len(contents))
        with open(name, "rb") as file:
            zipped = file.peek(2)[:2] == b"\x1f\x8b"
            unzipped = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if zipped else file
            return _parse(unzipped, name, os.fstat(file.fileno()).st_size)
    except (OSError, zlib.error) as error:
        raise LeaklabError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
    except MemoryError:
        pass  # What was read is freed only once this block is left.
    raise LeaklabError(f"there is not enough memory to read {name}")


def read_header(path: str) -> Record:
    """The header alone, of a file that is not gzipped."""
    with open(path, "rb") as file:
        return _header(file.readline(_LONGEST_LINE), path)


def _lines(file: IO[bytes], name: str, limit: limits.Limit) -> Iterator[bytes]:
    """The limit is checked here too, since neither a gzip file nor a pipe tells how much it holds."""
    byte_count = line_count = 0
    try:
        while line := file.readline(_LONGEST_LINE):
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
        from leaklab.recording.mprof import convert

        limits.MPROF.check(name, file_size)
        return convert(itertools.chain([first], _lines(file, name, limits.MPROF)), name)
    recording = Recording(_header(first, name))
    limits.RECORDING.check(name, file_size)
    allowance = limits.MemoryAllowance(name)
    for line in _lines(file, name, limits.RECORDING):
        allowance.spend_on(line)
        record = decode(line)
        if record and isinstance(record.get("r"), str) and isinstance(record.get("t"), (int, float)):
            recording.records[record["r"]].append(record)
        elif line.endswith(b"\n"):  # A torn last line is how a killed run ends, and no damage.
            recording.damaged_lines += 1
    return recording


def _header(line: bytes, name: str) -> Record:
    if not line:
        raise LeaklabError(f"{name} is empty")
    if FORMAT.encode() not in line[:60]:
        raise LeaklabError(f"{name} is not a leaklab recording: {_what_else(line)}")
    header, version = decode(line), _VERSION_FIELD.search(line)
    # A later format may check its lines in another way. One that fails this format's check is merely damaged.
    if version and int(version[1]) > VERSION and (header is not None or b',"crc":"' not in line):
        raise LeaklabError(
            f"{name} has recording format {int(version[1])}, and this leaklab reads up to {VERSION}; upgrade leaklab"
        )
    if header is None:
        raise LeaklabError(f"{name} is a leaklab recording whose first line is damaged or cut short")
    return header


def _what_else(line: bytes) -> str:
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
