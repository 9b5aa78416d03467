"""Notices a fork after TensorFlow has started. The child has its pools and locks, but none of their threads."""

from __future__ import annotations

import contextlib
import os
from typing import NamedTuple

from leaklab.model.site import Site
from leaklab.watcher.cpython import user_code
from leaklab.watcher.tensorflow import objects


class LateFork(NamedTuple):
    parent: int  # The pid of the process that had started TensorFlow.
    site: Site | None  # None if a library forked on a thread of its own.


_latest: LateFork | None = None  # A child inherits it.


def of_this_process() -> LateFork | None:
    """Return the late fork that this process comes from, if it does."""
    if _latest is None or _latest.parent == os.getpid():
        return None
    return _latest


def _before_a_fork() -> None:
    global _latest
    with contextlib.suppress(Exception):  # Python would print it among the program's output.
        if of_this_process() is None and objects.context() is not None:
            _latest = LateFork(os.getpid(), user_code.caller_site())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_a_fork)
