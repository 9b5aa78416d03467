"""Fits every shape of curve to a series, and ranks them by their penalised error.

A shape is a constant and at most two terms. Each term is a family of columns, one for each place where it may bend,
so the best fit of a shape is found exactly, by least squares over all columns or pairs of columns.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.series.robust import Array

_TIME_CONSTANTS = 32  # That are tried for a curve. They lie about 15% apart.
_SHORTEST_TIME_CONSTANT = 0.01  # Share of the series.
_SAME_COLUMN = 1e-9  # A pair that differs by less has no fit.


class Term(Enum):
    LINE = auto()
    KNEE = auto()  # Flat, and then a line.
    RAMP = auto()  # A line, and then flat.
    JUMP = auto()
    CURVE = auto()  # It nears a ceiling, ever more slowly.
    WARM_UP = auto()  # A curve that is soon over.


# A term has a size and a place. A line has no place, and a curve also promises a ceiling that was not seen.
_FIGURES = {Term.LINE: 1, Term.CURVE: 3}

_SHAPES = {
    "flat": (),
    "jump": (Term.JUMP,),
    "two jumps": (Term.JUMP, Term.JUMP),
    "ramp to a plateau": (Term.RAMP,),
    "late ramp to a plateau": (Term.RAMP, Term.RAMP),
    "ramp and jump": (Term.RAMP, Term.JUMP),
    "saturating curve": (Term.CURVE,),
    "line": (Term.LINE,),
    "line after warm-up": (Term.WARM_UP, Term.LINE),
    "line with a jump": (Term.JUMP, Term.LINE),
    "line that bends": (Term.RAMP, Term.LINE),
    "late knee": (Term.KNEE,),
    "knee and jump": (Term.JUMP, Term.KNEE),
    "knee after a ramp": (Term.RAMP, Term.KNEE),
}


@dataclass(frozen=True)
class Part:
    """One term of a fitted shape."""

    term: Term
    at: float  # The step from which it is straight. For a curve, its time constant in steps.
    size: float  # A slope, or the height of a jump or a curve.


@dataclass(frozen=True)
class Fit:
    parts: tuple[Part, ...]
    values: Array
    cost: float  # The logarithm of its mean squared error, and a penalty for each figure that was fitted.

    def part(self, *terms: Term) -> Part | None:
        return next((part for part in self.parts if part.term in terms), None)

    @property
    def goes_on(self) -> bool:
        """Whether it ends in a slope, and so never comes to rest."""
        return self.part(Term.LINE, Term.KNEE) is not None


def ranked(x: Array, y: Array, tolerance: float) -> list[Fit]:
    """Return the best fit of each shape, the best first. Errors below `tolerance` tell no shape from another."""
    families = {term: _Family(term, x, y) for term in Term}
    fits = [_fit([families[term] for term in terms], y, tolerance) for terms in _SHAPES.values()]
    return sorted(fits, key=lambda fit: fit.cost)


class _Family:
    """All columns of one term, centred and of length one."""

    def __init__(self, term: Term, x: Array, y: Array) -> None:
        self.term = term
        self.places, columns = _columns(term, x)
        centred = columns - columns.mean(axis=1, keepdims=True)
        self.lengths = np.linalg.norm(centred, axis=1)
        self.columns = centred / self.lengths[:, None]
        self.overlaps = self.columns @ (y - y.mean())


def _columns(term: Term, x: Array) -> tuple[Array, Array]:
    """Return the places where a term may bend, and its column for each."""
    inner = x[1:-1]
    if term is Term.LINE:
        return x[:1], x[None, :]
    if term is Term.KNEE:
        return inner, np.maximum(x - inner[:, None], 0)
    if term is Term.RAMP:
        return inner, np.minimum(x, inner[:, None])
    if term is Term.JUMP:
        return x[1:], np.asarray(x >= x[1:, None], dtype=float)
    longest = thresholds.SLOWEST_CURVE_SHARE
    if term is Term.WARM_UP:
        longest = thresholds.SLOWEST_WARM_UP_SHARE
    constants = np.geomspace(_SHORTEST_TIME_CONSTANT, longest, _TIME_CONSTANTS) * (x[-1] - x[0])
    return constants, -np.exp((x[0] - x) / constants[:, None])


def _fit(families: list[_Family], y: Array, tolerance: float) -> Fit:
    values = np.full_like(y, y.mean())
    parts = []
    figures = 0
    for family, (index, weight) in zip(families, _best_columns(families), strict=True):
        values += weight * family.columns[index]
        parts.append(Part(family.term, float(family.places[index]), float(weight / family.lengths[index])))
        figures += _FIGURES.get(family.term, 2)
    error = float(np.mean((y - values) ** 2)) + tolerance**2
    return Fit(tuple(parts), values, math.log(error) + thresholds.PENALTY_A_FIGURE * figures)


def _best_columns(families: list[_Family]) -> list[tuple[int, float]]:
    """Return the column of each family, and its weight, that together leave the least error."""
    if len(families) < 2:
        indices = [int(np.argmax(np.abs(family.overlaps))) for family in families]
        return [(index, family.overlaps[index]) for family, index in zip(families, indices, strict=True)]
    first, second = families
    alike = np.einsum("ik,jk->ij", first.columns, second.columns)  # Not `@`, which would start BLAS's threads.
    apart = 1 - alike**2
    apart[apart < _SAME_COLUMN] = np.inf
    first_weights = (first.overlaps[:, None] - alike * second.overlaps) / apart
    second_weights = (second.overlaps - alike * first.overlaps[:, None]) / apart
    explained = first_weights * first.overlaps[:, None] + second_weights * second.overlaps
    row, column = divmod(int(np.argmax(explained)), explained.shape[1])
    return [(row, first_weights[row, column]), (column, second_weights[row, column])]
