import platform

import pytest
from playwright.sync_api import expect

import leaklab
from leaklab.model.units import parse_size
from leaklab.recording.lines import decode, encode
from tests.process.report.programs import AWKWARD_FILE, AWKWARD_KEY, AWKWARD_REMARK, GROWING_LINE, SECRET
from tests.support.browser import opened_offline

CLIPBOARD = ["clipboard-read", "clipboard-write"]


@pytest.fixture
def report(tmp_path):
    def report(recording, **options):
        leaklab.load(recording).save_html(tmp_path / "report.html", **options)
        return tmp_path / "report.html"

    return report


def test_it_answers_with_verdict_chart_line_and_holder(browser, report, leaking):
    with opened_offline(browser, report(leaking)) as page:
        expect(page.locator("h1")).to_contain_text("Leak")
        expect(page.locator("figure svg")).to_have_count(2)
        expect(page.locator(".finding h3").first).to_have_text(f"train.py:{GROWING_LINE}")
        expect(page.locator(".finding .here").first).to_contain_text('self.history["val"].append')
        assert page.locator(".pane-objects .link code").all_inner_texts()[:3] == ["trainer", ".history", '["val"]']
        expect(page.locator("tr", has_text="python").last).to_contain_text(platform.python_version())


def test_the_panes_show_the_changed_argument_and_the_stages(browser, report, retracing):
    with opened_offline(browser, report(retracing)) as page:
        marked = page.locator(".pane-traces mark").all_inner_texts()
        assert marked and all(text.startswith("audio=") for text in marked)
        device = page.locator(".pane-allocators .row", has_text="CPU:0").first.locator("span").all_inner_texts()
        assert device[0] == "CPU:0" and 0 < parse_size(device[1]) <= parse_size(device[2])
        assert page.locator(".pane-pipelines summary code").all_inner_texts() == ["range", "map", "shuffle", "take"]
        row = page.locator(".pane-pipelines details", has_text="shuffle(16").nth(2)
        expect(row.locator(".here")).to_be_hidden()
        row.locator("summary").click()
        expect(row.locator(".here")).to_contain_text("dataset.shuffle(16, seed=1)")
        expect(row.locator(".chain")).to_contain_text("room for 16 elements")


def test_the_button_copies_markdown(browser, report, leaking):
    with opened_offline(browser, report(leaking), permissions=CLIPBOARD) as page:
        page.get_by_role("button", name="Copy summary as Markdown").click()
        expect(page.locator("#copy")).to_have_text("Copied")
        copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith(f"### leaklab {leaklab.__version__}: leak\n")
    assert f"train.py:{GROWING_LINE}" in copied and "python: 3." in copied


@pytest.mark.parametrize("run", ["retracing", "awkward"])
def test_nothing_is_wider_than_a_phone(browser, report, run, request):
    with opened_offline(browser, report(request.getfixturevalue(run)), viewport={"width": 360, "height": 700}) as page:
        page.evaluate("document.querySelectorAll('details').forEach(row => row.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(
    ("scheme", "media", "dark"), [("light", "screen", False), ("dark", "screen", True), ("dark", "print", False)]
)
def test_text_and_chart_follow_the_theme_but_print_on_white(browser, report, leaking, scheme, media, dark):
    with opened_offline(browser, report(leaking)) as page:
        page.emulate_media(color_scheme=scheme, media=media)
        paper, ink, label = (
            page.locator(part).first.evaluate(f"part => +getComputedStyle(part).{colour}.match(/\\d+/)[0]")
            for part, colour in (("body", "backgroundColor"), ("body", "color"), ("svg text", "fill"))
        )
        assert (paper < 60 and ink > 200) if dark else (paper > 240 and ink < 60)
        assert label == ink
        assert page.locator("#copy").is_visible() == (media == "screen")


def test_markup_in_names_lines_and_paths_stays_text(browser, report, awkward):
    with opened_offline(browser, report(awkward)) as page:
        expect(page.locator(".finding h3").first).to_have_text(f"{AWKWARD_FILE}:7")
        expect(page.locator(".finding .here").first).to_contain_text(AWKWARD_REMARK)
        expect(page.locator(".pane-objects summary code").first).to_have_text(f'記録["{AWKWARD_KEY}"]')
        assert page.locator("img").count() == 0 and page.locator("script").count() == 1
        summary = page.locator("#markdown").input_value()
    assert AWKWARD_REMARK in summary and "\n````text\n" in summary


def test_it_holds_no_secret_and_no_tensor_value(report, leaking, retracing):
    page = report(leaking).read_text()
    assert "--api-key" in page and SECRET not in page and "SERVICE_TOKEN" not in page
    assert "1234.5" not in report(retracing, redact=True).read_text()


def test_redaction_keeps_the_finding_and_drops_source_and_paths(report, leaking, awkward):
    page = report(leaking, redact=True).read_text()
    assert f"train.py:{GROWING_LINE}" in page and "trainer.history" in page
    for private in ("a private remark", "np.ones", str(leaking.parent), leaking.parent.parent.name, "--api-key"):
        assert private not in page
    assert "計画" in report(awkward).read_text() and "計画" not in report(awkward, redact=True).read_text()


def test_a_huge_recording_makes_a_page_under_2_mb(report, retracing, tmp_path):
    header, *records = map(decode, filter(bytes.strip, retracing.read_bytes().splitlines()))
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
    (tmp_path / "huge.leaklab").write_bytes(b"".join(map(encode, [header, *grown])))
    assert leaklab.load(tmp_path / "huge.leaklab").result.steps > 20_000
    assert report(tmp_path / "huge.leaklab").stat().st_size < 2_000_000


def test_a_recording_cut_after_any_line_still_makes_a_page(report, short, tmp_path):
    lines = short.read_bytes().splitlines(keepends=True)
    for count in range(1, len(lines) + 1):
        (tmp_path / "cut.leaklab").write_bytes(b"".join(lines[:count]))
        assert "Inconclusive" in report(tmp_path / "cut.leaklab").read_text()


def test_an_unwritable_path_is_named(leaking, tmp_path):
    with pytest.raises(leaklab.LeaklabError, match=r"cannot write .*nowhere"):
        leaklab.load(leaking).save_html(tmp_path / "nowhere" / "report.html")
