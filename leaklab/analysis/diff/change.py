"""What all the parts of a difference are made of."""

from __future__ import annotations

from dataclasses import dataclass

Site = tuple[str, int]


@dataclass
class Change:
    before: int
    after: int

    @property
    def by(self) -> int:
        return self.after - self.before


def as_site(site: list | None) -> Site | None:
    return (site[0], site[1]) if site else None
