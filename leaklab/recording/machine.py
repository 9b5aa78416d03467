"""Tells whether a recording was made on this machine, also when it does not name its host."""

from __future__ import annotations

import contextlib
import os
import zlib


def mark(host: object, started: object) -> int | None:
    """Return a number that only the machine `host` can work out, and only until it boots again.

    Any other machine gets None. The boot's id is random, so no name can be guessed from the number.
    The time makes it differ from run to run.
    """
    with contextlib.suppress(OSError), open("/proc/sys/kernel/random/boot_id", "rb") as file:
        if host == os.uname().nodename:
            return zlib.crc32(file.read() + ascii((host, started)).encode())
    return None
