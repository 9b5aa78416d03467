"""Typed records carry all that a recording holds, and refuse what is wrong."""

from __future__ import annotations

import dataclasses
import json
import re
from pathlib import Path

import pytest

from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.recording.contents import Recording
from leaklab.recording.reader import add_decoded
from leaklab.recording.records.reading import InvalidRecord, from_json, header_from_json

TESTS = Path(__file__).parent.parent
RECORDINGS = sorted([*TESTS.glob("samples/*.leaklab"), *TESTS.glob("corpus/*.leaklab")])


def lines_of(path):
    lines = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    for line in lines:
        del line["crc"]
    return lines


def assert_same_content(written, original):
    """Writers differ in whether they leave out an empty field, so only such a field may come or go."""
    if isinstance(original, dict):
        for key in written.keys() & original.keys():
            assert_same_content(written[key], original[key])
        for key in written.keys() ^ original.keys():
            assert not written.get(key), f"{key} was made up"
            assert not original.get(key), f"{key} was lost"
    elif isinstance(original, list):
        for written_item, original_item in zip(written, original, strict=True):
            assert_same_content(written_item, original_item)
    else:
        assert repr(written) == repr(original)


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_every_line_survives_the_round_trip(path):
    header, *lines = lines_of(path)
    assert_same_content(records.to_json(header_from_json(header)), header)
    for line in lines:
        assert_same_content(records.to_json(from_json(line)), line)


def test_a_sample_is_written_in_order_and_without_what_was_not_measured():
    sample = records.Sample(rss=9, peak=10, clocks={1: 5}, t=0.5)
    sample.groups[2] = records.GroupCounts(made=3, alive=2, bytes=64)
    sample.kernels = 0
    assert json.dumps(records.to_json(sample), separators=(",", ":")) == (
        '{"r":"sample","t":0.5,"rss":9,"peak":10,"clocks":{"1":5},"kernels":0,"groups":{"2":[3,2,64]}}'
    )


def test_an_empty_field_is_written_where_it_applies():
    assert records.to_json(records.Group(1, "threads", "feed"))["runs"] is None
    assert "runs" not in records.to_json(records.Group(1, "tapes", ""))


def test_records_do_not_share_their_defaults():
    first = records.Holder("a", None, "list", 1)
    first.keeps["tensor"] = 1
    first.parts.tensors = 8
    second = records.Holder("b", None, "list", 1)
    assert second.keeps == {}
    assert second.parts.tensors == 0


def test_ids_are_numbers_and_positions_have_names():
    sample = from_json({"r": "sample", "t": 1, "rss": 9, "groups": {"2": [3, 2, 64]}})
    assert sample.groups[2].alive == 2
    assert sample.kernels is None
    clock = from_json({"r": "clock", "t": 1, "id": 1, "kind": "loop", "name": "the loop", "site": ["a.py", 3]})
    assert isinstance(clock.site, Site)


@pytest.mark.parametrize(
    ("line", "field"),
    [
        ({"r": "sample", "t": 1}, "rss"),
        ({"r": "sample", "rss": 1}, "t"),
        ({"r": "sample", "t": "soon", "rss": 1}, "t"),
        ({"r": "sample", "t": 1, "rss": "much"}, "rss"),
        ({"r": "sample", "t": 1, "rss": None}, "rss"),
        ({"r": "sample", "t": 1, "rss": True}, "rss"),
        ({"r": "sample", "t": 1, "rss": 1.5}, "rss"),
        ({"r": "sample", "t": 1, "rss": 1, "clocks": [1]}, "clocks"),
        ({"r": "sample", "t": 1, "rss": 1, "clocks": {"first": 1}}, "clocks"),
        ({"r": "sample", "t": 1, "rss": 1, "groups": {"1": [1, 2]}}, "groups"),
        ({"r": "group", "t": 1, "id": 1, "kind": "ops", "name": "", "site": ["a.py", "3"]}, "site"),
        ({"r": "census", "t": 1, "holders": [3]}, "holders"),
        ({"r": "census", "t": 1, "holders": [{"path": "a", "parent": None, "type": "list"}]}, "holders.bytes"),
    ],
)
def test_a_wrong_value_is_refused_by_name(line, field):
    with pytest.raises(InvalidRecord, match=f"invalid {line['r']} record: the field `{field}` "):
        from_json(line)


def test_a_wrong_header_is_refused_by_name():
    with pytest.raises(InvalidRecord, match="header record: the field `command` has text in place of a list"):
        header_from_json({"command": "train.py"})


def test_what_a_newer_writer_adds_is_no_error():
    assert from_json({"r": "weather", "t": 1}) is None
    assert from_json({"r": "collection", "t": 1, "freed": 2, "mood": []}) == records.Collection(freed=2, t=1)
    assert from_json({"r": "end", "t": 1, "how": "evicted"}).how == "evicted"


def test_records_are_sorted_by_type():
    found = Recording(records.Header(mode="run"))
    add_decoded(found, [{"r": "sample", "t": 1, "rss": 9}, {"r": "weather", "t": 2}])
    assert found == Recording(records.Header(mode="run"), samples=[records.Sample(rss=9, t=1)])


@pytest.mark.parametrize("cls", records.Record.__subclasses__(), ids=lambda cls: cls.TAG)
def test_every_type_of_record_has_its_list(cls):
    Recording(records.Header()).add(cls.__new__(cls))


@pytest.mark.parametrize(
    ("counters", "live"),
    [
        ({}, 990),
        ({"anon": 800}, 790),
        ({"anon": 800, "malloc_used": 500, "python_used": 50}, 540),
        ({"malloc_used": 500, "pool_reserved": 300, "pool_used": 100}, 290),
    ],
)
def test_live_bytes_come_from_the_best_counters_that_a_sample_has(counters, live):
    assert records.Sample(rss=1000, own=10, **counters).live_bytes == live


def test_the_manual_names_every_record_and_field():
    named = set(re.findall(r"`(\w+)`", (TESTS.parent / "docs" / "recording-format.md").read_text(encoding="utf-8")))
    classes = [cls for cls in vars(records).values() if dataclasses.is_dataclass(cls)]
    fields = {field.name for cls in classes for field in dataclasses.fields(cls)}
    tags = {cls.TAG for cls in records.Record.__subclasses__()}
    assert (fields | tags) - named == set()
