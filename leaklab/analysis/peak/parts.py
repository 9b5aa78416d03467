"""Splits the peak of a spike or a refused request into weights, optimizer state, gradients, data and activations."""

from __future__ import annotations

from dataclasses import replace

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.peak import host_fit
from leaklab.analysis.peak.split import Part, PeakSplit, Share
from leaklab.analysis.symptoms import stages
from leaklab.analysis.symptoms.devices import DeviceSpike
from leaklab.analysis.symptoms.refusals import Reason, Refusal, RefusalFacts
from leaklab.analysis.symptoms.spikes import Spike
from leaklab.recording import records
from leaklab.recording.contents import latest

_STEP_IS_TOO_LARGE = (Reason.LARGE_STEP, Reason.LARGER_THAN_THE_DEVICE)
_INPUT_IS_TOO_LARGE = (Reason.OTHER_PHASE, Reason.LARGE_INPUT)


def add_to(cause: Cause, evidence: Evidence, room: float | None) -> None:
    """Give a cause the split of its peak and the advice that follows, if it has one. `room` is the host's."""
    facts = cause.facts
    spike = getattr(facts, "spike", None)
    split = None
    leads = False  # What all steps need is at fault, and not what one needs beyond the others.
    if isinstance(spike, Spike):
        split = _of_a_spike(spike, evidence, room)
        leads = spike.killed_before_a_step
    elif isinstance(facts, DeviceSpike):
        split = _of_a_step_on_a_device(facts.usage)
    elif isinstance(facts, RefusalFacts) and facts.refusal.reason in _STEP_IS_TOO_LARGE + _INPUT_IS_TOO_LARGE:
        split = _of_a_refusal(facts.refusal)
        leads = facts.refusal.reason in _STEP_IS_TOO_LARGE and not facts.refusal.fit
    if split is not None:
        cause.peak = split
        cause.action = split.action(cause.action, leads)


def _of_a_spike(spike: Spike, evidence: Evidence, room: float | None) -> PeakSplit | None:
    surge = spike.surge
    contents = surge.contents
    if contents is None:
        return None
    rise = surge.top - surge.base
    before = evidence.timeline.point_at(surge.start)
    buffered = _bytes_in_stages(evidence.timeline.point_at(surge.t).sample, evidence)
    of_the_call = max(rise - max(buffered - _bytes_in_stages(before.sample, evidence), 0), 0)
    made, largest = _made_by_the_call(contents, of_the_call, has_ended=not spike.killed_the_job)
    if not made:
        return None
    shares = [*_variables(contents), *made]
    beyond = max(sum(share.bytes for share in made) - of_the_call, 0)
    private = surge.top + beyond
    # TensorFlow also counts slices of an array, and an array may not have been written yet.
    data = min(buffered + max(contents.arrays, _inputs(contents)), private - sum(share.bytes for share in shares))
    shares.append(Share(Part.DATA, max(data, 0), "measured"))
    total = max(private + before.rss - before.anon, sum(share.bytes for share in shares))
    split = PeakSplit(total, shares, largest, is_on_the_host=True, is_projected=spike.killed_the_job)
    activations = made[0].bytes
    if activations >= thresholds.ACTIVATIONS_EXPLAIN_SHARE * of_the_call:
        # Kernels' working space grows with the input too.
        follows = max(activations, of_the_call - sum(share.bytes for share in made[1:]))
        split.scaling = host_fit.scaling_of(spike, follows, total, room)
    return split


def _of_a_refusal(refusal: Refusal) -> PeakSplit | None:
    record = refusal.record
    contents = record.contents
    if contents is None:
        return None
    variables = _variables(contents)
    asked_for = (refusal.in_use or 0) + (record.bytes or 0)
    stays = max(record.base or 0, sum(share.bytes for share in variables))  # A first step makes variables too.
    rise = max(asked_for - stays, 0)
    made, largest = _made_by_the_call(contents, rise, has_ended=False)
    is_eager = record.taping is not None and not contents.tracing
    if not made and is_eager and (record.taping or record.buffers):
        made = [Share(Part.ACTIVATIONS, rise, "measured")]
    if not (made or contents.tracing):  # While a function is traced, only its variables are made.
        return None
    shares = [*variables, *made, Share(Part.DATA, _inputs(contents), "arithmetic")]
    total = max(sum(share.bytes for share in shares), stays + sum(share.bytes for share in made), asked_for)
    return PeakSplit(total, shares, largest, is_on_the_host=False, is_projected=True)


def _of_a_step_on_a_device(usage: records.Usage) -> PeakSplit | None:
    if usage.contents is None:
        return None
    shares = [*_variables(usage.contents), Share(Part.ACTIVATIONS, usage.peak - usage.base, "measured")]
    total = max(usage.peak, sum(share.bytes for share in shares))
    return PeakSplit(total, shares, [], is_on_the_host=False, is_projected=False)


def _variables(contents: records.PeakContents) -> list[Share]:
    return [Share(Part.WEIGHTS, contents.weights, "measured"), Share(Part.OPTIMIZER, contents.optimizer, "measured")]


def _inputs(contents: records.PeakContents) -> int:
    if contents.graph is None:
        return 0
    return contents.graph.inputs


def _made_by_the_call(
    contents: records.PeakContents, rise: float, has_ended: bool
) -> tuple[list[Share], list[records.Maker]]:
    """Return the activations, then any gradients, and what made most of them. `rise` is what was measured."""
    graph = contents.graph
    if graph is None:
        in_ops = sum(maker.bytes for maker in contents.eager)
        if not in_ops or in_ops < thresholds.ACTIVATIONS_EXPLAIN_SHARE * rise:
            return [], []
        return [Share(Part.ACTIVATIONS, min(in_ops, rise), "measured")], contents.eager[: thresholds.MOST_MAKERS]
    added_up = graph.activations + graph.gradients
    scale = 1.0
    if has_ended and added_up > rise:  # TensorFlow fuses ops, and reuses memory that was resident already.
        scale = rise / added_up
    activations = Share(Part.ACTIVATIONS, scale * graph.activations, "arithmetic")
    gradients = Share(Part.GRADIENTS, scale * graph.gradients, "arithmetic")
    if graph.partial and added_up < rise:
        activations = Share(Part.ACTIVATIONS, rise - graph.gradients, "measured")
    least = thresholds.LEAST_MAKER_SHARE * (activations.bytes + gradients.bytes)
    largest = [replace(maker, bytes=round(scale * maker.bytes)) for maker in graph.largest]
    return [activations, gradients], [maker for maker in largest if maker.bytes >= least]


def _bytes_in_stages(sample: records.Sample, evidence: Evidence) -> int:
    total = 0
    for pipeline in latest(evidence.recording.pipelines):
        holding = [stage for stage in pipeline.stages if stage.id in sample.stages]
        total += sum(sample.stages[stage.id].bytes for stage in holding if stages.has_its_own(stage, pipeline))
    return total
