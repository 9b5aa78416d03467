"""Gives the first process the `os.environ` that it would have had, and its children the watcher all the same."""

from __future__ import annotations

import os
from typing import Any, Mapping

from leaklab.watcher.core.patching import Function, Patches, Target, Wrap
from leaklab.watcher.session import handing_over

# Each function that takes an environment, with that argument's place.
_STARTS = {
    Target("subprocess", "Popen._execute_child"): 7,
    Target("os", "execve"): 2,
    Target("os", "posix_spawn"): 2,
    Target("os", "posix_spawnp"): 2,
}


def hide() -> None:
    """Take the variables out of `os.environ`, and leave them where a child inherits them.

    A launcher that makes an environment for its child gets them added, also if it sets PYTHONPATH.
    """
    if handing_over.SETTINGS_VARIABLE not in os.environ:
        return
    plain = handing_over.environment_without(os.environ)
    handed = {name: text for name, text in os.environ.items() if plain.get(name) != text}
    for name, text in handed.items():
        del os.environ[name]
        if name in plain:
            os.environ[name] = plain[name]
        os.putenv(name, text)
    patches = Patches(lambda _probe, call, *arguments: call(*arguments))
    for target, place in _STARTS.items():
        patches.wrap([target], _adding(handed, place, plain.get("PYTHONPATH")))
    patches.apply()


def _adding(handed: Mapping[str, str], place: int, first_path: str | None) -> Wrap:
    def wrap(original: Function) -> Function:
        def start(*arguments: Any, **keywords: Any) -> Any:
            if len(arguments) > place:
                given = arguments[place]
                if given is None and os.environ.get("PYTHONPATH") != first_path:  # The program's has replaced ours.
                    given = os.environ
                if _wants_the_watcher(given):
                    arguments = (*arguments[:place], _with(handed, given), *arguments[place + 1 :])
            return original(*arguments, **keywords)

        return start

    return wrap


def _wants_the_watcher(variables: Any) -> bool:
    """One without PATH was emptied on purpose, and one that has the settings is an inner `leaklab run`'s."""
    if type(variables) is not dict and variables is not os.environ:
        return False
    is_text = type(variables.get("PYTHONPATH", "")) is str
    return is_text and "PATH" in variables and handing_over.SETTINGS_VARIABLE not in variables


def _with(handed: Mapping[str, str], variables: Mapping[str, str]) -> dict[str, str]:
    return {**variables, **handed, "PYTHONPATH": handing_over.with_the_folder(variables.get("PYTHONPATH"))}
