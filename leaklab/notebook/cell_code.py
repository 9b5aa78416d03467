"""Compiles a magic's code so that findings and tracebacks point to the cell and line that the user sees."""

from __future__ import annotations

import ast
import inspect
import linecache
import sys
import traceback
from types import CodeType
from typing import Any

from leaklab.model.errors import LeaklabError
from leaklab.watcher.cpython import user_code


class CellCode:
    """Calling it runs the code in the notebook's namespace, and gives the value of its last expression."""

    def __init__(self, shell: Any, text: str) -> None:
        self._shell = shell
        source = shell.transform_cell(text)
        blank_lines = text[: len(text) - len(text.lstrip())].count("\n")  # IPython drops them, and the user sees them.
        file, above = _placed(shell, "\n" * blank_lines + source)
        tree = shell.compile.ast_parse("\n" * (above + blank_lines) + source, filename=file)
        tree = shell.transform_ast(tree)
        self.name = "the statement" if len(tree.body) == 1 else "the cell"
        self.site = file, above + blank_lines + 1
        if compile(tree, file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT).co_flags & inspect.CO_COROUTINE:
            raise LeaklabError("a magic cannot await; put the code under `with leaklab.watch() as run:` instead")
        self._last: CodeType | None = None
        if tree.body and isinstance(last := tree.body[-1], ast.Expr) and not source.rstrip().endswith(";"):
            self._last = shell.compile(ast.Expression(last.value), file, "eval")
            tree.body.pop()
        self._body: CodeType = shell.compile(tree, file, "exec")

    def __call__(self) -> Any:
        __tracebackhide__ = True
        spaces = self._shell.user_global_ns, self._shell.user_ns
        exec(self._body, *spaces)
        return eval(self._last, *spaces) if self._last else None


def _placed(shell: Any, source: str) -> tuple[str, int]:
    """The file for this source, and how many lines stand above it there.

    IPython has turned the magic into one call in the cell's file. The source takes the place of that call.
    """
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    frame = next((frame for frame in frames if user_code.USER_FILES[frame.f_code.co_filename]), None)
    file, number = (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 1)
    lines = list(linecache.getlines(file)) if user_code.display_name(file).startswith("Cell [") else []
    call = lines[number - 1] if number <= len(lines) else ""
    if call.startswith("get_ipython().run_cell_magic('leaklab'"):
        lines, above = ["# %%leaklab\n", *(f"{line}\n" for line in source.split("\n")[:-1])], 1
    elif call.startswith("get_ipython().run_line_magic('leaklab'") and source.count("\n") == 1:
        lines[number - 1], above = source, number - 1
    else:
        return shell.compile.cache(source, user_code.cell_number(file) or shell.execution_count), 0
    linecache.cache[file] = entry = (sum(map(len, lines)), None, lines, file)
    getattr(linecache, "_ipython_cache", {})[file] = entry  # IPython 7 restores its cells from a copy.
    return file, above
