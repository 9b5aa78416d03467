"""What changed between two steps, and between two runs, in made-up recordings."""

import pytest

from leaklab.analysis.diagnose import diagnose
from leaklab.analysis.diff.between_steps import between
from leaklab.analysis.diff.delta import Delta
from leaklab.analysis.diff.findings import finding_changes
from leaklab.analysis.diff.runs import judge
from leaklab.analysis.ranks import diagnose_job
from leaklab.model.result import Finding
from leaklab.model.site import Site
from leaklab.model.units import KB, MB
from leaklab.recording import records
from tests.support import made_up

FIRST = 10
SECOND = 50


def difference(*others, at_first=None, at_second=None):
    """Return the difference between two steps, whose samples have these fields."""
    fields = {FIRST: at_first or {}, SECOND: at_second or {}}
    samples = [made_up.sample(step, **fields.get(step, {})) for step in range(61)]
    return between(diagnose(made_up.recording(*samples, *others)), SECOND, FIRST)


def census(step, *holders, **fields):
    return records.Census(holders=list(holders), t=step / made_up.STEPS_A_SECOND, **fields)


def holder(path, size, parent=None, **fields):
    return records.Holder(path, parent, "list", size, **fields)


def paths_of_changes(before, after):
    objects = difference(census(FIRST, *before), census(SECOND, *after)).objects
    return [change.holder.path for change in objects.holders]


def run_that_leaks(bytes_a_step):
    samples = [made_up.sample(step, step * bytes_a_step) for step in range(201)]
    return diagnose(made_up.recording(*samples))


@pytest.mark.parametrize(("outer_size", "paths"), [(10 * MB, ["a.b"]), (20 * MB, ["a", "a.b"])])
def test_a_holder_is_left_out_if_one_inside_it_explains_its_growth(outer_size, paths):
    before = [holder("a", 0), holder("a.b", 0, "a")]
    after = [holder("a", outer_size), holder("a.b", 10 * MB, "a")]
    assert paths_of_changes(before, after) == paths


def test_a_new_item_is_told_by_its_container():
    after = [holder("a", 10 * MB, length=2), holder("a['x']", 10 * MB, "a")]
    assert paths_of_changes([holder("a", 0, length=1)], after) == ["a"]


def test_a_librarys_container_must_have_been_seen_before_and_grow_much():
    before = [holder("small", 0, role="library"), holder("large", 0, role="library")]
    sizes = {"small": 100 * KB, "large": 5 * MB, "unseen": 9 * MB}
    after = [holder(path, size, role="library") for path, size in sizes.items()]
    assert paths_of_changes(before, after) == ["large"]


def test_built_in_types_are_listed_last_and_only_if_there_are_many_more():
    before = census(FIRST, types={"dict": 0, "list": 0, "Batch": 0, "Rare": 0})
    after = census(SECOND, types={"dict": 900, "list": 40, "Batch": 40, "Rare": 3})
    assert [change.name for change in difference(before, after).objects.types] == ["Batch", "dict"]


def test_the_nearest_censuses_stand_in_and_two_of_one_step_are_merged():
    deep = census(48, types={"Batch": 40}, partial=True)
    objects = difference(census(2), census(12, types={"Batch": 0}), deep, census(48), census(60)).objects
    assert objects.counted_at == objects.types_counted_at == (12, 48)
    assert objects.partial


def test_the_first_and_the_later_traces_of_a_function_are_one_row():
    site = Site("/job/train.py", 3)
    groups = [records.Group(1, "functions", "step", site), records.Group(2, "traces", "step", site)]
    found = difference(
        *groups,
        at_first={"groups": {1: records.GroupCounts(1, 1, MB)}},
        at_second={"groups": {2: records.GroupCounts(4, 4, 4 * MB)}},
    )
    (change,) = found.groups_of_graphs
    assert (change.made, change.alive, change.bytes) == (4, Delta(1, 5), Delta(MB, 5 * MB))


def test_a_pipeline_reads_from_its_sources_and_its_branches_lie_deeper():
    stages = [
        records.Stage(1, "prefetch", inputs=[2]),
        records.Stage(2, "zip", inputs=[3, 4]),
        records.Stage(3, "images"),
        records.Stage(4, "labels"),
    ]
    held = {"stages": {1: records.StageContents(MB, 2)}}
    (pipeline,) = difference(records.Pipeline(1, None, stages, True), at_second=held).pipelines
    rows = [(change.stage.op, change.depth, change.bytes) for change in pipeline.stages]
    assert rows == [("images", 1, None), ("labels", 1, None), ("zip", 0, None), ("prefetch", 0, Delta(0, MB))]


def test_a_finding_stays_if_its_holder_or_its_line_does():
    def finding(holder, line):
        return Finding("python-container", "", "", file="train.py", line=line, holder=holder)

    before = [finding("moved", 1), finding("old_name", 5), finding("gone", 7)]
    after = [finding("new_name", 5), finding("moved", 2), finding("new", 9)]
    changes = finding_changes(before, after)
    assert changes.stayed == [(before[0], after[1]), (before[1], after[0])]
    assert (changes.went, changes.came) == ([before[2]], [after[2]])


@pytest.mark.parametrize(
    ("rate_after", "outcome"),
    [(0, "fixed"), (700 * KB, "better"), (800 * KB, "unchanged"), (1200 * KB, "unchanged"), (1300 * KB, "worse")],
)
def test_a_leak_must_change_by_a_quarter(rate_after, outcome):
    assert judge(run_that_leaks(MB), run_that_leaks(rate_after)).outcome == outcome


def test_the_worker_that_leaks_fastest_is_to_blame():
    job = diagnose_job([run_that_leaks(0), run_that_leaks(MB), run_that_leaks(3 * MB)], ["a", "b", "b"])
    assert job.worst_first == ["b #3", "b #2", "a"]
    assert job.guilty == "b #3"
    assert job.summary.endswith("2 of 3 workers have this verdict.")
