"""`leaklab.watch()`."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

from leaklab.api.run import Run, checked_total
from leaklab.model.errors import LeaklabError
from leaklab.recording import names
from leaklab.recording.records import Mode
from leaklab.report import saving
from leaklab.watcher.session.options import Options
from leaklab.watcher.session.session import Session


class _SessionOfRun(Session):
    """A session that tells its run where the recording is written anew, if that is deleted meanwhile."""

    def __init__(self, run: Run, mode: Mode, total_steps: int | None) -> None:
        super().__init__(run.path, Options(mode, total_steps=total_steps))
        self._its_run = weakref.ref(run)

    def start(self) -> None:
        super().start()
        self.writer.on_restored = functools.partial(_point_run_at, self._its_run)


def _point_run_at(reference: weakref.ref[Run], path: str) -> None:
    run = reference()
    if run is not None and os.path.realpath(run.path) != path:
        run.path = Path(path)


def new_session(
    path: str | os.PathLike[str] | None = None,
    mode: Mode = "watch",
    limit: int | str | None = None,
    total_steps: int | None = None,
) -> tuple[Session, Run]:
    """Return an unstarted session and its run.

    Without a path, the recording is a temporary file that goes with the run.
    """
    total_steps = checked_total(total_steps)
    if path is not None:
        check_writable(path)
        run = Run(path, limit)
    else:
        descriptor, name = tempfile.mkstemp(prefix="leaklab-", suffix=".leaklab")
        os.close(descriptor)
        run = Run(name, limit)
        weakref.finalize(run, _remove_temporary, name, os.getpid())
    return _SessionOfRun(run, mode, total_steps), run


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise a LeaklabError if no recording can go there. An earlier one is no obstacle, since it is moved aside."""
    name = os.fspath(path)
    if name == os.devnull:
        return
    if not os.access(os.path.dirname(os.path.abspath(name)), os.W_OK) or os.path.isdir(name):
        raise LeaklabError(f"cannot write a recording to {name}")
    if not os.path.exists(name):
        return
    if not os.path.isfile(name) or saving.is_stream(name):
        raise LeaklabError(f"cannot write a recording to {name}: it is not a plain file")
    if not os.access(name, os.R_OK | os.W_OK):
        raise LeaklabError(f"cannot write a recording to {name}: permission denied")
    if os.path.getsize(name) and not names.is_recording(name):
        raise LeaklabError(f"cannot write a recording to {name}: it exists, and is not a leaklab recording")


def _remove_temporary(path: str, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # A forked child must leave the file to its parent.
        with contextlib.suppress(OSError):
            os.unlink(path)


@contextlib.contextmanager
def watch(
    path: str | os.PathLike[str] | None = None, *, limit: int | str | None = None, total_steps: int | None = None
) -> Iterator[Run]:
    """Watch the block, and yield its run. `path` keeps the recording.

    `limit` is the memory to forecast against, and `total_steps` the length of the real job.
    """
    session, run = new_session(path, limit=limit, total_steps=total_steps)
    session.start()
    try:
        yield run
    except BaseException as error:
        session.stop("exception", type(error).__name__)
        raise
    finally:
        session.stop()
