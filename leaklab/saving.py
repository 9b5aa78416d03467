"""Writes the pages and the JSON that the user asked for."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from leaklab.errors import LeaklabError


def write_text(path: str | os.PathLike[str], text: str) -> None:
    try:
        Path(path).write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise LeaklabError(f"cannot write {path}: {error.strerror or error}") from None


def write_json(path: str | os.PathLike[str], value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")
