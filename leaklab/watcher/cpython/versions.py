"""All that the watcher does differently from one version of Python to the next.

Which versions get the risky probes at all is decided by `leaklab.system.switches`.
"""

from __future__ import annotations

import ast
import os
import signal
import sys
import threading
import types
from types import CodeType
from typing import Any, Callable

_VERSION = sys.version_info[:3]

# A frame object points to the interpreter's own frame, which has the variables. Earlier, it had them itself.
VARIABLES_ARE_IN_AN_INNER_FRAME = _VERSION >= (3, 11)

# An argument that a closure uses has one slot in its frame. Earlier, its cell had a second one.
ARGUMENTS_SHARE_A_SLOT_WITH_THEIR_CELL = _VERSION >= (3, 11)

# Reading `f_locals` leaves the frame as it is.
F_LOCALS_IS_A_PROXY = _VERSION >= (3, 13)

# A thread under settrace spins for ever on a pending call that is requested while it serves another.
NESTED_PENDING_CALLS_HANG = _VERSION[:2] == (3, 11)

# The code of `except` and of a failed `with` stands at a function's end, and jumps back from there.
HANDLERS_STAND_AT_THE_END = _VERSION >= (3, 12)

# `os.fork` warns if the process has a second thread.
FORK_WARNS_OF_THREADS = _VERSION >= (3, 12)

# Older Pythons crash if tracemalloc stops while another thread allocates without the GIL, as NumPy does.
TRACEMALLOC_STOPS_SAFELY = _VERSION >= (3, 13, 2) or (3, 12, 9) <= _VERSION < (3, 13)

# A script's `__file__` and tracebacks have its whole path. Earlier, they had it as it was typed.
SCRIPT_PATH_IS_ABSOLUTE = _VERSION >= (3, 9)

# Makes, in C alone, a small object that the collector counts and that no free list keeps.
# Python 3.7 cannot make a cell.
new_counted_object: Callable[[], object] = getattr(types, "CellType", set)

# The nodes that hold statements without being one. Python 3.10 added the second.
CLAUSES: tuple[type, ...] = (ast.ExceptHandler, getattr(ast, "match_case", ast.ExceptHandler))

# The arguments of `CodeType` in Python 3.7, in their order.
_CODE_FIELDS = (
    "co_argcount co_kwonlyargcount co_nlocals co_stacksize co_flags co_code co_consts co_names "
    "co_varnames co_filename co_name co_firstlineno co_lnotab co_freevars co_cellvars"
)


def code_with(code: CodeType, **changes: Any) -> CodeType:
    """Return a changed copy, as `code.replace` does from Python 3.8 on."""
    if _VERSION >= (3, 8):
        return code.replace(**changes)
    return CodeType(*(changes.get(name, getattr(code, name)) for name in _CODE_FIELDS.split()))


def last_line_of(statement: ast.stmt) -> int:
    """Return the line on which a statement ends. Python 3.7 tells only where its last part begins."""
    if _VERSION >= (3, 8):
        return statement.end_lineno or 0
    return max(getattr(node, "lineno", 0) for node in ast.walk(statement))


def valid_signals() -> set[int]:
    """Return the signals that a thread can block."""
    if _VERSION >= (3, 8):
        return set(signal.valid_signals())
    return set(range(1, signal.NSIG))


def own_native_id() -> int:
    """Return the system's number for this thread, or 0 if it is not known."""
    if _VERSION >= (3, 8):
        return threading.get_native_id()
    try:
        return int(os.path.basename(os.readlink("/proc/thread-self")))
    except OSError:
        return 0


def native_id_of(thread: threading.Thread) -> int:
    """Return the system's number for a thread, or 0 if it is not known."""
    if _VERSION >= (3, 8):
        return thread.native_id or 0
    if thread is threading.main_thread():
        return os.getpid()
    return 0


def is_standard_module(name: str, file: str | None) -> bool:
    """Whether a top-level module comes with Python. Before 3.10, only its file can tell."""
    if _VERSION >= (3, 10):
        return name in sys.stdlib_module_names
    if file is None:
        return False
    return file.startswith(os.path.dirname(os.__file__) + os.sep) and "-packages" not in file


def script_folder_goes_on_the_path() -> bool:
    """Whether `python` puts the script's folder in `sys.path`. The flag -P came with 3.11."""
    return not (getattr(sys.flags, "safe_path", False) or sys.flags.isolated)
