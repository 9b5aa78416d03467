"""Decides what is the user's own code, and finds its lines on the stack."""

from __future__ import annotations

import linecache
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

import leaklab
from leaklab.watcher.tensorflow import autograph

if TYPE_CHECKING:
    from leaklab.watcher.cpython.frames import Frame

Site = tuple[str, int]

PACKAGE_FOLDER = os.path.dirname(os.path.abspath(leaklab.__file__)) + os.sep

IMPORTED_FROM = os.path.dirname(PACKAGE_FOLDER.rstrip(os.sep))  # For the path of a Python that leaklab starts.
_LIBRARY_FOLDERS = (PACKAGE_FOLDER, os.path.dirname(os.__file__) + os.sep, sysconfig.get_path("scripts") + os.sep)
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")
_CELL = re.compile(r"<ipython-input-(\d+)-|[/\\]ipykernel_\d+[/\\]\d+\.py$|[/\\]ipython-input-[\d-]+\.py$")

# Above it there is only the call that IPython made of a magic's line.
_RUNS_CELLS = os.path.join(PACKAGE_FOLDER, "notebook", "magics.py")

_claimed: list[str] = []


class _UserFiles(dict[str, bool]):
    def __missing__(self, file: str) -> bool:
        if autograph.is_generated(file):
            return False  # Not kept: each converted function has a file name of its own.
        foreign = file.startswith(("<", *_LIBRARY_FOLDERS)) or _INSTALLED.search(file)
        if len(self) > 20_000:
            self.clear()
        self[file] = verdict = file.startswith(tuple(_claimed)) or bool(_CELL.search(file)) or not foreign
        return verdict


USER_FILES = _UserFiles()


def claim(path: str) -> None:
    """Count a file or folder as the user's although it is installed: it is the program that they run."""
    _claimed.append(path)
    USER_FILES.clear()


def is_ours(file: str) -> bool:
    """The demos lie in the package too, and are the user's when they are run."""
    return file.startswith(PACKAGE_FOLDER) and not USER_FILES[file]


def user_frames(frame: Frame | None) -> Iterator[Frame]:
    """Innermost first."""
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
    return frame.f_code.co_filename, frame.f_lineno or frame.f_code.co_firstlineno


def user_stack(frame: Frame | None, most: int = 8) -> list[Site]:
    return [site_of(found) for found in user_frames(frame)][:most]


def caller_site() -> Site | None:
    """The innermost line of the user's on this thread's stack, seen through AutoGraph's generated files."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if USER_FILES[file]:
            return site_of(frame)
        origin = autograph.origin(file, frame.f_lineno) if autograph.is_generated(file) else None
        if origin and USER_FILES[origin[0]]:
            return origin
        frame = frame.f_back
    return None


def user_modules() -> dict[str, ModuleType]:
    found = {}
    for name, module in list(sys.modules.items()):
        if type(module) is ModuleType:  # Lazy modules import something when they are asked for an attribute.
            file = vars(module).get("__file__")
            if name == "__main__" or (type(file) is str and file.endswith(".py") and USER_FILES[file]):
                found[name] = module
    return dict(sorted(found.items(), key=lambda item: item[0] != "__main__"))


def user_files() -> list[str]:
    files = [vars(module).get("__file__") for module in user_modules().values()]
    cells = [file for file in list(linecache.cache) if _CELL.search(file)]
    return [file for file in files if isinstance(file, str) and USER_FILES[file]] + cells[::-1]


def notebook_shell() -> object | None:
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython is not None and hasattr(ipython, "get_ipython") else None


def display_name(file: str) -> str:
    """The absolute path, or `Cell [3]`."""
    cell = _CELL.search(file)
    if not cell:
        return os.path.abspath(file)
    return f"Cell [{cell_number(file) or cell[1] or '?' + file[-7:-3]}]"


def cell_number(file: str) -> int | None:
    """IPython 7 keeps no table of its cells' files, but its history gives the same names again."""
    shell: Any = notebook_shell()
    if shell is None or hasattr(shell.compile, "_filename_map"):
        return shell and shell.compile._filename_map.get(file)
    inputs = zip(shell.history_manager.input_hist_raw, shell.history_manager.input_hist_parsed, strict=False)
    for number, (raw, parsed) in reversed(list(enumerate(inputs))):
        if any(shell.compile.get_code_name(raw + "\n" * dropped, parsed, number) == file for dropped in range(4)):
            return number
    return None
