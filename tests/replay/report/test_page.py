"""What the HTML page holds. How it looks is tested in a browser, in process/report."""

import pytest

import leaklab
from tests.support.recordings import lines_of, write_recording
from tests.support.report_runs import GROWING_LINE, SECRET


def test_it_holds_no_secret_of_the_command(report, leaking):
    assert SECRET in leaking.read_text()
    page = report(leaking).read_text()
    assert "--api-key" in page and SECRET not in page


def test_redaction_keeps_the_finding_and_drops_source_and_paths(report, leaking, awkward):
    page = report(leaking, redact=True).read_text()
    assert f"train.py:{GROWING_LINE}" in page and "trainer.history" in page
    for private in ("a private remark", "np.ones", str(leaking.parent), leaking.parent.parent.name, "--api-key"):
        assert private not in page
    assert "計画" in report(awkward).read_text() and "計画" not in report(awkward, redact=True).read_text()


def test_a_recording_cut_after_any_line_still_makes_a_page(report, short, tmp_path):
    lines = short.read_bytes().splitlines(keepends=True)
    for count in range(1, len(lines) + 1):
        (tmp_path / "cut.leaklab").write_bytes(b"".join(lines[:count]))
        assert "Inconclusive" in report(tmp_path / "cut.leaklab").read_text()


def test_an_unwritable_path_is_named(leaking, tmp_path):
    with pytest.raises(leaklab.LeaklabError, match=r"cannot write .*nowhere"):
        leaklab.load(leaking).save_html(tmp_path / "nowhere" / "report.html")


def test_a_huge_recording_makes_a_page_under_2_mb(retracing, tmp_path):
    header, *records = lines_of(retracing)
    last = [record for record in records if record["r"] == "sample"][-1]
    grown = [record for record in records if record["r"] != "end"]
    for record in grown:
        if record["r"] == "source":
            record["text"] = record["text"].replace("\n", " # " + "<" * 15_000 + "\n")
    names = [f"function_{number}_" + "x" * 2000 for number in range(300)]
    grown += [
        {"r": "group", "t": 0, "id": 9000 + n, "kind": "traces", "name": names[n], "site": None} for n in range(300)
    ]
    grown += [{"r": "note", "t": 0, "id": str(number), "text": "&" * 5000} for number in range(500)]
    for step in range(1, 20_000):
        clocks = {key: count + step for key, count in last["clocks"].items()}
        groups = {**last["groups"], str(9000 + step % 300): [step, step, 1000 * step]}
        sizes = {key: last[key] + 300_000 * step + step % 7 * 10**7 for key in ("rss", "anon", "peak", "malloc_used")}
        grown.append({**last, **sizes, "t": last["t"] + 6.3 * step, "clocks": clocks, "groups": groups})
    run = leaklab.load(write_recording(tmp_path / "huge.leaklab", [header, *grown]))
    run.save_html(tmp_path / "report.html")
    assert run.result.steps > 20_000
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
