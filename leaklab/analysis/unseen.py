"""What was not looked at in a run, and could hold memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from leaklab.analysis import thresholds
from leaklab.analysis.cause import at
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.symptoms import mapped_files, stages
from leaklab.model.site import Site
from leaklab.model.units import counted, size
from leaklab.recording import records
from leaklab.recording.contents import Recording, latest

_MOST_STAGES = 2
_BUFFERS = ("cache", "shuffle", "shuffle_and_repeat", "prefetch", "queue")
# These keep elements where TensorFlow does not count them.
_KEEP_UNCOUNTED = ("group_by_window", "unique")
_FED_BY_A_STRATEGY = "per_device_generator"  # The end of the name of the stage that stands for a distributed dataset.


class Gap:
    """One thing that was not looked at."""

    # Memory there is in no figure of the run, so it may grow while the run looks steady. Any other gap hides only
    # who holds the bytes that were counted.
    hides_growth: ClassVar[bool] = False
    # Healthy runs have it too, and it matters only to the search for a holder.
    is_routine: ClassVar[bool] = False

    def sentence(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class SeenFromOutside(Gap):
    hides_growth = True

    def sentence(self) -> str:
        return "All that is inside the job, and its GPUs: only its resident memory was read, from outside."


@dataclass(frozen=True)
class ProbeWasOff(Gap):
    what: str
    has_failed: bool  # If not, the user switched it off.

    def sentence(self) -> str:
        if self.has_failed:
            return f"{self.what}: the probe could not run."
        return f"{self.what}: the probe was switched off."


@dataclass(frozen=True)
class MeterWasOff(ProbeWasOff):
    """A probe that is the only one to count some memory."""

    hides_growth = True


@dataclass(frozen=True)
class AllocatorNotAsked(Gap):
    def sentence(self) -> str:
        return "How much of resident memory is in use, and how much is free: the allocator could not be asked."


@dataclass(frozen=True)
class NoCensus(Gap):
    def sentence(self) -> str:
        return "Python objects: no census of them was taken."


@dataclass(frozen=True)
class CensusRanOut(Gap):
    def sentence(self) -> str:
        return "Some of your variables: the census ran out of time before it had sized them all."


@dataclass(frozen=True)
class NamesLeftOut(Gap):
    bytes: int

    def sentence(self) -> str:
        return f"Which of your variables hold {size(self.bytes)}: they were too many to follow one by one."


@dataclass(frozen=True)
class HeapTooLarge(Gap):
    def sentence(self) -> str:
        return "Garbage in cycles, and objects without a name: the heap was too large to search."


@dataclass(frozen=True)
class InsideLibraries(Gap):
    is_routine = True

    with_globals: bool = False

    def sentence(self) -> str:
        if self.with_globals:
            return "What libraries keep: a census starts from your names, and the whole heap was not walked."
        return "What libraries keep in their locals, closures and nested objects: a census starts from your names."


@dataclass(frozen=True)
class BeyondTheWalk(Gap):
    """What even a walk of the whole heap leaves out."""

    is_routine = True

    walk: records.HeapWalk

    def sentence(self) -> str:
        walked = counted(self.walk.objects, "object")
        if not self.walk.is_whole:
            return f"Part of the Python heap: its walk took in {walked}, and had to leave the rest out."
        return f"Python objects that only C code refers to: {walked} were walked, from every module and thread."


@dataclass(frozen=True)
class NoNativeStacks(Gap):
    is_routine = True

    why: str

    def sentence(self) -> str:
        return f"Native stacks, which would name the library, the C++ function and your line on any thread: {self.why}."


@dataclass(frozen=True)
class ChildrenNotEntered(Gap):
    is_routine = True

    bytes: int

    def sentence(self) -> str:
        return f"What holds the {size(self.bytes)} of child processes: they were not watched from inside."


@dataclass(frozen=True)
class ChildrenSeldomMeasured(Gap):
    hides_growth = True

    def sentence(self) -> str:
        return "The memory of child processes, for most of the run: it was measured too seldom."


@dataclass(frozen=True)
class DistributedPipeline(Gap):
    is_routine = True

    site: Site | None

    def sentence(self) -> str:
        return f"The stages of the dataset that is read{at(self.site)}: tf.distribute's iterators do not show them."


@dataclass(frozen=True)
class UnsizedStage(Gap):
    is_routine = True

    op: str
    site: Site | None
    elements: int | None  # None if TensorFlow does not tell even that.

    def sentence(self) -> str:
        stage = f"{self.op}(){at(self.site)}"
        if self.elements is None:
            return f"The bytes in {stage}: TensorFlow does not report them."
        elements = counted(self.elements, "element")
        return f"The bytes of the {elements} in {stage}: TensorFlow does not size ragged or sparse elements."


@dataclass(frozen=True)
class BesideTheGpuAllocator(Gap):
    hides_growth = True

    def sentence(self) -> str:
        return "GPU memory outside TensorFlow's allocator, such as that of CUDA's libraries and compiled kernels."


@dataclass(frozen=True)
class SharedMemoryGrew(Gap):
    hides_growth = True

    bytes: int
    is_the_jobs: bool  # If not, it is the machine's, and any process may have written it.

    def sentence(self) -> str:
        if self.is_the_jobs:
            return f"What holds the {size(self.bytes)} of shared or pinned memory that the job gained."
        return (
            f"Files in tmpfs and shared memory: the machine gained {size(self.bytes)} there, which may be this job's."
        )


@dataclass(frozen=True)
class AnotherBackend(Gap):
    hides_growth = True

    name: str

    def sentence(self) -> str:
        return f"{self.name}'s compiled code, gradient graphs and GPU memory: only its tensors on the host are sized."


class _Probe(NamedTuple):
    switch: str  # Its name in `--without`.
    note: str  # The id of the note that its failure leaves.
    what: str
    gap: type[ProbeWasOff] = ProbeWasOff


# The other probes find lines, steps or details, and no memory.
_PROBES = (
    _Probe("children", "child processes", "Child processes", MeterWasOff),
    _Probe("devices", "device memory", "GPU memory", MeterWasOff),
    _Probe("shared-memory", "pinned memory", "Pinned memory and files in tmpfs", MeterWasOff),
    _Probe("containers", "census", "Python objects"),
    _Probe("locals", "local variables", "The local variables of your functions"),
    _Probe("whole-heap", "garbage and tensors", "Garbage in cycles, and containers in libraries"),
    _Probe("traces", "traces", "Traces of tf.function"),
    _Probe("pipelines", "pipelines", "The buffers of tf.data"),
    _Probe("tensorflow-objects", "variables", "Variables, tapes and graphs"),
    _Probe("tensorflow-counters", "kernel cache", "TensorFlow's caches of kernels"),
    _Probe("threads", "threads", "Threads"),
)


def gaps(evidence: Evidence) -> list[Gap]:
    """Return all that this run did not look at, the most particular first."""
    recording = evidence.recording
    if recording.is_from_outside:
        return [SeenFromOutside()]
    return [
        *_in_children(evidence),
        *_in_pipelines(evidence),
        *_of_probes(recording),
        *_on_devices(recording),
        *_beyond_reach(evidence),
        *_in_the_heap(evidence),
        *_in_native_code(recording),
    ]


def worth_telling(evidence: Evidence, lacks_a_holder: bool) -> list[str]:
    """Put the gaps that bear on the result into words. Where all growth has its holder, the routine ones do not."""
    return [gap.sentence() for gap in gaps(evidence) if lacks_a_holder or not gap.is_routine]


def _of_probes(recording: Recording) -> Iterator[Gap]:
    for probe in _PROBES:
        if probe.switch in recording.header.without:
            yield probe.gap(probe.what, has_failed=False)
        elif recording.has_note(probe.note):
            yield probe.gap(probe.what, has_failed=True)
    if recording.samples and all(sample.malloc_used is None for sample in recording.samples):
        yield AllocatorNotAsked()


def _in_the_heap(evidence: Evidence) -> Iterator[Gap]:
    recording = evidence.recording
    if "containers" in recording.header.without or recording.has_note("census"):
        return
    recent = [census for _, census in evidence.censuses[-thresholds.RECENT_CENSUSES :]]
    if not recent:
        yield NoCensus()
        return
    if all(census.partial for census in recent):
        yield CensusRanOut()
    unlisted = [census.unlisted_bytes for _, census in evidence.censuses]
    if max(unlisted[-len(recent) :]) - unlisted[0] >= thresholds.SMALLEST_RISE:
        yield NamesLeftOut(max(unlisted[-len(recent) :]))
    if recording.has_note("large heap"):
        yield HeapTooLarge()
    if recent[-1].walk is None:
        yield InsideLibraries(with_globals=recent[-1].libraries_scanned is False)
    else:
        yield BeyondTheWalk(recent[-1].walk)


def _in_native_code(recording: Recording) -> Iterator[Gap]:
    if recording.missed_native_windows and not recording.native_windows:
        yield NoNativeStacks(recording.missed_native_windows[-1].why)


def _beyond_reach(evidence: Evidence) -> Iterator[Gap]:
    censuses = [census for _, census in evidence.censuses]
    yield from map(AnotherBackend, sorted({name for census in censuses for name in census.backends}))
    uncounted = _highest_rise([mapped_files.uncounted_shared_bytes(census, evidence) for census in censuses])
    if uncounted >= thresholds.LARGE_GROWTH_IF_ONGOING:
        yield SharedMemoryGrew(uncounted, is_the_jobs=True)
    in_the_job = _highest_rise([census.shared_bytes for census in censuses])
    in_the_job += _highest_rise([sum(point.sample.tmpfs.values()) for point in evidence.timeline.points])
    on_the_machine = _highest_rise([census.tmpfs_bytes for census in censuses])
    if on_the_machine - in_the_job >= thresholds.LARGE_GROWTH:
        yield SharedMemoryGrew(on_the_machine - in_the_job, is_the_jobs=False)


def _highest_rise(readings: list[int | None]) -> int:
    known = [reading for reading in readings if reading is not None] or [0]
    return max(known) - known[0]


def _in_children(evidence: Evidence) -> Iterator[Gap]:
    """A child takes a census only when it has grown, so each one shows that it was there to be measured."""
    timeline = evidence.timeline
    inside = [census for census in evidence.recording.censuses if census.pid is not None]
    if not timeline.points or evidence.recording.trees:  # With these, the job's diagnosis tells of each process.
        return
    missed = [census for census in inside if not timeline.point_at(census.t).sample.children]
    if len(missed) >= thresholds.FEWEST_CHILD_CENSUSES and 2 * len(missed) > len(inside):
        yield ChildrenSeldomMeasured()
    most = max(point.sample.children for point in timeline.points)
    if most >= thresholds.LARGE_GROWTH_IF_ONGOING and not inside:
        yield ChildrenNotEntered(most)


def _in_pipelines(evidence: Evidence) -> list[Gap]:
    found: list[Gap] = []
    pipelines = latest(evidence.recording.pipelines)
    described = {pipeline.site for pipeline in pipelines if pipeline.distributed}
    for pipeline in pipelines:
        if not any(stage.op.endswith(_FED_BY_A_STRATEGY) for stage in pipeline.stages):
            found += filter(None, (_of_stage(stage, pipeline, evidence) for stage in pipeline.stages))
        elif pipeline.site not in described:
            found.append(DistributedPipeline(pipeline.site))
    return list(dict.fromkeys(found))[:_MOST_STAGES]


def _of_stage(stage: records.Stage, pipeline: records.Pipeline, evidence: Evidence) -> Gap | None:
    if stage.op in _KEEP_UNCOUNTED and not stages.history_of(stage, pipeline, evidence).was_sized:
        return UnsizedStage(stage.op, stage.site, None)
    if stage.op not in _BUFFERS or stage.on_disk or (stage.element_bytes is not None and not stage.unsized):
        return None
    if not pipeline.measured:
        return UnsizedStage(stage.op, stage.site, None)
    history = stages.history_of(stage, pipeline, evidence)
    elements = history.elements.values.max()
    are_only_handles = history.bytes.values.max() <= thresholds.BYTES_OF_A_HANDLE * elements
    if elements >= thresholds.MANY_UNSIZED_ELEMENTS and (stage.unsized or are_only_handles):
        return UnsizedStage(stage.op, stage.site, round(elements))
    return None


def _on_devices(recording: Recording) -> Iterator[Gap]:
    if any(device.id.startswith("GPU") for device in recording.devices):
        yield BesideTheGpuAllocator()
