"""How large a recording may be. A thinned one stays near 5 MB."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.model.errors import LeaklabError
from leaklab.model.units import GB, MB, size

LARGEST_WRITTEN = 32 * MB  # The writer gives up here, well within what the reader takes.

# About what each sign of JSON comes to in memory: a dict, a list, a key with its slot, and a value.
_BYTES_OF_SIGN = {b"{": 200, b"[": 90, b":": 80, b",": 35}
_MOST_MEMORY = GB  # For the decoded records of one recording.


@dataclass(frozen=True)
class Limit:
    """The most that leaklab reads of one sort of file."""

    of_what: str
    most_bytes: int
    most_lines: int

    def check(self, name: str, byte_count: int, line_count: int = 0) -> None:
        """Raise LeaklabError if the file called `name` is beyond the limit."""
        if byte_count > self.most_bytes:
            raise LeaklabError(f"{name} is too large: leaklab reads {self.of_what} of up to {size(self.most_bytes)}")
        if line_count > self.most_lines:
            raise LeaklabError(f"{name} is too long: leaklab reads {self.of_what} of up to {self.most_lines:,} lines")


RECORDING = Limit("recordings", 64 * MB, 600_000)
MPROF = Limit("mprof files", 500 * MB, 20_000_000)


class MemoryAllowance:
    """Bounds the memory that reading one file takes.

    A line of brackets takes forty times its size once it is read, so each line is weighed before
    that.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._left = _MOST_MEMORY

    def spend_on(self, line: bytes) -> None:
        """Charge for a line that is about to be decoded.

        Raises LeaklabError when the allowance is used up.
        """
        self._left -= len(line) + sum(cost * line.count(sign) for sign, cost in _BYTES_OF_SIGN.items())
        if self._left < 0:
            raise LeaklabError(f"{self._name} is too large: its records would take over {size(_MOST_MEMORY)} of memory")
