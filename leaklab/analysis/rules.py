"""Asks the kinds, and switches off one that fails, so that the rest of the diagnosis is still given."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from leaklab.analysis import kinds
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.kind import Kind

_Answer = TypeVar("_Answer")


class Rules:
    """The rules of all kinds, for one diagnosis."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._failures: dict[str, str] = {}  # The name of each rule that failed, to the class of its error.

    def ask_all(self, question: Callable[[Kind], list[_Answer]]) -> list[_Answer]:
        """Return the answers of all kinds together."""
        answers = []
        for kind in kinds.KINDS:
            answers += self.guard(kind.name, question, kind(self.evidence)) or []
        return answers

    def ask_in_turn(self, question: Callable[[Kind], _Answer | None]) -> _Answer | None:
        """Return the answer of the first kind that has one."""
        for kind in kinds.KINDS:
            answer = self.guard(kind.name, question, kind(self.evidence))
            if answer is not None:
                return answer
        return None

    def guard(self, name: str, rule: Callable[..., _Answer], *arguments: object) -> _Answer | None:
        """Call a rule. If it fails, or has failed before, return None."""
        if name in self._failures:
            return None
        try:
            return rule(*arguments)
        except MemoryError:
            raise
        except Exception as error:
            self._failures[name] = type(error).__name__  # Its message could quote the user's data.
            return None

    @property
    def any_failed(self) -> bool:
        return bool(self._failures)

    def notes(self) -> list[str]:
        """Say which rules were switched off."""
        return [
            f"The rule for {name} failed with {error} and was switched off, so such a cause may have been missed. "
            "That is a fault in leaklab, and not in your job or its recording."
            for name, error in self._failures.items()
        ]
