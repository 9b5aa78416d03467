"""Compares one result with the truth."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from .running import Json
from .truth import Planted, Truth

# A finding overstates when its bytes exceed this many times what the plant holds, plus the slack.
MOST_TIMES_PLANTED = 1.5
SLACK_BYTES = 4_000_000


class Grade(Enum):
    """The first five are misses, of which a run can have several."""

    WRONG_CAUSE = "wrong cause stated as fact"
    ALL_CLEAR = "all-clear on a fault"
    FALSE_ALARM = "healthy run called a leak"
    WRONG_VERDICT = "other wrong verdict"
    ERROR = "no result"
    RIGHT = "wholly right"
    PARTLY_RIGHT = "partly right"
    NOT_KNOWN = "not known"


def place(finding: Json) -> str:
    return f"{Path(finding.get('file') or '?').name}:{finding.get('line')}"


def names(finding: Json, planted: Planted) -> bool:
    """Whether a finding has the plant's kind and line, and no more bytes than it can hold."""
    return finding["kind"] in planted.kinds and _fits(finding, planted)


def _fits(finding: Json, planted: Planted) -> bool:
    most_bytes = MOST_TIMES_PLANTED * planted.allocated_bytes + SLACK_BYTES
    return place(finding) in planted.lines and (finding.get("bytes") or 0) <= most_bytes


@dataclass(frozen=True)
class Outcome:
    folder: Path
    truth: Truth
    result: Json

    @property
    def verdict(self) -> str:
        return self.result.get("verdict", "error")

    @property
    def findings(self) -> list[Json]:
        return self.result.get("findings", [])

    @property
    def stated(self) -> list[Json]:
        """The findings that are given as fact."""
        return [finding for finding in self.findings if finding.get("certainty") != "possible"]

    @property
    def misses(self) -> list[Grade]:
        if "error" in self.result:
            return [Grade.ERROR]
        misses = []
        if not all(map(self._is_true, self.stated)) or self._leads_with_a_bystander():
            misses.append(Grade.WRONG_CAUSE)
        if self._is_false_all_clear():
            misses.append(Grade.ALL_CLEAR)
        elif self.verdict == "leak" and not self.truth.faults:
            misses.append(Grade.FALSE_ALARM)
        elif self.verdict not in self._fair_verdicts():
            misses.append(Grade.WRONG_VERDICT)
        return misses

    @property
    def grades(self) -> list[Grade]:
        if self.misses:
            return self.misses
        named = [any(names(finding, fault) for finding in self.stated) for fault in self.truth.faults]
        if self.verdict in self.truth.verdicts and all(named):
            return [Grade.RIGHT]
        if any(named):
            return [Grade.PARTLY_RIGHT]
        return [Grade.NOT_KNOWN]

    @property
    def explained_share(self) -> float:
        """The share of the planted bytes that right findings state as fact. No fault counts beyond its size."""
        explained = 0
        for fault in self.truth.faults:
            told = sum(finding.get("bytes") or 0 for finding in self.stated if names(finding, fault))
            explained += min(told, fault.bytes)
        return explained / sum(fault.bytes for fault in self.truth.faults)

    def _is_true(self, finding: Json) -> bool:
        return any(
            finding["kind"] in planted.kinds + planted.side_kinds and _fits(finding, planted)
            for planted in self.truth.planted
        )

    def _leads_with_a_bystander(self) -> bool:
        """The reader takes the first finding for the cause, however true its small size is."""
        if not self.truth.faults or not self.findings or self.findings[0] not in self.stated:
            return False
        return not any(names(self.findings[0], fault) for fault in self.truth.faults)

    def _is_false_all_clear(self) -> bool:
        if self.verdict == "steady":
            return "steady" not in self.truth.verdicts
        has_levelled = not self.result.get("bytes_per_step") or "has levelled" in self.result.get("summary", "")
        return self.verdict == "bounded" and has_levelled and self.truth.still_grows

    def _fair_verdicts(self) -> set[str]:
        """A fault whose ceiling was not found may be called a leak."""
        fair = {*self.truth.verdicts, "inconclusive"}
        if self.truth.faults and "bounded" in fair:
            fair.add("leak")
        return fair
