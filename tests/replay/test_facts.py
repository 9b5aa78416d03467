"""The facts of a finding are plain data under documented names."""

import json
import re

import numpy as np
import pytest

from leaklab.analysis.diagnose import diagnose
from leaklab.analysis.plain_data import plain
from leaklab.analysis.redacted import redacted
from leaklab.model.units import MB
from leaklab.recording import records
from tests.support import made_up
from tests.support.corpus import NAMES, diagnosis_of
from tests.support.recordings import CORPUS

MANUAL = CORPUS.parents[1] / "docs" / "facts.md"


def test_the_facts_of_every_recording_are_json_and_documented():
    documented = set(re.findall(r"`(\w+)`", MANUAL.read_text(encoding="utf-8")))
    for name in NAMES:
        for finding in diagnosis_of(name).result.findings:
            assert json.loads(json.dumps(finding.facts, allow_nan=False)) == finding.facts
            assert set(finding.facts) <= documented


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("retrace--leak--in-a-lab", {"traces": 60, "argument": "x", "change": "shape", "axes": [0]}),
        ("python-cache--bounded--memo-with-limit", {"type": "lru_cache", "length": 117, "capacity": 117}),
        ("dataset-buffer--bounded--queue-of-a-session", {"op": "queue", "capacity": 1000, "element_bytes": 200_000}),
        ("outlier-input--spike--in-an-eager-loop", {"argument": "batch", "shape": [40_000, 16], "axes": [0]}),
        ("phase-spike--spike--larger-inputs-from-then-on", {"phase": "later-stage", "function": "train_step"}),
        ("deadlock--stall--locks-in-opposite-order", {"ring": ["MainThread", "save"], "locks": ["second", "first"]}),
    ],
)
def test_the_facts_of_a_kind_also_when_redacted(name, facts):
    run = diagnosis_of(name)
    found = run.result.findings[0].facts

    assert {key: found[key] for key in facts} == facts
    assert redacted(run).result.findings[0].facts.keys() == found.keys()


def test_a_name_in_the_facts_is_masked_and_redacted():
    argument = 'batch["https://ann:hunter2@example.org"]'
    base = made_up.sample(0).anon
    clock = made_up.step_clock(kind="function", phase="train", shapes=[{argument: [10]}])
    surge = records.Surge(1, 2.02, base, base + 400 * MB, made_up.STEP_SITE, [], 1, {argument: [900]}, t=2.03)
    run = diagnose(made_up.recording(clock, surge, *map(made_up.sample, range(1, 60))))

    masked = run.result.findings[0].facts["argument"]
    assert "example.org" in masked and "hunter2" not in masked
    assert "example.org" not in redacted(run).result.findings[0].facts["argument"]


def test_numbers_become_whole_and_built_in():
    data = plain({"count": np.float64(2.6), "axes": [np.int64(1)], "each": float("nan"), "full": np.bool_(True)})

    assert json.dumps(data) == '{"count": 3, "axes": [1], "each": null, "full": true}'


def test_a_record_is_no_fact():
    with pytest.raises(TypeError, match="Clock"):
        plain({"clock": made_up.step_clock()})
