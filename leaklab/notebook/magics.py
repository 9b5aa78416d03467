"""`%leaklab` and `%%leaklab`."""

from __future__ import annotations

import argparse
import re
import threading
import time
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand
from IPython.display import display

import leaklab
from leaklab.api.run import Run
from leaklab.api.watching import new_session
from leaklab.model.errors import LeaklabError
from leaklab.notebook import kernel, retained_outputs
from leaklab.notebook.cell_code import CellCode
from leaklab.notebook.live_chart import LiveChart
from leaklab.watcher.probes import datasets
from leaklab.watcher.session.session import Session

# Unless told how many, a statement is repeated this often, or the fewest times if the seconds are over first.
_STEPS, _FEWEST_STEPS, _SECONDS = 100, 20, 15

_WORD = re.compile(r"""\s*((?:"[^"]*"|'[^']*'|[^\s"'])+)""")
_FLAGS = ("--lab", "-h", "--help")

HELP = """Find what holds the memory.

%%leaklab                  watch this cell; its steps are found by themselves
%leaklab STATEMENT         repeat the statement as the step
%leaklab --lab STATEMENT   step through it by hand; also %%leaklab --lab
%leaklab --explain LOG     read the log of a job that died

-n, --steps N     repeat the statement, or the whole cell, N times
--as NAME         keep the run, or the Lab, under this name
-o FILE           keep the recording, for `leaklab report` and `leaklab compare`
--limit SIZE      forecast against this much memory, such as 84GB
--stall-after S   seconds without a step that count as a stall
--on-stall stop   end the cell at a stall, and let the notebook go on
"""


def register(shell: Any) -> None:
    @no_var_expand
    def magic(line: str, cell: str | None = None) -> Any:
        __tracebackhide__ = True
        try:
            return _act(shell, line, cell)
        except LeaklabError as error:
            raise UsageError(str(error)) from None

    magic.__doc__ = HELP
    shell.register_magic_function(magic, "line_cell", "leaklab")
    datasets.remember_lines()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LeaklabError(f"{message}; see %leaklab --help")


def _act(shell: Any, line: str, cell: str | None) -> Any:
    __tracebackhide__ = True
    options, statement = _parse(line)
    if options.explain:
        return display(leaklab.explain(options.explain))
    if options.help or not (statement or cell):
        return print(HELP, end="")
    if statement and cell is not None:
        raise LeaklabError(f"%%leaklab takes only options on its line; put {statement!r} on the next")
    code = CellCode(shell, cell or statement)
    if options.lab:
        return _open_lab(shell, code, options)
    return _watch(shell, code, options, repeated=cell is None or bool(options.steps))


def _parse(line: str) -> tuple[argparse.Namespace, str]:
    """The options come first, and the rest of the line is the statement, exactly as it was typed."""
    words: list[str] = []
    position, wants_value = 0, False
    while (match := _WORD.match(line, position)) and (wants_value or re.match(r"--[a-z]|-[hno]($|\d)", match[1])):
        words.append(re.sub(r""""([^"]*)"|'([^']*)'""", r"\1\2", match[1]))
        wants_value = not wants_value and bool(re.fullmatch(r"--?[a-z-]+", match[1])) and match[1] not in _FLAGS
        position = match.end()
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("--lab", action="store_true")
    parser.add_argument("--explain")
    parser.add_argument("-n", "--steps", type=int)
    parser.add_argument("--as", dest="name")
    parser.add_argument("-o", dest="path")
    parser.add_argument("--limit")
    parser.add_argument("--stall-after", type=float)
    parser.add_argument("--on-stall", choices=("report", "stop"))
    options = parser.parse_args(words)
    if options.steps is not None and options.steps < 1:
        parser.error("--steps takes a number from 1 up")
    if options.stall_after is not None and not options.stall_after > 0:
        parser.error("--stall-after takes a number of seconds above 0")
    if options.name is not None and not options.name.isidentifier():
        parser.error(f"--as takes the name of a variable, and {options.name!r} is none")
    if options.lab and (options.path or options.stall_after or options.on_stall):
        parser.error("--lab does not go with -o, --stall-after or --on-stall")
    return options, line[position:].strip()


def _open_lab(shell: Any, code: CellCode, options: argparse.Namespace) -> None:
    lab = leaklab.Lab(code, limit=options.limit)
    _keep(shell, options, lab)
    display(lab)
    if options.steps:
        lab.run(options.steps)


def _watch(shell: Any, code: CellCode, options: argparse.Namespace, repeated: bool) -> Any:
    __tracebackhide__ = True
    session, run = new_session(options.path, "watch", options.limit)
    session.options.stall_after = options.stall_after
    stalled = threading.Event()
    if options.on_stall == "stop":
        session.options.on_stall = lambda is_outside: _stop_cell(stalled, is_outside)
    session.start()
    chart = None
    try:
        chart = LiveChart(run)
        value = None
        if repeated:
            _repeat(session, code, options.steps)
        else:
            value = code()
        retained_outputs.record(session.recorder)
        return value
    except BaseException as error:
        if stalled.is_set() and isinstance(error, KeyboardInterrupt):
            return session.stop("stopped", "it had stalled")
        session.stop("exception", type(error).__name__)
        raise
    finally:
        session.stop()
        _keep(shell, options, run)
        if chart:
            chart.finish()


def _stop_cell(stalled: threading.Event, may_be_idle: bool) -> None:
    if not may_be_idle:
        stalled.set()
        kernel.interrupt()


def _repeat(session: Session, code: CellCode, steps: int | None) -> None:
    __tracebackhide__ = True
    session.name_steps(code.name, code.site)
    until = time.monotonic() + _SECONDS
    for count in range(1, (steps or _STEPS) + 1):
        code()
        session.mark_step()
        if not steps and count >= _FEWEST_STEPS and time.monotonic() > until:
            break


def _keep(shell: Any, options: argparse.Namespace, run: Run | leaklab.Lab) -> None:
    """Only on request: as the cell's value, each run would stay in `Out`."""
    if options.name:
        shell.user_ns[options.name] = run
