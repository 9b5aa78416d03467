"""The rules as a whole: their facts and actions, their ledger, and what happens when one fails."""

import dataclasses

import pytest

import leaklab
from leaklab.analysis.cause import PlainAction
from leaklab.analysis.kinds import retrace, tape
from tests.support.corpus import NAMES, diagnosis_of
from tests.support.recordings import stored


def fail(*_):
    raise KeyError("a key of the user's")


def test_every_finding_comes_from_facts_and_a_typed_action():
    for name in NAMES:
        diagnosis = diagnosis_of(name)
        assert [cause.kind for cause in diagnosis.causes] == [finding.kind for finding in diagnosis.result.findings]
        for cause in diagnosis.causes:
            assert dataclasses.is_dataclass(cause.facts), name
            assert dataclasses.is_dataclass(cause.action) or isinstance(cause.action, PlainAction), name


def test_a_signature_is_data_before_it_is_a_sentence():
    action = diagnosis_of("retrace--leak--behind-a-shuffle").causes[0].action
    assert isinstance(action, retrace.AddInputSignature)
    assert any("None" in spec.shape for spec in action.specs)


def test_the_charts_rows_end_where_the_results_ledger_stands():
    for name in NAMES:
        diagnosis = diagnosis_of(name)
        timeline = diagnosis.timeline
        for owner, total in diagnosis.result.ledger.items():
            last = timeline.points.index(timeline.stepped[-1])
            assert diagnosis.ledger.over_time[owner][last] == pytest.approx(total, abs=20), (name, owner)


def test_a_rule_that_fails_leaves_the_other_findings_and_says_so(monkeypatch):
    name = "retrace--leak--new-length"
    whole = diagnosis_of(name).result
    monkeypatch.setattr(tape.Tape, "claims", fail)
    result = leaklab.load(stored(name)).result
    assert result.findings == whole.findings
    assert "The rule for tape failed with KeyError and was switched off" in result.notes[-1]
    assert "a fault in leaklab" in result.notes[-1]
    assert "a key of the user's" not in str(result)


@pytest.mark.parametrize(("part", "method"), [(retrace.Retrace, "claims"), (retrace.Retraced, "summary")])
def test_a_leak_whose_own_rule_fails_is_still_a_leak_and_nothing_else_is_blamed(monkeypatch, part, method):
    monkeypatch.setattr(part, method, fail)
    result = leaklab.load(stored("retrace--leak--new-length")).result
    assert result.verdict == "leak"
    assert [finding for finding in result.findings if finding.certainty != "possible"] == []
    assert "retrace failed" in result.notes[-1]


def test_no_rule_fails_on_the_corpus():
    assert [name for name in NAMES if "failed with" in " ".join(diagnosis_of(name).result.notes)] == []
