"""Runs a script, a folder or a module as `python` itself does."""

from __future__ import annotations

import builtins
import importlib.machinery
import linecache
import os
import pkgutil
import runpy
import sys
from types import CodeType, ModuleType

from leaklab.system import switches
from leaklab.watcher.cpython import installed, user_code, versions

_HUGE_STACK_WORDS = 33_000  # Just over 256 KB, so that the frame gets a block of twice that.


def run(target: str, is_module: bool, modules_of_python: set[str]) -> None:
    """Run the program as `__main__`. `sys.argv` must already hold its arguments.

    `modules_of_python` are those that were loaded before leaklab was.
    """
    main = _new_main_module()
    run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]
    path = os.path.join(os.getcwd(), target)
    if is_module:
        _put_first_on_path(os.getcwd(), modules_of_python)
        installed.claim_program(target)
        run_as_main(target)
    elif pkgutil.get_importer(path) is not None:  # A folder or a zip file.
        sys.path.insert(0, path)
        run_as_main("__main__", alter_argv=False)
    else:
        _put_first_on_path(os.path.dirname(os.path.realpath(path)), modules_of_python)
        installed.claim_script(path)
        if not versions.SCRIPT_PATH_IS_ABSOLUTE:
            path = target
            user_code.claim(path)
        exec(_load_file(path, main), vars(main))


# From 3.11 on, frames live in blocks of 16 KB, and a call that crosses into the next maps and unmaps
# that each time. leaklab's frames move that edge, which can slow a loop by a fifth. A huge frame
# gets a block with room to spare.
if switches.python_is_known():
    run.__code__ = versions.code_with(run.__code__, co_stacksize=_HUGE_STACK_WORDS)


def _new_main_module() -> ModuleType:
    main = ModuleType("__main__")
    loader = importlib.machinery.BuiltinImporter
    vars(main).update(__builtins__=builtins, __annotations__={}, __loader__=loader)
    sys.modules["__main__"] = main
    return main


def _load_file(path: str, main: ModuleType) -> CodeType | str:
    """Tell `main` which file it is, and return that file's code."""
    if path.endswith(".pyc"):
        compiled = importlib.machinery.SourcelessFileLoader("__main__", path)
        vars(main).update(__file__=path, __cached__=None, __loader__=compiled)
        return compiled.get_code("__main__") or ""
    # Read now, since a file that the watcher opens later takes a descriptor from the program.
    linecache.getlines(path)
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader)
    return compile(loader.get_data(path), path, "exec", dont_inherit=True)


def _put_first_on_path(folder: str, modules_of_python: set[str]) -> None:
    """Put the program's folder first, and forget the modules that one in it stands in for.

    A program with a `signal.py` or a `queue.py` of its own must get that, although leaklab has
    imported Python's.
    """
    if not versions.script_folder_goes_on_the_path():
        return
    sys.path.insert(0, folder)
    for name in list(sys.modules):
        if "." in name or name in modules_of_python or name == "leaklab":
            continue
        if _folder_has_another(folder, name):
            del sys.modules[name]


def _folder_has_another(folder: str, name: str) -> bool:
    """Whether the folder has a module of this name, other than the one that was loaded from a file."""
    own = importlib.machinery.PathFinder.find_spec(name, [folder])
    if own is None or not own.origin:
        return False
    loaded = getattr(sys.modules[name], "__spec__", None)
    return bool(loaded and loaded.has_location and own.origin != loaded.origin)
