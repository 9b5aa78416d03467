"""The pieces of HTML that the Lab's widgets hold. `run` is None before the first step."""

from __future__ import annotations

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.diff import between_steps
from leaklab.report import charts, html, pages, terminal
from leaklab.report.pages import render


def style(name: str) -> str:
    return render("lab.html", part="style", name=name)


def warm_up() -> None:
    sample = [charts.Chart("title", "step", [charts.Series("label", charts.GREY, "stack", [0, 1], [0, 1])])] * 2
    html.figures(sample)
    html.picture(sample)
    pages.compile_templates("lab.html", "difference.html", "run_fragment.html")


def verdict(run: Diagnosis | None) -> str:
    return render("lab.html", part="verdict", **html.context(run)) if run else render("lab.html", part="welcome")


def timeline(run: Diagnosis | None, pair: tuple[int, int]) -> str:
    return render("lab.html", part="timeline", figures=html.figures(charts.of_run(run, pair))) if run else ""


def panes(run: Diagnosis | None, pair: tuple[int, int]) -> str:
    if not run or not run.timeline.points:
        return ""
    between = between_steps.between(run.recording, run.timeline, *pair)
    return render("lab.html", part="panes", **html.context(run), difference=between, pair=pair)


def message(sentence: str, details: str = "") -> str:
    return render("lab.html", part="message", sentence=sentence, details=details) if sentence else ""


def saved(name: str, encoded_page: str) -> str:
    return render("lab.html", part="saved", name=name, page=encoded_page)


def still(run: Diagnosis | None, name: str) -> dict[str, str]:
    if not run:
        return {"text/plain": "", "text/html": ""}
    return {"text/plain": terminal.run_text(run), "text/html": f'<div class="{name}">{html.run_fragment(run)}</div>'}
