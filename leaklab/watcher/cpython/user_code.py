"""Decides what is the user's own code, and finds its lines on the stack."""

from __future__ import annotations

import linecache
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Callable, Dict, Optional

import leaklab
from leaklab.model.site import Site
from leaklab.watcher.cpython import notebook_cells
from leaklab.watcher.cpython.frame_copy import Frame


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # It has been deleted.
        return ""


# Given a line of a generated file, it returns the line that this was made from, if it knows.
SourceMapper = Callable[[str, int], Optional[Site]]

PACKAGE_FOLDER = os.path.dirname(os.path.abspath(leaklab.__file__)) + os.sep
# The folder that a Python which leaklab starts needs on its path.
IMPORTED_FROM = os.path.dirname(PACKAGE_FOLDER.rstrip(os.sep))

# Before Python 3.9 a script's name may be relative to it, wherever the program goes later.
_FIRST_FOLDER = _working_folder()

_LIBRARY_FOLDERS = (
    PACKAGE_FOLDER,
    os.path.dirname(os.__file__) + os.sep,
    sysconfig.get_path("scripts") + os.sep,
)
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")
_GENERATED = "__autograph_generated_file"  # In the name of each file that AutoGraph writes.
_TEMPORARY = re.compile(r"[/\\]tmp[a-z0-9_]{8}\.py$")  # In older versions of TensorFlow, they are named so.

# Above it there is only the call that IPython made of a magic's line.
_RUNS_CELLS = os.path.join(PACKAGE_FOLDER, "notebook", "magics.py")

_MOST_FILES_KEPT = 20_000  # A program can make up file names without end.

_claimed: list[str] = []
_source_mappers: list[SourceMapper] = []

# `Site(file, line)` runs a function in Python. This makes the same in half of the time.
_new_tuple = tuple.__new__


class _UserFiles(Dict[str, bool]):
    """Whether each file is the user's. A dict, since hooks ask about every frame of a stack."""

    def __missing__(self, file: str) -> bool:
        if _is_generated(file):
            return False  # Not kept: each converted function has a file name of its own.
        if len(self) > _MOST_FILES_KEPT:
            self.clear()
        is_the_users = _is_the_users(file)
        self[file] = is_the_users
        return is_the_users


def _is_generated(file: str) -> bool:
    if _GENERATED in file:
        return True
    if not _TEMPORARY.search(file):
        return False
    # A launcher may have written the program itself to a temporary file.
    return "tensorflow" in sys.modules and file != getattr(sys.modules.get("__main__"), "__file__", None)


def _is_the_users(file: str) -> bool:
    if file.startswith(tuple(_claimed)) or notebook_cells.is_cell(file):
        return True
    return not (file.startswith(("<", *_LIBRARY_FOLDERS)) or _INSTALLED.search(file))


USER_FILES = _UserFiles()


def claim(path: str) -> None:
    """Count a file or folder as the user's although it is installed: it is the program that they run."""
    _claimed.append(path)
    USER_FILES.clear()


def add_source_mapper(mapper: SourceMapper) -> None:
    """Let `caller_site` see through generated files."""
    _source_mappers.append(mapper)


def is_ours(file: str) -> bool:
    """Whether a file is leaklab's. The demos lie in the package too, and are the user's when run."""
    return file.startswith(PACKAGE_FOLDER) and not USER_FILES[file]


def display_name(file: str) -> str:
    """Return the absolute path, or a name such as `Cell [3]`."""
    return notebook_cells.name_of(file) or os.path.abspath(os.path.join(_FIRST_FOLDER, file))


def user_frames(frame: Frame | None) -> Iterator[Frame]:
    """Yield the user's frames from this one outward."""
    while frame is not None and frame.f_code.co_filename != _RUNS_CELLS:
        if USER_FILES[frame.f_code.co_filename]:
            yield frame
        frame = frame.f_back


def is_importing(frame: Frame | None) -> bool:
    """Whether the user's innermost line is importing a library."""
    while frame is not None and not USER_FILES[frame.f_code.co_filename]:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False


def site_of(frame: Frame) -> Site:
    """Return the line that a frame is at. Between lines, it is the first of its function."""
    code = frame.f_code
    return _new_tuple(Site, (code.co_filename, frame.f_lineno or code.co_firstlineno))


def user_stack(frame: Frame | None, most: int = 8) -> list[Site]:
    """Return the user's lines from this frame outward."""
    return [site_of(found) for found in user_frames(frame)][:most]


def caller_site() -> Site | None:
    """Return the user's innermost line on this thread's stack, seen through generated files."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        file = code.co_filename
        if USER_FILES[file]:
            # As `site_of`, without the call: this runs for every variable and tape that is made.
            return _new_tuple(Site, (file, frame.f_lineno or code.co_firstlineno))
        if file not in USER_FILES:  # Only generated files are not kept.
            origin = _origin_in_user_code(file, frame.f_lineno)
            if origin is not None:
                return origin
        frame = frame.f_back
    return None


def _origin_in_user_code(file: str, line: int) -> Site | None:
    for mapper in _source_mappers:
        origin = mapper(file, line)
        if origin is not None and USER_FILES[origin.file]:
            return origin
    return None


def user_modules() -> dict[str, ModuleType]:
    """Return the user's loaded modules by name, `__main__` first."""
    found = {}
    # A list of thousands of pairs would bring on collections, and a full one makes a fork copy its parent's heap.
    for name, module in sys.modules.copy().items():
        if type(module) is not ModuleType:  # A lazy one imports something when it is looked at.
            continue
        file = vars(module).get("__file__")
        if name == "__main__" or (type(file) is str and file.endswith(".py") and USER_FILES[file]):
            found[name] = module
    return dict(sorted(found.items(), key=lambda item: item[0] != "__main__"))


def user_files() -> list[str]:
    """Return the files of the user's modules, and then the notebook's cells, the latest first."""
    files = [vars(module).get("__file__") for module in user_modules().values()]
    own = [file for file in files if isinstance(file, str) and USER_FILES[file]]
    cells = [file for file in list(linecache.cache) if notebook_cells.is_cell(file)]
    return own + cells[::-1]
