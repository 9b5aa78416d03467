"""A result is written over an earlier result, and over nothing else."""

import json
import shutil

import pytest

import leaklab
from leaklab.cli.main import main
from tests.support.recordings import stored
from tests.support.running import write_program


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return leaklab.load(shutil.copy(stored("no-finding--inconclusive--three-steps"), tmp_path / "old.leaklab"))


@pytest.mark.parametrize(
    "words",
    [
        "run --html config.json train.py",
        "run --json config.json train.py",
        "run --html link train.py",
        "run -o config.json train.py",
        "run --json old.leaklab train.py",
        "report old.leaklab --json config.json",
        "compare old.leaklab old.leaklab --html train.py",
        "explain train.py --html config.json",
        "doctor --json config.json",
    ],
)
def test_a_file_of_the_user_is_refused_as_an_output(tmp_path, run, capsys, words):
    write_program(tmp_path, "open('ran', 'w')")
    (tmp_path / "config.json").write_text('{"schema": 1, "type": "run", "rate": 0.1}')
    (tmp_path / "link").symlink_to("train.py")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(words.split()) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("words", ["explain job.log", "compare old.leaklab old.leaklab"])
def test_an_earlier_result_is_written_over(tmp_path, run, words):
    (tmp_path / "job.log").write_text("Killed\n")
    assert main([*words.split(), "--json", "report.json"]) == 0
    assert main(["report", "old.leaklab", "--json", "report.json"]) == 0
    assert json.loads((tmp_path / "report.json").read_text())["type"] == "run"


def test_the_api_writes_over_its_own_page_and_nothing_else(tmp_path, run):
    script = write_program(tmp_path, "pass")
    for save in (run.save_html, leaklab.compare(run, run).save_html):
        save(tmp_path / "page.html")
        with pytest.raises(leaklab.LeaklabError, match="is not a leaklab report"):
            save(script)
    with pytest.raises(leaklab.LeaklabError, match="is not a leaklab recording"), leaklab.watch(script):
        pass
    assert script.read_text() == "pass"
