"""Opens a log, however it is compressed or encoded, as blocks of UTF-8."""

from __future__ import annotations

import bz2
import codecs
import contextlib
import gzip
import io
import itertools
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from leaklab.model.errors import LeaklabError
from leaklab.model.safe_text import printable, shortened

BLOCK = 1 << 18

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_NOT_LOGS = {
    b"PK\x03\x04": "a zip archive",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\x89HDF": "an HDF5 file",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"%PDF": "a PDF file",
    b"\x7fELF": "a program or a core dump",
}
# UTF-32 comes first, since its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Bell, backspace, tab, line ends and escape are at home in a terminal's output.
_CONTROLS = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])


def name_of(path: str | os.PathLike[str]) -> str:
    return "standard input" if path == "-" else shortened(printable(os.fsdecode(path)), 200)


def text_blocks(text: str) -> Iterator[bytes]:
    if not isinstance(text, str):
        raise LeaklabError(f"text= takes a str, not {type(text).__name__}")
    for start in range(0, len(text), BLOCK):
        yield text[start : start + BLOCK].encode("utf-8", "replace")


def file_blocks(path: str | os.PathLike[str]) -> Iterator[bytes]:
    if not isinstance(path, str | os.PathLike):
        raise LeaklabError(f"explain takes the path of a log, not {type(path).__name__}")
    if isinstance(path, str) and ("\n" in path or "\0" in path):
        raise LeaklabError("that looks like a log and not like its path; pass it as explain(text=...)")
    name = name_of(path)
    try:
        with _opened(path) as stream:
            yield from _as_utf8(_decompressed(stream), name)
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise LeaklabError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


def _opened(path: str | os.PathLike[str]) -> contextlib.AbstractContextManager[IO[bytes]]:
    if path != "-":
        return open(os.path.expanduser(path), "rb")
    if not hasattr(sys.stdin, "buffer") or sys.stdin.isatty():
        raise LeaklabError("nothing is piped to standard input; name a log file instead")
    return contextlib.nullcontext(sys.stdin.buffer)


class _Replayed(io.RawIOBase):
    """A pipe cannot seek, so the bytes that were read to tell its format are served again."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def read(self, size: int = -1) -> bytes:
        return self._start.read(size) or self._rest.read(size)


def _decompressed(stream: IO[bytes]) -> Iterator[bytes]:
    start = stream.read(BLOCK)
    opener = next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)
    if opener is None:
        yield start
        yield from iter(lambda: stream.read(BLOCK), b"")
        return
    # A job that is killed leaves its compressed log unfinished. What is there still counts.
    block = bytearray()
    with contextlib.suppress(EOFError), opener(_Replayed(start, stream)) as unpacked:
        while piece := unpacked.read1(BLOCK):
            block += piece
            if len(block) >= BLOCK:
                yield bytes(block)
                block.clear()
    yield bytes(block)


def _as_utf8(blocks: Iterator[bytes], name: str) -> Iterator[bytes]:
    start = next(blocks, b"")
    for magic, what in _NOT_LOGS.items():
        if start.startswith(magic):
            raise LeaklabError(f"{name} is {what}, not a text log")
    if start.startswith(b'{"') and b'"leaklab"' in start[:200].partition(b"\n")[0]:
        raise LeaklabError(f"{name} is a leaklab recording, not a log; use `leaklab report`")
    blocks = itertools.chain([start], blocks)
    if encoding := _wide_encoding(start):
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        blocks = (decoder.decode(block).encode() for block in blocks)
    start = next(blocks)
    if _is_binary(start[:8192]):
        raise LeaklabError(f"{name} is a binary file, not a text log")
    # Zeros come from a crashed file system, or from UTF-16 that was appended to other text.
    for block in itertools.chain([start], blocks):
        yield block.replace(b"\0", b"")


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0:2000:2], start[1:2000:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2 and letters.count(0) < len(letters) / 10:
            return encoding
    return None


def _is_binary(sample: bytes) -> bool:
    controls = len(sample) - len(sample.translate(None, _CONTROLS))
    mostly_zeros = sample.count(0) > 0.9 * len(sample) and b"\n" not in sample
    return controls > max(2, len(sample.replace(b"\0", b"")) / 50) or mostly_zeros
