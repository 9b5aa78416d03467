"""Runs the commands that only read, in this process."""

import contextlib
import io
import json
from dataclasses import dataclass

from leaklab.cli.main import main


@dataclass
class Views:
    """All that a command shows."""

    text: str
    result: dict
    page: str

    def __str__(self):
        return "\n".join([self.text, json.dumps(self.result, ensure_ascii=False), self.page])


def views_of(folder, *words):
    """Run a command that must succeed, with its files in that folder."""
    page, result = folder / "shown.html", folder / "shown.json"
    printed = _printed([*words, "--html", page, "--json", result])
    return Views(printed, json.loads(result.read_text()), page.read_text())


def text_and_result(folder, *words):
    """The same without the page, which takes the longest."""
    printed = _printed([*words, "--json", folder / "shown.json"])
    return printed, json.loads((folder / "shown.json").read_text())


def _printed(words):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        status = main(list(map(str, words)))
    assert status == 0, printed.getvalue()
    return printed.getvalue()
