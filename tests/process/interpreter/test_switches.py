"""`--safe`, `--without` and `LEAKLAB_WITHOUT`."""

import json

import pytest

import leaklab
from leaklab.system import switches
from tests.process.interpreter.twins import records_of
from tests.support.running import printed_by, run_program

# An audit hook sees every use of a tracer and every listing of the heap, whoever makes it.
AUDITED = """
    import _tracemalloc, atexit, os, sys, time

    seen = set()
    sys.addaudithook(lambda event, _: event in ("sys.settrace", "gc.get_objects") and seen.add(event))

    def main():
        kept = []
        for step in range(400):
            kept.append(bytearray(200_000))  # <-
            time.sleep(0.004)
            if _tracemalloc.is_tracing():
                seen.add("tracemalloc")
        print(*sorted(seen))

    main()
"""


def test_the_safe_level_names_the_holder_without_tracing_listing_or_experiments(tmp_path):
    usual = run_program(tmp_path, AUDITED)
    assert {"sys.settrace", "gc.get_objects"} <= set(usual.process.stdout.split())
    assert records_of(usual, "experiment")
    safe = run_program(tmp_path, AUDITED, "--safe")
    assert (safe.process.stdout, records_of(safe, "experiment"), records_of(safe, "window")) == ("\n", [], [])
    assert (safe.result["verdict"], safe.top["holder"], safe.top["line"]) == ("leak", "kept", *safe.marked_lines)
    assert any("switched off" in note and "line-tracing" in note for note in safe.result["notes"])


def test_a_leak_whose_probe_is_off_is_not_blamed_on_something_else(tmp_path):
    outcome = run_program(tmp_path, AUDITED, "--without", "containers", "--without", "tracemalloc")
    assert records_of(outcome, "census") == []
    assert outcome.result["verdict"] == "leak"
    assert {finding["certainty"] for finding in outcome.result["findings"]} == {"possible"}
    assert any("switched off" in gap for gap in outcome.result["unseen"])
    assert "These probes were switched off: containers, tracemalloc." in outcome.result["notes"]


def test_with_every_probe_off_the_growth_is_still_measured(tmp_path):
    source = AUDITED.replace("time.sleep(0.004)", "time.sleep(0.004); import leaklab; leaklab.step()")
    outcome = run_program(tmp_path, source, env={switches.VARIABLE: ",".join(switches.SWITCHES)})
    assert outcome.result["verdict"] == "leak"
    assert outcome.result["bytes_per_step"] == pytest.approx(200_000, rel=0.1)


def test_the_variable_reaches_the_api_and_a_wrong_name_is_refused(monkeypatch):
    monkeypatch.setenv(switches.VARIABLE, " Stalls, unsafe")
    with leaklab.watch() as run:
        leaklab.step()
    assert any("stalls" in note and "experiments" in note for note in run.result.notes)
    monkeypatch.setenv(switches.VARIABLE, "stall")
    with (
        pytest.raises(leaklab.LeaklabError, match=r"LEAKLAB_WITHOUT: there is no probe 'stall'.*stalls"),
        leaklab.watch(),
    ):
        pass


def test_a_wrong_name_is_refused_before_the_program_runs(tmp_path):
    outcome = run_program(tmp_path, "print('ran')", "--without", "tracing")
    assert (outcome.process.returncode, outcome.process.stdout) == (2, "")
    assert "there is no probe 'tracing'" in outcome.process.stderr
    assert not outcome.recording.exists()


def test_a_python_that_was_never_run_gets_the_safe_level_and_a_note(tmp_path):
    source = """
        import json, leaklab
        from leaklab.system import switches

        switches._KNOWN_PYTHONS = ()
        with leaklab.watch() as run:
            leaklab.step()
        print(json.dumps(run.result.notes))
    """
    said = printed_by(tmp_path, source)
    notes = " ".join(json.loads(said))
    assert "has not been checked on this Python" in notes
    assert all(name in notes for name in switches.UNSAFE)
