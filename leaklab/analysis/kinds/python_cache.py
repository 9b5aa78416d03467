"""An `lru_cache`, or a dict that is asked before it is filled."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.cause import Cause, PlainAction
from leaklab.analysis.kind import Kind
from leaklab.analysis.symptoms.containers import GrowingContainer


class MemoAction(PlainAction):
    SET_MAXSIZE = "Give the cache a maxsize, or remove it if the same arguments seldom come again."


@dataclass(frozen=True)
class BoundTheDict:
    path: str

    def advice(self) -> str:
        return f"Bound {self.path}, as functools.lru_cache(maxsize=…) would, or drop it if its keys seldom come again."


class PythonCache(Kind):
    name = "python-cache"

    def explain_container(self, container: GrowingContainer) -> Cause | None:
        holder = container.holder
        if holder.record.role == "memo":
            return container.cause(self.name, MemoAction.SET_MAXSIZE, "result")
        if holder.record.role == "notebook" or holder.gains("figure") or holder.gains("traceback"):
            return None  # There is better advice for these than a limit.
        if container.is_a_dict and self.evidence.code.is_memo(holder.path, container.filled_at):
            return container.cause(self.name, BoundTheDict(holder.path), "entry", "entries")
        return None
