"""Tells which findings of two runs are the same."""

from __future__ import annotations

from dataclasses import dataclass, field

from leaklab.model.result import Finding, place


@dataclass
class FindingChanges:
    """What became of the findings from one run to the next."""

    went: list[Finding]
    stayed: list[tuple[Finding, Finding]]  # As it was before, and as it is after.
    came: list[Finding]
    unsure: list[Finding] = field(default_factory=list)  # No longer named, while a suspect may stand for them.


def finding_changes(before: list[Finding], after: list[Finding]) -> FindingChanges:
    """Pair findings of one kind, the surest pairs first.

    An edit moves lines and renames holders, so either may vouch for a finding.
    """
    went = list(before)
    came = list(after)
    stayed = []
    for is_same in (_same_holder_and_line, _same_holder, _same_known_line):
        for old in list(went):
            matches = [new for new in came if new.kind == old.kind and is_same(old, new)]
            if matches:
                went.remove(old)
                came.remove(matches[0])
                stayed.append((old, matches[0]))
    return FindingChanges(went, stayed, came)


def _same_holder_and_line(old: Finding, new: Finding) -> bool:
    return _same_holder(old, new) and _same_line(old, new)


def _same_holder(old: Finding, new: Finding) -> bool:
    return old.holder == new.holder


def _same_known_line(old: Finding, new: Finding) -> bool:
    return old.file is not None and _same_line(old, new)


def _same_line(old: Finding, new: Finding) -> bool:
    """Whether the file's name and the line agree. The runs may have been made in different folders."""
    return place(old.file, old.line) == place(new.file, new.line)
