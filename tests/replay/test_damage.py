"""A recording that is cut, flipped or of another kind gives a result or a clear error."""

import codecs
import dataclasses
import gzip
import json
import pickle
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leaklab
from leaklab.recording.lines import decode, encode
from leaklab.recording.records import VERSION
from tests.support.recordings import records

SAMPLES = Path(__file__).parents[1] / "samples"
WHOLE = (SAMPLES / "version-1.leaklab").read_bytes()
HEADER_LENGTH = WHOLE.index(b"\n")
ZIPPED = gzip.compress(WHOLE, mtime=0)
LINES = WHOLE.splitlines(keepends=True)

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=15)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "run.leaklab"

    def save(data):
        path.write_bytes(data)
        return path

    return save


def shown(path):
    run = leaklab.load(path)
    assert run.result.summary in str(run)
    json.dumps(run.result.to_dict(), allow_nan=False)
    return run.result


def whole_lines_alone(data):
    """A file of those lines that are still as they were written."""
    return b"".join(line + b"\n" for line in bytes(data).split(b"\n") if line + b"\n" in LINES)


def without_the_note_of_damage(result):
    return dataclasses.replace(result, notes=[note for note in result.notes if "damaged" not in note])


def test_the_sample_of_version_1_reads(saved):
    result = shown(saved(WHOLE))
    assert (result.verdict, result.findings[0].kind, result.ending.how) == ("leak", "retrace", "exit")


@seeded
@given(st.integers(HEADER_LENGTH, len(WHOLE)))
def test_cut_anywhere_it_keeps_every_whole_line(saved, length):
    result = shown(saved(WHOLE[:length]))
    assert result == shown(saved(whole_lines_alone(WHOLE[:length])))
    assert not any("damaged" in note for note in result.notes)
    samples = records(saved(WHOLE[:length]), "sample")
    assert result.peak_bytes == max((sample["peak"] for sample in samples), default=0)


def test_cut_inside_the_header_it_is_refused(saved):
    for length in range(HEADER_LENGTH):
        with pytest.raises(leaklab.LeaklabError, match=r"run.leaklab is (empty|not a leaklab|.*cut short)"):
            leaklab.load(saved(WHOLE[:length]))


@seeded
@given(st.dictionaries(st.integers(HEADER_LENGTH + 1, len(WHOLE) - 2), st.integers(1, 255), min_size=1, max_size=40))
def test_flipped_bytes_cost_their_lines_and_no_more(saved, flips):
    data = bytearray(WHOLE)
    for place, mask in flips.items():
        data[place] ^= mask
    result = shown(saved(data))
    assert without_the_note_of_damage(result) == shown(saved(whole_lines_alone(data)))


def test_a_flip_in_the_header_is_never_taken_for_a_newer_version(saved):
    for place in range(HEADER_LENGTH):
        data = bytearray(LINES[0])
        data[place] ^= 8
        with pytest.raises(leaklab.LeaklabError, match=r"damaged|not a leaklab recording"):
            leaklab.load(saved(data))


@pytest.mark.parametrize("kind", sorted({decode(line)["r"] for line in LINES[1:]}))
def test_it_opens_without_any_one_type_of_record(saved, tmp_path, kind):
    path = saved(b"".join(line for line in LINES if decode(line).get("r") != kind))
    leaklab.load(path).save_html(tmp_path / "report.html")
    assert shown(path).verdict in ("leak", "inconclusive")


@seeded
@given(st.integers(1, len(ZIPPED) // 2))
def test_a_gzip_file_that_is_cut_short_keeps_what_came_before(saved, missing):
    steps = shown(saved(ZIPPED[:-missing])).steps
    unzipped = zlib.decompressobj(wbits=31).decompress(ZIPPED[:-missing])
    assert 0 < steps <= shown(saved(unzipped)).steps


@seeded
@given(st.integers(10, len(ZIPPED) - 20), st.integers(1, 255))
def test_a_flip_in_a_gzip_file_is_refused_or_told(saved, place, mask):
    data = bytearray(ZIPPED)
    data[place] ^= mask
    try:
        result = shown(saved(data))
    except leaklab.LeaklabError as error:
        assert "run.leaklab" in str(error)
    else:
        assert result.ending.how == "lost" or any("damaged" in note for note in result.notes)


@pytest.mark.parametrize(
    "copied",
    [ZIPPED, WHOLE.replace(b"\n", b"\r\n"), codecs.BOM_UTF8 + WHOLE],
    ids=["gzip", "CRLF", "BOM"],
)
def test_copies_read_the_same(saved, copied):
    assert shown(saved(copied)) == shown(saved(WHOLE))


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (encode({"format": "leaklab-recording", "version": VERSION + 1}), f"format {VERSION + 1}.*upgrade leaklab"),
        (b'{"format": "leaklab-recording", "version": 12, "sha": "0"}\n', "format 12.*upgrade leaklab"),
        (b'{\n  "schema": 1,\n  "type": "run"\n}', "JSON of another kind"),
        (b"<!doctype html>\n<html>", "HTML"),
        (b"Epoch 1/10\nKilled\n", "leaklab explain"),
        (pickle.dumps({"a": 1}), "binary"),
        (WHOLE.decode().encode("utf-16"), "UTF-16"),
        (bytes(5_000_000), "binary"),
    ],
    ids=["newer", "newer, checked otherwise", "result", "page", "log", "pickle", "UTF-16", "zeros"],
)
def test_other_files_are_refused_by_name(saved, data, named):
    with pytest.raises(leaklab.LeaklabError, match=f"run.leaklab .*{named}"):
        leaklab.load(saved(data))


def test_a_record_that_makes_no_sense_is_skipped_and_its_field_is_named(saved):
    whole = leaklab.load(saved(WHOLE)).result
    result = leaklab.load(saved(WHOLE + encode({"r": "sample", "t": 99, "rss": "much"}))).result
    assert result.findings == whole.findings
    assert "invalid sample record: the field `rss` has text in place of a whole number" in result.notes[-1]
