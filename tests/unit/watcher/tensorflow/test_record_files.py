"""The number of records in files, from their sizes and their first bytes."""

import gzip
import os
import struct

import pytest

from leaklab.watcher.tensorflow.record_files import FileFormat, estimate

TFRECORD = FileFormat("tfrecord")


def framed(*lengths):
    return b"".join(struct.pack("<Q4x", length) + os.urandom(length) + bytes(4) for length in lengths)


def written(folder, *contents):
    for number, data in enumerate(contents):
        (folder / str(number)).write_bytes(data)
    return [os.fsencode(folder / str(number)) for number in range(len(contents))]


@pytest.mark.parametrize(
    ("contents", "file_format", "expected"),
    [
        pytest.param([framed(*[900, 1100] * 400), framed(*[1000] * 200)], TFRECORD, (500, 1000), id="files differ"),
        pytest.param([framed(400_000, 400_000)], TFRECORD, (2, 400_000), id="a record longer than what is read"),
        pytest.param([b"", framed(10, 10)], TFRECORD, (1, 10), id="an empty file"),
        pytest.param([gzip.compress(framed(*[1000] * 600))], FileFormat("tfrecord", True), (600, 1000), id="gzip"),
        pytest.param([b"seven..\n" * 100_000], FileFormat("text_line"), (100_000, 8), id="lines"),
        pytest.param([bytes(5000)], FileFormat("fixed_length_record", record_bytes=50), (100, 50), id="one length"),
    ],
)
def test_the_records_in_a_file_and_their_size(tmp_path, contents, file_format, expected):
    assert estimate(written(tmp_path, *contents), file_format) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("file_format", [TFRECORD, FileFormat("tfrecord", True), FileFormat("text_line")])
def test_a_file_of_another_format_gives_no_estimate(tmp_path, file_format):
    assert estimate(written(tmp_path, b"no record, and no end of a line"), file_format) is None


def test_only_plain_files_that_exist_are_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    good = written(tmp_path, framed(10))
    assert estimate([*good, os.fsencode(tmp_path / "pipe")], TFRECORD) is None
    assert estimate([*good, os.fsencode(tmp_path / "missing")], TFRECORD) is None
    assert estimate([], TFRECORD) is None
