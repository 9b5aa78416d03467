import bz2
import gzip
import json
import lzma
import random
import subprocess
import sys

import pytest

import leaklab
from leaklab.logs.read import excerpts
from tests.support.logs import messages
from tests.support.logs.jobs import JOBS

TEXT = JOBS["fragmented"].text


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.encode("utf-16-le"),
        TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
        b"caf\xe9 " + TEXT.encode(),
        TEXT[:3000].encode() + TEXT[3000:].encode("utf-16-le"),
        TEXT.encode() + bytes(5000),
        gzip.compress(TEXT.encode()),
        gzip.compress(TEXT.encode())[:-8],
        gzip.compress(TEXT.encode("utf-16")),
        bz2.compress(TEXT.encode()),
        lzma.compress(TEXT.encode()),
    ],
    ids=lambda data: str(len(data)),
)
def test_encodings_and_compression_change_nothing(tmp_path, data):
    (tmp_path / "job.log").write_bytes(data)

    assert leaklab.explain(tmp_path / "job.log").to_dict() == leaklab.explain(text=TEXT).to_dict()


def test_the_command_reads_gzip_from_standard_input_without_tensorflow(tmp_path):
    program = (
        "import sys; sys.modules['tensorflow'] = None; from leaklab.cli.main import main;"
        f"sys.argv = ['leaklab', 'explain', '-', '--json', {str(tmp_path / 'out.json')!r}]; sys.exit(main())"
    )
    done = subprocess.run([sys.executable, "-c", program], input=gzip.compress(TEXT.encode()), capture_output=True)

    assert done.returncode == 0, done.stderr
    assert b"Fragmentation" in done.stdout
    assert json.loads((tmp_path / "out.json").read_text()) == leaklab.explain(text=TEXT).to_dict()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (random.Random(1).randbytes(5000), "binary file"),
        (gzip.compress(random.Random(2).randbytes(5000)), "binary file"),
        (bytes(5000), "binary file"),
        (b"PK\x03\x04 and so on", "zip archive"),
        (b"\x1f\x8b but no gzip after all", "cannot read"),
        (b'{"format":"leaklab","version":1}\n', "leaklab report"),
        (b"", "empty"),
        (b"\n \n", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_log_is_refused_with_the_cause(tmp_path, data, cause):
    (tmp_path / "job.log").write_bytes(data)

    with pytest.raises(leaklab.LeaklabError, match=cause):
        leaklab.explain(tmp_path / "job.log")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "either"),
        ({"path": "a.log", "text": "a"}, "not both"),
        ({"path": "no/such.log"}, "No such file"),
        ({"path": "."}, "cannot read"),
        ({"path": TEXT}, "text="),
        ({"path": 3}, "not int"),
        ({"text": b"bytes"}, "not bytes"),
    ],
)
def test_a_wrong_call_names_its_cause(arguments, cause):
    with pytest.raises(leaklab.LeaklabError, match=cause):
        leaklab.explain(**arguments)


def test_a_failure_in_the_middle_of_a_long_log_is_found_at_its_line(monkeypatch):
    monkeypatch.setattr(excerpts, "_HEAD", 1)
    monkeypatch.setattr(excerpts, "_TAIL", 1)
    chatter = f"waiting for the other workers {'.' * 400}\n" * 2000
    text = chatter + messages.large_allocation(10**9) + "\n" + chatter + TEXT + chatter
    answer = leaklab.explain(text=text)
    refusal = next(line for line in answer.findings[0].evidence if "ran out of memory" in line)

    assert (answer.fatal, answer.findings[0].kind, answer.shape) == (True, "fragmentation", JOBS["fragmented"].shape)
    assert refusal.startswith(f"line {text[: text.index('ran out of memory')].count(chr(10)) + 1}:")
    assert "only searched" in answer.notes[-1]
