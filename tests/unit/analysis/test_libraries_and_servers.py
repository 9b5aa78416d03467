"""Findings about installed packages, and the pace of a server."""

import pytest

from leaklab.analysis.diagnose import diagnose
from leaklab.analysis.redacted import redacted
from leaklab.model.site import Site
from leaklab.model.units import MB
from leaklab.recording import records
from tests.support import made_up

LIBRARY = "/env/site-packages/vocoder/loop.py"
LIBRARY_SOURCE = records.Source(LIBRARY, "def fit(self):\n    self.history.append(Variable())\n", "vocoder")
LEAK = [made_up.sample(step, step * MB) for step in range(1, 101)]


def run_with_a_history(own_source):
    def census(step):
        holder = records.Holder("trainer.history", None, "list", step * MB, length=step, library=Site(LIBRARY, 0))
        holder.scope = Site("/job/train.py", 1)
        return records.Census(holders=[holder], t=step / made_up.STEPS_A_SECOND)

    own = records.Source("/job/train.py", own_source)
    return diagnose(made_up.recording(own, LIBRARY_SOURCE, *LEAK, *map(census, (5, 20, 40, 70, 100))))


def test_an_attribute_that_a_library_fills_is_its_memory_also_when_redacted():
    run = run_with_a_history("trainer.fit()\n")

    for top in (run.result.findings[0], redacted(run).result.findings[0]):
        assert (top.file[-8:], top.line) == ("train.py", 1)
        assert (top.facts["library_file"][-7:], top.facts["library_line"]) == ("loop.py", 2)
    assert "installed package vocoder" in run.result.findings[0].evidence[0]


def test_an_attribute_that_the_user_fills_is_theirs():
    top = run_with_a_history("trainer.fit()\ntrainer.history.append(batch)\n").result.findings[0]

    assert top.line == 2
    assert "library" not in top.facts


def test_objects_that_a_library_makes_have_its_line():
    group = records.Group(2, "variables", "", made_up.STEP_SITE, library=Site(LIBRARY, 2))
    samples = [
        made_up.sample(step, step * MB, groups={2: records.GroupCounts(step, step, step * MB)})
        for step in range(1, 101)
    ]
    top = made_up.result_of(LIBRARY_SOURCE, group, *samples).findings[0]

    assert (top.kind, top.line, top.facts["library_line"]) == ("model-churn", made_up.STEP_SITE.line, 2)


@pytest.mark.parametrize(("seconds_after", "steps_are_its_turns"), [(1, True), (20, False)])
def test_a_librarys_loop_that_only_prepares_the_job_makes_no_steps(seconds_after, steps_are_its_turns):
    clock = made_up.step_clock(kind="loop", name="the loop", rank=0.75, library=Site(LIBRARY, 1))
    after = [made_up.sample(100, 100 * MB, at=None, t=5.1 + half / 2) for half in range(2 * seconds_after)]

    assert made_up.result_of(clock, *LEAK, *after).step_clock.startswith("the loop") == steps_are_its_turns


@pytest.mark.parametrize(("kind", "steps_a_second"), [("request", 20), ("marked", 1.5)])
def test_only_a_servers_recurring_waits_are_left_out_of_the_pace(kind, steps_a_second):
    samples = []
    for step in range(1, 201):
        at = step / made_up.STEPS_A_SECOND + 15 * (step // 25)
        samples.append(made_up.sample(step, step * MB, t=at, cpu=step / 100, merged=40))
    forecast = made_up.result_of(made_up.step_clock(kind=kind), *samples).forecast

    assert forecast.steps_to_limit / forecast.seconds_to_limit == pytest.approx(steps_a_second, rel=0.2)
