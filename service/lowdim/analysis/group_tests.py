"""PERMANOVA: tests of whether groups of samples, or any terms of a model, explain their distances."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Self

from pydantic import Field, model_validator

from lowdim.analysis.formula import parse_terms, variables_of
from lowdim.analysis.group_pairs import PairTest, each_pair, require_few_groups
from lowdim.analysis.groups import groups_of
from lowdim.analysis.study import Study, one_way, read_as_terms, with_terms
from lowdim.errors import Caution, DegenerateData, InvalidOption, listed, quoted
from lowdim.io.dataset import Dataset
from lowdim.methods import distances
from lowdim.methods.distances import Measuring
from lowdim.methods.summary import Record
from lowdim.numerics import permanova as numerics
from lowdim.numerics.design import Term
from lowdim.numerics.permanova import By, Comparisons, Effect
from lowdim.numerics.permutations import SIGNIFICANT, Orders
from lowdim.options import Names, option
from lowdim.preprocessing.options import PreparingOnly
from lowdim.resources import report
from lowdim.table import Table

GROUP = "A metadata column of categories, with no gaps. `factor(name)` makes numbers categories."


class Permuting(PreparingOnly, Measuring):
    """The options of a permutation test on distances."""

    permutations: int = option(
        999, "How many random orders to try. If there are fewer distinct ones, each is tried once.", ge=1, le=1_000_000
    )
    seed: int = option(0, "Seeds the orders.", ge=0, le=2**53)
    strata: str | None = option(None, "Permute only within this column's groups.")


class PermanovaOptions(Permuting):
    """The options of `permanova`."""

    group: str | None = option(None, GROUP)
    terms: Names = option(
        (), "In place of `group`: columns, and interactions as `a:b`. Numbers are continuous, unless in `factor(name)`."
    )
    by: By = option("terms", "Test each term after those before it, or with `margin` after all the others.")
    pairwise: bool = option(False, "With `group`: also test each pair of groups.")

    @model_validator(mode="after")
    def _check_design(self) -> Self:
        if self.group is None and not self.terms:
            raise ValueError("name a column of categories in group, or the columns of a model in terms")
        if self.pairwise and self.terms:
            raise ValueError("pairwise compares the groups of one column: name it in group, and leave out terms")
        return self


class TermTest(Record):
    """The test of one term."""

    term: str
    df: int
    sum_of_squares: float
    r_squared: float
    pseudo_f: float | None = Field(description="Null if the term is aliased.")
    p_value: float | None = Field(description="Null if the term is aliased, or never varies within a stratum.")


class Residual(Record):
    """What no term explains."""

    df: int
    sum_of_squares: float


class Permanova(Record):
    """The result of a PERMANOVA. The first members describe the whole model."""

    pseudo_f: float
    r_squared: float
    p_value: float
    permutations: int = Field(description="How many orders were tried, besides the observed one.")
    n_samples: int
    n_groups: int | None = Field(description="Null unless the model is one column of categories.")
    terms: list[TermTest]
    residual: Residual
    pairs: list[PairTest] | None = Field(description="With `pairwise`.")
    warnings: list[Caution]


def permanova(dataset: Dataset, options: PermanovaOptions) -> Permanova:
    """Test how much of the distances between samples their groups or terms explain, as vegan's `adonis2` does."""
    samples = distances.measurable(dataset, options)
    study = _study(samples.table, options)
    comparisons = Comparisons(study.design, options.by)
    orders = comparisons.orders(study.strata, options.permutations, options.seed)
    _require_testable(study, comparisons, orders, options)
    squared, share = samples.squared(), 0.3 if options.pairwise else 0.99
    found = numerics.permanova(squared, comparisons, orders, lambda done: report(share * done))
    fixed = [term for term in found.terms if _is_fixed(study, term)]
    effects = found.terms | {term: replace(found.terms[term], p_value=None) for term in fixed}
    least = max(effect.least_p_value for effect in (found.whole, *effects.values()) if effect.p_value)
    warnings = [*study.still_open(samples.warnings, options), *study.warnings]
    warnings += [*about_orders(orders, least), *_about_untested(study, effects)]
    pairs = None
    if options.pairwise:
        pairs, about_pairs = each_pair(squared, study, options.permutations, options.seed)
        warnings += about_pairs
    return Permanova(
        **asdict(found.whole),
        permutations=len(orders) - 1,
        n_samples=len(squared),
        n_groups=len(study.groups) if study.groups else None,
        terms=[TermTest(term=study.names[term], **asdict(effect)) for term, effect in effects.items()],
        residual=Residual(df=found.residual_df, sum_of_squares=found.residual),
        pairs=pairs,
        warnings=warnings,
    )


def _study(table: Table, options: PermanovaOptions) -> Study:
    """Read the design. A `group` may stay beside `terms` that hold it, so that `terms` can be added as a fix."""
    meant = read_as_terms(table, options.group or "")
    if options.terms:
        study = with_terms(table, options.terms, options.strata, options)
        named = variables_of(parse_terms(options.terms, list(table.metadata)))
        if options.group is not None and not (meant and set(variables_of(meant)) <= set(named)):
            raise InvalidOption(f"group names {quoted(options.group)}, and terms does not. Put it in terms instead.")
        return study
    try:
        groups_of(table, options.group or "")
    except InvalidOption as error:
        if not meant or options.pairwise:
            raise
        detail = f"{error.detail} To test it as a model, in which numbers are continuous, give it as terms."
        fix = {"terms": [":".join(map(str, term)) for term in meant]}
        raise InvalidOption(detail, column=error.column, fixes=[fix, *error.fixes]) from None
    return one_way(table, options.group or "", options.strata, options)


def _require_testable(study: Study, comparisons: Comparisons, orders: Orders, options: PermanovaOptions) -> None:
    names = listed(list(study.names.values()))
    if comparisons.residual_df < 1:
        raise DegenerateData(
            f"The terms {names} have as many parameters as there are samples, so no residual is left to test them "
            "against. Leave out an interaction or a term."
        )
    if comparisons.full.rank == 1:
        raise DegenerateData(f"The terms {names} are the same for every sample, so they explain nothing. Name others.")
    require_orders(study, orders, options)
    if options.pairwise:
        require_few_groups(study)


def _is_fixed(study: Study, term: Term) -> bool:
    """Tell whether the strata keep a term from being permuted. Its F would then vary only with the other terms."""
    return study.strata is not None and not study.design.varies_within(term, study.strata)


def require_orders(study: Study, orders: Orders, options: Permuting) -> None:
    """Refuse strata within which there is nothing to permute."""
    if len(orders) == 1:
        raise DegenerateData(
            f"Within each group of {quoted(options.strata or '')} the samples are alike in "
            f"{listed(list(study.names.values()))}, so no permutation changes anything. Leave out strata, or to "
            "compare whole strata send one row for each.",
            column=options.strata,
        )


def about_orders(orders: Orders, least_p_value: float) -> Iterator[Caution]:
    """Warn of a test that could never have been significant."""
    if least_p_value >= SIGNIFICANT:
        cause = "The design has" if orders.are_all else "The test has tried"
        detail = f"{cause} only {len(orders):,} orders, and none would get a p-value below {least_p_value:.2g}."
        yield Caution(code="few_orders", detail=detail)


def _about_untested(study: Study, effects: dict[Term, Effect]) -> Iterator[Caution]:
    """Say why a term has no p-value."""
    if aliased := [study.names[term] for term, effect in effects.items() if not effect.df]:
        detail = f"These terms add nothing to those that they are tested after, and have no test: {listed(aliased)}."
        yield Caution(code="aliased_terms", detail=detail)
    if fixed := [study.names[term] for term, effect in effects.items() if effect.df and effect.p_value is None]:
        detail = f"These terms never vary within a stratum, so permuting there cannot test them: {listed(fixed)}."
        yield Caution(code="not_tested", detail=detail)
    if inner := [name for term, name in study.names.items() if term not in effects]:
        detail = f"by=margin tests no term that is part of an interaction: {listed(inner)}. by=terms tests each."
        yield Caution(code="not_tested", detail=detail)
