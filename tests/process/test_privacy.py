"""Real jobs with markers planted in them, redacted as they are recorded and afterwards."""

import json
import platform
import subprocess
from pathlib import Path

import pytest

import leaklab
from leaklab.recording.lines import encode
from leaklab.recording.redaction import Redactor
from tests.support import privacy
from tests.support.commands import text_and_result, views_of
from tests.support.private_programs import LEAKING, STALLING, markers_in
from tests.support.recordings import header_of
from tests.support.running import marked_lines, run_program, side_by_side

PLANTED = {
    "leaking": "folder argument worker setting docstring comment fstring nested longstring class attribute key bracket"
    " literal global message url module",
    "stalling": "threaderror main thread input",
}
PROGRAMS = {"leaking": LEAKING, "stalling": STALLING}
OPTIONS = {"leaking": [], "stalling": ["--stall-after", "1", "--on-stall", "stop"]}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Gives the recording of a program, made with those further options."""

    def record(folder, words):
        name, *options = words
        return privacy.record(folder, PROGRAMS[name], *OPTIONS[name], *options)

    wanted = [("leaking",), ("stalling",), ("leaking", "--redact"), ("stalling", "--redact")]
    made = side_by_side(tmp_path_factory, record, wanted)
    return lambda *words: made[words].result()


@pytest.mark.parametrize("name", PROGRAMS)
def test_no_marker_reaches_a_redacted_report(recorded, tmp_path, name):
    privacy.check_that_no_marker_reaches_a_redacted_report(tmp_path, recorded(name), PLANTED[name])


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_diagnosis_stays(recorded, tmp_path, name):
    privacy.check_that_the_diagnosis_stays(tmp_path, recorded(name), PROGRAMS[name])


@pytest.mark.parametrize("name", PROGRAMS)
def test_redaction_knows_every_field_that_a_job_writes(recorded, name):
    privacy.check_that_redaction_knows_every_field(recorded(name))


@pytest.mark.parametrize("name", PROGRAMS)
def test_no_marker_reaches_a_redacted_recording(recorded, tmp_path, name):
    path = recorded(name, "--redact")
    header = header_of(path)
    assert (header["redacted"], header["host"], header["command"]) == (True, None, ["train.py"])
    assert markers_in(path.read_text()) == set()
    views = views_of(tmp_path, "report", path)
    top = views.result["findings"][0]
    assert (top["file"], [top["line"]]) == ("train.py", marked_lines(PROGRAMS[name]))
    assert "This report is redacted" in str(views)
    assert "time.sleep" in path.read_text() and "time.sleep" not in str(views)
    text, redacted_again = text_and_result(tmp_path, "report", path, "--redact")
    assert str(leaklab.load(path)) in text
    assert redacted_again == views.result


def test_names_of_the_source_stay_and_files_stay_apart(recorded, tmp_path):
    _, result = text_and_result(tmp_path, "report", recorded("leaking"), "--redact")
    by_holder = {finding["holder"]: finding for finding in result["findings"]}
    left, right = by_holder["left.util.kept"], by_holder["right.util.held"]
    assert result["findings"][0]["holder"].startswith('users["key ')
    assert (left["line"], right["line"]) == (5, 6)
    assert {Path(left["file"]).name, Path(right["file"]).name} == {"util.py", "util (2).py"}
    assert result["ending"]["detail"] == "RuntimeError"


@pytest.mark.parametrize("command", ["compare", "report"])
def test_no_marker_reaches_a_report_of_several_runs(recorded, tmp_path, command):
    paths = recorded("stalling"), recorded("leaking")
    assert markers_in(str(views_of(tmp_path, command, *paths)))
    assert markers_in(str(views_of(tmp_path, command, *paths, "--redact"))) == set()


def test_no_view_of_a_run_shows_a_credential(tmp_path):
    outcome = run_program(
        tmp_path,
        """
        import leaklab

        sessions = {"sk-live-FAKEONE": [], "sk-live-FAKETWO": []}
        PASSWORD = "FAKEPASSWORD"
        for _ in range(100):
            sessions["sk-live-FAKEONE"].append(None)
            sessions["sk-live-FAKETWO"].append(bytearray(500_000))  # <-
            leaklab.step()
        raise RuntimeError("401 for https://api.invalid/run?token=FAKETOKEN")
        """,
        env={"SERVICE_TOKEN": "FAKEVARIABLE"},
    )
    run = leaklab.load(outcome.recording)
    comparison = leaklab.compare(run, run)
    run.save_html(tmp_path / "run.html")
    comparison.save_html(tmp_path / "comparison.html")
    pages = [(tmp_path / name).read_text() for name in ("run.html", "comparison.html")]
    for view in (str(run), json.dumps(outcome.result), json.dumps(comparison.to_dict()), *pages):
        assert "sessions" in view and "FAKE" not in view
    assert "FAKETWO" in outcome.recording.read_text()
    assert "FAKEVARIABLE" not in outcome.recording.read_text()
    assert [outcome.top["line"]] == outcome.marked_lines
    _, redacted = text_and_result(tmp_path, "report", outcome.recording, "--redact")
    assert redacted["findings"][0]["line"] == outcome.top["line"]


def test_a_redacted_recording_tells_whether_its_job_runs(tmp_path):
    def ending(pid, host=platform.node()):  # noqa: B008
        header = {"format": "leaklab-recording", "version": 1, "mode": "run", "started": 2e10, "pid": pid, "host": host}
        (tmp_path / "run.leaklab").write_bytes(encode(Redactor().header(header)))
        assert platform.node() not in json.loads((tmp_path / "run.leaklab").read_text()).values()
        return leaklab.load(tmp_path / "run.leaklab").result.ending.how

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as job:
        assert ending(job.pid) == "running"
        assert ending(job.pid, host="another-machine") == "lost"
    assert ending(job.pid) == "lost"
