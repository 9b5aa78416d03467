import json
import re

import pytest

import leaklab
from tests.support.logs import messages
from tests.support.logs.jobs import JOBS


def page_of(text, tmp_path, **options):
    leaklab.explain(text=text).save_html(tmp_path / "log.html", **options)
    return (tmp_path / "log.html").read_text()


def test_the_page_draws_each_live_block_and_the_request_to_scale(tmp_path):
    page = page_of(JOBS["fragmented"].text, tmp_path)
    bands = re.findall(r"width: ([\d.]+)%; min-width: 1px; box-sizing: border-box; background: (#\w+)", page)
    widths = {colour: sum(float(width) for width, each in bands if each == colour) for _, colour in bands}

    assert widths["#d43d3d"] == pytest.approx(100 * 1024 / 13300, abs=0.01)
    assert widths["#1f8a4c"] == pytest.approx(100 * 500 / 13300, abs=0.01)
    assert widths["#3b7dd8"] == pytest.approx(100 * 200 / 700, abs=6)
    assert "19 × 200 MiB" in page


def test_text_from_the_log_stays_text(tmp_path):
    text = messages.traceback("ValueError: <script>alert(1)</script> \x1b]0;title \u202e", ("/job/<b>.py", 1, "f"))
    answer = leaklab.explain(text=text)

    for html in (page_of(text, tmp_path), answer._repr_mimebundle_()["text/html"]):
        assert "&lt;script&gt;alert" in html
        assert "<script>alert" not in html
        assert "<b>.py" not in html
    assert not re.search("[\x1b\u202e]", str(answer))


def test_redaction_keeps_the_answer_and_drops_folders_hosts_and_quotes(tmp_path):
    text = "".join(f"[pod/secret-pod/main] {line}\n" for line in JOBS["full"].text.splitlines())
    answer = leaklab.explain(text=text)
    clean = answer.redacted()

    for shown in (json.dumps(clean.to_dict()), str(clean), page_of(text, tmp_path, redact=True)):
        assert not re.search("/home|ada/|secret|OP_REQUIRES", shown)
        assert "net.py" in shown
        assert "Conv2D" in shown and "net/up" not in shown
    assert (clean.shape, clean.allocator) == (answer.shape, answer.allocator)
    assert answer.file == "/home/ada/job/net.py"
