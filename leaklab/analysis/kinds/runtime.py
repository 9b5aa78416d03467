"""What TensorFlow's runtime keeps for a loop: models, tapes, TF1 ops and kernels."""

from __future__ import annotations

import math
from collections import Counter

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.kinds import traces
from leaklab.analysis.series.curve import Series
from leaklab.analysis.suspect import Suspect, finding_at
from leaklab.model.result import place
from leaklab.model.units import KB, counted, size

# Measured on TensorFlow 2.22. They only divide the growth among suspects, and are never reported as sizes.
_PER_VARIABLE, _PER_OP, _PER_KERNEL, _PER_TAPE = 8 * KB, 10 * KB, 36 * KB, 20 * KB


def models(evidence: Evidence) -> list[Suspect]:
    groups = [group for group in evidence.groups("variables") if evidence.multiplies(group.alive)]
    if not groups:
        return []
    held = sum((group.bytes + group.alive * _PER_VARIABLE for group in groups), Series())
    count, weight = (sum(getattr(group, name).last for group in groups) for name in ("alive", "bytes"))
    first = next((g for g in groups if g.bytes.last >= 0.1 * weight and g.record["site"]), groups[0])
    others = [place(*g.record["site"]) for g in groups if g is not first and g.record["site"]]
    finding = finding_at(
        first.record["site"],
        "model-churn",
        f"Models or variables are made in the loop and stay: {counted(count, 'variable')} so far.",
        "Build the model once and reset its weights, or keep plain numbers from each and let the model go.",
        "variables",
        f"Their values alone take {size(weight)}.",
        f"More are made at {', '.join(others[:4])}." if others else "",
    )
    return [Suspect("models", finding, held, stretch=6, absorbs=["model", "variable"])]


def tapes(evidence: Evidence) -> list[Suspect]:
    deep = [(step, census) for step, census in evidence.censuses if "tensors" in census]
    readings = [(step, sum(t[1] for t in c["tensors"].values()) - c.get("held_tensors", 0)) for step, c in deep]
    # After the program has ended, the tape may have gone with its function.
    unnamed = Series([(0, 0), *(r for r in readings if r[1] >= max(v for step, v in readings if step <= r[0]))])
    fact = f"{size(unnamed.last)} of live tensors had no name in your code." if unnamed.last > 0 else ""
    unnamed = unnamed.continued(evidence.end)
    found = []
    for group in evidence.groups("tapes"):
        if evidence.multiplies(group.alive):
            summary = (
                f"{counted(group.alive.last, 'GradientTape')} opened here are still alive, with all they recorded."
            )
            fix = "Take the gradients at once and keep those, or drop the tape."
            held = unnamed if evidence.gain_of(unnamed) > 0 else group.alive * _PER_TAPE
        elif group.alive.at(evidence.end) >= 1 and evidence.gain_of(group.made) < 2 and evidence.gain_of(unnamed) > 0:
            summary = "One GradientTape stays open across the steps, and keeps the activations of them all."
            fix = "Open a new tape inside each step, without persistent=True, and cut state with tf.stop_gradient."
            held = unnamed
        else:
            continue
        finding = finding_at(group.record["site"], "tape", summary, fix, "GradientTape", fact)
        found.append(Suspect("tapes", finding, held, stretch=math.inf, absorbs=["tape"]))
    return found


def graphs(evidence: Evidence) -> list[Suspect]:
    found = []
    if groups := [group for group in evidence.groups("ops") if evidence.multiplies(group.made)]:
        weights = [group.bytes * 2 + group.made * _PER_OP for group in groups]
        main = max(zip(groups, weights, strict=True), key=lambda pair: pair[1].last)[0]
        constants = sum(group.bytes.last for group in groups)
        finding = finding_at(
            main.record["site"],
            "graph-growth",
            f"The loop has added {counted(sum(group.made.last for group in groups), 'op')} to the graph.",
            "Build these ops once before the loop, feed values through placeholders, and call graph.finalize().",
            "the graph",
            f"This line added {main.made.last:,.0f}, such as {main.record.get('op')}.",
            f"Their constants take {size(constants)}, and the session copies them." if constants > 100 * KB else "",
        )
        found.append(Suspect("graphs", finding, sum(weights, Series()), stretch=math.inf))
    for group in evidence.groups("graphs"):
        if evidence.multiplies(group.alive):
            summary = f"{counted(group.alive.last, 'graph')} that this line ran are still alive."
            fix = "Build one graph and reuse it, or close each Session and drop its graph."
            finding = finding_at(group.record["site"], "graph-growth", summary, fix, "graphs")
            held = group.alive * 10 * _PER_OP
            found.append(Suspect("graphs", finding, held, stretch=math.inf, absorbs=["graph", "session"]))
    return found


def kernels(evidence: Evidence) -> list[Suspect]:
    count = evidence.series(lambda point: point.sample.get("kernels", 0))
    # Each new function is a kernel too, and is counted with its graph.
    of_functions = sum(evidence.gain_of(traces.surviving(group)) for group in evidence.groups("traces", "functions"))
    if evidence.multiplies(count, 20) and evidence.gain_of(count) > 3 * of_functions:
        return [_eager_kernels(count, evidence)]
    return []


def _eager_kernels(count: Series, evidence: Evidence) -> Suspect:
    seeded = max(evidence.groups("seeds"), key=lambda group: evidence.gain_of(group.made), default=None)
    is_seeded = seeded is not None and evidence.gain_of(seeded.made) > 0.5 * evidence.gain_of(count)
    if seeded is not None and is_seeded:
        site = seeded.record["site"]
        cause = "After tf.random.set_seed, each eager random op gets a new seed, and TensorFlow keeps a kernel for it"
        fix = "Draw from a tf.random.Generator or a stateless op, or move the call into a tf.function."
    else:
        made: Counter[tuple] = Counter()
        for line in (line for window in evidence.windows for line in window["lines"] if line["site"]):
            made[tuple(line["site"])] += line["kernels"]
        site = next((list(site) for site, kernels in made.most_common(1) if kernels > 0), evidence.step_site)
        cause = "An eager op gets new attributes at each call, and TensorFlow keeps a kernel for each"
        fix = "Keep the op's attributes the same: for a list that grows, stack it once at the end, or use numpy."
    finding = finding_at(site, "kernel-cache", f"{cause}: {count.last:,.0f} so far.", fix, "the eager kernel cache")
    found = Suspect("kernels", finding, (count + Series([(0, -count.values[0])])) * _PER_KERNEL, stretch=2.5)
    found.incidental = not is_seeded
    found.freed, found.freed_by = evidence.freed("clear-kernels"), "Clearing the kernel cache gave back"
    return found
