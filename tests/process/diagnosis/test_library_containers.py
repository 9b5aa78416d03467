"""Containers that grow inside libraries, among more modules than one pause can look through."""

import sys
import types
import weakref

from leaklab.watcher.heap import libraries
from tests.support.running import run_program

REGISTRY = """
handles = []

def register(handle):
    handles.append(handle)
"""
FRAMEWORK = """
import sys, types

for number in range(3000):
    module = sys.modules[f"later_{number}"] = types.ModuleType(f"later_{number}")
    vars(module).update({f"marker_{index}": object() for index in range(40)})
"""


class Settings:
    pass


def pauses_of_a_scan(containers):
    pauses = 1
    while containers.scan():
        pauses += 1
    return pauses


def test_a_scan_goes_on_where_its_last_pause_ended(monkeypatch):
    monkeypatch.setattr(libraries, "_PAUSE_SECONDS", 0)
    for name in ("first_imported", "last_imported"):
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
        sys.modules[name].settings = Settings()
        sys.modules[name].settings.hooks = [1]
    containers = libraries.LibraryContainers()
    assert pauses_of_a_scan(containers) > 2
    sys.modules["first_imported"].settings.hooks += range(10_000)
    containers.compare()
    paths = [root.path for root in containers.roots()]
    assert "first_imported.settings.hooks" in paths
    assert "last_imported.settings.hooks" not in paths


def test_an_unfinished_scan_keeps_nothing_alive(monkeypatch):
    monkeypatch.setattr(libraries, "_PAUSE_SECONDS", 0)
    library = types.ModuleType("last_imported")
    library.settings = Settings()
    settings = weakref.ref(library.settings)
    monkeypatch.setitem(sys.modules, "last_imported", library)
    containers = libraries.LibraryContainers()
    assert containers.scan()
    del library.settings
    assert settings() is None
    assert pauses_of_a_scan(containers) > 1


def test_the_library_that_was_imported_first_is_named(tmp_path):
    installed = tmp_path / "site-packages"
    installed.mkdir()
    (installed / "registry.py").write_text(REGISTRY)
    (installed / "framework.py").write_text(FRAMEWORK)
    source = """
        import time, leaklab, registry, framework
        for step in range(400):
            registry.register(bytearray(400_000))  # <-
            time.sleep(0.005)
            leaklab.step()
    """
    outcome = run_program(tmp_path, source, env={"PYTHONPATH": str(installed)})
    assert (outcome.top["holder"], [outcome.top["line"]]) == ("registry.handles", outcome.marked_lines)
