"""Tells a Python from other programs, reads its command line, and says what keeps the watcher out of it."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from leaklab.recording import records
from leaklab.watcher.session import handing_over

OLDEST = (3, 7)

_NAME = re.compile(r"python(?:(?P<major>\d)(?:\.(?P<minor>\d+))?)?[dmtw]{0,2}(?:\.exe)?", re.IGNORECASE)
_PLAIN_FLAGS = re.compile(r"-[bBdEIOPqRsSuv]+")
_WITH_A_VALUE = ("-W", "-X")
_LONGEST_TRIAL_SECONDS = 20.0

# It is valid on any Python. One that lies behind a wrapper which does not exec it has another parent.
_TRIAL = "import os, sys; print(sys.version_info[:2] >= {} and os.getppid() == {} and os.path.isdir(sys.argv[1]))"


class PythonCommand(NamedTuple):
    """The words after `python`."""

    flags: list[str]
    rest: list[str]  # From the script, the `-m` or the first flag that is not understood on.


def is_python(program: str) -> bool:
    return bool(_NAME.fullmatch(os.path.basename(program)))


def split(words: Sequence[str]) -> PythonCommand:
    count = 0
    while count < len(words):
        if words[count] in _WITH_A_VALUE:
            count += 2
        elif _PLAIN_FLAGS.fullmatch(words[count]) or words[count].startswith(_WITH_A_VALUE):
            count += 1
        else:
            break
    return PythonCommand(list(words[:count]), list(words[count:]))


def can_run_the_launcher(python: str) -> bool:
    """Ask an interpreter whether it is new enough, would be leaklab's own child, and sees leaklab's files."""
    trial = [python, "-E", "-S", "-c", _TRIAL.format(OLDEST, os.getpid()), handing_over.FOLDER]
    try:
        answer = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=_LONGEST_TRIAL_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return answer.stdout.strip() == b"True"


def obstacle_in(program: str, command: Sequence[str], variables: Mapping[str, str] | None) -> records.Obstacle | None:
    """Say why a running Python cannot have found the sleeper. `variables` are None if they may not be read."""
    name = _NAME.fullmatch(os.path.basename(program))
    if name and name["major"] and (int(name["major"]), int(name["minor"] or OLDEST[1])) < OLDEST:
        return "too-old"
    letters = "".join(flag for flag in split(command[1:]).flags if _PLAIN_FLAGS.fullmatch(flag))
    if set(letters) & set("EIS"):
        return "flags"
    if variables is None:
        return None
    is_on_the_path = handing_over.FOLDER in variables.get("PYTHONPATH", "").split(os.pathsep)
    if not is_on_the_path or handing_over.SETTINGS_VARIABLE not in variables:
        return "environment"
    return None
