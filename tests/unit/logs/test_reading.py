import bz2
import gzip
import lzma
import random
import struct

import pytest

import leaklab
from leaklab.logs.read import excerpts, files
from tests.support.logs import messages
from tests.support.logs.jobs import JOBS

TEXT = JOBS["fragmented"].text


def answer_to(data, tmp_path):
    (tmp_path / "job.log").write_bytes(data)
    return leaklab.explain(tmp_path / "job.log").to_dict()


def keras_bar(steps):
    bar = "\x1b[1m{0}/9000\x1b[0m \x1b[32m" + "━" * 20 + "\x1b[0m 19s 21ms/step - loss: 0.{0}"
    return "".join(bar.format(step) + "\b" * 60 + "\r" for step in range(1, steps)) + "\n"


ACCENTED = JOBS["full"].text.replace("/ada/", "/josé/")
LOGS = {"ascii": TEXT, "accented": ACCENTED, "bars": keras_bar(40) + ACCENTED}
SAVED = {
    "utf-8": str.encode,
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "zeros at the end": lambda text: text.encode() + bytes(5000),
    "zeros at the start": lambda text: bytes(300_000) + text.encode(),
    "zeros in between": lambda text: text.encode().replace(b"\n", b"\n" + bytes(4096), 1),
    "gzip": lambda text: gzip.compress(text.encode()),
    "unfinished gzip": lambda text: gzip.compress(text.encode())[:-8],
    "utf-16 in gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode(), preset=0),
}
DAMAGED_OR_UNMARKED = {
    "windows-1252": (ACCENTED.replace("é", "\ufffd"), ACCENTED.encode("cp1252")),
    "utf-16-le": (TEXT, TEXT.encode("utf-16-le")),
    "utf-16-be": (TEXT, TEXT.encode("utf-16-be")),
    "utf-16 cut short": (LOGS["bars"], (LOGS["bars"] + " ").encode("utf-16")[:-1]),
    "utf-16 appended": (TEXT, TEXT[:3000].encode() + TEXT[3000:].encode("utf-16-le")),
    "a stray byte": (ACCENTED, b"caf\xe9 " + ACCENTED.encode()),
    "a byte of no encoding": (ACCENTED, ACCENTED.encode() + b"\x81"),
    "a stray byte among bars": (LOGS["bars"], LOGS["bars"].encode() + b"\xe9"),
    "torn by a crash": (LOGS["bars"], (LOGS["bars"] + "━").encode()[:-1] + bytes(4096)),
}


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize("saved", SAVED)
def test_the_way_it_was_saved_changes_nothing(tmp_path, saved, log):
    text = LOGS[log]

    assert answer_to(SAVED[saved](text), tmp_path) == leaklab.explain(text=text).to_dict()


@pytest.mark.parametrize("name", DAMAGED_OR_UNMARKED)
def test_damage_or_a_missing_mark_changes_nothing(tmp_path, name):
    text, data = DAMAGED_OR_UNMARKED[name]

    assert answer_to(data, tmp_path) == leaklab.explain(text=text).to_dict()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_character_may_lie_across_two_blocks(tmp_path, monkeypatch, encoding):
    text = LOGS["bars"]
    monkeypatch.setattr(files, "_BLOCK_BYTES", text.encode().rindex("━".encode()) + 1)

    assert answer_to(text.encode(encoding), tmp_path) == leaklab.explain(text=text).to_dict()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (random.Random(1).randbytes(5000), "binary file"),
        (gzip.compress(random.Random(2).randbytes(5000)), "binary file"),
        (struct.pack("1000q", *range(1000)), "binary file"),
        (b"PK\x03\x04 and so on", "zip archive"),
        (b"\x1f\x8b but no gzip after all", "cannot read"),
        (b'{"format":"leaklab","version":1}\n', "leaklab report"),
        (b"", "empty"),
        (bytes(5000), "empty"),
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
    monkeypatch.setattr(excerpts, "_HEAD_BUDGET", 1)
    monkeypatch.setattr(excerpts, "_TAIL_BUDGET", 1)
    chatter = f"waiting for the other workers {'.' * 400}\n" * 2000
    text = chatter + messages.large_allocation(10**9) + "\n" + chatter + TEXT + chatter
    answer = leaklab.explain(text=text)
    refusal = next(line for line in answer.findings[0].evidence if "ran out of memory" in line)

    assert (answer.fatal, answer.findings[0].kind, answer.shape) == (True, "fragmentation", JOBS["fragmented"].shape)
    assert refusal.startswith(f"line {text[: text.index('ran out of memory')].count(chr(10)) + 1}:")
    assert "only searched" in answer.notes[-1]
