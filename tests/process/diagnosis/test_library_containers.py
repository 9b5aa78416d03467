"""Containers that grow inside libraries, among more modules than one pause can look through."""

from tests.support.running import on_the_path, run_program

REGISTRY = """
def _make():
    handles = []
    return lambda handle: handles.append(handle)

register = _make()
"""
FRAMEWORK = """
import sys, types

for number in range(3000):
    module = sys.modules[f"later_{number}"] = types.ModuleType(f"later_{number}")
    vars(module).update({f"marker_{index}": object() for index in range(40)})
"""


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
    outcome = run_program(tmp_path, source, env=on_the_path(installed))
    assert (outcome.top["holder"], [outcome.top["line"]]) == (
        "registry.register.<closure>.handles",
        outcome.marked_lines,
    )
