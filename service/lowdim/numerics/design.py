"""Linear models of samples: their terms, and the spaces that those span."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import scipy.linalg

from lowdim.matrix import Array
from lowdim.numerics.permutations import crossed
from lowdim.resources import expect, reserve

ALIASED = 1e-7  # A column with less than this share of its length outside the others adds nothing, as in R's `qr`.

Term = frozenset[int]
"""The variables that a term multiplies, by position."""


@dataclass(frozen=True)
class Span:
    """What a model can fit: a mean for each group, and more columns, orthonormal and centred within each group.

    A factor that is held as groups costs the same however many levels it has.
    """

    groups: Array
    basis: Array

    @property
    def rank(self) -> int:
        """Count the model's parameters, with its intercept."""
        return int(self.groups.max()) + 1 + int(self.basis.shape[1])


@dataclass(frozen=True)
class Design:
    """Variables, and the terms made of them. Integers from 0 are categories, and floats are continuous."""

    variables: Sequence[Array]
    terms: Sequence[Term]
    _cells: dict[Term, Array] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def one_way(cls, groups: Array) -> "Design":
        """Give the design of one factor."""
        return cls([groups], [frozenset([0])])

    def cells(self, variables: Term) -> Array:
        """Number the combinations of these variables' values, from 0."""
        if variables not in self._cells:
            columns = [self.variables[at] for at in sorted(variables)] or [np.zeros(len(self.variables[0]))]
            self._cells[variables] = crossed(*columns)
        return self._cells[variables]

    def varies_within(self, term: Term, strata: Array) -> bool:
        """Tell whether a term has two values in any stratum."""
        return bool(crossed(strata, self.cells(term)).max() > crossed(strata).max())

    def span(self, terms: Sequence[Term]) -> Span:
        """Give the space of an intercept and these terms."""
        factors = [term for term in terms if not self._numbers(term)]
        largest = max(factors, key=lambda term: self.cells(term).max(), default=frozenset())
        groups, others = self.cells(largest), [term for term in terms if not term <= largest]
        if not others:
            return Span(groups, np.empty((len(groups), 0)))
        width = sum(int(self.cells(term - self._numbers(term)).max()) + 1 for term in others)
        reserve(40 * len(groups) * width, "Use terms with fewer categories")
        columns = np.hstack([self._columns(term, terms) for term in others])
        span = Span(groups, _orthonormal(columns - group_means(columns, groups)[groups]))
        cells = self.cells(frozenset().union(*terms))
        return Span(cells, span.basis[:, :0]) if span.rank == cells.max() + 1 else span

    def _numbers(self, term: Term) -> Term:
        return frozenset(at for at in term if self.variables[at].dtype.kind == "f")

    def _columns(self, term: Term, model: Sequence[Term]) -> Array:
        """Give the product of a term's numbers, in a column of unit length for each combination of its categories."""
        numbers, centred = self._numbers(term), self._free_of_origin(term, model)
        product = math.prod(_rescaled(self.variables[at], center=at in centred) for at in numbers)
        cells = self.cells(term - numbers)
        columns = np.zeros((len(cells), cells.max() + 1))
        columns[np.arange(len(cells)), cells] = product
        lengths = np.linalg.norm(columns, axis=0)
        return columns / np.where(lengths > 0, lengths, 1)

    def _free_of_origin(self, term: Term, model: Sequence[Term]) -> Term:
        """Give the numbers of a term that can be centred, since the model holds whatever a shift of them would add."""

        def is_held(part: Term) -> bool:
            return not part or any(part <= other and self._numbers(part) == self._numbers(other) for other in model)

        free: Term = frozenset()
        for at in sorted(self._numbers(term)):
            subsets = (subset for size in range(len(free) + 1) for subset in combinations(free, size))
            if all(is_held(term - {at, *subset}) for subset in subsets):
                free |= {at}
        return free


def _rescaled(numbers: Array, *, center: bool) -> Array:
    """Bring numbers near 1 by a power of two, which loses no digit to a large offset."""
    scaled: Array = np.ldexp(numbers, -np.frexp(np.abs(numbers).max())[1])
    return _rescaled(scaled - scaled.mean(), center=False) if center else scaled


def group_means(values: Array, groups: Array) -> Array:
    """Give the mean of each group's rows."""
    sizes = np.bincount(groups)
    sums = np.add.reduceat(values[np.argsort(groups, kind="stable")], sizes.cumsum() - sizes)
    means: Array = (sums.T / sizes).T
    return means


def shared_basis(spans: Sequence[Span]) -> Array:
    """Give one orthonormal basis that holds the basis of each span."""
    shared, *others = sorted((span.basis for span in spans), key=np.size, reverse=True)
    for outside in others:
        for _ in range(2):  # The second pass removes what rounding left of the first.
            outside = outside - shared @ (shared.T @ outside)
        shared = np.hstack([shared, _orthonormal(outside)])
    return shared


def _orthonormal(columns: Array) -> Array:
    """Give an orthonormal basis of columns that had unit length, without those that are aliased."""
    if not columns.size:
        return columns
    expect(flops=8 * columns.size * min(columns.shape))
    basis, triangle, _ = scipy.linalg.qr(columns, mode="economic", pivoting=True, check_finite=False)
    kept: Array = basis[:, np.abs(triangle.diagonal()) > ALIASED]
    return kept
