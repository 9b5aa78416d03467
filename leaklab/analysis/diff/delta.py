"""A number at two moments."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Delta:
    """A count or a size at the earlier step and at the later one."""

    before: int
    after: int

    @property
    def by(self) -> int:
        """How much it grew. A fall is negative."""
        return self.after - self.before
