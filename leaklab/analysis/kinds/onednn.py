"""The kernels that oneDNN builds for each new input shape, which it calls primitives."""

from __future__ import annotations

from collections import Counter

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.curve import Series
from leaklab.analysis.source import Site
from leaklab.analysis.suspect import Suspect, finding_at
from leaklab.model.units import KB

# On TensorFlow 2.22, one took 42 to 95 KB for a convolution, 350 KB for a dense layer and 590 KB for attention.
_PER_PRIMITIVE, _USUAL_PRIMITIVE, _LARGEST_PRIMITIVE = 42 * KB, 170 * KB, 700 * KB
_PER_COPY = 20 * KB  # Each further thread that runs a primitive took 9 to 15 KB for its own copy.
_PRIMITIVES_KEPT, _MOST_PRIMITIVES = 1024, 6 * 1024
_MANY_PRIMITIVES, _MANY_SHAPES = 20, 6

HOLDER = "oneDNN's cache"


def suspects(evidence: Evidence) -> list[Suspect]:
    """oneDNN counts its own cache. Once that is full, TensorFlow's caches for each thread go on keeping its kernels."""
    count = evidence.series(lambda point: point.sample.get("primitives", 0))
    full_at = next((step for step, n in zip(count.steps, count.values, strict=True) if n >= _PRIMITIVES_KEPT), None)
    if full_at is not None and full_at > evidence.first:
        pace = count.gain(evidence.first, full_at) / (full_at - evidence.first)
        count = evidence.series(lambda point: min(point.step * pace, _MOST_PRIMITIVES))
    builders = _lines_that_build_primitives(evidence)
    is_building = evidence.multiplies(count, _MANY_PRIMITIVES)
    if not (is_building or _copies_may_explain_it(count, evidence)):
        return []
    finding = finding_at(
        builders[0] if builders else evidence.step_site,
        "kernel-cache",
        "oneDNN builds kernels for each new input shape, and keeps the last few thousand.",
        "Pad the inputs to a few shapes, or set TF_ENABLE_ONEDNN_OPTS=0.",
        HOLDER,
        f"Its own cache of {_PRIMITIVES_KEPT:,} was full at step {full_at:,.0f}." if full_at is not None else "",
        "They are counted, not weighed, so a native leak could hide in these bytes. A run without oneDNN shows it.",
    )
    kept = evidence.gain * _part_kept_by(builders, evidence)
    if not is_building:
        copies = Series([(evidence.start, 0), (evidence.end, max(kept, 0))])
        return [Suspect("kernels", finding, copies, finite=True, guessed=True)]
    held, stretch = count * _PER_PRIMITIVE, _most_per_primitive(count, kept, evidence) / _PER_PRIMITIVE
    return [Suspect("kernels", finding, held, stretch=stretch, finite=True, guessed=full_at is not None)]


def _lines_that_build_primitives(evidence: Evidence) -> list[Site]:
    """The busiest first. A window that opens on a full cache sees none."""
    built: Counter[tuple] = Counter()
    for line in (line for window in evidence.recording.all("window") for line in window["lines"] if line["site"]):
        built[tuple(line["site"])] += line.get("primitives", 0)
    return [list(site) for site, count in built.most_common() if count > 0]


def _copies_may_explain_it(count: Series, evidence: Evidence) -> bool:
    """Shapes that come round again meet other threads, so memory creeps up for some epochs with no new primitive."""
    shapes = max((len(clock.get("shapes", [])) for clock in evidence.clocks.values()), default=0)
    varied = count.last >= _MANY_PRIMITIVES and (shapes >= _MANY_SHAPES or count.rises(0) >= _MANY_SHAPES)
    cores = evidence.recording.environment.get("cores", "")
    threads = int(cores) if cores.isdecimal() else 1
    return varied and evidence.ongoing and evidence.gain <= count.last * threads * _PER_COPY


def _part_kept_by(builders: list[Site], evidence: Evidence) -> float:
    """Of the growth in traced steps. What other lines keep is not oneDNN's."""
    windows = [window for window in evidence.windows if window["lines"] and window["growth"] > 0]
    calls = [clock["site"] for clock in evidence.clocks.values() if clock["kind"] in ("function", "keras", "session")]
    kept = sum(line["bytes"] for window in windows for line in window["lines"] if line["site"] in (builders or calls))
    return kept / sum(window["growth"] for window in windows) if windows else 1.0


def _most_per_primitive(count: Series, kept: float, evidence: Evidence) -> float:
    if evidence.growth.growing and count.at(0.75 * evidence.end) >= _MOST_PRIMITIVES:
        return _USUAL_PRIMITIVE  # It goes on growing long after the caches are full.
    return min(max(kept / evidence.gain_of(count), _USUAL_PRIMITIVE), _LARGEST_PRIMITIVE)
