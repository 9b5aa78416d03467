"""One line of `leaklab doctor`."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Ability:
    """Something that leaklab can or cannot measure here."""

    name: str
    available: bool
    detail: str = ""  # How it is measured, or what stands in for it.
    advice: str = ""  # How to see more.


def present(name: str, how: str) -> Ability:
    return Ability(name, True, how)


def missing(name: str, consequence: str, advice: str = "") -> Ability:
    return Ability(name, False, consequence, advice)
