"""The Lab in JupyterLab, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import opened_offline
from tests.support.jupyterlab import serving

KEY = "<img src=x onerror=alert(1)> '$履歴$'"
JOB = f"""\
import numpy as np, leaklab
history = {{"{KEY}": []}}
def step():
    history["{KEY}"].append(np.ones(1_000_000, "uint8"))
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("notebooks")) as server:
        yield server


def test_step_pick_read_export_and_reopen(server, browser, tmp_path):
    with server.notebook(browser, [JOB, "leaklab.Lab(step)"]) as notebook:
        page = notebook.page
        notebook.command("notebook:run-all-cells")
        notebook.wait_for_step(0)
        for count in range(1, 6):
            notebook.step_to(count)
        notebook.pick(2, 4)
        row = page.locator(".leaklab-lab .pane-objects details").first
        expect(row.locator("summary > *")).to_have_text([f'history["{KEY}"]', "2 → 4", "+2.0 MB"])
        expect(row.locator(".link code")).to_have_text(["history", f'["{KEY}"]', "4 arrays"])
        expect(row.locator(".here")).to_contain_text(f'history["{KEY}"].append')

        notebook.click("Run")
        notebook.wait_for_step(25)
        expect(page.locator(".leaklab-lab .verdict.leak")).to_contain_text("Cell [1]:4")
        assert page.locator(".leaklab-lab img, .leaklab-lab .MathJax").count() == 0

        notebook.click("Export report")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download it").click()
        download.value.save_as(tmp_path / "report.html")

        still = page.locator(".jp-RenderedHTML .leaklab")
        expect(still).to_contain_text("Leak:")
        expect(still).to_be_hidden()
        notebook.save_and_shut_down()

    assert (tmp_path / "report.html").read_bytes() == (server.folder / "leaklab-report.html").read_bytes()
    with opened_offline(browser, tmp_path / "report.html") as page:
        expect(page.locator("h1")).to_contain_text("Leak:")
        expect(page.locator(".finding .here")).to_contain_text(f'history["{KEY}"].append')

    with server.notebook(browser, None) as notebook:  # With a new kernel, the widget is gone.
        still = notebook.page.locator(".jp-RenderedHTML .leaklab")
        expect(still.get_by_text("Leak:")).to_be_visible()
        expect(still.locator("img")).to_be_visible()


def test_the_page_answers_while_steps_play(server, browser):
    cells = ["import time, leaklab\nleaklab.Lab(lambda: time.sleep(0.05))", "print(6 * 7)"]
    with server.notebook(browser, cells, "play.ipynb") as notebook:
        status = notebook.page.locator(".leaklab-status")
        notebook.run(0)
        notebook.click("Play")
        expect(notebook.page.locator(".leaklab-lab .verdict.steady")).to_be_visible()
        notebook.run(1)
        expect(notebook.cell(1).locator(".jp-OutputArea")).to_contain_text("42")
        expect(status).to_contain_text("running")
        notebook.click("Pause")
        expect(status).not_to_contain_text("running")
