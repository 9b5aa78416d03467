"""What the views do with words that they do not know, and with credentials."""

from dataclasses import replace

import jinja2
import pytest

from leaklab.analysis.diagnose import diagnose
from leaklab.analysis.ledger import Ledger
from leaklab.model.result import Ending
from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.report import charts, colours, html, lab, terminal, wording
from leaklab.report.pages import render
from tests.support import made_up

STEPS = 60


def leaking(*others):
    samples = [made_up.sample(step, step * MB) for step in range(STEPS + 1)]
    return diagnose(made_up.recording(*samples, *others))


def test_a_field_that_does_not_exist_fails_a_template():
    context = html.context(leaking())
    del context["result"].summary
    with pytest.raises(jinja2.UndefinedError, match="summary"):
        render("lab.html", part="verdict", **context)


def test_a_new_row_of_the_ledger_gets_a_name_and_a_colour():
    run = leaking()
    growth = next(values for values in run.ledger.over_time.values() if values[-1] > 50 * MB)
    ledger = Ledger({"summary_writers": growth}, {"summary_writers": 59 * MB, "unexplained": 0})
    run = replace(run, ledger=ledger, result=replace(run.result, ledger=ledger.totals))

    assert "summary writers +59 MB" in terminal.run_text(run)
    (layer,) = charts.of_run(run)[0].layers
    assert layer.label == "summary writers"
    assert layer.colour in colours.PALETTE


def test_a_new_kind_of_group_gets_a_row():
    counts = {5: records.GroupCounts(made=12, alive=12, bytes=MB)}
    run = leaking(records.Group(5, "writers", "SummaryWriter"), made_up.sample(61, 61 * MB, groups=counts))
    panes = lab.panes(run, (1, 61))
    assert "<code>SummaryWriter</code>" in panes
    assert "12 new objects" in panes


def test_a_credential_in_a_holders_path_is_masked_in_the_difference():
    def census(step):
        holder = records.Holder('pages["https://ann:hunter2@example.org"]', None, "list", step * MB, length=step)
        return records.Census(holders=[holder], t=step / made_up.STEPS_A_SECOND)

    panes = lab.panes(leaking(census(10), census(STEPS)), (10, STEPS))
    assert "example.org" in panes
    assert "hunter2" not in panes


@pytest.mark.parametrize(("code", "name"), [(143, "SIGTERM"), (-2, "SIGINT"), (None, "a signal")])
def test_a_signal_is_named_from_the_exit_status(code, name):
    assert wording.ending_sentence(Ending("signal", code)) == f"The program was ended by {name}."
