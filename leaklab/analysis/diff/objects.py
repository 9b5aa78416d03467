"""How holders and types of Python objects changed between two censuses."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass, field

from leaklab.analysis.diff.change import Change
from leaklab.analysis.series.timeline import Point
from leaklab.analysis.source import Code
from leaklab.model.site import Site
from leaklab.model.units import KB, MB
from leaklab.recording import records
from leaklab.recording.contents import Recording

# A holder is left out when one of those inside it has this share of its growth.
_INNER_SHARE = 0.9
# These come and go with whatever else the process does, so they are listed last, and only if there are many more.
_BUILT_IN = {
    *("dict", "list", "set", "frozenset", "type", "function", "cell", "method", "module", "frame", "traceback"),
    *("ReferenceType", "builtin_function_or_method", "member_descriptor", "getset_descriptor", "property"),
    *("ModuleSpec", "SourceFileLoader", "Pattern", "ABCMeta", "_abc_data", "TimerHandle", "Context"),
}
_MANY = 200
_MOST_PLACED = 6  # Finding the line that adds to a holder means reading all the source.


@dataclass
class HolderChange:
    chain: list[
        records.Holder
    ]  # From a name that the user knows down to the holder itself, as the later census saw them.
    bytes: Change
    length_before: int | None  # None where it was too small for the earlier census to record.
    site: Site | None = None  # The line that adds to it, else the one that defines it.


@dataclass
class Allocation:
    site: Site
    bytes: int
    steps: int


@dataclass
class Objects:
    counted_at: tuple[int, int] | None = None  # Censuses are rarer than samples, so these steps may be others.
    types_counted_at: tuple[int, int] | None = None
    partial: bool = False
    holders: list[HolderChange] = field(default_factory=list)
    types: list[tuple[str, Change]] = field(default_factory=list)
    allocations: list[Allocation] = field(default_factory=list)


def objects_between(recording: Recording, censuses: dict[int, records.Census], first: Point, second: Point) -> Objects:
    objects = Objects(
        nearest_pair(list(censuses), first, second),
        nearest_pair([step for step, census in censuses.items() if census.types is not None], first, second),
    )
    windows = recording.windows
    if objects.counted_at:
        old, new = (censuses[step] for step in objects.counted_at)
        adds = {path: site for window in windows for path, site in window.adds.items()}
        objects.holders = _holders(old.holders, new.holders)
        code = Code(recording.source_texts)
        for change in objects.holders[:_MOST_PLACED]:
            holder = change.chain[-1]
            near = holder.owner or holder.scope
            added_at = adds.get(holder.path) or (code.adder(holder.path, near) if holder.length is not None else None)
            change.site = added_at or holder.site or holder.owner
        objects.partial = bool(old.partial or new.partial)
    if objects.types_counted_at:
        objects.types = _types(censuses, *objects.types_counted_at)
    if objects.holders and objects.holders[0].bytes.by > 0:
        objects.allocations = _allocations(windows, second)
    return objects


def _types(censuses: dict[int, records.Census], first: int, second: int) -> list[tuple[str, Change]]:
    """A census names only the commonest types and those that have grown most, so the others had hardly grown."""
    old, new, changes = censuses[first], censuses[second], []
    for name, count in (new.types or {}).items():
        before = (old.types or {}).get(name, count - (new.types_grown or {}).get(name, 0))
        if count - before >= (_MANY if name in _BUILT_IN else min(max((second - first) / 2, 2), _MANY)):
            changes.append((name, Change(before, count)))
    return sorted(changes, key=lambda row: (row[0] in _BUILT_IN, -row[1].by))


def _holders(old: list[records.Holder], new: list[records.Holder]) -> list[HolderChange]:
    before, after = ({holder.path: holder for holder in holders} for holders in (old, new))
    changes = {}
    for path, holder in after.items():
        earlier = before.get(path)
        size = Change(earlier.bytes if earlier else 0, holder.bytes)
        length = earlier.length if earlier else None
        if holder.role == "library":  # Libraries are not searched every time, and are full of small registries.
            changed = bool(earlier) and size.by >= MB
        else:
            changed = abs(size.by) >= KB or length not in (None, holder.length)
        if changed and not _is_new_item(chain := _chain(holder, after), before):
            changes[path] = HolderChange(chain, size, length)
    explained = set()
    for inner in changes.values():
        for outer in inner.chain[:-1]:
            if (change := changes.get(outer.path)) and abs(inner.bytes.by) >= _INNER_SHARE * abs(change.bytes.by):
                explained.add(outer.path)
    return sorted((c for path, c in changes.items() if path not in explained), key=lambda c: -abs(c.bytes.by))


def _is_new_item(chain: list[records.Holder], before: dict[str, records.Holder]) -> bool:
    """What was added to a container is told by that container's row."""
    for outer, inner in itertools.pairwise(chain):
        lengthened = (outer.length or 0) > (before.get(outer.path, outer).length or 0)
        if inner.path not in before and (lengthened or re.search(r"\[\d+\]$", inner.path)):
            return True
    return False


def _chain(holder: records.Holder, holders: dict[str, records.Holder]) -> list[records.Holder]:
    chain = [holder]
    while (parent := holders.get(chain[0].parent or "")) and parent not in chain:
        chain.insert(0, parent)
    return chain


def _allocations(windows: list[records.Window], second: Point) -> list[Allocation]:
    """From the window of tracemalloc that is nearest to the later step."""
    traced = [window for window in windows if window.allocations is not None]
    if not traced:
        return []
    window = min(traced, key=lambda window: abs(window.t - second.t))
    entries = [entry for entry in window.allocations or [] if entry.bytes >= KB]
    return [Allocation(entry.site, entry.bytes, window.steps) for entry in entries]


def nearest_pair(steps: list[int], first: Point, second: Point) -> tuple[int, int] | None:
    if len(steps) < 2 or first.step == second.step:
        return None
    late = min(steps[1:], key=lambda step: abs(step - second.step))
    return min((step for step in steps if step < late), key=lambda step: abs(step - first.step)), late
