"""How leaklab's own code gets the diagnosis behind a Run or a Lab, which show users only its `result`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from leaklab.analysis.diagnosis import Diagnosis


@runtime_checkable
class Diagnosable(Protocol):
    """A Run or a Lab. The method has an underscore because `Diagnosis` is not public."""

    def _current_diagnosis(self) -> Diagnosis: ...


def current_diagnosis(subject: Diagnosable) -> Diagnosis:
    """Return the diagnosis of all that has been recorded so far."""
    return subject._current_diagnosis()
