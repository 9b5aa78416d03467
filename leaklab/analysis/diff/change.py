"""What all the parts of a difference are made of."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Change:
    before: int
    after: int

    @property
    def by(self) -> int:
        return self.after - self.before
