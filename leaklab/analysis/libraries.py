"""Says whose memory it is when an installed package keeps or makes it, and gives that package's line."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from leaklab.analysis.cause import Cause
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.holders import HolderHistory
from leaklab.model.result import Json, place
from leaklab.model.site import Site

# The groups that count what a kind of finding is about.
_GROUPS_OF_KIND = {
    "child-process": ("processes",),
    "function-churn": ("functions",),
    "graph-growth": ("ops", "graphs"),
    "iterator": ("iterators",),
    "kernel-cache": ("seeds",),
    "model-churn": ("variables",),
    "retrace": ("traces",),
    "tape": ("tapes",),
    "thread": ("threads",),
}
_FOUND_AT_THE_CALL = ("native", "phase-spike", "outlier-input")  # Their line stands for all that it runs.


@dataclass(frozen=True)
class InLibrary:
    """The part of an installed package in a finding."""

    package: str
    site: Site  # Line 0 names the file alone.
    part: Literal["keeps", "makes", "steps"]
    text: str = ""  # That of the line.

    def sentence(self) -> str:
        where = place(*self.site)
        if self.text:
            where += f": {self.text}"
        if self.part == "steps":
            hint = f"For the lines inside it, run with --include {self.package}."
            return f"This line runs the installed package {self.package}, which steps at {place(*self.site)}. {hint}"
        if self.part == "makes":
            return f"It happens inside the installed package {self.package}, last seen at {where}"
        if not self.site.line:
            return f"The memory is that of the installed package {self.package}, which keeps it in {where}."
        return f"The memory is that of the installed package {self.package}, which adds to it at {where}"

    def data(self) -> Json:
        return {"library": self.package, "library_file": self.site.file, "library_line": self.site.line or None}


def keeper_of(holder: HolderHistory, evidence: Evidence) -> InLibrary | None:
    """Return the package whose container this is. One that the user's own lines fill is theirs, wherever it lies."""
    home = next((record.library for _, record in reversed(holder.sightings) if record.library), None)
    if home is None or home.file not in evidence.packages:
        return None
    adder = evidence.library_code.adder(holder.path, home)
    if adder is None or adder.file != home.file:
        adder = Site(home.file, 0)
    is_only_the_librarys = holder.record.role == "library"
    if not is_only_the_librarys and (not adder.line or evidence.code.adder(holder.path, None)):
        return None
    return InLibrary(evidence.packages[home.file], adder, "keeps", evidence.library_code.line(adder))


def behind(cause: Cause, evidence: Evidence) -> InLibrary | None:
    """Return the package in which a cause's line does what was found."""
    if cause.site is None:
        return None
    groups = evidence.groups(*_GROUPS_OF_KIND.get(cause.kind, ()))  # type: ignore[arg-type]
    at_the_line = [group for group in groups if group.record.site == cause.site]
    if at_the_line:
        busiest = max(at_the_line, key=lambda group: group.made.last)
        return _described(busiest.record.library, "makes", evidence)
    for clock in evidence.timeline.clocks:
        if cause.kind in _FOUND_AT_THE_CALL and clock.site == cause.site:
            return _described(clock.library, "steps", evidence)
    return None


def _described(site: Site | None, part: Literal["makes", "steps"], evidence: Evidence) -> InLibrary | None:
    if site is None or site.file not in evidence.packages:
        return None
    return InLibrary(evidence.packages[site.file], site, part, evidence.library_code.line(site))
