"""`leaklab report` on the recordings of several workers."""

from tests.support.commands import text_and_result
from tests.support.report_runs import GROWING_LINE


def test_the_worker_that_grows_is_named_with_its_line(steady, leaking, tmp_path):
    text, found = text_and_result(tmp_path, "report", steady, leaking)
    summary, table, *_ = text.split("\n\n")
    assert summary.startswith(f"Leak: worker-1 grows, at train.py:{GROWING_LINE}.")
    assert [row.split()[:2] for row in table.split("\n")[1:]] == [["worker-0", "steady"], ["worker-1", "leak"]]
    assert (found["verdict"], found["worker"], found["findings"][0]["line"]) == ("leak", "worker-1", GROWING_LINE)


def test_no_worker_is_blamed_when_none_grows(steady, short, tmp_path):
    _, found = text_and_result(tmp_path, "report", steady, steady)
    assert found["worker"] is None
    _, found = text_and_result(tmp_path, "report", steady, short)
    assert (found["verdict"], found["worker"]) == ("inconclusive", None)


def test_recordings_of_one_name_stay_apart(leaking_less, awkward, tmp_path):
    _, found = text_and_result(tmp_path, "report", leaking_less, awkward)
    assert [worker["worker"] for worker in found["workers"]] == ["run.leaklab #1", "run.leaklab #2"]
    assert found["worker"] == "run.leaklab #2"
