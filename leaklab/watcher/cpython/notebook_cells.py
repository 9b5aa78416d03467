"""Recognises the file names that IPython gives to the code of its cells."""

from __future__ import annotations

import re
import sys
from typing import Any

# As IPython 7, ipykernel and Colab name them. Only the first has the cell's number.
_CELL = re.compile(r"<ipython-input-(\d+)-|[/\\]ipykernel_\d+[/\\]\d+\.py$|[/\\]ipython-input-[\d-]+\.py$")

_MOST_DROPPED_NEWLINES = 3  # The history strips those at the end of a cell.


def shell() -> Any:
    """Return the running IPython shell, or None. It never imports IPython."""
    ipython = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython, "get_ipython"):
        return None
    return ipython.get_ipython()


def is_cell(file: str) -> bool:
    return _CELL.search(file) is not None


def name_of(file: str) -> str | None:
    """Return a name such as `Cell [3]`, or None if the file is no cell."""
    match = _CELL.search(file)
    if match is None:
        return None
    number = number_of(file) or match[1]
    if number:
        return f"Cell [{number}]"
    last_digits = file[-7:-3]  # Of the hash before `.py`, which still tell cells apart.
    return f"Cell [?{last_digits}]"


def number_of(file: str) -> int | None:
    """Return the number under which a cell was run, if the shell tells."""
    running = shell()
    if running is None:
        return None
    if not hasattr(running.compile, "_filename_map"):
        return _number_in_the_history(running, file)
    number: int | None = running.compile._filename_map.get(file)
    return number


def _number_in_the_history(running: Any, file: str) -> int | None:
    """Find a cell by naming each input again, since IPython 7 keeps no table of its cells' files."""
    history = running.history_manager
    inputs: list[tuple[int, tuple[str, str]]] = list(enumerate(zip(history.input_hist_raw, history.input_hist_parsed)))
    for number, (raw, parsed) in reversed(inputs):
        for dropped in range(_MOST_DROPPED_NEWLINES + 1):
            if running.compile.get_code_name(raw + "\n" * dropped, parsed, number) == file:
                return number
    return None
