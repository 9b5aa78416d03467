"""The file that memray writes, and the process that reads it.

Neither file has a name, so nothing is left behind however the job ends. The reader is no child of the job's: the
program cannot wait for it by mistake, and its memory is not counted.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys

from leaklab.recording.open_file import OpenFile
from leaklab.recording.records import Json
from leaklab.watcher.cpython import user_code

LONGEST_READING_SECONDS = 90  # The reader ends by itself, since nobody else may be left to end it.
SHELL = "/bin/sh"
# The shell ends at once, and leaves the reader an orphan. It would give a command in the background no input.
_IN_THE_BACKGROUND = 'exec 3<&0; "$@" <&3 &'
_PROGRAM = "import sys; sys.path += sys.argv[1:]; from leaklab.watcher.native.reader import main; main()"
_VARIABLES_KEPT = ("LD_LIBRARY_PATH", "PYTHONHOME")  # Without the others, nothing watches the reader.


def folder() -> str:
    """Return where the files go. `tempfile.gettempdir` would fix that for the program too."""
    return os.environ.get("TMPDIR") or "/tmp"


class Capture:
    """What the Tracker wrote, and a second file with a line for the question and one for the reader's answer."""

    def __init__(self) -> None:
        self._allocations = OpenFile(folder(), os.O_TMPFILE)
        self._letters = OpenFile(folder(), os.O_TMPFILE)
        self._answer_at = 0

    @property
    def path(self) -> str:
        return f"/proc/self/fd/{self._allocations.fileno()}"

    @property
    def size(self) -> int:
        return self._allocations.size()

    def have_it_read(self, question: Json, folder_of_memray: str) -> None:
        """Start the reader, and return at once."""
        self._answer_at = self._letters.write(json.dumps(question).encode() + b"\n")
        reader = [sys.executable, "-S", "-B", "-c", _PROGRAM, user_code.IMPORTED_FROM, folder_of_memray]
        shell = os.posix_spawn(
            SHELL,
            [SHELL, "-c", f"cd / && {_IN_THE_BACKGROUND}", SHELL, *reader],
            {name: os.environ[name] for name in _VARIABLES_KEPT if name in os.environ},
            file_actions=[
                (os.POSIX_SPAWN_DUP2, self._allocations.fileno(), 0),
                (os.POSIX_SPAWN_DUP2, self._letters.fileno(), 1),
                (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
            ],
            setpgroup=0,  # So a Ctrl-C that ends the job lets the reading finish.
        )
        with contextlib.suppress(ChildProcessError):  # The program ignores SIGCHLD, or has been quicker.
            os.waitpid(shell, 0)
        self._allocations.close()

    def answer(self) -> Json | None:
        """Return the reader's answer, once all of it is there."""
        line = self._letters.read_from(self._answer_at)
        if not line.endswith(b"\n"):
            return None
        answer: Json = json.loads(line)
        return answer

    def close(self) -> None:
        self._allocations.close()
        self._letters.close()
