"""Logs with a marker wherever a sentence can quote them."""

import json
import re

import pytest

import leaklab
from tests.support.logs import messages
from tests.support.logs.jobs import FULL, JOBS
from tests.support.logs.messages import GIB, device, dump, log, oom, retraced, tf, traceback
from tests.support.private_programs import markers_in

FRAME = ("/MARKfolder/net.py", 31, "MARKfunction")
FAILED = traceback(f"ResourceExhaustedError: {oom([64, 512, 512, 8])}", FRAME)
LOGS = {
    "message": traceback("ValueError: the `MARKmessage` of the job", FRAME),
    "class": traceback("MARKclassError: no", FRAME),
    "file": traceback("ValueError: no", ("/job/the ` MARKfile", 3, "f")),
    "check": tf("F", "tensor.cc", "Check failed: MARKcheck"),
    "op": traceback(f"ResourceExhaustedError: {oom([64, 512, 512, 8])}\n [[{{{{node MARKop/Relu}}}}]]", FRAME),
    "layer": f"{FAILED}\nException encountered when calling layer 'MARKlayer' (type Dense)",
    "function": log(retraced("MARKfunction"), "Killed"),
    "victim": "Out of memory: Killed process 4242 (MARKvictim) total-vm:9kB, anon-rss:8000000kB",
    "card": log(device(200, "MARKcard of the job"), FAILED),
    "bus": log(device(14000, bus="MARKbus"), device(300, bus="MARKbus"), FAILED),
    "process": log(device(200), FAILED, "|    0   N/A  N/A      4242      C   MARKprocess      14000MiB |"),
    "allocator": dump(GIB, FULL, allocator="MARKallocator"),
    "dtype": traceback(
        "MemoryError: Unable to allocate 9.0 GiB for an array with shape (9, 9) and data type MARKdtype"
    ),
    "worker": "\n".join(f"[pod/MARKworker/main] {line}" for line in FAILED.splitlines()),
    "buffer": log(
        "Out of memory while trying to allocate 9000000000 bytes.",
        "Peak buffers:",
        "Size: 4.00GiB",
        'Operator: op_name="MARKbuffer/x" source_file="/MARKfolder/net.py" source_line=3',
        "Shape: MARKty[4,4]",
    ),
}


def everything(answer, tmp_path):
    answer.save_html(tmp_path / "log.html")
    return "\n".join([str(answer), json.dumps(answer.to_dict()), (tmp_path / "log.html").read_text()])


@pytest.mark.parametrize("place", LOGS)
def test_no_marker_reaches_a_redacted_explanation(place, tmp_path):
    answer = leaklab.explain(text=LOGS[place])
    unquoted = [answer.summary, answer.worker, *(finding.summary for finding in answer.findings)]
    assert f"MARK{place}" in str(unquoted)
    assert markers_in(everything(answer.redacted(), tmp_path)) == set()


def test_a_message_in_ordinary_words_and_figures_goes_too():
    answer = leaklab.explain(text=traceback("ValueError: the card is 4111 1111", FRAME))
    assert answer.redacted().summary.endswith("The job ended with ValueError at net.py:31.")


@pytest.mark.parametrize("name", JOBS)
def test_leaklabs_own_sentences_stay_whole(name):
    def unquoted(text):
        return re.sub(r"(: )?`[^`]*`", "", text)

    answer = leaklab.explain(text=JOBS[name].text)
    clean = answer.redacted()
    assert (unquoted(clean.summary), clean.notes) == (unquoted(answer.summary), answer.notes)
    for old, new in zip(answer.findings, clean.findings, strict=True):
        assert (new.kind, new.line, new.fix, unquoted(new.summary)) == (
            old.kind,
            old.line,
            old.fix,
            unquoted(old.summary),
        )
    assert clean.redacted() == clean


def test_credentials_are_masked_without_redaction(tmp_path):
    error = f"OSError: {'x' * 150} https://store.invalid/a?X-Amz-Signature={'FAKE' * 40} was refused"
    shown = everything(leaklab.explain(text=messages.traceback(error, FRAME)), tmp_path)
    assert "store.invalid/a?…" in shown and "FAKE" not in shown
