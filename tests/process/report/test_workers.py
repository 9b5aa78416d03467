from playwright.sync_api import expect

import leaklab
from leaklab.report.ranks import workers_dict, workers_page, workers_text
from tests.process.report.programs import GROWING_LINE
from tests.support.browser import opened_offline


def test_the_worker_that_grows_is_named_with_its_line(steady, leaking):
    runs = [leaklab.load(steady), leaklab.load(leaking)]
    summary, table, *_ = workers_text(runs).split("\n\n")
    assert summary.startswith(f"Leak: worker-1 grows, at train.py:{GROWING_LINE}.")
    assert [row.split()[:2] for row in table.split("\n")[1:]] == [["worker-0", "steady"], ["worker-1", "leak"]]
    found = workers_dict(runs)
    assert (found["verdict"], found["worker"], found["findings"][0]["line"]) == ("leak", "worker-1", GROWING_LINE)


def test_no_worker_is_blamed_when_none_grows(steady, short):
    assert workers_dict([leaklab.load(steady)] * 2)["worker"] is None
    found = workers_dict([leaklab.load(steady), leaklab.load(short)])
    assert (found["verdict"], found["worker"]) == ("inconclusive", None)


def test_recordings_of_one_name_stay_apart(leaking_less, awkward):
    found = workers_dict([leaklab.load(leaking_less), leaklab.load(awkward)])
    assert [worker["worker"] for worker in found["workers"]] == ["run.leaklab #1", "run.leaklab #2"]
    assert found["worker"] == "run.leaklab #2"


def test_the_page_shows_them_side_by_side(browser, steady, leaking, tmp_path):
    page = workers_page([leaklab.load(steady), leaklab.load(leaking)], redact=True)
    assert str(leaking.parent) not in page and "a private remark" not in page
    (tmp_path / "page.html").write_text(page)
    with opened_offline(browser, tmp_path / "page.html") as page:
        expect(page.locator("h1")).to_contain_text("worker-1 grows")
        assert page.locator("figcaption").first.inner_text().split() == ["worker-1", "worker-0"]
        assert page.locator("td .badge").all_inner_texts() == ["steady", "leak"]
