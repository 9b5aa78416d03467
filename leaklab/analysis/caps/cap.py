"""The most that a container can hold, why, and how to lower that."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.caps.guards import Guards, container_on
from leaklab.analysis.caps.program import is_self
from leaklab.analysis.caps.values import NoLimit, Values
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.holders import HolderHistory
from leaklab.model.result import place
from leaklab.model.site import Site
from leaklab.recording import records

_SLOT_BYTES = 8


@dataclass(frozen=True)
class Cap:
    """A length that a container cannot exceed."""

    capacity: int | None  # None if the code has a cap whose value is not known.
    length: int  # The items that it held at its last census.
    item_bytes: float | None  # None while it is empty.
    name: str | None = None  # The capacity as the source calls it.
    site: Site | None = None  # The line that holds it to that.
    is_preallocated: bool = False  # It was made with all its slots.

    def ceiling(self, record: records.Holder) -> float | None:
        """Return the bytes that it holds when it is full."""
        if self.capacity is None or self.item_bytes is None:
            return None
        return record.bytes + self.item_bytes * max(self.capacity - self.length, 0)

    def length_after(self, gained_bytes: float) -> int:
        """Return its length once it has gained so much since its last census."""
        if not self.item_bytes:
            return self.length
        length = self.length + round(gained_bytes / self.item_bytes)
        return min(length, max(self.capacity or length, self.length))

    def sentences(self) -> list[str]:
        if self.is_preallocated:
            return [f"It has a fixed length of {self.capacity:,}, and its slots are being filled."]
        if self.site is None:
            return []
        text = f"The code at {place(*self.site)} caps it"
        if self.capacity is None:
            return [f"{text} at {self.name or 'a limit'}, whose value in items is not known."]
        if self.name:
            return [f"{text} at {self.name}, which is {self.capacity:,}."]
        return [f"{text} at {self.capacity:,}."]


@dataclass(frozen=True)
class LowerTheLimit:
    capacity: int | None
    name: str | None
    dtype: str | None  # That of the arrays in its items.

    def advice(self) -> str:
        limit = self.name or "its capacity"
        if self.capacity is not None:
            limit += f" from {self.capacity:,}"
        return f"If that is more than you can afford, lower {limit}, or keep smaller items.{smaller_type(self.dtype)}"


def smaller_type(dtype: str | None) -> str:
    """Return a sentence to add to advice, if numbers of this type are often kept in a smaller one."""
    if dtype == "float64":
        return " The arrays are float64: float32 takes half, and uint8, which is enough for pixels, an eighth."
    if dtype == "float32":
        return " The arrays are float32: float16 takes half, and uint8, which is enough for pixels, a quarter."
    if dtype in ("int64", "int32"):
        return f" The arrays are {dtype}: uint8 or int16 may be enough for their values."
    return ""


def cap_of(holder: HolderHistory, filled_at: Site | None, evidence: Evidence) -> Cap | None:
    """Return a container's cap: its own, as a deque has, or one that the user's code puts on it."""
    record = holder.record
    if record.capacity:
        return Cap(record.capacity, record.length or 0, _item_bytes(record))
    if _items_swell(holder):
        return None
    if slots := _slots(holder):
        return Cap(slots, _filled(record), _item_bytes(record), is_preallocated=True)
    if filled_at is None or not record.length:
        return None
    filled = container_on(filled_at, holder.path, evidence.code.program)
    if filled is None:
        return None
    return _in_the_code(holder, filled, filled_at, evidence)


def _in_the_code(holder: HolderHistory, filled: ast.expr, filled_at: Site, evidence: Evidence) -> Cap | None:
    record = holder.record
    program = evidence.code.program
    was_seen = any(window.adds.get(holder.path) == filled_at for window in evidence.windows)
    is_a_dict = record.type not in ("list", "deque")
    bound = Guards(filled, is_a_dict, program, evidence.step_site).bound(was_seen)
    if bound is None:
        return None
    readings = [census.numbers for _, census in evidence.censuses]
    own_path = None
    if program.share_a_class(bound.limit, filled):
        own_path = _path_of_self(holder, filled)
    elif record.parent and "." in record.parent:  # The limit stands in the class that has the container's owner.
        own_path = record.parent.rpartition(".")[0]
    try:
        value = Values(program, readings, own_path).of(bound.limit)
    except NoLimit:
        return None
    if value is None and bound.is_optional:
        return None
    capacity = None
    length = record.length or 0
    if value is not None and bound.counts_items:
        capacity = int(value)
        if length > capacity + 1:  # `<=` lets one more in, and a census can fall between adding and trimming.
            return None
    name = None
    if not isinstance(bound.limit, ast.Constant):
        name = ast.unparse(bound.limit)
    return Cap(capacity, length, _item_bytes(record), name, program.site(bound.limit))


def _path_of_self(holder: HolderHistory, filled: ast.expr) -> str | None:
    """Return the path of the object that is `self` to the code around a container."""
    if is_self(filled):
        return holder.path
    below = ast.unparse(filled).replace("'", '"').removeprefix("self")
    if holder.path.endswith(below) and below.startswith("."):
        return holder.path.removesuffix(below)
    return holder.record.parent


def _slots(holder: HolderHistory) -> int | None:
    """Return the fixed length of a list or array whose placeholders are being replaced."""
    seen = [record for _, record in holder.sightings]
    lengths = {record.slots or record.length for record in seen} - {None}
    if len(lengths) != 1 or not any(record.slots for record in seen) or _filled(seen[-1]) <= _filled(seen[0]):
        return None
    return lengths.pop()


def _filled(record: records.Holder) -> int:
    if record.filled is not None:
        return record.filled
    return record.length or 0


def _item_bytes(record: records.Holder) -> float | None:
    if not _filled(record):
        return None
    return max(record.bytes - _SLOT_BYTES * (record.slots or 0), 0) / _filled(record)


def _items_swell(holder: HolderHistory) -> bool:
    """Whether its items themselves grow, which no cap on their number ends."""
    halfway = min(holder.sightings, key=lambda sighting: abs(sighting.step - holder.last_step / 2))
    earlier = _item_bytes(halfway.record)
    later = _item_bytes(holder.record)
    return bool(earlier and later and later > thresholds.SWELLING_ITEMS_TIMES * earlier)
