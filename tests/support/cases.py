"""A program with one known fault or none, and the answer that it must get."""

from dataclasses import dataclass

import pytest


@dataclass
class Case:
    """In `source`, `# <-` ends the lines that are fair to name."""

    source: str
    verdict: str
    kind: str | None = None
    holder: str | None = None
    bytes_per_step: float | None = None
    is_a_suspicion: bool = False

    def check(self, run):
        """Assert that a run of this program got its answer."""
        said = run.process.stderr
        assert run.process.returncode == 0, said
        assert run.result["verdict"] == self.verdict, said
        assert not [note for note in run.result["notes"] if "switched off" in note]
        if self.kind is None:
            assert run.result["findings"] == [], said
            return
        assert run.top["kind"] == self.kind, said
        assert run.top["line"] in run.marked_lines, said
        assert run.top["summary"] and run.top["fix"]
        if self.is_a_suspicion:
            assert (run.top["certainty"], run.top["bytes"]) == ("possible", None), said
        else:
            assert run.top["bytes"], said
        if self.holder:
            assert run.top["holder"] == self.holder, said
        if self.bytes_per_step:
            assert run.top["bytes_per_step"] == pytest.approx(self.bytes_per_step, rel=0.25), said
