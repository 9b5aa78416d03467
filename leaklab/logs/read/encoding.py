"""Turns the bytes of a log into UTF-8. Which encoding they are in is left to charset-normalizer."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Iterator

# What a file without a mark may be in. Given every code page, the library finds one for any stray byte.
_ENCODINGS = ["utf_8", "utf_16_le", "utf_16_be", "cp1252"]

# Progress bars, colours and a crash's zeros look like disorder to the library, so they must not count as binary.
_AT_HOME_IN_A_LOG = b"\0\a\b\x1b" + bytes(range(128, 256))
# On the library's scale of disorder, where prose is below 0.2 and random bytes are well above 1.
_BINARY_DISORDER = 1.0


def encoding_of(start: bytes) -> str | None:
    """The encoding of a file that starts with these bytes, or None if it is no text."""
    from charset_normalizer import from_bytes
    from charset_normalizer.utils import identify_sig_or_bom

    declared, _ = identify_sig_or_bom(start)
    if declared:
        return declared
    match = from_bytes(start, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is not None:
        return match.encoding
    # No encoding fits a log with a torn character either, and that one is still to be read.
    rest = start.translate(None, _AT_HOME_IN_A_LOG)
    if from_bytes(rest, cp_isolation=["latin_1"], threshold=_BINARY_DISORDER):
        return "utf_8"
    return None


def as_utf8(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Convert block by block. UTF-8 passes untouched, since most of a long log is never decoded."""
    if encoding == "utf_8":
        return iter(blocks)
    return (text.encode() for text in codecs.iterdecode(blocks, encoding, "replace"))
