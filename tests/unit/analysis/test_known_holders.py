"""The table of known holders."""

import re
from pathlib import Path

import pytest

from leaklab.analysis.cause import Cause
from leaklab.analysis.kinds.kernel_cache import EagerKernels, KernelAction
from leaklab.analysis.known import lookup
from leaklab.analysis.known.table import KNOWN_HOLDERS

MANUAL = Path(__file__).parents[3] / "docs" / "native.md"
OWN_ADVICE = KernelAction.KEEP_ATTRIBUTES


def finding_for(path, release="2.22.1", are_for_seeds=False, **fields):
    cause = Cause("python-container", None, path, EagerKernels(1, are_for_seeds), OWN_ADVICE, **fields)
    lookup.add_to(cause, {"tensorflow": release})
    return cause.finding()


def test_each_entry_can_be_found_in_one_way_and_is_in_the_manual():
    rows = re.findall(r"^\| `([\w-]+)` \|.*\| (reproduced|read)\b", MANUAL.read_text(encoding="utf-8"), re.MULTILINE)

    assert rows == [(entry.id, entry.basis) for entry in KNOWN_HOLDERS]
    assert len(dict(rows)) == len(rows)
    for entry in KNOWN_HOLDERS:
        assert bool(entry.path) != bool(entry.frame)
        assert entry.fix or entry.path
        re.compile(entry.path or entry.frame)


@pytest.mark.parametrize(
    ("path", "release", "known"),
    [
        ("tensorflow.python.framework.ops._gradient_registry._registry", "2.19.0", "gradient-registry"),
        ("ops._default_graph_stack._global_default_graph._py_funcs_used_in_graph", "2.9.1", "generator-closures"),
        ("ops._default_graph_stack._global_default_graph._py_funcs_used_in_graph", "2.22.0-rc0", "py-functions"),
        ("graph._py_funcs_used_in_graph", "", "py-functions"),
        ("matplotlib._pylab_helpers.Gcf.figs", "", "open-figures"),
        ("axes[0]._children", "", "drawn-artists"),
        # The user's own, of much the same name.
        ("tape_cache", "2.22.1", None),
        ("self._losses", "2.22.1", None),
        ("tree._children", "2.22.1", None),
    ],
)
def test_a_path_and_a_release_choose_the_entry(path, release, known):
    assert finding_for(path, release).facts.get("known_holder") == known


def test_it_says_whose_the_memory_is_and_gives_the_report_and_the_fix():
    finding = finding_for("tensorflow.python.ops.script_ops.tape_cache")

    assert finding.evidence[0].startswith("This is TensorFlow's, not yours")
    assert finding.evidence[0].endswith(finding.facts["upstream_report"])
    assert "numpy_function" in finding.fix


def test_a_suspicion_stays_one_and_a_container_with_a_ceiling_keeps_its_advice():
    assert finding_for("pool._work_queue", certainty="possible").fix.startswith("Try this")
    assert finding_for("pool._work_queue", ceiling_bytes=10).fix == OWN_ADVICE.value


@pytest.mark.parametrize("are_for_seeds", [True, False])
def test_a_report_is_cited_only_for_the_fault_that_it_is_about(are_for_seeds):
    finding = finding_for("the eager kernel cache", are_for_seeds=are_for_seeds)

    assert (bool(finding.facts.get("upstream_report")), finding.fix) == (are_for_seeds, OWN_ADVICE.value)
