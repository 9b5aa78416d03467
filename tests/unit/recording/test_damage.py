"""A recording that is cut, flipped or of another kind gives a result or a clear error."""

import codecs
import gzip
import json
import pickle
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leaklab
from leaklab.recording.lines import VERSION, decode, encode
from leaklab.recording.reader import read

SAMPLES = Path(__file__).parents[2] / "samples"
WHOLE = (SAMPLES / "version-1.leaklab").read_bytes()
HEADER_LENGTH = WHOLE.index(b"\n")
LINES = WHOLE.splitlines(keepends=True)

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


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


def count_records(path):
    return sum(map(len, read(path).records.values()))


def test_the_sample_of_version_1_reads(saved):
    result = shown(saved(WHOLE))
    assert (result.verdict, result.findings[0].kind, result.ending.how) == ("leak", "retrace", "exit")


@seeded
@given(st.integers(HEADER_LENGTH, len(WHOLE)))
def test_cut_anywhere_it_keeps_every_whole_line(saved, length):
    path = saved(WHOLE[:length])
    assert count_records(path) == WHOLE[: length + 1].count(b"\n") - 1
    assert not any("damaged" in note for note in shown(path).notes)


def test_cut_inside_the_header_it_is_refused(saved):
    for length in range(HEADER_LENGTH):
        with pytest.raises(leaklab.LeaklabError, match=r"run.leaklab is (empty|not a leaklab|.*cut short)"):
            read(saved(WHOLE[:length]))


@seeded
@given(st.dictionaries(st.integers(HEADER_LENGTH + 1, len(WHOLE) - 2), st.integers(1, 255), min_size=1, max_size=40))
def test_flipped_bytes_cost_their_lines_and_no_more(saved, flips):
    data = bytearray(WHOLE)
    for place, mask in flips.items():
        data[place] ^= mask
    path = saved(data)
    shown(path)
    originals = [decode(line) for line in LINES]
    assert all(record in originals for records in read(path).records.values() for record in records)
    assert count_records(path) >= len(LINES) - 1 - 2 * len(flips)


def test_a_flip_in_the_header_is_never_taken_for_a_newer_version(saved):
    for place in range(HEADER_LENGTH):
        data = bytearray(LINES[0])
        data[place] ^= 8
        with pytest.raises(leaklab.LeaklabError, match=r"damaged|not a leaklab recording"):
            read(saved(data))


@pytest.mark.parametrize("kind", sorted({decode(line)["r"] for line in LINES[1:]}))
def test_it_opens_without_any_one_type_of_record(saved, tmp_path, kind):
    path = saved(b"".join(line for line in LINES if decode(line).get("r") != kind))
    leaklab.load(path).save_html(tmp_path / "report.html")
    assert shown(path).verdict in ("leak", "inconclusive")


@seeded
@given(st.integers(0, 3000), st.integers(0, 255))
def test_a_damaged_gzip_file(saved, place, mask):
    data = bytearray(gzip.compress(WHOLE, mtime=0))
    data[place] ^= mask
    try:
        assert shown(saved(data[: len(data) - place])).steps >= 0
    except leaklab.LeaklabError as error:
        assert "run.leaklab" in str(error)


@pytest.mark.parametrize(
    "copied",
    [gzip.compress(WHOLE), WHOLE.replace(b"\n", b"\r\n"), codecs.BOM_UTF8 + WHOLE],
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


def test_a_record_that_makes_no_sense_is_an_error_and_no_traceback(saved):
    with pytest.raises(leaklab.LeaklabError, match="cannot be understood"):
        leaklab.load(saved(WHOLE + encode({"r": "sample", "t": 99, "rss": "much"})))
