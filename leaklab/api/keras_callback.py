"""`leaklab.keras_callback()`, for Keras 3 and Keras 2."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
import warnings
from typing import Any

from leaklab.api.run import Run, checked_total, limit_in_bytes
from leaklab.api.watched_call import WatchedCall
from leaklab.api.watching import check_writable, new_session
from leaklab.model.errors import LeaklabError
from leaklab.recording.reader import read_header
from leaklab.recording.records import Header
from leaklab.watcher.session.session import Session
from leaklab.watcher.tensorflow import callbacks


def keras_callback(
    path: str | os.PathLike[str] | None = None,
    *,
    limit: int | str | None = None,
    total_steps: int | None = None,
    quiet: bool = False,
) -> Any:
    """Return a callback that records each `fit` that it is given to, and prints the diagnosis unless `quiet`.

    Its `run` is that of the latest fit. `path` keeps the recording.
    `limit` is the memory to forecast against, and `total_steps` the length of the real job.
    """
    if path is not None:
        check_writable(path)
    limit = limit_in_bytes(limit)
    total_steps = checked_total(total_steps)

    class LeaklabCallback(callbacks.base_class(_keras())):  # type: ignore[misc]
        run: Run | None = None
        _fit: WatchedCall | None = None
        _header: Header | None = None  # That of its latest recording at `path`.

        def on_train_begin(self, logs: Any = None) -> None:
            if self._fit is not None:  # Keras never said that the fit before had ended.
                self._fit.raised()
            try:
                session, run = new_session(path, limit=limit, total_steps=total_steps)
                _remove_if_own(session.path, self._header)
                when_over = None
                if not quiet:
                    when_over = functools.partial(_print_diagnosis, run)
                self._fit = WatchedCall(session, *callbacks.caller_of(sys._getframe()), when_over)
                self.run = run
                self._header = _header_at(session.path)
            except (LeaklabError, OSError) as error:  # Not worth a training run.
                self._fit = None
                self.run = None
                warnings.warn(f"leaklab does not record this fit: {error}", RuntimeWarning, stacklevel=1)

        def on_train_end(self, logs: Any = None) -> None:
            fit = self._fit
            self._fit = None
            if fit is not None:
                fit.returned()

        def __reduce__(self) -> tuple[Any, ...]:
            """Make a copy that has recorded nothing. Tuners copy their callbacks for each trial."""
            return functools.partial(keras_callback, path, limit=limit, total_steps=total_steps, quiet=quiet), ()

    return LeaklabCallback()


def _header_at(path: str) -> Header | None:
    with contextlib.suppress(LeaklabError, OSError):
        return read_header(path)
    return None


def _remove_if_own(path: str, header: Header | None) -> None:
    """Delete the recording of this callback's previous fit, since a loop of fits would leave a file for each.

    Inside another watch no recording follows, so the last one stays.
    """
    is_watched = Session.active is not None and Session.active.options.mode != "run"
    if header is not None and not is_watched and _header_at(path) == header:
        os.unlink(os.path.realpath(path))


def _keras() -> Any:
    """Return Keras 2 if the program uses it. Keras 3 takes the callbacks of Keras 2, but not the other way round."""
    try:
        return sys.modules.get("tf_keras") or importlib.import_module("tensorflow").keras
    except ImportError as error:
        raise LeaklabError(f"keras_callback needs TensorFlow: {error}") from None


def _print_diagnosis(run: Run) -> None:
    try:
        text = str(run)
    except LeaklabError as error:
        text = f"no diagnosis: {error}"
    print(f"leaklab: {text}", file=sys.stderr)
