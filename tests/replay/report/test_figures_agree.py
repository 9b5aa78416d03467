"""One holder has one size on a page, or the page says why not."""

import pytest
from markupsafe import escape

from leaklab.analysis.diff.between_steps import after_warm_up
from leaklab.analysis.symptoms.containers import ContainerFacts
from leaklab.model.units import size
from leaklab.report import charts, lab, sizes, terminal, wording
from tests.support.corpus import NAMES, diagnosis_of

GROWING = [name for name in NAMES if name.split("--")[1] in ("leak", "bounded")]
# Resident bytes, which the ledger takes from the system's counters and not from a claim.
NOT_CLAIMED = ("fragmentation", "native")
OF_NO_HOLDER = ("kept_by_allocator", "mapped_files", "first_touched", "not_resident", "leaklab", "unexplained")


def sized_causes(run):
    """Return the causes of growth on the host that are stated as fact."""
    growing = [cause for cause in run.causes if cause.amount and cause.memory == "host"]
    return [cause for cause in growing if cause.certainty != "possible"]


@pytest.mark.parametrize("name", GROWING)
def test_a_findings_sentence_and_its_evidence_give_its_bytes(name):
    run = diagnosis_of(name)
    for cause in sized_causes(run):
        assert size(cause.bytes) in cause.summary()
        if isinstance(cause.facts, ContainerFacts) and cause.kind.startswith("python-"):
            last = cause.facts.last
            # The evidence names the step of its census, and the holder went on growing after that.
            since_then = (cause.bytes_per_step or 0) * (run.result.steps - last.step)
            assert 0.9 * last.record.bytes <= cause.bytes
            if cause.bytes > 1.1 * (last.record.bytes + since_then):
                assert any("memory in C, beyond that size" in sentence for sentence in cause.details())


@pytest.mark.parametrize("name", GROWING)
def test_a_table_gives_a_findings_bytes_or_says_why_not(name):
    run = diagnosis_of(name)
    difference = after_warm_up(run)
    panes = lab.panes(run, (difference.first.step, difference.second.step))
    stages = [row for pipeline in difference.pipelines for row in pipeline.stages if row.bytes and row.bytes.after]
    for cause in sized_causes(run):
        in_tables = [row.holder.bytes for row in difference.objects.holders if row.holder.path == cause.holder]
        if cause.kind.startswith("dataset-"):
            in_tables += [row.bytes.after for row in stages if row.stage.site == cause.site]
        if any(sizes.differ(count, cause.bytes) for count in in_tables):
            assert escape(f"The finding's {size(cause.bytes)} is ") in panes
        for row in difference.groups:
            if row.group.site == cause.site and row.bytes.after and sizes.differ(row.bytes.after, cause.bytes):
                assert sizes.of_group(row.group.kind, row.bytes.after) != size(row.bytes.after)


@pytest.mark.parametrize("name", GROWING)
def test_the_ledger_has_the_bytes_of_the_findings_but_for_those_from_before_its_first_step(name):
    run = diagnosis_of(name)
    causes = [cause for cause in sized_causes(run) if cause.kind not in NOT_CLAIMED]
    in_the_ledger = sum(count for owner, count in run.result.ledger.items() if owner not in OF_NO_HOLDER)
    in_findings = sum(cause.bytes for cause in causes)
    gained = sum((cause.bytes_per_step or 0) * (run.result.steps - run.ledger.since) for cause in causes)

    assert in_the_ledger >= 0.85 * min(gained, in_findings)
    if in_the_ledger < 0.85 * in_findings:
        assert f" since {run.timeline.unit} {run.ledger.since:,}: " in terminal.run_text(run)


@pytest.mark.parametrize("name", GROWING)
def test_the_chart_ends_where_the_ledger_does(name):
    run = diagnosis_of(name)
    ledger = {wording.owner_name(owner): count for owner, count in run.result.ledger.items()}
    for layer in charts.of_run(run)[0].layers:
        if layer.style == "stack":
            assert layer.y[-1] == pytest.approx(ledger.get(layer.label, 0), abs=10)


@pytest.mark.parametrize("name", GROWING)
def test_an_experiment_that_confirms_a_finding_gave_back_about_its_bytes_or_says_why_not(name):
    for cause in sized_causes(diagnosis_of(name)):
        if cause.certainty == "confirmed" and cause.release:
            assert 0.75 * cause.bytes < cause.release.bytes
            assert cause.release.bytes < 1.25 * cause.bytes or "counts only what" in " ".join(cause.details())
