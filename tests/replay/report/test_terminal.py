import leaklab
from tests.support.report_runs import AWKWARD_FILE, AWKWARD_REMARK, GROWING_LINE


def test_verdict_then_line_then_fix(leaking):
    verdict, finding, *_, closing = str(leaklab.load(leaking)).split("\n\n")
    assert verdict.startswith("Leak: ")
    assert finding.startswith(f'train.py:{GROWING_LINE}   self.history["val"].append(')
    assert "\n  Fix: " in finding
    assert "150 steps" in closing


def test_a_steady_run_names_no_line(steady):
    text = str(leaklab.load(steady))
    assert text.startswith("Steady: ") and "Fix:" not in text


def test_an_escape_in_the_source_cannot_colour_the_terminal(awkward):
    text = str(leaklab.load(awkward))
    assert f"{AWKWARD_FILE}:7" in text and AWKWARD_REMARK in text
    assert "\x1b" not in text and r"\x1b[31m" in text
