"""Turns templates into Python source, and finds the lines that were marked as fair to blame."""

import re
import textwrap
from string import Template

from .plants.plant import BLAME

STANDARD_MODULES = re.compile(
    r"(?<![\w.])(collections|concurrent\.futures|ctypes|functools|gc|io|itertools|mmap|multiprocessing|queue|random"
    r"|signal|sqlite3|subprocess|sys|tempfile|threading|time|zlib)\."
)


def block(text: str) -> str:
    return textwrap.dedent(text).strip("\n").rstrip()


def guarded(condition: str, body: str) -> str:
    return f"if {condition}:\n{textwrap.indent(block(body), '    ')}"


def render(template: str, slots: dict[str, str], values: dict[str, object], keras_import: str) -> str:
    """Fills the slots, which stand on lines of their own, then the values and the imports."""

    def fill(match: re.Match[str]) -> str:
        indentation, name = match.groups()
        if indentation:
            return textwrap.indent(block(slots[name]), indentation)
        return f"\n{block(slots[name])}"

    source = re.sub(rf"^( *)\$({'|'.join(slots)})$", fill, block(template), flags=re.MULTILINE)
    return Template(source).substitute(values, imports=_imports(source, keras_import)) + "\n"


def signed(text: str, name: str) -> str:
    """The text with the name of its plant in each mark."""
    return text.replace(BLAME, f"{BLAME} {name}")


def marked_lines(source: str, name: str) -> list[int]:
    return [number for number, line in enumerate(source.splitlines(), 1) if line.endswith(f"{BLAME} {name}")]


def without_marks(source: str) -> str:
    """The source as leaklab may see it."""
    return re.sub(f"{BLAME}.*", "", source)


def _imports(source: str, keras_import: str) -> str:
    lines = [f"import {module}" for module in sorted(set(STANDARD_MODULES.findall(source)))]
    packages = {
        "np": "import numpy as np",
        "psutil": "import psutil",
        "tf": "import tensorflow as tf",
        "keras": keras_import,
        "toolkit": "import toolkit",
    }
    lines += [line for name, line in packages.items() if re.search(rf"(?<![\w.]){name}\.", source)]
    return "\n".join(lines)
