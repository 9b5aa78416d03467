import json
import sys
from pathlib import Path

import pytest

import leaklab
from tests.support.running import run_command

FITS = Path(__file__).with_name("fits.py")


@pytest.fixture(scope="module", params=["keras", "tf_keras"])
def seen(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    process = run_command(folder, [sys.executable, FITS, request.param])
    assert process.stdout, process.stderr
    return {**json.loads(process.stdout), "process": process, "folder": folder}


def test_a_fit_is_recorded_and_trains_the_same(seen):
    healthy = seen["healthy"]
    result = healthy["result"]
    assert (result["verdict"], result["steps"], result["ending"]["how"]) == ("steady", 100, "exit")
    assert result["forecast"]["limit_bytes"] == 9e9
    assert healthy["saved"]["steps"] == 100
    assert healthy["printed"].startswith("leaklab: Steady")
    assert healthy["same_weights"]


def test_a_leak_in_another_callback_is_named_with_its_line(seen):
    result = seen["leaking"]["result"]
    line = next(n for n, text in enumerate(FITS.read_text().splitlines(), 1) if text.endswith("# <-"))
    top = result["findings"][0]
    assert (result["verdict"], top["holder"], top["line"]) == ("leak", "hoard.kept", line)
    assert top["bytes_per_step"] == pytest.approx(400_000, rel=0.1)
    assert seen["leaking"]["printed"] == ""


def test_watching_ends_when_fit_raises(seen):
    after = seen["left_alone_after_raising"]
    assert after["result"]["ending"]["how"] == "exception"
    assert not after["watching"]
    assert not after["kept"]


def test_each_retry_is_a_run_of_its_own(seen):
    assert seen["retried_at_once"] == [["exception", 20]] * 3


def test_an_uncaught_error_ends_the_recording_and_stays_the_programs(seen):
    assert seen["process"].returncode == 1
    assert "KeyError: 'on purpose'" in seen["process"].stderr
    assert leaklab.load(seen["folder"] / "uncaught.leaklab").result.ending.how == "exception"


def test_inside_a_watch_it_warns_and_the_fit_goes_on(seen):
    inside = seen["inside_a_watch"]
    assert any("does not record this fit: leaklab is already watching" in text for text in inside["warnings"])
    assert (inside["steps"], inside["has_run"]) == (100, False)


def test_a_copy_keeps_its_settings(seen):
    assert (seen["copied"]["steps"], seen["copied"]["forecast"]["limit_bytes"]) == (100, 9e9)
