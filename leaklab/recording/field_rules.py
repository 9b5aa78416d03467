"""The pieces from which the table of redaction is built. A rule returns what may stay of a value, or raises."""

from __future__ import annotations

import re
from typing import Any, Callable

from leaklab.recording.lines import Record

Rule = Callable[[Any], Any]


def number(value: Any) -> float | None:
    if value is None or isinstance(value, (int, float)):
        return value
    raise TypeError


def text_by(rule: Callable[[str], str]) -> Rule:
    def checked(value: Any) -> str:
        if not isinstance(value, str):
            raise TypeError
        return rule(value)

    return checked


def matching(pattern: str) -> Rule:
    compiled = re.compile(pattern)

    def checked(value: Any) -> Any:
        if not compiled.fullmatch(str(value)):
            raise ValueError
        return value

    return checked


def each(rule: Rule) -> Rule:
    def applied(values: Any) -> list[Any]:
        if not isinstance(values, (list, tuple)):
            raise TypeError
        return [rule(value) for value in values]

    return applied


def mapping(key_rule: Rule, rule: Rule) -> Rule:
    """An entry that breaks either rule is left out."""

    def applied(values: dict[Any, Any]) -> dict[Any, Any]:
        kept = {}
        for key, value in list(values.items()):
            try:
                kept[key_rule(key)] = rule(value)
            except Exception:
                continue
        return kept

    return applied


def fields(numbers: str = "", **others: Rule) -> Rule:
    """`numbers` names those that hold a number. A field that is not named, or that breaks its rule, is left out."""
    rules = {**dict.fromkeys(numbers.split(), number), **others}

    def applied(record: Record) -> Record:
        kept = {}
        for name, value in list(record.items()):
            try:
                rule = rules[name]
                kept[name] = None if value is None else rule(value)
            except Exception:
                continue
        return kept

    return applied
