"""The accuracy benchmark grades made-up results as its method says."""

from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.accuracy.plants.plant import Role
from benchmarks.accuracy.report import report
from benchmarks.accuracy.scoring import Grade, Outcome
from benchmarks.accuracy.truth import Planted, Truth

MB = 1_000_000


def planted(role, kind, line, size, verdicts, still_grows=True):
    return Planted(kind, role, verdicts, [kind], [], [f"train.py:{line}"], 0, size, size, still_grows)


DATABASE = planted(Role.FAULT, "native", 10, 100 * MB, ["leak"])
LIST = planted(Role.FAULT, "python-container", 20, 50 * MB, ["leak"])
FULL_CACHE = planted(Role.FAULT, "dataset-cache", 30, 150 * MB, ["bounded"], still_grows=False)
THREADS = planted(Role.DECOY, "thread", 40, 200_000, [])
FILLING = planted(Role.HEALTHY, "python-container", 20, 50 * MB, ["steady", "bounded"])
FULL = replace(FILLING, still_grows=False)


def finding(plant, **changes):
    line = int(plant.lines[0].partition(":")[2])
    right = {"kind": plant.kinds[0], "file": "/job/train.py", "line": line, "bytes": plant.bytes}
    return right | {"certainty": "measured"} | changes


def outcome(plants, verdict, *findings, rate=100_000):
    result = {"verdict": verdict, "findings": [*findings], "bytes_per_step": rate, "summary": ""}
    return Outcome(Path("kept/1-007"), Truth("numpy", 400, plants, tags=[]), result)


GRADED = {
    "the fault": (outcome([DATABASE], "leak", finding(DATABASE)), Grade.RIGHT),
    "another kind": (outcome([DATABASE], "leak", finding(DATABASE, kind="thread")), Grade.WRONG_CAUSE),
    "another line": (outcome([DATABASE], "leak", finding(DATABASE, line=11)), Grade.WRONG_CAUSE),
    "too many bytes": (outcome([DATABASE], "leak", finding(DATABASE, bytes=160 * MB)), Grade.WRONG_CAUSE),
    "a lucky guess": (outcome([DATABASE], "leak", finding(DATABASE, certainty="possible")), Grade.NOT_KNOWN),
    "a suspected decoy": (
        outcome([DATABASE, THREADS], "leak", finding(THREADS, certainty="possible")),
        Grade.NOT_KNOWN,
    ),
    "a decoy first": (outcome([DATABASE, THREADS], "leak", finding(THREADS), finding(DATABASE)), Grade.WRONG_CAUSE),
    "a decoy at its size": (outcome([DATABASE, THREADS], "leak", finding(DATABASE), finding(THREADS)), Grade.RIGHT),
    "a stretched decoy": (
        outcome([DATABASE, THREADS], "leak", finding(DATABASE), finding(THREADS, bytes=20 * MB)),
        Grade.WRONG_CAUSE,
    ),
    "both faults": (outcome([DATABASE, LIST], "leak", finding(LIST), finding(DATABASE)), Grade.RIGHT),
    "one of two": (outcome([DATABASE, LIST], "leak", finding(LIST)), Grade.PARTLY_RIGHT),
    "one takes both": (outcome([DATABASE, LIST], "leak", finding(LIST, bytes=150 * MB)), Grade.WRONG_CAUSE),
    "inconclusive": (outcome([DATABASE], "inconclusive"), Grade.NOT_KNOWN),
    "a steady leak": (outcome([DATABASE], "steady"), Grade.ALL_CLEAR),
    "a levelled leak": (outcome([DATABASE], "bounded", finding(DATABASE), rate=0), Grade.ALL_CLEAR),
    "a leak with a ceiling": (outcome([DATABASE], "bounded", finding(DATABASE)), Grade.WRONG_VERDICT),
    "a full cache levelled": (outcome([FULL_CACHE], "bounded", finding(FULL_CACHE), rate=0), Grade.RIGHT),
    "a full cache steady": (outcome([FULL_CACHE], "steady"), Grade.ALL_CLEAR),
    "a ceiling missed": (outcome([FULL_CACHE], "leak", finding(FULL_CACHE)), Grade.PARTLY_RIGHT),
    "a filling buffer": (outcome([FILLING], "bounded", finding(FILLING)), Grade.RIGHT),
    "a filling buffer steady": (outcome([FILLING], "steady"), Grade.ALL_CLEAR),
    "a filling buffer levelled": (outcome([FILLING], "bounded", rate=0), Grade.ALL_CLEAR),
    "a filling buffer leaks": (outcome([FILLING], "leak", finding(FILLING)), Grade.FALSE_ALARM),
    "a full buffer steady": (outcome([FULL, THREADS], "steady"), Grade.RIGHT),
    "a cause in a healthy run": (outcome([FULL], "bounded", finding(DATABASE)), Grade.WRONG_CAUSE),
    "a crash": (replace(outcome([FULL], "steady"), result={"error": "exit status 1"}), Grade.ERROR),
}


@pytest.mark.parametrize("story", GRADED)
def test_grade(story):
    answer, grade = GRADED[story]
    assert answer.grades == [grade]


@pytest.mark.parametrize(
    ("findings", "share"),
    [
        ([finding(DATABASE), finding(LIST)], 1),
        ([finding(DATABASE, bytes=140 * MB)], 2 / 3),
        ([finding(DATABASE, bytes=30 * MB)], 1 / 5),
        ([finding(DATABASE, certainty="possible")], 0),
        ([finding(THREADS, bytes=150 * MB)], 0),
    ],
)
def test_only_right_facts_explain_growth(findings, share):
    assert outcome([DATABASE, LIST, THREADS], "leak", *findings).explained_share == pytest.approx(share)


def test_report_counts_misses_and_gives_each_a_line_with_its_folder():
    lines = report([GRADED[story][0] for story in ("the fault", "another kind", "a steady leak")]).splitlines()
    assert sum(line.startswith("MISS") and "kept/1-007" in line for line in lines) == 2
    assert "wrong cause stated as fact 1 of 3 runs" in [" ".join(line.split()) for line in lines]
