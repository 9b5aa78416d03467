"""Turns a typed record into the JSON that is written. It runs inside the watched job."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any, Callable, Optional, Tuple

from leaklab.recording.records.base import LEFT_OUT_AT, WRITTEN_IF, Json, Record
from leaklab.recording.records.run import Header

_SCALARS = frozenset({int, float, str, bool, type(None)})
_NEVER = object()  # No value equals it, so a field that is left out at this value is always written.

# A field's name, the value at which it is left out, and the test that has it written all the same.
_Rule = Tuple[str, Any, Optional[Callable[[Any], bool]]]


def to_json(record: Record | Header) -> Json:
    """Return the record as plain dicts and lists, with its type and time first. It shares nothing with the record."""
    if isinstance(record, Header):
        return _add_fields(record, {})
    return _add_fields(record, {"r": record.TAG, "t": record.t})


def _add_fields(instance: Any, written: Json) -> Json:
    """Add the fields of a dataclass to `written`, in the order of their declaration."""
    for name, left_out_at, written_if in _rules_of(instance.__class__):
        value = getattr(instance, name)
        if value == left_out_at and (written_if is None or not written_if(instance)):
            continue
        if type(value) in _SCALARS:  # Most are, and this saves a call for each.
            written[name] = value
        else:
            written[name] = _plain(value)
    return written


@functools.lru_cache(maxsize=None)
def _rules_of(cls: type) -> list[_Rule]:
    """Say for each field of a dataclass when it is written."""
    return [
        (field.name, field.metadata.get(LEFT_OUT_AT, _NEVER), field.metadata.get(WRITTEN_IF))
        for field in dataclasses.fields(cls)
    ]


def _plain(value: Any) -> Any:
    """Return any value as JSON has it: tuples become lists, and keys become text."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, (tuple, list)):
        if _SCALARS.issuperset(map(type, value)):
            return list(value)
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        entries = list(value.items())  # Another thread may add to the dict meanwhile.
        return {str(key): _plain(item) for key, item in entries}
    if dataclasses.is_dataclass(value):
        return _add_fields(value, {})
    return value
