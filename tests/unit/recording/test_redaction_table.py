"""The table of redaction and the typed records name the same fields."""

import dataclasses
import typing

import pytest

from leaklab.recording import records, redaction_table
from leaklab.recording.field_rules import Each, Fields, Together
from leaklab.recording.pseudonyms import Pseudonyms
from leaklab.recording.text_rules import TextRules

TEXT = TextRules(Pseudonyms())
RULES = redaction_table.rules_by_type(TEXT)
# A `thinned` record stands only in a file that has been replaced.
CLASSES = {cls.TAG: cls for cls in records.Record.__subclasses__() if cls is not records.Thinned}


def dataclass_in(hint):
    """The class of the parts in a type such as `list[Holder] | None`, if it has one."""
    if dataclasses.is_dataclass(hint):
        return hint
    return next(filter(None, map(dataclass_in, typing.get_args(hint))), None)


def assert_decides_on_exactly_the_fields_of(cls, rule):
    while isinstance(rule, Each):
        rule = rule.item_rule
    assert isinstance(rule, Fields | Together), f"{cls.__name__} is not judged by its fields"
    names = {field.name for field in dataclasses.fields(cls)}
    if issubclass(cls, records.Record):
        names.remove("t")  # The redactor keeps the time of every record.
    assert rule.names == names, cls.__name__

    hints = typing.get_type_hints(cls)
    for name in names:
        part = dataclass_in(hints[name])
        if part is not None:
            assert_decides_on_exactly_the_fields_of(part, rule.rules[name])


def test_the_table_has_exactly_the_types_of_record():
    assert RULES.keys() == CLASSES.keys()


@pytest.mark.parametrize("tag", sorted(CLASSES))
def test_the_table_decides_on_every_field_of_a_record_and_names_no_other(tag):
    assert_decides_on_exactly_the_fields_of(CLASSES[tag], RULES[tag])


def test_the_table_decides_on_every_field_of_the_header_and_names_no_other():
    assert_decides_on_exactly_the_fields_of(records.Header, redaction_table.header_rule(TEXT))
