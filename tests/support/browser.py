"""Chromium, with no way out of this machine."""

import contextlib
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

# Generous, since a loaded machine is slow. No test waits this long unless it fails.
PATIENCE_MS = 180_000


@contextlib.contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        try:
            yield browser
        finally:
            browser.close()


@contextlib.contextmanager
def opened_offline(browser, path, **options):
    """A page of one file. It must ask for nothing else, log no error and open no dialog."""
    complaints = []
    with browser.new_context(offline=True, **options) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: (complaints.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", lambda request: _is_foreign(request.url, path) and complaints.append(request.url))
        page.goto(path.as_uri())
        yield page
    assert complaints == []


def _is_foreign(url, path):
    return url != path.as_uri() and urlsplit(url).scheme != "data"
