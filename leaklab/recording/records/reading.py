"""Turns decoded JSON into typed records, and checks it on the way.

It evaluates the records' annotations, which needs Python 3.10. The watched job never imports it.
"""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from leaklab.recording.records.base import Json, Record
from leaklab.recording.records.run import Header

T = TypeVar("T")
_Converter = Callable[[Any], Any]

_CLASS_BY_TAG = {cls.TAG: cls for cls in Record.__subclasses__()}
_NAMES_OF_TYPES = {
    int: "a whole number",
    float: "a number",
    str: "text",
    bool: "true or false",
    type(None): "null",
    list: "a list",
    dict: "an object",
}


class InvalidRecord(ValueError):
    """A record lacks a required field, or has a value of the wrong type."""

    def __init__(self, record_type: str, field: str, problem: str) -> None:
        super().__init__(record_type, field, problem)
        self.record_type = record_type
        self.field = field  # A nested one has dots, as in `holders.bytes`.
        self.problem = problem

    def __str__(self) -> str:
        return f"invalid {self.record_type} record: the field `{self.field}` {self.problem}"


class _Mismatch(Exception):
    """A value does not fit its type. Each object that it passes on its way out adds a field's name to `path`."""

    def __init__(self, problem: str, *path: str) -> None:
        self.problem = problem
        self.path = list(path)


def from_json(line: Json) -> Record | None:
    """Return the typed record for a line after the header, or None if its type is unknown.

    Unknown fields are ignored. Raises `InvalidRecord` if a known one is missing or wrong.
    """
    tag = line.get("r")
    if not isinstance(tag, str):
        raise InvalidRecord("untyped", "r", "must name the record's type")
    cls = _CLASS_BY_TAG.get(tag)
    if cls is None:
        return None
    if "t" not in line:  # It has a default only so that the recorder can set it later.
        raise InvalidRecord(tag, "t", "is missing")
    return _read(cls, tag, line)


def header_from_json(line: Json) -> Header:
    """Return the typed header. Raises `InvalidRecord` if a field is wrong."""
    return _read(Header, "header", line)


def get_ready() -> None:
    """Make every converter now, so that a later first reading leaves no new objects behind."""
    for cls in (Header, *Record.__subclasses__()):
        _converter_for(cls)


def _read(cls: type[T], record_type: str, line: Json) -> T:
    convert: Callable[[Json], T] = _converter_for(typing.cast(Any, cls))
    try:
        return convert(line)
    except _Mismatch as mismatch:
        raise InvalidRecord(record_type, ".".join(mismatch.path), mismatch.problem) from None


@functools.cache
def _converter_for(hint: Any) -> _Converter:
    """Make the function that checks a JSON value against a type, and returns it as that type."""
    origin = typing.get_origin(hint)
    arguments = typing.get_args(hint)
    if hint is Any:  # It is a record within a record, and is checked when that is read.
        return lambda value: value
    if origin is list:
        return _list_converter(*arguments)
    if origin is dict:
        return _dict_converter(*arguments)
    if dataclasses.is_dataclass(hint):
        return _dataclass_converter(hint)
    if isinstance(hint, type) and issubclass(hint, tuple):
        return _named_tuple_converter(hint)
    return _choice_converter(hint)


def _choices(hint: Any) -> tuple[Any, ...]:
    """Return the members of a union, or else the type itself."""
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        return typing.get_args(hint)
    return (hint,)


def _ready_types(hint: Any) -> frozenset[type]:
    """Return the types of the JSON values that fit as they are. Testing for these first saves most calls."""
    ready = {choice for choice in _choices(hint) if choice in (int, float, str, bool, type(None))}
    if float in ready:
        ready.add(int)
    return frozenset(ready)


def _wrong_type(expected: type, value: Any) -> _Mismatch:
    found = _NAMES_OF_TYPES.get(type(value), type(value).__name__)
    return _Mismatch(f"has {found} in place of {_NAMES_OF_TYPES[expected]}")


def _choice_converter(hint: Any) -> _Converter:
    """Make the converter for a scalar, or for a union with at most one member that is no scalar."""
    choices = _choices(hint)
    ready = _ready_types(hint)
    compound = [_converter_for(choice) for choice in choices if choice not in _NAMES_OF_TYPES]

    def convert(value: Any) -> Any:
        if type(value) in ready:
            return value
        if compound:
            return compound[0](value)
        if int in ready and type(value) is float and value.is_integer():  # A limit may be given as 8e9.
            return int(value)
        raise _wrong_type(choices[0], value)

    return convert


def _list_converter(item_hint: Any) -> _Converter:
    convert_item = _converter_for(item_hint)

    def convert(items: Any) -> list[Any]:
        if not isinstance(items, (list, tuple)):
            raise _wrong_type(list, items)
        return [convert_item(item) for item in items]

    return convert


def _dict_converter(key_type: type, item_hint: Any) -> _Converter:
    convert_item = _converter_for(item_hint)

    def convert(entries: Any) -> dict[Any, Any]:
        if not isinstance(entries, dict):
            raise _wrong_type(dict, entries)
        converted = {}
        try:
            for key, item in entries.items():
                converted[key_type(key)] = convert_item(item)  # JSON has only text for keys, even for ids.
        except ValueError:
            raise _Mismatch("has a key that is no id") from None
        return converted

    return convert


def _named_tuple_converter(cls: Any) -> _Converter:
    hints = list(typing.get_type_hints(cls).values())
    converters = [_converter_for(hint) for hint in hints]

    def convert(items: Any) -> Any:
        if not isinstance(items, (list, tuple)):
            raise _wrong_type(list, items)
        if list(map(type, items)) == hints:
            return tuple.__new__(cls, items)
        if len(items) != len(hints):
            raise _Mismatch(f"has a list of {len(items)} in place of [{', '.join(cls._fields)}]")
        return cls._make(convert_item(item) for convert_item, item in zip(converters, items, strict=True))

    return convert


def _dataclass_converter(cls: Any) -> _Converter:
    hints = typing.get_type_hints(cls)
    fields = dataclasses.fields(cls)
    required = [field.name for field in fields if _is_required(field)]
    # The name is kept too: a call finds its keywords much faster by these strings than by equal ones from JSON.
    rules = {
        field.name: (field.name, _ready_types(hints[field.name]), _converter_for(hints[field.name])) for field in fields
    }

    def convert(entries: Any) -> Any:
        if not isinstance(entries, dict):
            raise _wrong_type(dict, entries)
        for name in required:
            if name not in entries:
                raise _Mismatch("is missing", name)
        values = {}
        for key, value in entries.items():
            if key not in rules:
                continue
            name, ready, convert_value = rules[key]
            if type(value) in ready:
                values[name] = value
                continue
            try:
                values[name] = convert_value(value)
            except _Mismatch as mismatch:
                mismatch.path.insert(0, name)
                raise
        return cls(**values)

    return convert


def _is_required(field: dataclasses.Field[Any]) -> bool:
    return field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
