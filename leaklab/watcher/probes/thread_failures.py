"""What a thread's code and its error tell about a stall that its end may cause."""

from __future__ import annotations

import os
from pathlib import PosixPath, WindowsPath
from types import CodeType

from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frame_locals, user_code
from leaklab.watcher.cpython.frames import Frame

_METHODS_THAT_HAND_OVER = {"put", "put_nowait", "send", "set", "notify", "notify_all", "acquire", "release"}
_PATH_TYPES = (str, PosixPath, WindowsPath)  # A subclass could run the program's code.
_LONGEST_ERROR = 300  # Characters.
_LONGEST_PATH = 300  # Characters. A longer text is data.
_MOST_PATHS_TRIED = 30  # In one frame. Each costs a system call.
_MOST_FILES = 3


def with_failure(recorder: Recorder, thread: records.EndedThread, error: BaseException) -> records.EndedThread:
    """Fill in how a thread failed, from the user's frames in its error's traceback, and return it."""
    thread.error = ": ".join(filter(None, [type(error).__name__, _message_of(error)]))[:_LONGEST_ERROR]
    files: list[str] = []
    feeds = False
    traceback = error.__traceback__
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if user_code.USER_FILES[code.co_filename]:
            thread.raised = recorder.site((code.co_filename, traceback.tb_lineno))
            files = files_named_in(traceback.tb_frame) or files
            feeds = feeds or may_feed(code)
        traceback = traceback.tb_next
    thread.files = files
    thread.feeds = feeds
    return thread


def _message_of(error: BaseException) -> str:
    """Return an error's text without running any of the program's code."""
    if type(error).__module__ == "builtins" and all(type(part) in (str, int) for part in error.args):
        return str(error)
    texts = [vars(error).get("_message"), *error.args]  # The first is where TensorFlow keeps it.
    return next((text for text in texts if type(text) is str), "")


def may_feed(code: CodeType) -> bool:
    """Tell whether a function calls something that another thread could be waiting for."""
    if not _METHODS_THAT_HAND_OVER.isdisjoint(code.co_names):
        return True
    names = (*code.co_names, *code.co_varnames, *code.co_freevars)
    return any("enqueue" in name for name in names)


def files_named_in(frame: Frame) -> list[str]:
    """Return the existing files that a frame's variables name: most likely the input that it was reading."""
    texts = [str(value) for value in frame_locals.locals_of(frame).values() if type(value) in _PATH_TYPES]
    files = [text for text in texts[:_MOST_PATHS_TRIED] if len(text) < _LONGEST_PATH and os.path.isfile(text)]
    return files[:_MOST_FILES]
