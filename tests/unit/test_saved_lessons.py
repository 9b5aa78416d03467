"""The notebooks as they are saved, which is how a reader first sees them."""

import json
import re
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_saved_lesson_shows_verdict_and_chart_and_no_path(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    pages = ["".join(output.get("data", {}).get("text/html", "")) for output in outputs]
    assert any('class="verdict' in page and "data:image/png" in page for page in pages)
    assert not re.search(r"(?<![\w<])/\w+/\w+/", re.sub(r"base64,[\w+/=]+", "", json.dumps(outputs)))
