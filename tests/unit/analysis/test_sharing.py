"""How the growth is shared among claims, and what becomes of the rest."""

import random

import pytest

from leaklab.analysis.cause import Cause
from leaklab.analysis.claim import Basis, Claim
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.experiments import Release
from leaklab.analysis.series.curve import Series
from leaklab.analysis.series.timeline import Timeline
from leaklab.analysis.sharing import share
from leaklab.model.site import Site
from leaklab.model.units import KB, MB
from leaklab.recording import records
from tests.support import made_up

STEPS = 200
ITS_LINE = Site("/job/train.py", 4)
ANOTHER_LINE = Site("/job/train.py", 6)
NO_PYTHON_OBJECTS = records.Window(12, growth=0, allocations=[], t=5)
A_CENSUS = records.Census(t=9)


def window(kept_by_site, other_threads=0.0):
    """Return a window of ten steps, in each of which these lines kept so many bytes."""
    lines = [
        records.WindowLine(site, round(10 * kept), hits=10, other_threads=other_threads)
        for site, kept in kept_by_site.items()
    ]
    return records.Window(10, growth=sum(line.bytes for line in lines), lines=lines, t=5)


def evidence_of(*others):
    """Return the evidence of a run that gains 1 MB a step."""
    recording = made_up.recording(*others, *(made_up.sample(step, step * MB) for step in range(1, STEPS + 1)))
    return Evidence(recording, Timeline.of(recording))


def claim(part, basis, **fields):
    """Return a claim that by its own measure holds this part of the growth."""
    held = Series([(0, 0), (STEPS, part * STEPS * MB)])
    return Claim(cause=Cause("kind", ITS_LINE, None, None, None), owner="arrays", held=held, basis=basis, **fields)


def parts(claims, *others):
    """Return the part of the growth that each claim gets, and then the part that is left."""
    evidence = evidence_of(*others)
    left = share(claims, evidence)
    return pytest.approx([gain / evidence.gain for gain in (*(claim.gain for claim in claims), left)], abs=0.01)


def test_what_was_sized_is_served_before_what_was_metered():
    assert parts([claim(0.5, Basis.METERED), claim(0.7, Basis.SIZED)]) == [0.3, 0.7, 0]


def test_sized_bytes_are_not_scaled_down_to_the_slope():
    assert parts([claim(1.8, Basis.SIZED)]) == [1.8, 0]


def test_sized_bytes_are_not_rounded_up_to_the_slope():
    assert parts([claim(0.9, Basis.SIZED, may_hold_more=True)], window({ITS_LINE: MB})) == [0.9, 0.1]


@pytest.mark.parametrize("others", [[], [window({ANOTHER_LINE: MB})]])
def test_a_count_alone_takes_nothing(others):
    assert parts([claim(0.9, Basis.COUNTED, stretch=3, may_hold_more=True)], *others) == [0, 1]


def test_a_count_keeps_the_part_of_it_that_was_measured():
    measured = Series([(0, 0), (STEPS, 0.2 * STEPS * MB)])
    assert parts([claim(0.9, Basis.COUNTED, measured_part=measured)]) == [0.2, 0.8]


def test_a_count_takes_what_its_line_was_charged():
    charged = window({ITS_LINE: 0.4 * MB, ANOTHER_LINE: 0.6 * MB})
    assert parts([claim(0.3, Basis.COUNTED, stretch=3)], charged) == [0.4, 0.6]


def test_a_count_takes_no_more_than_its_bound():
    assert parts([claim(0.1, Basis.COUNTED, stretch=3)], window({ITS_LINE: MB})) == [0.3, 0.7]


@pytest.mark.parametrize(("runs_a_graph", "part"), [(False, 1), (True, 0.02)])
def test_objects_of_unknown_size_take_all_that_their_line_allocates_by_itself(runs_a_graph, part):
    others = [window({ITS_LINE: MB})]
    if runs_a_graph:
        others.append(made_up.step_clock(kind="keras", site=ITS_LINE))
    assert parts([claim(0.01, Basis.COUNTED, stretch=2, may_hold_more=True)], *others) == [part, 1 - part]


def test_a_guess_takes_nothing():
    assert parts([claim(0.9, Basis.GUESSED)], window({ITS_LINE: MB})) == [0, 1]


@pytest.mark.parametrize(("can_confirm", "part"), [(True, 1), (False, 0.1)])
def test_an_experiment_lets_a_claim_take_more_if_it_tells_causes_apart(can_confirm, part):
    weighed = claim(0.1, Basis.SIZED, release=Release("release", STEPS * MB, can_confirm))
    assert parts([weighed]) == [part, 1 - part]


@pytest.mark.parametrize(("can_refute", "part"), [(True, 0.05), (False, 1)])
def test_a_refuted_claim_is_capped_at_what_came_back(can_refute, part):
    release = Release("drop-traces", STEPS * MB // 20, can_refute=can_refute)
    assert parts([claim(1, Basis.METERED, release=release)], window({ITS_LINE: MB})) == [part, 1 - part]


def test_what_filled_before_the_first_step_takes_none_of_the_growth():
    assert parts([claim(0.5, Basis.SIZED, from_the_start=True)]) == [0, 1]


def run_with_threads(starts, bytes_each, rate, *others, seed=0):
    """Diagnose a noisy run that starts a thread at each of these steps, and beside them gains `rate` a step."""
    noise = random.Random(seed)
    samples = []
    for step in range(1, STEPS + 1):
        alive = sum(start <= step for start in starts)
        gained = round(alive * bytes_each + rate * step + noise.gauss(0, 50 * KB))
        samples.append(made_up.sample(step, gained, groups={7: records.GroupCounts(alive, alive, 0)}))
    return made_up.result_of(records.Group(7, "threads", "work", ITS_LINE), A_CENSUS, *others, *samples)


def stories(result):
    return [(finding.kind, finding.line, finding.certainty) for finding in result.findings]


@pytest.mark.parametrize("seed", range(5))
def test_threads_get_the_growth_only_if_it_comes_with_them(seed):
    starts = random.Random(seed).sample(range(1, STEPS), 30)
    guilty = run_with_threads(starts, 5 * MB, 0, seed=seed)
    assert stories(guilty) == [("thread", 4, "measured")]
    assert guilty.findings[0].bytes == pytest.approx(150 * MB, rel=0.25)

    innocent = run_with_threads(starts, 10 * KB, MB, seed=seed)
    assert stories(innocent) == [("native", 9, "possible")]
    assert innocent.ledger["unexplained"] > 190 * MB


def test_a_count_that_is_as_straight_as_the_growth_is_only_a_suspect():
    result = run_with_threads(range(STEPS), 10 * KB, MB)
    assert stories(result) == [("thread", 4, "possible"), ("native", 9, "possible")]
    suspect = result.findings[0]
    assert (suspect.bytes, suspect.bytes_per_step, suspect.confirmed) == (None, None, False)
    assert "only counted" in suspect.summary
    assert "leaklab compare" in suspect.fix
    assert "threads" not in result.ledger


def test_threads_that_come_with_the_growth_of_another_line_are_not_blamed_for_it():
    result = run_with_threads(range(0, STEPS, 5), 5 * MB, 0, window({ANOTHER_LINE: MB}), NO_PYTHON_OBJECTS)
    assert stories(result) == [("native", 6, "possible"), ("thread", 4, "possible")]


AN_ITERATOR = records.Group(7, "iterators", "iterator", ITS_LINE)


@pytest.mark.parametrize(
    ("others", "certainty"),
    [
        ([window({ANOTHER_LINE: MB}), NO_PYTHON_OBJECTS, A_CENSUS], "measured"),
        ([window({ANOTHER_LINE: MB}), NO_PYTHON_OBJECTS, A_CENSUS, AN_ITERATOR], "measured"),
        ([window({ANOTHER_LINE: MB}, other_threads=0.1), NO_PYTHON_OBJECTS, A_CENSUS, AN_ITERATOR], "possible"),
        ([window({ANOTHER_LINE: MB}), A_CENSUS], "possible"),
        ([window({ANOTHER_LINE: MB}), NO_PYTHON_OBJECTS], "possible"),
        ([window({ANOTHER_LINE: 0.4 * MB}), NO_PYTHON_OBJECTS, A_CENSUS], "possible"),
    ],
)
def test_native_memory_is_a_fact_only_where_it_was_metered_and_the_rest_was_ruled_out(others, certainty):
    counts = {7: records.GroupCounts(1, 1, 0)}
    samples = [made_up.sample(step, step * MB, groups=counts) for step in range(1, STEPS + 1)]
    result = made_up.result_of(*others, *samples)
    assert stories(result) == [("native", 6, certainty)]
    assert ("native" in result.ledger) == (certainty == "measured")


def test_a_container_in_a_library_does_not_take_all_that_the_call_allocates():
    in_a_library = claim(0.01, Basis.SIZED, may_hold_more=True, shares_its_lines=True)
    assert parts([in_a_library], window({ITS_LINE: MB})) == [0.01, 0.99]


@pytest.mark.parametrize(("models_that_stay", "kind"), [(1, "model-churn"), (0.4, "function-churn")])
def test_models_are_blamed_for_their_functions_only_if_these_do_not_outlive_them(models_that_stay, kind):
    samples = []
    for step in range(1, STEPS + 1):
        variables = records.GroupCounts(made=step, alive=round(step * models_that_stay), bytes=step)
        functions = records.GroupCounts(made=step, alive=step, bytes=step * MB)
        samples.append(made_up.sample(step, step * MB, groups={7: variables, 8: functions}))
    groups = [records.Group(7, "variables", "w", ITS_LINE), records.Group(8, "functions", "loss", ANOTHER_LINE)]
    assert [finding.kind for finding in made_up.result_of(*groups, *samples).findings] == [kind]


def run_with_a_filling_buffer(*others):
    """Diagnose a run that gains 1 MB a step, of which a deque with a limit has three quarters."""
    censuses = []
    for step in range(20, STEPS + 1, 20):
        held = step * 750 * KB
        buffer = records.Holder("replay", None, "deque", held, step, 1000, parts=records.Parts(arrays=held))
        censuses.append(records.Census(holders=[buffer], t=step / made_up.STEPS_A_SECOND))
    return made_up.result_of(*censuses, *others, *(made_up.sample(step, step * MB) for step in range(1, STEPS + 1)))


def test_a_small_rest_with_a_line_of_its_own_is_not_hidden_by_a_buffers_ceiling():
    result = run_with_a_filling_buffer(window({ITS_LINE: 750 * KB, ANOTHER_LINE: 250 * KB}))
    assert result.verdict == "inconclusive"
    assert stories(result)[1] == ("native", 6, "possible")


def test_a_small_rest_without_a_line_qualifies_the_ceiling():
    result = run_with_a_filling_buffer(window({ITS_LINE: MB}))
    assert result.verdict == "bounded"
    assert any("250 KB a step is unexplained" in note for note in result.notes)
