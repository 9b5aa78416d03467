"""Names of signals."""

from __future__ import annotations

import signal


def signal_name(number: int) -> str:
    """Return `SIGKILL` for 9, and `signal 77` for a number that this system does not know."""
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
