"""Prints the scores, and one line for each run."""

import statistics
from collections import Counter

from .running import Json
from .scoring import Grade, Outcome, place
from .truth import Planted

GROUPS = ["plain", "unknown", "decoy", "late", "cut", "two"]
COLUMNS = {
    Grade.RIGHT: "right",
    Grade.PARTLY_RIGHT: "partly",
    Grade.NOT_KNOWN: "not known",
    Grade.WRONG_CAUSE: "wrong cause",
    Grade.ALL_CLEAR: "all-clear",
    Grade.FALSE_ALARM: "false leak",
    Grade.WRONG_VERDICT: "other verdict",
    Grade.ERROR: "no result",
}


def describe(outcome: Outcome) -> str:
    truth = outcome.truth
    grades = ", ".join(COLUMNS[grade] for grade in outcome.grades)
    if outcome.misses:
        grades = f"MISS {grades}"
    planted = " + ".join(map(_planted, truth.planted)) or "nothing yet"
    setting = f"in {truth.host}, {truth.steps} steps"
    if truth.cut_at:
        setting += f" cut at {truth.cut_at}"
    said = outcome.result.get("error") or "; ".join([outcome.verdict, *map(_finding, outcome.findings)])
    return f"{grades}  {outcome.folder}  {planted} {setting}  ->  {said}"


def report(outcomes: list[Outcome]) -> str:
    unsure = [outcome for outcome in outcomes if not outcome.misses and outcome.grades != [Grade.RIGHT]]
    missed = [outcome for outcome in outcomes if outcome.misses]
    sections = ["\n".join(map(describe, unsure)), "\n".join(map(describe, missed)), _table(outcomes), _totals(outcomes)]
    return "\n\n".join(filter(None, sections))


def _planted(planted: Planted) -> str:
    details = f"{planted.bytes / 1e6:.1f} MB"
    if planted.first_step:
        details += f" from step {planted.first_step}"
    return f"{planted.name} ({details})"


def _finding(finding: Json) -> str:
    return f"{finding.get('certainty')} {finding['kind']} {place(finding)} {(finding.get('bytes') or 0) / 1e6:.1f} MB"


def _table(outcomes: list[Outcome]) -> str:
    """A run counts in each group that it belongs to."""
    lines = [f"{'':<17}runs  " + "  ".join(COLUMNS.values())]
    for role in ("fault", "healthy"):
        for group in GROUPS:
            members = [outcome for outcome in outcomes if {role, group} <= {*outcome.truth.tags}]
            counts = Counter(grade for outcome in members for grade in outcome.grades)
            cells = "  ".join(f"{counts[grade] or '.':>{len(title)}}" for grade, title in COLUMNS.items())
            if members:
                lines.append(f"{f'{role}, {group}':<17}{len(members):>4}  {cells}")
    return "\n".join(lines)


def _totals(outcomes: list[Outcome]) -> str:
    faulty = [outcome for outcome in outcomes if outcome.truth.faults]
    healthy = [outcome for outcome in outcomes if not outcome.truth.faults]
    never_steady = [outcome for outcome in outcomes if "steady" not in outcome.truth.verdicts]
    rows = [
        (Grade.WRONG_CAUSE, outcomes, "runs"),
        (Grade.ALL_CLEAR, never_steady, "faults and filling buffers"),
        (Grade.FALSE_ALARM, healthy, "healthy runs"),
        (Grade.WRONG_VERDICT, outcomes, "runs"),
        (Grade.ERROR, outcomes, "runs"),
        *((grade, faulty, "faults") for grade in (Grade.RIGHT, Grade.PARTLY_RIGHT, Grade.NOT_KNOWN)),
        *((grade, healthy, "healthy runs") for grade in (Grade.RIGHT, Grade.NOT_KNOWN)),
    ]
    lines = [
        f"{grade.value:<28}{sum(grade in outcome.grades for outcome in group):>4} of {len(group)} {noun}"
        for grade, group, noun in rows
        if group
    ]
    if shares := [outcome.explained_share for outcome in faulty if "leak" in outcome.truth.verdicts]:
        median, mean = statistics.median(shares), statistics.mean(shares)
        lines.append(
            f"{'share of growth explained':<28}{median:>4.0%} in the median of {len(shares)} leaks, mean {mean:.0%}"
        )
    return "\n".join(lines)
