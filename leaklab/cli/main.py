"""Runs one command, and turns what goes wrong into one line and an exit status."""

from __future__ import annotations

import errno
import importlib
import os
import sys
from collections.abc import Sequence

from leaklab.cli.parser import new_parser
from leaklab.model.errors import LeaklabError
from leaklab.model.safe_text import printable

# Exit statuses. The last two are those that a shell gives for SIGINT and SIGPIPE.
_REFUSED = 2
_INTERRUPTED = 130
_PIPE_CLOSED = 141

_NO_MEMORY = "there is not enough memory for the diagnosis; raise the limit, or run leaklab on another machine"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that the words name, by default those of this process. Return its exit status."""
    if argv is None:
        argv = sys.argv[1:]
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        return _run_command(argv)
    except LeaklabError as error:
        complaint = str(error)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # As in `leaklab report run.leaklab | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except RecursionError:
        complaint = "the input holds a record that is nested too deeply to be understood"
    except (MemoryError, ImportError, OSError) as error:
        if not _is_lack_of_memory(error):
            raise
        complaint = _NO_MEMORY
    # Only here has the error let go of all that was read.
    print(f"leaklab: {printable(complaint)}", file=sys.stderr)
    return _REFUSED


def _run_command(words: Sequence[str]) -> int:
    """Import the one command that is wanted, so that none pays for another's imports, and run it."""
    arguments = new_parser().parse_args(list(words))
    command = importlib.import_module(f"leaklab.cli.{arguments.command_module}")
    status: int = command.execute(arguments)
    if sys.stdout is not None:  # It is None when the shell has closed it.
        sys.stdout.flush()
    return status


def _is_lack_of_memory(error: Exception) -> bool:
    """Whether memory ran out. Under `ulimit -v`, it may be a library that finds no room."""
    if isinstance(error, ImportError):
        return "failed to map segment" in str(error)
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError)
