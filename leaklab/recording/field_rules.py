"""The pieces from which the table of redaction is built.

A rule takes a value of decoded JSON. It returns what may stay of it, or raises if nothing may.
"""

from __future__ import annotations

import re
from typing import Any, Callable

from leaklab.recording.records import Json

Rule = Callable[[Any], Any]


def number(value: Any) -> float | None:
    """The rule for a number or a truth value."""
    if value is None or isinstance(value, (int, float)):
        return value
    raise TypeError


def text_by(rule: Callable[[str], str]) -> Rule:
    """Make a rule that refuses all but text, and passes that to `rule`."""

    def checked(value: Any) -> str:
        if not isinstance(value, str):
            raise TypeError
        return rule(value)

    return checked


def matching(pattern: str) -> Rule:
    """Make a rule that keeps a value only if all of its text fits the pattern."""
    compiled = re.compile(pattern)

    def checked(value: Any) -> Any:
        if not compiled.fullmatch(str(value)):
            raise ValueError
        return value

    return checked


class Each:
    """The rule for a list. If one item breaks the rule for items, nothing of the list stays."""

    def __init__(self, item_rule: Rule, first: Callable[[Any], None] | None = None) -> None:
        """`first` is shown the whole list before any item is judged."""
        self.item_rule = item_rule
        self._first = first

    def __call__(self, items: Any) -> list[Any]:
        if not isinstance(items, (list, tuple)):
            raise TypeError
        if self._first is not None:
            self._first(items)
        return [self.item_rule(item) for item in items]


class Entries:
    """The rule for a dict whose keys are data too. An entry that breaks either rule is left out."""

    def __init__(self, key_rule: Rule, value_rule: Rule) -> None:
        self._key_rule = key_rule
        self._value_rule = value_rule

    def __call__(self, entries: dict[Any, Any]) -> dict[Any, Any]:
        kept = {}
        for key, value in list(entries.items()):
            try:
                kept[self._key_rule(key)] = self._value_rule(value)
            except Exception:
                continue
        return kept


class Fields:
    """The rule for a record, or a part of one.

    A field that has no rule, or breaks it, is left out.

    `numbers` names the fields that hold a number or a truth value. `left_out` names those that are
    known and never stay, so that a test can tell them from one that was forgotten.
    """

    def __init__(self, numbers: str = "", left_out: str = "", **others: Rule) -> None:
        self.rules: dict[str, Rule] = {**dict.fromkeys(numbers.split(), number), **others}
        self.names = {*self.rules, *left_out.split()}

    def __call__(self, record: Json) -> Json:
        kept: Json = {}
        for name, value in list(record.items()):
            if name not in self.rules:
                continue
            if value is None:
                kept[name] = None
                continue
            try:
                kept[name] = self.rules[name](value)
            except Exception:
                continue
        return kept


class Together:
    """The rule for a record whose fields cannot be judged one by one.

    If `judge` raises, nothing of it stays.
    """

    def __init__(self, names: str, judge: Callable[[Json], Json]) -> None:
        self.names = set(names.split())
        self._judge = judge

    def __call__(self, record: Json) -> Json:
        return {name: value for name, value in self._judge(record).items() if name in self.names}
