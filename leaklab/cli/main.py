"""The command line: arguments in, one command out. Commands are imported only when they run."""

from __future__ import annotations

import argparse
import errno
import importlib
import math
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import leaklab
from leaklab.model.errors import LeaklabError
from leaklab.model.safe_text import printable
from leaklab.model.units import parse_size
from leaklab.system.switches import SWITCHES

_FAILURES = ("leak", "spike", "stall", "inconclusive", "over-limit")
_NO_MEMORY = "there is not enough memory for the diagnosis; raise the limit, or run leaklab on another machine"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LeaklabError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        options = _parser().parse_args(arguments)
        module, _, function = options.command.partition(":")
        status: int = getattr(importlib.import_module(f"leaklab.{module}"), function)(options)
        if sys.stdout is not None:  # It is None when the shell has closed it.
            sys.stdout.flush()
        return status
    except LeaklabError as error:
        complaint = str(error)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `leaklab report run.leaklab | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except RecursionError:
        complaint = "the input holds a record that is nested too deeply to be understood"
    except (MemoryError, ImportError, OSError) as error:
        if not _is_lack_of_memory(error):
            raise
        complaint = _NO_MEMORY
    # Only here has the error let go of all that was read.
    print(f"leaklab: {printable(complaint)}", file=sys.stderr)
    return 2


def _is_lack_of_memory(error: Exception) -> bool:
    """Under `ulimit -v`, it may be a library that finds no room."""
    if isinstance(error, ImportError):
        return "failed to map segment" in str(error)
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


def _parser() -> _Parser:
    parser = _Parser(prog="leaklab", description=leaklab.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"leaklab {leaklab.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, home: str, text: str, **settings: Any) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=text, allow_abbrev=False, **settings)
        added.set_defaults(command=home)
        return added

    usage = "leaklab run [OPTIONS] SCRIPT [ARGS…]\n       leaklab run [OPTIONS] -m MODULE [ARGS…]"
    run = command("run", "cli.run:run", "run a program as python would, and diagnose it", usage=usage)
    run.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as `python -m` does")
    run.add_argument("script", nargs=argparse.REMAINDER, help="the script and its own arguments")
    _add_running(run)

    report = command(
        "report", "cli.read:report", "diagnose a finished, live or killed run; several for several workers"
    )
    report.add_argument("recordings", nargs="+", metavar="RUN.leaklab", help="a recording, or an mprof .dat file")
    _add_outputs(report)

    compare = command("compare", "cli.read:compare", "say whether a change fixed the trouble")
    compare.add_argument("before", metavar="BEFORE.leaklab")
    compare.add_argument("after", metavar="AFTER.leaklab")
    _add_outputs(compare)

    explain = command("explain", "cli.read:explain", "say what memory trouble the log of a job shows")
    explain.add_argument("log", metavar="LOG", help="a text file, gzipped or not, or - for standard input")
    _add_outputs(explain, of_a_run=False)

    attach = command(
        "attach", "supervisor.attachment:attach", "watch a running process from outside, until it ends or Ctrl-C"
    )
    attach.add_argument("pid", type=_positive(int), metavar="PID")
    attach.add_argument("--duration", type=_positive(float), metavar="S", help="stop watching after S seconds")
    _add_recording(attach)
    _add_outputs(attach)

    demo = command("demo", "cli.run:demo", "run and diagnose a bundled reproduction")
    demo.add_argument("name", nargs="?", default="retrace", metavar="NAME", help="default: retrace")
    demo.add_argument("--list", action="store_true", help="list the reproductions")
    demo.add_argument("--fixed", action="store_true", help="run it with its fix applied")
    _add_running(demo)

    doctor = command("doctor", "cli.doctor.command:doctor", "say what can be measured in this environment")
    doctor.add_argument("--json", metavar="FILE", help="write the same as JSON")
    return parser


def _add_recording(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", dest="output", metavar="RUN.leaklab", help="where to record (default: a new file in the working folder)")
    add("--stall-after", type=_positive(float), metavar="S", help="seconds without a step that count as a stall")


def _add_running(parser: argparse.ArgumentParser) -> None:
    _add_recording(parser)
    add = parser.add_argument
    add("--steps", type=_positive(int), metavar="N", help="stop the program after N steps and diagnose")
    add("--on-stall", choices=("report", "stop"), help="what to do about a stall (default: report)")
    add("--allocator-stats", action="store_true", help="switch TensorFlow's CPU allocator to one that keeps statistics")
    add("--safe", action="store_true", help="only what cannot disturb the job: no tracing, C++ calls or experiments")
    probes = f"switch a probe off; may be repeated. One of: {', '.join(SWITCHES)}"
    add("--without", action="append", default=[], metavar="PROBE", help=probes)
    _add_outputs(parser)


def _add_outputs(parser: argparse.ArgumentParser, of_a_run: bool = True) -> None:
    add = parser.add_argument
    add("--json", metavar="FILE", help="write the result as JSON")
    add("--html", metavar="FILE", help="write a self-contained report")
    add("--redact", action="store_true", help="keep only sizes, line numbers and the names in your code")
    if of_a_run:
        add("--limit", type=parse_size, metavar="SIZE", help="forecast against this much memory, such as 84GB")
        text = f"exit 3 on any of: {', '.join(_FAILURES)}"
        add("--fail-on", type=_failures, action="extend", default=[], metavar="LIST", help=text)


def _positive(convert: Callable[[str], float]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if 0 < (value := convert(text)) < math.inf:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not a {'whole ' * (convert is int)}number above zero")

    return parse


def _failures(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in _FAILURES:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(_FAILURES)}")
    return names
