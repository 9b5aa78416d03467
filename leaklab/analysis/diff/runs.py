"""Says whether a change removed the trouble that an earlier run showed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from leaklab.model.result import Finding, Result, place
from leaklab.model.units import MB, size

_SEVERITY = {"steady": 0, "bounded": 1, "spike": 1, "leak": 2, "stall": 3}
_TROUBLE = {"stall": "stall", "leak": "leak", "bounded": "growth", "spike": "spike"}
# Two runs of one program differ by less than this share, and their peaks by less than this many bytes.
_SAME_SHARE, _SAME_BYTES = 0.25, 30 * MB


@dataclass
class Judgement:
    outcome: str
    summary: str
    went: list[Finding]
    stayed: list[tuple[Finding, Finding]]
    came: list[Finding]


def judge(before: Result, after: Result, head_start: int = 0, paces: Sequence[float] = ()) -> Judgement:
    """`head_start` is how much more the process held when the second run began, as it does in one notebook.

    With `paces`, each run's steps an hour, rates are compared by the hour.
    """
    unit = "an hour" if paces else "a step"
    if paces:
        before, after = map(_by_the_hour, (before, after), paces)
    plateau = after.forecast.plateau_bytes
    forecast = replace(after.forecast, plateau_bytes=plateau and plateau - head_start)
    after = replace(after, peak_bytes=after.peak_bytes - head_start, forecast=forecast)
    went, stayed, came = _match(before.findings, after.findings)
    outcome, reason = _outcome(before, after, went, came, unit)
    if outcome == "inconclusive":  # A finding that the second run could not have shown has not gone.
        went, came = [], []
    return Judgement(outcome, f"{outcome.capitalize()}: {reason}", went, stayed, came)


def _by_the_hour(result: Result, pace: float) -> Result:
    return replace(
        result,
        bytes_per_step=round(result.bytes_per_step * pace),
        floor_bytes_per_step=round((result.floor_bytes_per_step or 0) * pace),
        findings=[replace(finding, bytes_per_step=None) for finding in result.findings],
    )


def _match(
    before: list[Finding], after: list[Finding]
) -> tuple[list[Finding], list[tuple[Finding, Finding]], list[Finding]]:
    """An edit moves lines and renames holders, so either may vouch for a finding."""
    tests: list[Callable[[Finding, Finding], bool]] = [
        lambda old, new: old.holder == new.holder and _place(old) == _place(new),
        lambda old, new: old.holder == new.holder,
        lambda old, new: old.file is not None and _place(old) == _place(new),
    ]
    went, came, stayed = list(before), list(after), []
    for same in tests:
        for old in list(went):
            if new := next((new for new in came if new.kind == old.kind and same(old, new)), None):
                went.remove(old)
                came.remove(new)
                stayed.append((old, new))
    return went, stayed, came


def _place(finding: Finding) -> str:
    return place(finding.file, finding.line)


def _outcome(before: Result, after: Result, went: list[Finding], came: list[Finding], unit: str) -> tuple[str, str]:
    for name, result in (("first", before), ("second", after)):
        if result.verdict not in _SEVERITY:
            return "inconclusive", f"the {name} run showed too little to compare. Run it for more steps."
    change = _SEVERITY[after.verdict] - _SEVERITY[before.verdict]
    if change > 0:
        return "worse", f"the first run {_state(before, unit)}, and the second {_state(after, unit)}."
    if change == 0:
        return _by_amount(before, after, unit)
    if doubt := _doubt(before, after, unit):
        return "inconclusive", doubt
    story = f"The first run {_state(before, unit)}, and the second {_state(after, unit)}."
    if after.verdict == "steady" or (not came and after.verdict != "leak" and before.findings[:1] == went[:1]):
        return "fixed", f"the {_TROUBLE[before.verdict]} is gone. {story}"
    return "better", f"the {_TROUBLE[before.verdict]} is gone, but not all is well. {story}"


def _doubt(before: Result, after: Result, unit: str) -> str | None:
    """Why the second run could have missed what the first one showed."""
    floor = after.floor_bytes_per_step or 0
    if before.verdict == "leak" and floor >= before.bytes_per_step > 0:
        return (
            f"the second run could not have shown less than {size(floor)} {unit}, "
            f"and the leak was {size(before.bytes_per_step)} {unit}. Run it for longer."
        )
    if before.verdict == "stall" and after.steps <= before.steps and after.ending.how != "exit":
        return f"the first run stalled after step {before.steps:,}, and the second did not get beyond it."
    if before.verdict == "spike" and after.steps < before.steps and after.ending.how != "exit":
        return f"the second run has made {after.steps:,} of {before.steps:,} steps, and the spike may be yet to come."
    if before.verdict == "spike" and "eval" in before.phases.keys() - after.phases.keys():
        return "the first run had a spike and an evaluation, and the second never evaluated."
    if after.ending.oom_killed:
        return "the second run was killed for lack of memory."
    return None


def _by_amount(before: Result, after: Result, unit: str) -> tuple[str, str]:
    if before.verdict == "stall":
        return "unchanged", f"both runs stall, after steps {before.steps:,} and {after.steps:,}."
    if before.verdict == "leak":
        old, new = before.bytes_per_step, after.bytes_per_step
        outcome = _direction(old, new, _SAME_SHARE * old)
        state = {"better": "smaller", "worse": "larger", "unchanged": "still there"}[outcome]
        return outcome, f"the leak is {state}: {size(new)} {unit}, and {size(old)} before."
    old, new = _need(before), _need(after)
    at_stake = max((f.ceiling_bytes or f.bytes or 0 for f in before.findings), default=old)
    outcome = _direction(old, new, max(_SAME_SHARE * at_stake, _SAME_BYTES))
    if outcome == "unchanged" and before.verdict == "steady":
        return outcome, f"both runs are steady, with peaks of {size(old)} and {size(new)}."
    return outcome, f"the job needs {size(new)} at most, and needed {size(old)} before."


def _direction(old: float, new: float, margin: float) -> str:
    return "better" if new < old - margin else "worse" if new > old + margin else "unchanged"


def _need(result: Result) -> int:
    return max(result.forecast.plateau_bytes or 0, result.peak_bytes)


def _state(result: Result, unit: str) -> str:
    return {
        "stall": f"stalls after step {result.steps:,}",
        "leak": f"grows by {size(result.bytes_per_step)} {unit}",
        "bounded": f"grows to about {size(_need(result))}"
        if result.forecast.plateau_bytes
        else "grows toward a ceiling",
        "spike": f"has a spike to {size(result.peak_bytes)}",
        "steady": "is steady",
    }[result.verdict]
