"""What is concluded from resident memory alone, and from what py-spy adds."""

import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from leaklab.analysis.diagnose import diagnose
from leaklab.model.site import Site
from leaklab.model.units import GB, MB
from leaklab.recording import records
from leaklab.recording.contents import Recording
from leaklab.supervisor import py_spy, start_up
from leaklab.supervisor.early_warning import seconds_until_it_fails
from leaklab.supervisor.job_stacks import DumpedFrame
from leaklab.watcher.core.timed_writer import TimedWriter
from tests.support import made_up
from tests.support.fake_clock import FakeClock


def attached(size_at, seconds, *others):
    header = replace(made_up.recording().header, mode="attach")
    sizes = {half / 2: round(500 * MB + size_at(half / 2)) for half in range(2 * seconds)}
    samples = [records.Sample(rss, rss, peak=rss, t=t) for t, rss in sizes.items()]
    return diagnose(Recording(header).with_records([*samples, *others]), limit=8 * GB, is_running=True)


def evenly(t):
    return 5 * MB * t


def in_stages(t):
    return 2 * MB * t + 10 * MB * max(t - 35, 0)


@pytest.mark.parametrize(
    ("size_at", "seconds", "age", "verdict", "warns"),
    [
        (evenly, 20, 5, "inconclusive", False),
        (in_stages, 60, 5, "inconclusive", False),
        (evenly, 60, 5, "leak", False),
        (evenly, 200, 5, "leak", True),
        (evenly, 20, None, "leak", True),
    ],
)
def test_a_start_is_no_leak(size_at, seconds, age, verdict, warns):
    diagnosis = attached(size_at, seconds, records.Importing(age=age))

    assert diagnosis.result.verdict == verdict
    assert (seconds_until_it_fails(diagnosis) is not None) == warns


def test_a_start_lasts_while_the_graph_is_seen_to_be_built():
    signs = [records.Importing(age=t + 5, t=t) for t in range(0, 150, 10)]

    assert attached(evenly, 220, *signs).result.verdict == "inconclusive"
    assert attached(evenly, 400, *signs).result.verdict == "leak"


def test_building_is_a_sign_of_the_start_until_a_graph_has_run(monkeypatch):
    building = DumpedFrame("/lib/tensorflow/op_def_library.py", 1, "_apply_op_helper")
    running = DumpedFrame("/lib/tensorflow/session.py", 1, "_call_tf_sessionrun")
    stacks = iter([building, DumpedFrame("/job/train.py", 1, "main"), building, running, building])
    clock, written = FakeClock(), []
    signs = start_up.StartUp(TimedWriter(written.append, now=clock), lambda _: [next(stacks)])
    monkeypatch.setattr(start_up.Path, "read_bytes", lambda _: b"/lib/libtensorflow_framework.so")
    process = SimpleNamespace(pid=1, create_time=time.time)

    for _ in range(6):
        signs.look_at(process)
        clock.advance(10)

    assert [line["t"] for line in written] == [0, 10, 30]  # The first is for the library.


def test_a_slow_rise_keeps_its_line_up_to_its_top():
    site = Site("train.py", 7)
    surge = records.Surge(1, 8.0, 500 * MB, 900 * MB, site, [site], t=16.0)
    [found] = attached(lambda t: 50 * MB * (t - 8) * (8 < t < 16), 60, surge).result.findings

    assert found.line == 7


def test_each_spike_gets_the_line_of_its_own_rise():
    def rise(line, t):
        site = Site("train.py", line)
        return records.Surge(line, t, 500 * MB, 600 * MB, site, [site], t=t)

    extra = {10: 400 * MB, 11: 400 * MB, 20: 900 * MB}
    result = attached(lambda t: extra.get(int(t), 0), 30, rise(1, 2.0), rise(7, 9.8), rise(9, 19.9)).result

    assert [(found.line, found.bytes) for found in result.findings] == [(9, 900 * MB), (7, 400 * MB)]


@pytest.mark.parametrize("text", ["", "Error: no Python", "{}", "[1]", '[{"frames": [{"line": 1}]}]'])
def test_an_answer_of_py_spys_that_cannot_be_read_gives_no_threads(text):
    assert py_spy.parse(text, "/") == []
