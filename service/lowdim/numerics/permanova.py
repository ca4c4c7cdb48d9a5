"""PERMANOVA (Anderson, 2001; McArdle and Anderson, 2001): what share of the distances does each term explain?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.linalg.blas import dtrmm

from lowdim.errors import DegenerateData
from lowdim.matrix import Array
from lowdim.numerics.compiled import load_kernels
from lowdim.numerics.design import Design, Span, Term, shared_basis
from lowdim.numerics.parallel import map_unordered, slices, until_deadline
from lowdim.numerics.permutations import BATCH, Orders, least_p_value, p_value
from lowdim.resources import ignore_progress, leave_event_loop, reserve

By = Literal["terms", "margin"]

PRODUCT_CELLS = 2**21  # Permuted columns are multiplied by the distances this many cells at a time.


@dataclass(frozen=True)
class Effect:
    """What one model explains beyond another. A ratio or a p-value that does not exist is None."""

    df: int
    sum_of_squares: float
    r_squared: float
    pseudo_f: float | None
    p_value: float | None
    least_p_value: float = 0
    """The lowest that these orders could have given."""


@dataclass(frozen=True)
class Partition:
    """The sum of squares, parted among the terms and the residual."""

    whole: Effect
    terms: dict[Term, Effect]
    residual_df: int
    residual: float


class Comparisons:
    """The nested models whose differences test a design's terms, as vegan's `adonis2` chooses them."""

    def __init__(self, design: Design, by: By = "terms") -> None:
        leave_event_loop()
        self.design, terms = design, tuple(design.terms)
        if by == "terms":
            self.tests = {term: (terms[:at], terms[: at + 1]) for at, term in enumerate(terms)}
        else:
            outermost = [term for term in terms if not any(term < other for other in terms)]
            self.tests = {term: (tuple(other for other in terms if other != term), terms) for term in outermost}
        models = dict.fromkeys([(), terms, *(model for pair in self.tests.values() for model in pair)])
        self.full = design.span(terms)
        reserve(len(models) * self.full.basis.nbytes, "Use fewer terms")
        self.spans = {model: self.full if model == terms else design.span(model) for model in until_deadline(models)}
        self.residual_df = len(self.full.groups) - self.full.rank

    def orders(self, strata: Array | None, permutations: int, seed: int) -> Orders:
        """Give the orders to try. Samples that are alike in every variable share a label."""
        return Orders(self.design.cells(frozenset().union(*self.design.terms)), strata, permutations, seed)


def permanova(
    squared: Array, comparisons: Comparisons, orders: Orders, progress: Callable[[float], None] = ignore_progress
) -> Partition:
    """Test a design's terms, from squared distances (n_samples × n_samples)."""
    spans, terms = comparisons.spans, tuple(comparisons.design.terms)
    residuals = dict(zip(spans, _residuals(squared, list(spans.values()), orders, progress), strict=True))
    total, residual = float(residuals[()][0]), residuals[terms]
    if residual[0] <= (1e-12 * total if comparisons.full.basis.size else 0):
        raise DegenerateData(
            "No variation is left within the groups, or around the fitted terms, so the F ratio is undefined. "
            "Send samples that differ, or use fewer terms."
        )

    def effect(without: tuple[Term, ...], including: tuple[Term, ...]) -> Effect:
        if (df := spans[including].rank - spans[without].rank) <= 0:
            return Effect(0, 0, 0, None, None)
        explained = residuals[without] - residuals[including]
        with np.errstate(divide="ignore", invalid="ignore"):  # Another order may fit perfectly.
            ratios = explained / df / (residual / comparisons.residual_df)
        found = Effect(df, float(explained[0]), float(explained[0]) / total, float(ratios[0]), None)
        return (
            replace(found, p_value=p_value(ratios), least_p_value=least_p_value(ratios)) if len(orders) > 1 else found
        )

    tested = {term: effect(*models) for term, models in comparisons.tests.items()}
    return Partition(effect((), terms), tested, comparisons.residual_df, float(residual[0]))


def _residuals(squared: Array, spans: Sequence[Span], orders: Orders, progress: Callable[[float], None]) -> Array:
    """Give each model's residual sum of squares in each order (n_models × n_orders).

    It is the sum within the model's groups, less −½·qᵀ·D²·q for each column q of its basis. The bases of all models
    are written in one shared basis, so that the distances are multiplied by each direction once.
    """
    held = squared.nbytes + 24 * sum(span.basis.size for span in spans) + 16 * len(spans) * len(orders)
    reserve(held + 40 * BATCH * len(squared))
    shared = shared_basis(spans)
    width, one_of_each = shared.shape[1], np.unique(orders.labels, return_index=True)[1]
    reserve(held + 40 * BATCH * len(squared) + 16 * len(spans) * width**2 + 24 * PRODUCT_CELLS * bool(width))
    rotations = [shared.T @ span.basis for span in spans]
    projectors = np.array([(rotation @ rotation.T).ravel() for rotation in rotations])
    groupings = {span.groups.tobytes(): span.groups for span in spans}
    residuals, by_label = np.empty((len(spans), len(orders))), np.ascontiguousarray(shared[one_of_each].T)
    for at, batch in orders.batches():
        within = {key: _within_groups(squared, groups, one_of_each, batch) for key, groups in groupings.items()}
        residuals[:, at] = [within[span.groups.tobytes()] for span in spans]
        for part in until_deadline(slices(len(batch), 1 + PRODUCT_CELLS // shared.size) if width else []):
            residuals[:, at][:, part] += projectors @ _half_forms(squared, by_label.take(batch[part], axis=1)).T
            progress((at.start + part.stop) / len(orders))
        progress(at.stop / len(orders))
    return residuals


def _half_forms(squared: Array, bases: Array) -> Array:
    """Give Qᵀ·L·Q as a row, for each Q of `bases` (width × n_orders × n_samples). L is one triangle of D²."""
    products = dtrmm(1.0, squared.T, bases.reshape(-1, len(squared)).T).T.reshape(bases.shape)
    forms: Array = bases.transpose(1, 0, 2) @ products.transpose(1, 2, 0)
    return forms.reshape(len(forms), -1)


def _within_groups(squared: Array, groups: Array, one_of_each: Array, batch: Array) -> Array:
    """Give the sum of squares within groups, for each order of labels. `one_of_each` is a sample of each label."""
    if not groups.any():
        return np.full(len(batch), (squared @ np.ones(len(squared))).sum() / (2 * len(squared)))
    kernels, weights = load_kernels("groups"), 1 / np.bincount(groups)
    group_of_label = groups[one_of_each].astype(np.uint32)
    groupings = np.empty(batch.shape[::-1], np.uint32)
    map_unordered(lambda at: kernels.regroup(batch[at], group_of_label, at.start, groupings), slices(len(batch), 16))

    def partial_sums(start: int) -> Array:
        sums = np.zeros(len(batch))
        kernels.within_groups(squared, groupings, weights, start, sums)
        return sums

    sums: Array = np.sum(map_unordered(partial_sums, range(0, len(squared), kernels.SPAN)), axis=0)
    return sums
