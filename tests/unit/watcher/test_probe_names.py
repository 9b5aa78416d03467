"""mypy finds a name that is not in the list. These find one in the list, or under a switch, that nothing uses."""

import ast
from pathlib import Path

import leaklab
from leaklab.system import probe_names, switches

PACKAGE = Path(leaklab.__file__).parent


def texts_in(file):
    nodes = ast.walk(ast.parse(Path(file).read_text(encoding="utf-8")))
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}


NAMES = texts_in(probe_names.__file__) - {probe_names.__doc__}


def test_every_name_is_one_that_the_code_asks_about():
    files = [file for folder in ("watcher", "notebook") for file in (PACKAGE / folder).rglob("*.py")]

    assert NAMES.difference(*map(texts_in, files)) == set()


def test_every_part_that_a_switch_names_is_in_the_list():
    assert switches.parts_of(switches.SWITCHES) - NAMES == set()
