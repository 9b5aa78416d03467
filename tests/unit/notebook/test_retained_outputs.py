"""The search for what a notebook keeps, in a made-up shell."""

import sys
from types import SimpleNamespace

import pytest

from leaklab.model.units import MB
from leaklab.notebook import retained_outputs
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.heap.holders import Root


@pytest.fixture
def shell(monkeypatch):
    """A shell that has run two cells. Of its variables, only `named` is the user's."""
    history = SimpleNamespace(output_hist={}, input_hist_raw=["", "load()", "size = 30\nload(size)\n"])
    shell = SimpleNamespace(user_ns={"named": None}, user_ns_hidden={}, history_manager=history)

    def tiers(*_, **__):
        yield [Root("named", shell.user_ns["named"])]

    monkeypatch.setattr(retained_outputs, "notebook_cells", SimpleNamespace(shell=lambda: shell))
    monkeypatch.setattr(retained_outputs.roots, "tiers", tiers)
    monkeypatch.setattr(retained_outputs.keras_models, "model_classes", set)
    monkeypatch.setattr(retained_outputs, "_WALK_SECONDS", 1e6)
    monkeypatch.delattr(sys, "last_traceback", raising=False)
    return shell


def leftovers():
    lines = []
    retained_outputs.record(Recorder(lines.append))
    assert [line for line in lines if line["r"] == "note"] == []
    return lines[-1]["kept"]


def test_outputs_are_summed_and_named_after_the_largest(shell):
    shell.history_manager.output_hist.update({1: bytes(10 * MB), 2: bytes(30 * MB)})
    shell.user_ns["_"] = shell.history_manager.output_hist[2]
    (outputs,) = leftovers()
    assert (outputs["holder"], outputs["count"], outputs["largest"][0]) == ("Out", 2, "Out[2]")
    assert outputs["bytes"] == pytest.approx(40 * MB, rel=0.01)
    assert outputs["site"] == ["Cell [2]", 2]


def test_an_output_that_has_a_name_is_no_leftover(shell):
    shell.user_ns["named"] = bytes(30 * MB)
    shell.history_manager.output_hist.update({1: bytes(10 * MB), 2: shell.user_ns["named"]})
    assert leftovers() == []


def test_the_cell_of_the_underscore_is_found_by_its_numbered_name(shell):
    shell.user_ns.update(dict.fromkeys(["_", "_1"], bytes(30 * MB)))
    (outputs,) = leftovers()
    assert (outputs["holder"], outputs["site"]) == ("_", ["Cell [1]", 1])


def test_the_hidden_reference_has_no_cell(shell):
    shell.user_ns_hidden["_2"] = bytes(30 * MB)
    (outputs,) = leftovers()
    assert (outputs["holder"], outputs["site"]) == ("get_ipython().user_ns_hidden", None)
