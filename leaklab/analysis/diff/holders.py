"""How the variables, attributes and items that hold memory changed between two censuses."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.diff.delta import Delta
from leaklab.analysis.source import Code
from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.recording.contents import Recording

_ENDS_IN_AN_INDEX = re.compile(r"\[\d+\]$")


@dataclass
class HolderChange:
    """A holder whose bytes or length changed."""

    chain: list[records.Holder]  # From a name that the user knows down to it, as the later census saw them.
    bytes: Delta
    length_before: int | None  # None where it was too small for the earlier census to record.
    site: Site | None = None  # The line that adds to it, else the one that defines it.

    @property
    def holder(self) -> records.Holder:
        return self.chain[-1]


def holder_changes(recording: Recording, earlier: records.Census, later: records.Census) -> list[HolderChange]:
    """Return the innermost holders that changed, the largest change first."""
    before = {holder.path: holder for holder in earlier.holders}
    after = {holder.path: holder for holder in later.holders}
    changes = []
    for path, holder in after.items():
        change = _change(before.get(path), _chain_to(holder, after))
        if _is_worth_a_row(change, path in before) and not _is_new_item(change.chain, before):
            changes.append(change)
    changes = _without_mere_parents(changes)
    changes.sort(key=lambda change: -abs(change.bytes.by))
    _find_lines(recording, changes[: thresholds.MOST_HOLDERS_GIVEN_A_LINE])
    return changes


def _chain_to(holder: records.Holder, by_path: dict[str, records.Holder]) -> list[records.Holder]:
    """Return the holder's ancestors, outermost first, and then the holder."""
    chain = [holder]
    while True:
        parent = by_path.get(chain[0].parent or "")
        if parent is None or parent in chain:
            return [records.Holder(link.path, None, link.type, bytes=0) for link in chain[0].via] + chain
        chain.insert(0, parent)


def _change(earlier: records.Holder | None, chain: list[records.Holder]) -> HolderChange:
    if earlier is None:
        return HolderChange(chain, Delta(0, chain[-1].bytes), length_before=None)
    return HolderChange(chain, Delta(earlier.bytes, chain[-1].bytes), earlier.length)


def _is_worth_a_row(change: HolderChange, was_seen_before: bool) -> bool:
    if change.holder.role == "library":
        # Libraries are not searched every time, so a container that was not seen before need not be new.
        return was_seen_before and change.bytes.by >= thresholds.LEAST_LISTED_LIBRARY_GROWTH
    if abs(change.bytes.by) >= thresholds.LEAST_LISTED_CHANGE:
        return True
    return change.length_before is not None and change.length_before != change.holder.length


def _is_new_item(chain: list[records.Holder], before: dict[str, records.Holder]) -> bool:
    """Whether the chain passes through something that was added to a container, whose row tells of it."""
    for container, item in itertools.pairwise(chain):
        if item.path in before:
            continue
        length_before = before.get(container.path, container).length or 0
        if (container.length or 0) > length_before or _ENDS_IN_AN_INDEX.search(item.path):
            return True
    return False


def _without_mere_parents(changes: list[HolderChange]) -> list[HolderChange]:
    """Leave out each holder that changed only because one inside it did."""
    moved = {change.holder.path: abs(change.bytes.by) for change in changes}
    mere_parents = set()
    for inner in changes:
        for outer in inner.chain[:-1]:
            if outer.path not in moved:
                continue
            if abs(inner.bytes.by) >= thresholds.INNER_CHANGE_SHARE * moved[outer.path]:
                mere_parents.add(outer.path)
    return [change for change in changes if change.holder.path not in mere_parents]


def _find_lines(recording: Recording, changes: list[HolderChange]) -> None:
    """Set the site of each change: as a window saw it, or as the source reads, or else the definition."""
    seen_adding: dict[str, Site] = {}
    for window in recording.windows:
        seen_adding.update(window.adds)
    code = Code(recording.source_texts)
    for change in changes:
        holder = change.holder
        added_at = seen_adding.get(holder.path)
        if added_at is None and holder.length is not None:
            added_at = code.adder(holder.path, holder.owner or holder.scope)
        change.site = added_at or holder.site or holder.owner
