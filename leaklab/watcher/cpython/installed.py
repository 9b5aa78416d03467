"""Installed packages: which of them is the user's program, and which line of any other is running."""

from __future__ import annotations

import importlib.machinery
import linecache
import os
import re
import sys
from typing import NamedTuple

from leaklab.model.site import Site
from leaklab.watcher.cpython import frames, user_code, versions
from leaklab.watcher.cpython.frame_copy import Frame

# Launchers, servers and frameworks. They only run the user's code, so none is ever the program.
_RUN_OTHER_CODE = frozenset(
    {"pytest", "_pytest", "pluggy", "unittest", "nose", "nose2", "coverage", "debugpy", "absl", "click", "fire"}
    | {"gunicorn", "uvicorn", "hypercorn", "daphne", "waitress", "celery", "streamlit", "tornado", "anyio"}
    | {"flask", "werkzeug", "fastapi", "fastapi_cli", "starlette", "django", "typer", "hydra"}
    | {"torch", "accelerate", "deepspeed", "horovod", "mpi4py", "ray"}
    | {"IPython", "ipykernel", "ipykernel_launcher", "jupyter_core", "nbconvert", "papermill"}
    | {"tensorflow", "tensorflow_core", "tensorflow_estimator", "keras", "tf_keras", "leaklab"}
)
# These stand on the stack between a line and what it calls, and have no say in it.
_PASS_CALLS_ON = frozenset({"tqdm", "rich", "wrapt", "decorator", "six", "gin"})

_IN_A_PACKAGE = re.compile(r".*[/\\](?:site|dist)-packages[/\\](?:[^/\\]+\.egg[/\\])?(\w+)")
# How pip, uv and conda end the script of an entry point, and how setuptools did.
_CALLS_AN_ENTRY_POINT = re.compile(r"(?ms)^from (\w+)[\w.]* import (\w+)$.*^\s+sys\.exit\(\2[\w.]*\(\)\)\s*\Z")
_LOADS_AN_ENTRY_POINT = re.compile(r"""load_entry_point\(['"]([\w-]+)""")


class LibraryCall(NamedTuple):
    """A line of the user's, and the line of an installed package that runs on its behalf."""

    caller: Site
    inside: Site


def package_of(file: str) -> str | None:
    """Return the name of the installed package that a file belongs to."""
    found = _IN_A_PACKAGE.match(file)
    if found is None:
        return None
    return found[1]


def is_a_librarys(file: str) -> bool:
    """Whether a file is of an installed package with logic of its own, which does not count as the user's."""
    package = package_of(file)
    if package is None or package in _RUN_OTHER_CODE or package in _PASS_CALLS_ON:
        return False
    return not user_code.USER_FILES[file]


def is_installed(file: str) -> bool:
    """Sorts the user's own files before those of a package that counts as theirs, which may be a launcher."""
    return package_of(file) is not None


def library_call(top: Frame | None) -> LibraryCall | None:
    """Return the user's innermost line on a stack with the innermost line of a library that it runs, if it runs one."""
    inside = None
    for frame in frames.outward(top):
        file = frame.f_code.co_filename
        if user_code.USER_FILES[file]:
            if inside is None:
                return None
            return LibraryCall(user_code.site_of(frame), inside)
        if inside is None and is_a_librarys(file):
            inside = user_code.site_of(frame)
    return None


def file_of_a_library(module: object) -> str | None:
    """Return the source file of the module of this name, if it is a library's."""
    if type(module) is not str or type(sys.modules.get(module)) is not type(sys):
        return None
    file = vars(sys.modules[module]).get("__file__")
    if type(file) is str and file.endswith(".py") and is_a_librarys(file):
        return file
    return None


def claim_script(path: str) -> None:
    """Count a script as the user's own code. For that of an entry point, the package that it starts counts."""
    package = None
    if not path.endswith(".py") or path.endswith("-script.py"):
        package = _package_started_by("".join(linecache.getlines(path)))
    if package is None:
        user_code.claim(path)
    else:
        claim_program(package)


def claim_program(module: str) -> None:
    """Count an installed program as the user's own code, unless it only runs theirs."""
    package = module.partition(".")[0]
    spec = importlib.machinery.PathFinder.find_spec(package)
    if spec is not None and package not in _RUN_OTHER_CODE and not versions.is_standard_module(package, spec.origin):
        _claim(spec)


def claim_imported(module: str) -> None:
    """Count a package or module that has been imported as the user's own code."""
    spec = vars(sys.modules[module]).get("__spec__")
    if spec is not None:
        _claim(spec)


def _claim(spec: importlib.machinery.ModuleSpec) -> None:
    for folder in spec.submodule_search_locations or ():
        user_code.claim(folder + os.sep)
    user_code.claim(spec.origin or os.devnull)


def _package_started_by(script: str) -> str | None:
    found = _CALLS_AN_ENTRY_POINT.search(script) or _LOADS_AN_ENTRY_POINT.search(script)
    if found is None:
        return None
    return found[1].replace("-", "_")
