"""The pieces of HTML that the Lab's widgets hold. `run` is None before the first step."""

from __future__ import annotations

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.diff import between_steps
from leaklab.report import charts, colours, html, terminal
from leaklab.report.chart import Chart, Layer
from leaklab.report.pages import compile_templates, render


def style(name: str) -> str:
    """Return the Lab's styles. They hide the still that has this name, for as long as the widgets run."""
    return render("lab.html", part="style", name=name)


def warm_up() -> None:
    """Load matplotlib, its fonts and the templates, so that the first click need not."""
    chart = Chart("title", "step", [Layer("label", colours.GREY, "stack", [0, 1], [0, 1])])
    html.figures([chart, chart])
    html.picture([chart, chart])
    compile_templates("lab.html", "difference.html", "run_fragment.html")


def verdict(run: Diagnosis | None) -> str:
    """Return the verdict with the top findings, or the welcome."""
    if run is None:
        return render("lab.html", part="welcome")
    return render("lab.html", part="verdict", **html.context(run))


def timeline(run: Diagnosis | None, pair: tuple[int, int]) -> str:
    """Return the charts, with the two steps that are compared marked in them."""
    if run is None:
        return ""
    return render("lab.html", part="timeline", figures=html.figures(charts.of_run(run, pair)))


def panes(run: Diagnosis | None, pair: tuple[int, int]) -> str:
    """Return the difference between two steps, the evidence and the experiments."""
    if run is None or not run.timeline.points:
        return ""
    difference = between_steps.between(run, *pair)
    return render("lab.html", part="panes", **html.context(run), difference=difference, pair=pair)


def message(sentence: str, details: str = "") -> str:
    """Return a message. With details, such as a traceback, it is set as an error."""
    if not sentence:
        return ""
    return render("lab.html", part="message", sentence=sentence, details=details)


def saved(name: str, encoded_page: str) -> str:
    """Return the link that downloads a saved page, which is given in base64."""
    return render("lab.html", part="saved", name=name, page=encoded_page)


def still(run: Diagnosis | None, name: str) -> dict[str, str]:
    """Return the output that a saved notebook shows in place of the widgets, by MIME type."""
    if run is None:
        return {"text/plain": "", "text/html": ""}
    return {
        "text/plain": terminal.run_text(run),
        "text/html": f'<div class="{name}">{html.run_fragment(run)}</div>',
    }
