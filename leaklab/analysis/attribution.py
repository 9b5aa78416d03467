"""Calls the rules for growth, joins the suspects that are one story, and shares the growth among them."""

from __future__ import annotations

from leaklab.analysis import holders
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.holders import Holder
from leaklab.analysis.kinds import containers, cycles, onednn, pipelines, remainder, runtime, traces, workers
from leaklab.analysis.suspect import Suspect, share
from leaklab.model.result import place

_RULES = (
    pipelines.suspects,
    traces.suspects,
    runtime.models,
    runtime.tapes,
    runtime.graphs,
    runtime.kernels,
    onednn.suspects,
    workers.threads,
    workers.children,
    cycles.suspects,
)
# A smaller remainder is the overhead of the named holders as likely as a fault of its own.
_REMAINDER_OF_ITS_OWN = 0.35


def settle(evidence: Evidence) -> list[Suspect]:
    suspects = _join_models([suspect for rule in _RULES for suspect in rule(evidence)])
    growing = sorted(holders.growing(evidence.censuses), key=lambda holder: -holder.length.added)
    plain = [holder for holder in growing if not _absorbed(holder, suspects, evidence)]
    suspects += containers.joined([containers.suspect(holder, evidence) for holder in plain])
    left = share(suspects, evidence)
    stands_alone = evidence.ongoing and left > _REMAINDER_OF_ITS_OWN * evidence.gain
    if stands_alone:  # With a second fault about, what was sized is not made to look any larger.
        left = share(suspects, evidence, stretching=False)
    rest = remainder.suspect(evidence, left, suspects) if stands_alone else None
    if rest is not None:
        rest.gain = left
        suspects.append(rest)
    return suspects


def _join_models(suspects: list[Suspect]) -> list[Suspect]:
    """A model that stays keeps its traced functions, and those are no faults of their own."""
    model = next((suspect for suspect in suspects if suspect.finding.kind == "model-churn"), None)
    if model is None:
        return suspects
    parts = [s for s in suspects if s.finding.kind == "function-churn" and s.absorbs]
    for part in parts:
        model.held += part.held
        model.absorbs += part.absorbs
    if parts:
        model.finding.evidence.append("Each model keeps the functions that were traced for it.")
    return [suspect for suspect in suspects if suspect not in parts]


def _absorbed(holder: Holder, suspects: list[Suspect], evidence: Evidence) -> bool:
    """A list of iterators is a finding about iterators, and the list is what keeps them."""
    kept = [suspect for suspect in suspects if any(map(holder.gains, suspect.absorbs))]
    if not kept:
        return False
    suspect = max(kept, key=lambda suspect: (suspect.finding.kind == "model-churn", evidence.gain_of(suspect.held)))
    own = holder.bytes.continued(evidence.end) if evidence.ongoing else holder.bytes
    outweighs = evidence.gain_of(own) > 0.6 * evidence.gain
    if outweighs and suspect.finding.kind not in ("thread", "model-churn"):
        return False
    adds = containers.adding_line(holder, evidence)
    suspect.held += own
    if holder.record["type"] == "_local":
        suspect.finding.evidence.append(f"Each has its own values in {holder.path}.")
        return True
    if suspect.named:  # A second list of the same objects.
        suspect.finding.evidence.append(f"{holder.path} keeps some too.")
        return True
    suspect.finding.holder = holder.path
    suspect.finding.evidence.insert(0, f"{holder.path} keeps them{f', filled at {place(*adds)}' if adds else ''}.")
    suspect.named = True
    if capacity := holder.record.get("capacity"):
        suspect.finite = True
        suspect.ceiling = suspect.held.at(holder.sightings[-1][0]) * capacity / max(holder.record.get("length", 1), 1)
    return True
