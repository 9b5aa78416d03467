"""Runs a script, a folder or a module as `python` itself does."""

from __future__ import annotations

import builtins
import importlib.machinery
import linecache
import os
import pkgutil
import runpy
import sys
from types import ModuleType, TracebackType

from leaklab.system import switches
from leaklab.watcher.cpython import user_code


def run(target: str, is_module: bool, modules_of_python: set[str]) -> None:
    """`sys.argv` must already hold the program's arguments."""
    main = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={}, __loader__=importlib.machinery.BuiltinImporter)
    sys.modules["__main__"] = main
    run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]
    path = os.path.join(os.getcwd(), target)
    if is_module:
        _put_first_on_path(os.getcwd(), modules_of_python)
        _claim_package(target)
        run_as_main(target)
    elif pkgutil.get_importer(path) is not None:  # A folder or a zip file.
        sys.path.insert(0, path)
        run_as_main("__main__", alter_argv=False)
    else:
        _put_first_on_path(os.path.dirname(os.path.realpath(path)), modules_of_python)
        user_code.claim(path)
        if path.endswith(".pyc"):
            compiled = importlib.machinery.SourcelessFileLoader("__main__", path)
            vars(main).update(__file__=path, __cached__=None, __loader__=compiled)
            exec(compiled.get_code("__main__") or "", vars(main))
            return
        linecache.getlines(path)  # Now, since a file that the watcher opens takes a descriptor from the program.
        loader = importlib.machinery.SourceFileLoader("__main__", path)
        vars(main).update(__file__=path, __cached__=None, __loader__=loader)
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))


# From 3.11 on, frames live in blocks of 16 KB, and a call that crosses into the next maps and unmaps that each time.
# leaklab's frames move that edge, which can slow a loop by a fifth. A huge frame gets a block with room to spare.
if switches.python_is_known():
    run.__code__ = run.__code__.replace(co_stacksize=33_000)


def _put_first_on_path(folder: str, modules_of_python: set[str]) -> None:
    """A program with a `signal.py` or a `queue.py` of its own must get that, although leaklab has imported Python's."""
    if getattr(sys.flags, "safe_path", False) or sys.flags.isolated:
        return
    sys.path.insert(0, folder)
    for name in [name for name in sys.modules if "." not in name and name not in modules_of_python]:
        own = importlib.machinery.PathFinder.find_spec(name, [folder])
        loaded = getattr(sys.modules[name], "__spec__", None)
        if own and own.origin and loaded and loaded.has_location and own.origin != loaded.origin and name != "leaklab":
            del sys.modules[name]


def _claim_package(module: str) -> None:
    """An installed program is the user's own code, unless it only runs theirs."""
    package = module.partition(".")[0]
    spec = importlib.machinery.PathFinder.find_spec(package)
    if spec and package not in ("pytest", "unittest", "tensorflow", "keras") and package not in sys.stdlib_module_names:
        for place in spec.submodule_search_locations or ():
            user_code.claim(place + os.sep)
        user_code.claim(spec.origin or os.devnull)


def without_leaklab(error: BaseException) -> None:
    """Take leaklab's frames out of the tracebacks of an error and of those that led to it."""
    waiting: list[BaseException | None] = [error]
    seen = set()
    while waiting:
        current = waiting.pop()
        if current is not None and id(current) not in seen:
            seen.add(id(current))
            current.__traceback__ = _filtered(current.__traceback__)
            waiting += [current.__cause__, current.__context__]


def _filtered(trace: TracebackType | None) -> TracebackType | None:
    kept = []
    while trace is not None:
        file = trace.tb_frame.f_code.co_filename
        if not user_code.is_ours(file):
            kept.append(trace)
        trace = trace.tb_next
    if kept and kept[0].tb_frame.f_back is None and kept[0].tb_frame.f_code.co_filename == "<string>":
        del kept[0]  # The `python -c` that started leaklab.
    rebuilt = None
    for entry in reversed(kept):
        rebuilt = TracebackType(rebuilt, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return rebuilt
