"""Kernels that are kept for each new seed, attribute or shape: by eager execution, oneDNN or XLA."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.claim import Basis, Claim
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.kind import Kind
from leaklab.analysis.known.entry import KnownHolder
from leaklab.analysis.series.curve import Series
from leaklab.analysis.suspicions import TryAndCompare
from leaklab.analysis.symptoms import native_owners, traces, unclaimed, window_lines
from leaklab.analysis.symptoms.native_owners import OwnedGrowth
from leaklab.analysis.symptoms.unclaimed import UnclaimedGrowth
from leaklab.analysis.symptoms.window_lines import BlamedLine
from leaklab.model.result import Json
from leaklab.model.site import Site
from leaklab.recording import records

# In the table of known holders.
_XLA = "xla-programs"
_ONEDNN = "onednn-kernels"

_STEPS_OF_KERAS_3 = "one_step_on_data"  # How the names of the functions that it compiles begin.
_ONEDNN_IS_WARMING_UP = "oneDNN keeps {size} of kernels for new input shapes, in caches that have a limit."


class KernelAction(PlainAction):
    USE_A_GENERATOR = "Draw from a tf.random.Generator or a stateless op, or move the call into a tf.function."
    KEEP_ATTRIBUTES = (
        "Keep the op's attributes the same: for a list that grows, stack it once at the end, or use numpy."
    )
    PAD_OR_DISABLE_ONEDNN = "Pad the inputs to a few shapes, or set TF_ENABLE_ONEDNN_OPTS=0."
    PAD_OR_DISABLE_XLA = "Pad the inputs to a few fixed shapes, or drop jit_compile=True."
    PAD_OR_DISABLE_XLA_IN_KERAS = (
        "Pad the inputs to a few fixed shapes, or pass jit_compile=False to compile(): "
        "on a GPU, Keras 3 turns XLA on by itself."
    )


@dataclass(frozen=True)
class EagerKernels(Facts):
    count: float
    are_for_seeds: bool

    def summary(self) -> str:
        why = "An eager op gets new attributes at each call, and TensorFlow keeps a kernel for each"
        if self.are_for_seeds:
            why = "After tf.random.set_seed, each eager random op gets a new seed, and TensorFlow keeps a kernel for it"
        return f"{why}: {self.count:,.0f} so far."

    def data(self) -> Json:
        return {"compiler": "tensorflow", "kernels": self.count, "for_seeds": self.are_for_seeds}


@dataclass(frozen=True)
class OneDnnKernels(Facts):
    full_at: float | None  # The step at which oneDNN's own cache was full.
    are_weighed: bool = False

    def summary(self) -> str:
        return "oneDNN builds kernels for each new input shape, and keeps the last few thousand."

    def details(self) -> list[str]:
        sentences = []
        if self.full_at is not None:
            sentences.append(f"Its own cache of {thresholds.PRIMITIVES_KEPT:,} was full at step {self.full_at:,.0f}.")
        if self.are_weighed:
            return sentences
        sentences.append(
            "They are counted, not weighed, so a native leak could hide in these bytes. A run without oneDNN shows it."
        )
        return sentences

    def data(self) -> Json:
        return {"compiler": "onednn"}


@dataclass(frozen=True)
class XlaPrograms(Facts):
    function: str
    shapes: list[records.Shapes]
    line: BlamedLine | None

    def summary(self) -> str:
        return f"XLA compiles {self.function} for each new input shape, and keeps every program."

    def details(self) -> list[str]:
        if len(self.shapes) < 2:
            return []
        first, second, *others = self.shapes
        calls = f"It was called with {first}, {second} and {len(others)} or more other shapes."
        return [calls, *unclaimed.sentences_on(self.line)]

    def data(self) -> Json:
        return {"compiler": "xla", "function": self.function}


@dataclass(frozen=True)
class KnownKernels(Facts):
    """Kernels of which native stacks alone tell."""

    known: KnownHolder

    def summary(self) -> str:
        return f"Compiled kernels pile up in {self.known.name}."

    def data(self) -> Json:
        return {"compiler": {_XLA: "xla", _ONEDNN: "onednn"}.get(self.known.id, "tensorflow")}


class KernelCache(Kind):
    name = "kernel-cache"

    def claims(self) -> list[Claim]:
        return list(filter(None, [_eager_claim(self.evidence), _onednn_claim(self.evidence)]))

    def explain_native_owner(self, growth: OwnedGrowth) -> Claim | None:
        """Native stacks weigh XLA's programs, and eager kernels that could not be counted."""
        known = growth.owner.known
        if known is None or known.kind != self.name:
            return None
        were_counted = any(point.sample.kernels is not None for point in self.evidence.points)
        if known.id not in (_XLA, _ONEDNN) and were_counted:  # The count tells an op's kernels from a function's.
            return None
        cause = Cause(self.name, growth.site, known.name, KnownKernels(known), known)
        compiled = [clock for clock in self.evidence.clocks.values() if clock.jit and clock.site == growth.site]
        if known.id == _XLA and compiled:
            cause.facts = XlaPrograms(compiled[0].name, compiled[0].shapes, None)
            cause.action = _way_out_of_xla(compiled[0])
        claim = Claim(cause=cause, owner="kernels", held=growth.held, basis=Basis.METERED)
        if known.id == _ONEDNN:
            claim.finite = True
            claim.warm_up_note = _ONEDNN_IS_WARMING_UP
        return claim

    def explain_unclaimed(self, growth: UnclaimedGrowth) -> Claim | None:
        """Without native stacks XLA's programs cannot be measured, so they get only growth that nothing else claims."""
        if native_owners.window_of(self.evidence):
            return None
        for clock in self.evidence.clocks.values():
            if clock.jit and growth.site in (None, clock.site) and len(clock.shapes) >= thresholds.MANY_SHAPES:
                facts = XlaPrograms(clock.name, clock.shapes, growth.line)
                cause = Cause(self.name, clock.site, "XLA's cache", facts, _way_out_of_xla(clock))
                if growth.was_metered:
                    return growth.claim(cause, owner="kernels")
                cause.action = TryAndCompare(cause.action)
                return growth.guess(cause)
        return None


def _way_out_of_xla(clock: records.Clock) -> KernelAction:
    """Where Keras has made the function, the program may have no `jit_compile=True` to drop."""
    if clock.name.startswith(_STEPS_OF_KERAS_3):
        return KernelAction.PAD_OR_DISABLE_XLA_IN_KERAS
    return KernelAction.PAD_OR_DISABLE_XLA


def _eager_claim(evidence: Evidence) -> Claim | None:
    count = evidence.series(lambda point: point.sample.kernels or 0)
    gained = evidence.gain_of(count)
    # Each new function is a kernel too, and is counted with its graph.
    of_functions = sum(evidence.gain_of(traces.surviving(group)) for group in evidence.groups("traces", "functions"))
    if (
        not evidence.multiplies(count, thresholds.MANY_KERNELS)
        or gained <= thresholds.KERNELS_A_FUNCTION * of_functions
    ):
        return None
    seeded = max(evidence.groups("seeds"), key=lambda group: evidence.gain_of(group.made), default=None)
    lines = _lines_that_add(evidence.windows, lambda line: line.kernels)
    if seeded and evidence.gain_of(seeded.made) > thresholds.SEEDED_SHARE * gained:
        site = seeded.record.site
        action = KernelAction.USE_A_GENERATOR
    else:
        site = next(iter(lines), evidence.step_site)
        action = KernelAction.KEEP_ATTRIBUTES
    facts = EagerKernels(count.last, are_for_seeds=action is KernelAction.USE_A_GENERATOR)
    return Claim(
        cause=Cause(KernelCache.name, site, "the eager kernel cache", facts, action),
        owner="kernels",
        held=count.less(count.values[0]) * thresholds.BYTES_A_KERNEL,
        count=count,
        lines=[*lines],
        stretch=thresholds.KERNEL_STRETCH,
        release=evidence.release("clear-kernels"),
        is_incidental=not facts.are_for_seeds,
    )


def _lines_that_add(windows: list[records.Window], count: Callable[[records.WindowLine], int]) -> list[Site]:
    """Return the lines that added to a cache while these windows were open, the busiest first."""
    added: Counter[Site] = Counter()
    for window in windows:
        for line in window.lines:
            added[line.site] += count(line)
    return [site for site, total in added.most_common() if total > 0]


def _onednn_claim(evidence: Evidence) -> Claim | None:
    """Claim for oneDNN's kernels, which it calls primitives, or for the copies that threads make of them."""
    count, full_at = _primitives(evidence)
    is_building = evidence.multiplies(count, thresholds.MANY_KERNELS)
    if not (is_building or _copies_may_explain_it(count, evidence)):
        return None
    # The early windows count too, since one that opens on a full cache sees no new primitive.
    builders = _lines_that_add(evidence.recording.windows, lambda line: line.primitives)
    site = next(iter(builders), evidence.step_site)
    lines = [*builders] or window_lines.sites_of_clocks(evidence, "function", "keras", "session")
    kept = evidence.gain
    if evidence.growing_windows:
        kept = window_lines.charged(set(filter(None, lines)), evidence)
    claim = Claim(
        cause=Cause(
            KernelCache.name, site, "oneDNN's cache", OneDnnKernels(full_at), KernelAction.PAD_OR_DISABLE_ONEDNN
        ),
        owner="kernels",
        held=Series([(evidence.start, 0), (evidence.end, max(kept, 0))]),
        count=count,
        lines=[*lines],
        is_last_resort=True,
        finite=True,
        warm_up_note=_ONEDNN_IS_WARMING_UP,
    )
    weighed = _weighed_primitives(count, evidence)
    if weighed is not None:
        claim.cause.facts = OneDnnKernels(full_at, are_weighed=True)
        claim.held = Series([(evidence.start, 0), (evidence.end, weighed)])
        if is_building:
            claim.held = count * (weighed / evidence.gain_of(count))
        claim.basis = Basis.METERED
    elif is_building:
        claim.held = count * thresholds.SMALLEST_PRIMITIVE
        claim.stretch = _most_bytes_a_primitive(count, kept, evidence) / thresholds.SMALLEST_PRIMITIVE
        claim.is_last_resort = full_at is not None
    return claim


def _weighed_primitives(count: Series, evidence: Evidence) -> float | None:
    """Return oneDNN's part of the growth, if native stacks were taken while it was in use."""
    window = native_owners.window_of(evidence)
    if window is None or not count.at(evidence.timeline.step_at(window.start)):
        return None
    return sum(owner.gain for owner in native_owners.find(evidence) if owner.known and owner.known.id == _ONEDNN)


def _primitives(evidence: Evidence) -> tuple[Series, float | None]:
    """Return how many primitives are kept, and the step at which oneDNN's own cache was full.

    From then on TensorFlow's caches for each thread go on keeping them uncounted, so the earlier pace is carried on.
    """
    count = evidence.series(lambda point: point.sample.primitives or 0)
    full_steps = count.steps[count.values >= thresholds.PRIMITIVES_KEPT]
    if not len(full_steps):
        return count, None
    full_at = float(full_steps[0])
    if full_at > evidence.first:
        pace = count.gain(evidence.first, full_at) / (full_at - evidence.first)
        count = evidence.series(lambda point: min(point.step * pace, thresholds.MOST_PRIMITIVES))
    return count, full_at


def _copies_may_explain_it(count: Series, evidence: Evidence) -> bool:
    """Whether the growth fits copies of old primitives.

    Shapes that come round again meet other threads, so memory creeps up for some epochs with no new primitive.
    """
    shapes = max((len(clock.shapes) for clock in evidence.clocks.values()), default=0)
    has_many_shapes = max(shapes, count.rises(0)) >= thresholds.MANY_SHAPES
    if not (evidence.ongoing and has_many_shapes and count.last >= thresholds.MANY_KERNELS):
        return False
    cores = evidence.recording.environment.get("cores", "")
    threads = 1
    if cores.isdecimal():
        threads = int(cores)
    return evidence.gain <= count.last * threads * thresholds.BYTES_A_PRIMITIVES_COPY


def _most_bytes_a_primitive(count: Series, kept: float, evidence: Evidence) -> float:
    all_caches_were_full = count.at(thresholds.LONG_FULL_AT * evidence.end) >= thresholds.MOST_PRIMITIVES
    if evidence.growth.growing and all_caches_were_full:
        return thresholds.USUAL_PRIMITIVE  # It goes on growing long after, so most of that is something else.
    return min(max(kept / evidence.gain_of(count), thresholds.USUAL_PRIMITIVE), thresholds.LARGEST_PRIMITIVE)
