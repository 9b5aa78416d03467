"""What every kind of finding can be asked."""

from __future__ import annotations

from typing import ClassVar

from leaklab.analysis.cause import Cause
from leaklab.analysis.claim import Claim
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.symptoms.collections import LargeCollection
from leaklab.analysis.symptoms.containers import GrowingContainer
from leaklab.analysis.symptoms.devices import DeviceGrowth, DeviceSpike
from leaklab.analysis.symptoms.first_writes import FillingArrays
from leaklab.analysis.symptoms.native_owners import OwnedGrowth
from leaklab.analysis.symptoms.refusals import Refusal
from leaklab.analysis.symptoms.resident import GrowthOutsideMalloc, KeptMemory, ResidentGrowth
from leaklab.analysis.symptoms.restarted_children import GrowthUntilRestart
from leaklab.analysis.symptoms.spikes import Spike, UnplacedPeak
from leaklab.analysis.symptoms.stalls import Standstill
from leaklab.analysis.symptoms.unclaimed import UnclaimedGrowth
from leaklab.recording import records


class Kind:
    """A kind overrides only the rules that it has. Most have `claims` alone.

    Every kind is asked for its claims and notes. A symptom goes to the kinds in the order of their list, and the first
    that returns something has explained it.
    """

    name: ClassVar[str]

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence

    def claims(self) -> list[Claim]:
        """Return the growth that this kind's own counters show."""
        return []

    def notes(self) -> list[str]:
        """Return what the reader should know although it is no finding."""
        return []

    def explain_container(self, container: GrowingContainer) -> Cause | None:
        """Explain a Python container that grows, and is no part of a claim."""
        return None

    def explain_native_owner(self, growth: OwnedGrowth) -> Claim | None:
        """Explain growth that no claim accounts for, and that native stacks have traced to C or C++ code."""
        return None

    def explain_unclaimed(self, growth: UnclaimedGrowth) -> Claim | None:
        """Explain the growth in live bytes that is left when all claims are served."""
        return None

    def explain_collection(self, collection: LargeCollection) -> Cause | None:
        """Explain garbage that piled up until one of the program's own collections freed it."""
        return None

    def explain_kept_memory(self, kept: KeptMemory) -> ResidentGrowth | None:
        """Explain free memory that the allocator keeps."""
        return None

    def explain_outside_malloc(self, growth: GrowthOutsideMalloc) -> Cause | None:
        """Explain resident memory that grows and that no allocator knows of."""
        return None

    def explain_filling_arrays(self, filling: FillingArrays) -> Cause | None:
        """Explain arrays that were allocated ahead, and take memory as they are written."""
        return None

    def explain_restarted_children(self, growth: GrowthUntilRestart) -> Cause | None:
        """Explain child processes that grow until they are replaced."""
        return None

    def explain_leftover(self, leftover: records.Leftover) -> Cause | None:
        """Explain what a notebook holds although no variable refers to it."""
        return None

    def explain_spike(self, spike: Spike) -> Cause | None:
        """Explain memory that one line needed for a moment."""
        return None

    def explain_unplaced_peak(self, peak: UnplacedPeak) -> Cause | None:
        """Explain a peak that could not be tied to a line."""
        return None

    def explain_stall(self, standstill: Standstill) -> Cause | None:
        """Explain why the steps have stopped."""
        return None

    def explain_device_growth(self, growth: DeviceGrowth) -> Cause | None:
        """Explain a GPU's growth that no container accounts for."""
        return None

    def explain_device_spike(self, spike: DeviceSpike) -> Cause | None:
        """Explain memory that one call needed on a GPU."""
        return None

    def explain_refusal(self, refusal: Refusal) -> Cause | None:
        """Explain a request that a device refused."""
        return None
