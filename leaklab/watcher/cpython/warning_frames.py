"""Hides leaklab's wrappers from `warnings`, which counts frames to find the line that it names."""

from __future__ import annotations

from typing import Any, Callable, TypeVar

from leaklab.watcher.cpython import versions

AnyFunction = TypeVar("AnyFunction", bound=Callable[..., Any])


def unseen_by_warnings(function: AnyFunction) -> AnyFunction:
    """Make `warnings` pass over a function's frames, and return the function.

    It skips the files whose names have the words "importlib" and "_bootstrap".
    """
    code = function.__code__
    file = f"{code.co_filename} (skipped like importlib._bootstrap)"
    function.__code__ = versions.code_with(code, co_filename=file)
    return function
