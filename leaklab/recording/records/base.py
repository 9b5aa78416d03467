"""What all records have in common, and how a field is declared to be left out of the file."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any, Callable, ClassVar, Dict, List, TypeVar

T = TypeVar("T")

Json = Dict[str, Any]  # One line of a recording, decoded.
Shapes = Dict[str, List[int]]  # The name of an argument, to its dimensions.

# The keys under which `optional` leaves its marks in a field's metadata.
LEFT_OUT_AT = "left out at"
WRITTEN_IF = "written if"


class Record:
    """Any line of a recording after the header.

    Each subclass declares `t` again as its last field. Before Python 3.10, an inherited field with a default would
    forbid required fields.
    """

    TAG: ClassVar[str]  # The record's type, which the file has under the key `r`.
    t: float  # Seconds since the start. The recorder sets it as it writes the record.


def optional(default: T, written_if: Callable[[Any], bool] | None = None) -> T:
    """Declare a field that is left out of the file while it has its default.

    `written_if` is given the object that has the field. If it returns true, even the default is written.
    """
    metadata = {LEFT_OUT_AT: default, WRITTEN_IF: written_if}
    if default is None or isinstance(default, (int, float, str)):
        return dataclasses.field(default=default, metadata=metadata)
    if isinstance(default, (list, dict)) and not default:
        return dataclasses.field(default_factory=type(default), metadata=metadata)  # Much faster than copying.
    return dataclasses.field(default_factory=lambda: copy.copy(default), metadata=metadata)
