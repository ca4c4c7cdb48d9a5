"""A PERMANOVA of each pair of groups."""

from itertools import combinations

import numpy as np
from pydantic import Field

from lowdim.analysis.study import Study
from lowdim.errors import Caution, DegenerateData, InvalidOption, listed
from lowdim.matrix import Array
from lowdim.methods.summary import Record
from lowdim.numerics.design import Design
from lowdim.numerics.permanova import Comparisons, permanova
from lowdim.numerics.permutations import SIGNIFICANT, benjamini_hochberg, crossed
from lowdim.resources import report, reserve

MOST_GROUPS = 100


class PairTest(Record):
    """The test of two groups alone. What their samples cannot give is null."""

    groups: list[str]
    r_squared: float | None
    pseudo_f: float | None
    p_value: float | None
    p_adjusted: float | None = Field(description="By Benjamini and Hochberg.")


def require_few_groups(study: Study) -> None:
    """Refuse more pairs than anyone could read."""
    if (count := len(study.groups or ())) > MOST_GROUPS:
        raise InvalidOption(
            f"pairwise takes up to {MOST_GROUPS} groups, and these {count:,} make {count * (count - 1) // 2:,} pairs. "
            "Choose some groups with samples, or set pairwise=false.",
            fixes=[{"pairwise": False}],
        )


def each_pair(squared: Array, study: Study, permutations: int, seed: int) -> tuple[list[PairTest], list[Caution]]:
    """Test each pair of groups as if no other had been sent."""
    names, (groups,) = study.groups or [], study.design.variables
    pairs, small = list(combinations(range(len(names)), 2)), list[str]()
    found = np.full((len(pairs), 4), np.nan)
    reserve(squared.nbytes + 8 * int(np.sort(np.bincount(groups))[-2:].sum()) ** 2)
    for number, pair in enumerate(pairs):
        report(0.3 + 0.69 * number / len(pairs))
        at = np.flatnonzero(np.isin(groups, pair))
        comparisons = Comparisons(Design.one_way(crossed(groups[at])))
        orders = comparisons.orders(None if study.strata is None else crossed(study.strata[at]), permutations, seed)
        try:
            effect = permanova(squared[np.ix_(at, at)], comparisons, orders).whole
        except DegenerateData:
            continue
        found[number, :3] = effect.r_squared, effect.pseudo_f, effect.p_value
        if effect.least_p_value >= SIGNIFICANT:
            small.append(f"{names[pair[0]]} and {names[pair[1]]}")
    found[:, 3] = benjamini_hochberg(found[:, 2])
    rows = np.where(np.isnan(found), np.array(None), found).tolist()
    tests = [
        PairTest(groups=[names[at] for at in pair], r_squared=r_squared, pseudo_f=f, p_value=p, p_adjusted=adjusted)
        for pair, (r_squared, f, p, adjusted) in zip(pairs, rows, strict=True)
    ]
    return tests, _about_pairs(tests, small)


def _about_pairs(tests: list[PairTest], small: list[str]) -> list[Caution]:
    warnings = []
    if untested := [" and ".join(test.groups) for test in tests if test.p_value is None]:
        detail = f"These pairs share no stratum, or have no variation within their groups: {listed(untested)}."
        warnings.append(Caution(code="not_tested", detail=detail))
    if small:
        detail = f"These pairs have too few orders for a p-value below 0.05: {listed(small)}."
        warnings.append(Caution(code="few_orders", detail=detail))
    return warnings
