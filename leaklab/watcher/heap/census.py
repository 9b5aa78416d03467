"""One census of the heap, as a record."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from types import GeneratorType
from typing import Any

from leaklab.recording.lines import Record
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython.collector import collector_paused, program_stands_still
from leaklab.watcher.heap import gc_scan, holders, object_types, roots
from leaklab.watcher.heap.holders import Holder
from leaklab.watcher.heap.libraries import LibraryContainers
from leaklab.watcher.heap.sizing import Sizer
from leaklab.watcher.heap.unnamed_roots import Strays
from leaklab.watcher.tensorflow import objects

_WALK_SECONDS = 0.09
_MOST_RECORDED = 70
_SMALLEST_RECORDED = 8_000
_KEPT = (*sorted(object_types.SEALED | object_types.NOTABLE), "tensor", "array", "may_pin", "foreign", "finaliser")
# What a sealed object is taken to weigh when choosing which holders to record.
_NOMINAL_BYTES = 20_000


class Census:
    def __init__(self, recorder: Recorder, started_threads: Any) -> None:
        self._recorder = recorder
        self._started_threads = started_threads
        self.libraries = LibraryContainers()
        self._strays = Strays()
        self.given_roots: dict[str, Any] = {}

    def take(self, stepping: int, deep: bool) -> Record:
        with collector_paused():
            sizer = Sizer(_WALK_SECONDS)
            found = self._survey(stepping, sizer)
            record: Record = {"holders": [self._described(holder) for holder in _worth_recording(found)]}
            record["held_tensors"] = round(sum(holder.tally["tensors"] for holder in found if holder.parent is None))
            if sizer.ran_out:
                record["partial"] = True
            del found
            if deep and self._recorder.is_on("garbage and tensors") and self.heap_is_small():
                record.update(self._recorder.guard("garbage and tensors", self._unnamed, sizer.seen) or {})
        return record

    def find(self, stepping: int, paths: Collection[str]) -> dict[str, Any]:
        """The objects at these paths. The caller must not keep them."""
        with collector_paused():
            return {h.path: h.value for h in self._survey(stepping, Sizer(_WALK_SECONDS)) if h.path in paths}

    def heap_is_small(self) -> bool:
        if gc_scan.too_many():
            self._recorder.note(
                "large heap",
                "Types, live tensors and garbage in cycles were not counted while the heap had more than "
                f"{gc_scan.MOST_BLOCKS:,} Python objects: the pause would have been too long.",
            )
            return False
        return True

    def _survey(self, stepping: int, sizer: Sizer) -> list[Holder]:
        tiers = roots.tiers(
            stepping, self.given_roots, self._started_threads, self._strays.roots() + self.libraries.roots()
        )
        return holders.survey(tiers, sizer)

    def _unnamed(self, reachable: set[int]) -> Record:
        tensor_type = objects.tensor_type()
        by_type: dict[Any, list[Any]] = defaultdict(list)
        classes = gc_scan.user_classes()
        if not program_stands_still():  # Holding another thread's object would put off its end.
            classes = {cls for cls in classes if not hasattr(cls, "__del__")}
        for thing in gc_scan.objects_where((classes | {tensor_type, GeneratorType}).__contains__):
            by_type[type(thing)].append(thing)
        thing = None
        tensors = gc_scan.live_tensors(by_type.pop(tensor_type, []))
        self._strays.notice(by_type, reachable)
        by_type.pop(GeneratorType, None)
        sizer = Sizer(_WALK_SECONDS / 2)
        sizer.seen = reachable
        cycles = []
        for cycle in gc_scan.garbage(dict(by_type), sizer):
            cls = cycle.pop("class")
            cycles.append({"type": cls.__name__, "site": self._recorder.site(object_types.class_site(cls)), **cycle})
        return {"tensors": tensors, "garbage": cycles}

    def _described(self, holder: Holder) -> Record:
        tally = holder.tally
        parent = holder.parent
        optional = {
            "length": holder.length,
            "capacity": holder.capacity or (parent.capacity if parent and parent.length is None else None),
            "role": holder.role,
            "site": self._recorder.site(holder.site),
            "owner": self._recorder.site(holder.owner),
            "scope": self._recorder.site(holder.scope),
            "keeps": {kind: round(tally[kind]) for kind in _KEPT if tally[kind]} or None,
            "parts": {part: round(tally[part]) for part in ("arrays", "tensors", "viewed") if tally[part]} or None,
            "devices": {name: round(size) for name, size in tally.items() if name.startswith("GPU:")} or None,
            "unmeasured": bool(tally["unmeasured"]) or None,
        }
        return {
            "path": holder.path,
            "parent": parent.path if parent else None,
            "type": holders.type_name(holder),
            "bytes": round(tally["bytes"]),
            **{name: value for name, value in optional.items() if value is not None},
        }


def _worth_recording(found: list[Holder]) -> list[Holder]:
    """The heaviest, with their ancestors. The members of a list that is still short would crowd the others out."""

    def weight(holder: Holder) -> float:
        sealed = sum(holder.tally[kind] for kind in (*object_types.SEALED, "foreign") if kind != "variable")
        return holder.tally["bytes"] + _NOMINAL_BYTES * sealed * bool(holder.length)

    def is_plain_member(holder: Holder) -> bool:
        parent = holder.parent
        in_list = parent is not None and parent.length is not None and not holder.path.endswith('"]')
        return in_list and holder.length is None and holder.tally["bytes"] < 0.5 * parent.tally["bytes"]  # type: ignore[union-attr]

    eligible = [h for h in found if h.role != "hidden" and not (h.role == "thread" and h.parent)]
    heavy = [h for h in eligible if weight(h) >= _SMALLEST_RECORDED and not is_plain_member(h)]
    chosen: dict[str, Holder] = {}
    for holder in sorted(heavy, key=lambda holder: (-weight(holder), holder.depth)):
        if len(chosen) >= _MOST_RECORDED:
            break
        ancestor: Holder | None = holder
        while ancestor is not None and ancestor.path not in chosen:
            chosen[ancestor.path] = ancestor
            ancestor = ancestor.parent
    return list(chosen.values())
