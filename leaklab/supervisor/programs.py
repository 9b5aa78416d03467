"""Tells what the words after `leaklab run` name: a script, a program of another Python, or any other command."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence

from leaklab.model.errors import LeaklabError
from leaklab.supervisor import interpreters
from leaklab.supervisor.options import Program

_PYTHON_SUFFIXES = (".py", ".pyw", ".pyc", ".pyz", ".zip", ".ipynb")
_SHELL_SUFFIXES = (".sh", ".bash", ".zsh")
_EXECUTABLE_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90")  # Linux, macOS and Windows.
_LONGEST_FIRST_LINE = 512


def program_of(words: Sequence[str]) -> Program:
    """Return what is to be run. What Python could run from the working folder goes before a command of that name."""
    name, *arguments = words
    if name.endswith(_PYTHON_SUFFIXES) and os.path.exists(name):
        return _script(name, arguments)
    if os.path.isfile(name) and not _is_a_program_of_its_own(name):
        return _script(name, arguments)
    if os.path.isfile(name):
        return _command(_runnable(name), words)
    found = shutil.which(name)
    is_only_a_folder = os.path.isdir(name) and not os.path.exists(os.path.join(name, "__main__.py"))
    if found and (is_only_a_folder or not os.path.exists(name)):
        return _command(found, words)
    if os.path.exists(name):
        return _script(name, arguments)
    if name.endswith(_PYTHON_SUFFIXES) or os.path.dirname(name):
        raise LeaklabError(f"cannot open {name}: no such file")
    raise LeaklabError(f"cannot open {name}: no such file, and no such command")


def _script(path: str, arguments: Sequence[str]) -> Program:
    if not os.access(path, os.R_OK):
        raise LeaklabError(f"cannot open {path}: permission denied")
    if path.endswith(".ipynb"):
        raise LeaklabError(f"{path} is a notebook; open it, and use %load_ext leaklab and %%leaklab there")
    return Program(path, tuple(arguments))


def _is_a_program_of_its_own(path: str) -> bool:
    """Whether a file is no script for leaklab's Python. A console script lies beside the Python that it names."""
    if path.endswith(_SHELL_SUFFIXES) or interpreters.is_python(path):
        return True
    if _first_line(path).startswith(_EXECUTABLE_STARTS):
        return True
    shebang = _shebang(path)
    if not shebang:
        return False
    if not any(map(interpreters.is_python, shebang)):
        return True
    folder = os.path.dirname(shebang[0])
    return bool(folder) and os.path.realpath(folder) == os.path.dirname(os.path.realpath(path))


def _runnable(path: str) -> str:
    """Return the path by which a file is run, and not sought along PATH."""
    if not os.access(path, os.X_OK):
        raise LeaklabError(f"cannot run {path}: it is not executable; name its interpreter, as in `bash {path}`")
    if os.path.dirname(path):
        return path
    return os.path.join(os.curdir, path)


def _command(path: str, words: Sequence[str]) -> Program:
    """Have the launcher start a Python's program where it can, since that is watched from its first line."""
    name, *arguments = words
    if os.path.isfile(name):
        name = path
    as_typed = Program(name, tuple(arguments), is_command=True)
    python, python_words = name, arguments
    if not interpreters.is_python(path):
        shebang = _shebang(path)
        if not shebang or not interpreters.is_python(shebang[0]):
            return as_typed
        python, python_words = shebang[0], [*shebang[1:], path, *arguments]
    flags, rest = interpreters.split(python_words)
    is_module = rest[:1] == ["-m"]
    if is_module:
        rest = rest[1:]
    is_understood = bool(rest) and not rest[0].startswith("-") and (is_module or os.access(rest[0], os.R_OK))
    if not is_understood or not interpreters.can_run_the_launcher(python):
        return as_typed
    return Program(rest[0], tuple(rest[1:]), is_module, python=(python, *flags))


def _shebang(path: str) -> list[str]:
    """Return the interpreter and its arguments, without an `env` that only looks it up."""
    line = _first_line(path)
    if not line.startswith(b"#!"):
        return []
    words = os.fsdecode(line[2:]).split()
    if len(words) == 2 and os.path.basename(words[0]) == "env":
        return words[1:]
    return words


def _first_line(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.readline(_LONGEST_FIRST_LINE)
    except OSError:
        return b""
