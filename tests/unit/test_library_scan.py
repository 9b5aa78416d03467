"""The scan for containers in libraries goes on over several pauses."""

import sys
import types
import weakref

from leaklab.watcher.heap import libraries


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
