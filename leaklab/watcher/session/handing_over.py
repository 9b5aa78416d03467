"""What the supervisor tells every Python of the job, and how a process finds the sleeper that waits in it."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from leaklab.system import headcount
from leaklab.watcher.cpython.user_code import PACKAGE_FOLDER

FOLDER = os.path.join(PACKAGE_FOLDER, "watcher", "handover")

# The sleeper has these two names as well, since it imports nothing of leaklab's.
SETTINGS_VARIABLE = "LEAKLAB_JOB"
OUTERMOST_VARIABLE = "LEAKLAB_OUTERMOST"

_SLEEPER = "_leaklab_sleeper"


@dataclass
class JobSettings:
    """The options that hold for every process. They travel as JSON in a variable."""

    recording: str  # Its path.
    mailbox: str  # These two are the paths of files that the supervisor has for as long as the job runs.
    headcount: str
    limit: int | None
    total_steps: int | None
    include: list[str]
    steps: int | None  # Stop the job after this many.
    stall_after: float | None
    without: list[str]
    redact: bool


def environment_with(settings: JobSettings, variables: Mapping[str, str]) -> dict[str, str]:
    """Return an environment in which each Python finds the sleeper. What an outer `leaklab run` has put there goes."""
    environment = environment_without(variables)
    if os.pathsep not in FOLDER:
        environment["PYTHONPATH"] = with_the_folder(environment.get("PYTHONPATH"))
        environment[SETTINGS_VARIABLE] = json.dumps(asdict(settings))
    return environment


def with_the_folder(python_path: str | None) -> str:
    return os.pathsep.join(filter(None, [FOLDER, python_path]))


def environment_without(variables: Mapping[str, str]) -> dict[str, str]:
    """Return an environment in which no Python is watched."""
    environment = {
        name: text for name, text in variables.items() if name not in (SETTINGS_VARIABLE, OUTERMOST_VARIABLE)
    }
    if environment.get("PYTHONPATH") == FOLDER:
        del environment["PYTHONPATH"]
    elif "PYTHONPATH" in environment:
        entries = environment["PYTHONPATH"].split(os.pathsep)
        environment["PYTHONPATH"] = os.pathsep.join(entry for entry in entries if entry != FOLDER)
    return environment


def wake_the_watcher() -> None:
    """Start the watcher of `leaklab run` now, if it is still asleep in this process."""
    sleeper = sys.modules.get(_SLEEPER)
    if sleeper is not None:
        sleeper.wake()


def watch_only_forks() -> None:
    """Say that this process has a watcher of its own. Under `python -I` or `-S`, the sleeper is loaded here."""
    if SETTINGS_VARIABLE not in os.environ:
        return
    headcount.path_in_this_job = json.loads(os.environ[SETTINGS_VARIABLE])["headcount"]
    if _SLEEPER not in sys.modules:
        spec = importlib.util.spec_from_file_location(_SLEEPER, os.path.join(FOLDER, f"{_SLEEPER}.py"))
        if spec is None or spec.loader is None:
            return
        sys.modules[_SLEEPER] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_SLEEPER])
        sys.modules[_SLEEPER].lie_down()
    sys.modules[_SLEEPER].stand_down()


def mailbox_of_the_job() -> str | None:
    """Return the path to which this process can post, if a supervisor has started it."""
    if SETTINGS_VARIABLE not in os.environ:
        return None
    return JobSettings(**json.loads(os.environ[SETTINGS_VARIABLE])).mailbox
