"""Real jobs with markers planted in them, redacted as they are recorded and afterwards."""

import json
import os
import platform
import subprocess
from pathlib import Path

import pytest

import leaklab
from leaklab.cli.main import main
from leaklab.recording.lines import encode
from leaklab.recording.redaction import Redactor
from leaklab.report.shown import Shown
from tests.support.private_programs import FOLDER, LEAKING, LEFT, RETRACING, RIGHT, STALLING, markers_in
from tests.support.recordings import header_of
from tests.support.running import LEAKLAB, QUIET_TENSORFLOW, write_program

PLANTED = {
    "leaking": "folder argument worker setting docstring comment fstring nested longstring class attribute key bracket"
    " literal global message url module",
    "stalling": "threaderror main thread input",
    "retracing": "feature function loader keyword op stage",
}
PROGRAMS = {"leaking": LEAKING, "stalling": STALLING, "retracing": RETRACING}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    made = {}

    def recorded(name, *options):
        if (name, options) not in made:
            folder = tmp_path_factory.mktemp("privacy") / FOLDER
            for package, source in (("left", LEFT), ("right", RIGHT)):
                (folder / package).mkdir(parents=True)
                write_program(folder / package, source, "util.py")
            (folder / "MARKinput.txt").touch()
            script = write_program(folder, PROGRAMS[name])
            stalling = ["--stall-after", "1", "--on-stall", "stop"] if name == "stalling" else []
            command = [*LEAKLAB, "run", "-o", "run.leaklab", *stalling, *options, script, "MARKargument"]
            planted = {"TF_CONFIG": '{"task": {"type": "MARKworker"}}', "TF_GPU_ALLOCATOR": "MARKsetting"}
            subprocess.run(command, cwd=folder, env=os.environ | QUIET_TENSORFLOW | planted, capture_output=True)
            made[name, options] = folder / "run.leaklab"
        return made[name, options]

    return recorded


@pytest.fixture
def shown(tmp_path, capsys):
    def shown(*command):
        """The terminal's text, the JSON, and the page with its Markdown."""
        page, result = tmp_path / "shown.html", tmp_path / "shown.json"
        assert main([*map(str, command), "--html", str(page), "--json", str(result)]) == 0
        return "\n".join([*capsys.readouterr(), result.read_text(), page.read_text()])

    return shown


def outline(result):
    return result.verdict, [(finding.kind, finding.line, finding.bytes) for finding in result.findings]


def marked_line(source):
    return next(number for number, line in enumerate(source.splitlines(), 1) if line.endswith("# <-"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_no_marker_reaches_a_redacted_report(recorded, shown, name):
    path = recorded(name)
    assert markers_in(path.read_text()) >= {f"MARK{place}" for place in PLANTED[name].split()}
    assert markers_in(shown("report", path))
    assert markers_in(shown("report", path, "--redact")) == set()


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_diagnosis_stays(recorded, name):
    plain = Shown(*leaklab.load(recorded(name), limit="3GB")._current())
    clean = plain.redacted()
    assert plain.result.findings[0].line == marked_line(PROGRAMS[name])
    assert outline(clean.result) == outline(plain.result)
    assert clean.result.forecast == plain.result.forecast
    assert clean.redacted().result == clean.result


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_table_knows_every_field_that_a_job_writes(recorded, name):
    def fields(value, within):
        if isinstance(value, list):
            return {found for item in value for found in fields(item, within)}
        if not isinstance(value, dict) or within[-1] in ("types", "types_grown", "adds", "signature", "shapes"):
            return set()
        return {found for key, item in value.items() for found in {(*within, key), *fields(item, (*within, key))}}

    plain = Shown(*leaklab.load(recorded(name))._current())
    before, after = (fields(dict(run.recording.records), ("",)) for run in (plain, plain.redacted()))
    assert {field[-1] for field in before - after} <= {"files"}


@pytest.mark.parametrize("name", ["leaking", "stalling"])
def test_no_marker_reaches_a_redacted_recording(recorded, shown, name):
    path = recorded(name, "--redact")
    header = header_of(path)
    assert (header["redacted"], header["host"], header["command"]) == (True, None, ["train.py"])
    assert markers_in(path.read_text()) == set()
    top = leaklab.load(path).result.findings[0]
    assert (top.file, top.line) == ("train.py", marked_line(PROGRAMS[name]))
    assert "This report is redacted" in shown("report", path)
    assert "time.sleep" in path.read_text() and "time.sleep" not in shown("report", path)
    assert str(leaklab.load(path)) in shown("report", path, "--redact")


def test_names_of_the_source_stay_and_files_stay_apart(recorded):
    result = Shown(*leaklab.load(recorded("leaking"))._current()).redacted().result
    found = {finding.holder: (Path(finding.file).name, finding.line) for finding in result.findings}
    assert result.findings[0].holder.startswith('users["key ')
    assert {found["left.util.kept"][1], found["right.util.held"][1]} == {5, 6}
    assert {found["left.util.kept"][0], found["right.util.held"][0]} == {"util.py", "util (2).py"}
    assert result.ending.detail == "RuntimeError"


@pytest.mark.parametrize("command", ["compare", "report"])
def test_no_marker_reaches_a_report_of_several_runs(recorded, shown, command):
    paths = recorded("stalling"), recorded("leaking")
    assert markers_in(shown(command, *paths))
    assert markers_in(shown(command, *paths, "--redact")) == set()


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
