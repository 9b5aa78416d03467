"""Tells the system's refusals from the errors of the program's signal handlers."""

from __future__ import annotations


class IgnoringRefusals:
    """As `suppress(OSError)`, but an alarm's TimeoutError goes on to the program: the system's errors have a number."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        return isinstance(error, OSError) and error.errno is not None
