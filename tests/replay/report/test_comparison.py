import json

import pytest

import leaklab
from tests.support.recordings import stored


@pytest.mark.parametrize(
    ("before", "after", "outcome", "went_stayed_came"),
    [
        ("leaking", "steady", "fixed", (1, 0, 0)),
        ("leaking", "leaking_less", "better", (0, 1, 0)),
        ("leaking", "leaking", "unchanged", (0, 1, 0)),
        ("steady", "steady", "unchanged", (0, 0, 0)),
        ("leaking_less", "leaking", "worse", (0, 1, 0)),
        ("steady", "leaking", "worse", (0, 0, 1)),
        ("leaking", "awkward", "better", (1, 0, 1)),
    ],
)
def test_outcome_and_the_fate_of_findings(before, after, outcome, went_stayed_came, request):
    comparison = leaklab.compare(request.getfixturevalue(before), leaklab.load(request.getfixturevalue(after)))
    assert comparison.outcome == outcome
    assert tuple(map(len, (comparison.went, comparison.stayed, comparison.came))) == went_stayed_came
    assert str(comparison).startswith(f"{outcome.capitalize()}: ")


def test_a_short_run_proves_no_fix(leaking, short):
    comparison = leaklab.compare(leaking, short)
    assert comparison.outcome == "inconclusive" and not comparison.went
    assert "more steps" in comparison.summary


def test_a_run_that_was_cut_short_proves_no_fix_of_a_spike(tmp_path):
    spiking = stored("phase-spike--spike--block-near-the-end")
    assert leaklab.compare(spiking, stored("healthy--steady--no-block-near-the-end")).outcome == "fixed"
    lines = spiking.read_bytes().splitlines(keepends=True)
    surge = next(index for index, line in enumerate(lines) if b'"r":"surge"' in line)
    (tmp_path / "cut.leaklab").write_bytes(b"".join(lines[: surge * 2 // 3]))
    assert "may be yet to come" in leaklab.compare(spiking, tmp_path / "cut.leaklab").summary


def test_a_finding_that_moved_to_another_line_has_stayed(leaking):
    comparison = leaklab.compare(leaking, stored("python-container--leak--history-two-lines-lower"))
    assert (comparison.outcome, len(comparison.stayed), comparison.went) == ("unchanged", 1, [])


def test_json_holds_both_results_and_can_be_redacted(leaking, steady):
    comparison = leaklab.compare(leaking, steady)
    found = comparison.to_dict()
    assert (found["schema"], found["type"], found["outcome"]) == (1, "comparison", "fixed")
    assert (found["before"]["verdict"], found["after"]["verdict"]) == ("leak", "steady")
    assert str(leaking.parent) in json.dumps(found)
    assert str(leaking.parent) not in json.dumps(comparison.to_dict(redact=True))


def test_what_is_no_run_is_refused(leaking):
    with pytest.raises(leaklab.LeaklabError, match="was given a Result"):
        leaklab.compare(leaklab.load(leaking).result, leaking)
    with pytest.raises(leaklab.LeaklabError, match=r"cannot read missing\.leaklab"):
        leaklab.compare(leaking, "missing.leaklab")
