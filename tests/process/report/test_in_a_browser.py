"""The pages of the corpus's recordings, in Chromium."""

import pytest
from playwright.sync_api import expect

import leaklab
from leaklab.model.units import parse_size
from tests.support.browser import opened_offline
from tests.support.commands import views_of
from tests.support.recordings import header_of
from tests.support.report_runs import AWKWARD_FILE, AWKWARD_KEY, AWKWARD_REMARK, GROWING_LINE

CLIPBOARD = ["clipboard-read", "clipboard-write"]


def test_it_answers_with_verdict_chart_line_and_holder(browser, report, leaking):
    with opened_offline(browser, report(leaking)) as page:
        expect(page.locator("h1")).to_contain_text("Leak")
        expect(page.locator("figure svg")).to_have_count(2)
        expect(page.locator(".finding h3").first).to_have_text(f"train.py:{GROWING_LINE}")
        expect(page.locator(".finding .here").first).to_contain_text('self.history["val"].append')
        assert page.locator(".pane-objects .link code").all_inner_texts()[:3] == ["trainer", ".history", '["val"]']
        expect(page.locator("tr", has_text="python").last).to_contain_text(header_of(leaking)["environment"]["python"])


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
        if dark:
            assert paper < 60 and ink > 200
        else:
            assert paper > 240 and ink < 60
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


def test_the_page_overlays_both_runs_and_says_what_went(browser, awkward, steady, tmp_path):
    leaklab.compare(awkward, steady).save_html(tmp_path / "page.html")
    with opened_offline(browser, tmp_path / "page.html", viewport={"width": 360, "height": 700}) as page:
        expect(page.locator("h1")).to_contain_text("Fixed")
        assert page.locator("figcaption").first.inner_text().split() == ["before", "after"]
        expect(page.locator("p", has=page.locator(".badge", has_text="went"))).to_contain_text(AWKWARD_KEY)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_page_shows_workers_side_by_side(browser, steady, leaking, tmp_path):
    markup = views_of(tmp_path, "report", steady, leaking, "--redact").page
    assert str(leaking.parent) not in markup and "a private remark" not in markup
    with opened_offline(browser, tmp_path / "shown.html") as page:
        expect(page.locator("h1")).to_contain_text("worker-1 grows")
        assert page.locator("figcaption").first.inner_text().split() == ["worker-1", "worker-0"]
        assert page.locator("td .badge").all_inner_texts() == ["steady", "leak"]
