"""`--fail-on` for a saved run, and calls that are wrong."""

import pytest

from leaklab.cli.main import main
from tests.support.recordings import stored
from tests.support.running import write_program

LEAK_AND_SPIKE = stored("python-container--leak--tensors-on-a-simulated-gpu")


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ([], 0),
        (["--fail-on", "stall, inconclusive,over-limit"], 0),
        (["--fail-on", "stall,leak"], 3),
        (["--fail-on", "leak", "--fail-on", "stall"], 3),
        (["--fail-on", "spike"], 3),
    ],
)
def test_report_fails_on_what_is_listed(options, status):
    assert main(["report", str(LEAK_AND_SPIKE), *options]) == status


@pytest.mark.parametrize(("limit", "status"), [("700MB", 3), ("3GB", 0)])
def test_over_limit_compares_the_ceiling(limit, status):
    filling = stored("python-container--bounded--replay-buffer")  # It will level off at 854 MB.
    assert main(["report", str(filling), "--fail-on", "over-limit,leak", "--limit", limit]) == status


def test_a_stall_hides_no_leak():
    both = str(stored("starved-input--stall--beside-a-leak"))
    statuses = [main(["report", both, "--fail-on", what]) for what in ("stall", "leak", "inconclusive")]
    assert statuses == [3, 3, 0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "required"),
        (["run"], "needs a script"),
        (["run", "missing.py"], "missing.py: no such file"),
        (["run", "no-such-trainer", "train"], "no such file, and no such command"),
        (["run", "--steps", "0", "train.py"], "'0' is not a whole number above zero"),
        (["run", "--stall-after", "nan", "train.py"], "'nan' is not a number"),
        (["run", "--limit", "lots", "train.py"], "'lots' is not a size"),
        (["run", "--fail-on", "leaks", "train.py"], "'leaks' is not one of"),
        (["run", "-o", "train.py", "train.py"], "would write over train.py"),
        (["run", "-o", ".", "train.py"], "is a folder"),
        (["run", "-o", "/dev/null", "train.py"], "plain file"),
        (["run", "--json", "train.py", "train.py"], "--json cannot write there"),
        (["run", "--html", "no/report.html", "train.py"], "there is no folder no"),
        (["report", "missing\x1b[2J.leaklab"], "missing\\x1b[2J.leaklab: No such file"),
        (["report", "train.py"], "not a leaklab recording"),
        (["attach", "99999999"], "no process 99999999"),
        (["attach", "9" * 30], "no process 999"),
        (["attach", "train.py"], "not a whole number"),
    ],
)
def test_a_wrong_call_names_its_cause(tmp_path, monkeypatch, capsys, words, cause):
    script = write_program(tmp_path, "open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    assert main(words) == 2
    out, error = capsys.readouterr()
    assert cause in error and error.count("\n") == 1 and not out
    assert list(tmp_path.iterdir()) == [script] and script.read_text() == "open('ran', 'w')"
