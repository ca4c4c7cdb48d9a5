"""A PCA of rows that come in parts: the batches of an upload, the files of a source, or an update.

Each part is reduced to its moments wherever it is read, and the moments are merged.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add

import numpy as np

from lowdim.errors import Conflict, FeatureMismatch, NotAvailable, listed
from lowdim.models import cautions, mistakes, samples
from lowdim.models.deriving import aligned, reoriented
from lowdim.models.features import Features, Origin, screen
from lowdim.models.matching import match
from lowdim.models.model import AnyModel, Model, Rows, UpdateState, component_names, pca_of
from lowdim.models.options import PcaOptions
from lowdim.models.pca import assemble
from lowdim.models.queries import UpdateOptions
from lowdim.models.summary import Caution, Input
from lowdim.numerics import eigen, pca
from lowdim.numerics.limits import QDistribution
from lowdim.numerics.moments import MOST_SCATTERED, Moments, RowMap, ScatterRoot
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.preprocess import ACROSS_THE_ROW
from lowdim.numerics.reservoir import Reservoir
from lowdim.resources import claim
from lowdim.table import Array, Labels, Table, are_names, concatenate, require_samples, require_unique

ROWS_CURE = "So many rows cannot be kept with the model: set keep_rows=false"
CURE = "Rows that come in parts cannot be filled: set missing=drop at the fit to leave such rows out."


@dataclass(frozen=True)
class Tally:
    """All that is remembered of some rows."""

    summary: Moments | ScatterRoot | None
    rows_seen: int
    dropped: int
    raw_sums: Array
    missing_counts: Array
    sample: Reservoir
    summary_rows: mistakes.SummaryRows
    excluded: frozenset[str] = frozenset()
    noticed: list[Caution] = field(default_factory=list)

    @classmethod
    def empty(cls, n_features: int) -> "Tally":
        sums, counts = np.zeros(n_features), np.zeros(n_features, dtype=np.int64)
        return cls(None, 0, 0, sums, counts, Reservoir.empty(n_features), mistakes.SummaryRows.none(n_features))

    def __add__(self, other: "Tally") -> "Tally":
        summaries = [summary for summary in (self.summary, other.summary) if summary is not None]
        return Tally(
            reduce(add, summaries) if summaries else None,
            self.rows_seen + other.rows_seen,
            self.dropped + other.dropped,
            self.raw_sums + other.raw_sums,
            self.missing_counts + other.missing_counts,
            self.sample + other.sample,
            self.summary_rows + other.summary_rows,
            self.excluded | other.excluded,
            self.noticed or other.noticed,
        )


Tallier = Callable[[Iterable[Table]], Tally]
Scan = Callable[[Tallier], Tally]
"""Reads every part once, applies the tallier to each part's batches, and sums the results."""


@dataclass(frozen=True)
class Recipe:
    """How a batch becomes a tally. It travels to wherever the part is read."""

    features: Features
    exclude: Sequence[str] = ()
    metadata: Table | None = None
    strict: bool = False
    """Whether a number column that is not a feature is a fault."""
    doubts_rows: bool = False
    """Whether the caller has yet to say that the rows are samples."""

    def tally(self, summarise: Callable[[Array], Moments | ScatterRoot], batches: Iterable[Table]) -> Tally:
        total = Tally.empty(len(self.features.names))
        for batch in batches:
            total = self._adding(total, summarise, batch)
        total.summary_rows.refuse(self.exclude)  # Each file may end in totals of its own.
        return total

    def _adding(self, total: Tally, summarise: Callable[[Array], Moments | ScatterRoot], batch: Table) -> Tally:
        table, excluded = self.chosen(batch)
        is_first = not total.rows_seen and len(table) > 0
        if is_first and self.doubts_rows:
            mistakes.refuse_covariances(table)
        complete, _, counts = screen(table, self.features.missing, CURE, [{"missing": "drop"}] if self.strict else [])
        rows = self.features.preprocessed(complete).values
        raw = complete.values if self.features.preprocess != "none" else complete.values[:0]
        added = Tally(
            summarise(rows) if len(rows) else None,
            len(batch),
            len(table) - len(complete),
            raw.sum(axis=0, dtype=np.float64),
            counts,
            Reservoir.empty(len(counts)),
            mistakes.SummaryRows.of(table if mistakes.may_name_rows(table) else table.rows(slice(0))),
            frozenset(excluded),
            list(cautions.about_table(table)) if is_first else [],
        )
        return replace(total + added, sample=total.sample.offered(rows))

    def chosen(self, batch: Table) -> tuple[Table, set[str]]:
        table, kept, excluded = samples.sift(self._matched(batch), self.metadata, self.exclude)
        return table if kept is None else table.rows(kept), excluded

    def _matched(self, batch: Table) -> Table:
        table, others = match(batch, self.features.names, aside=self.features.layout.other_columns)
        aside = self.features.layout.other_columns
        unknown = [name for name in (others.columns if others else ()) if name not in aside]
        if unknown and (self.strict or self.features.preprocess in ACROSS_THE_ROW):
            raise FeatureMismatch(
                f"The number columns {listed(unknown)} are not among the first rows' features. "
                "Name the columns to analyse in features, or list these in metadata_columns.",
                column=unknown[0],
            )
        return table


def fit_in_parts(scan: Scan, names: Labels, options: PcaOptions, origin: Origin, metadata: Table | None) -> Model:
    counts = np.zeros(len(names), dtype=np.int64)
    features = Features(names, origin.layout, options.missing, counts, options.preprocess, options.pseudocount, None)
    recipe = Recipe(features, options.exclude, metadata, strict=True, doubts_rows=options.samples_in is None)
    tally, factor = _scanned(scan, recipe)
    require_samples(tally.summary.centre.count if tally.summary else 0, tally.dropped)
    if options.updatable or not isinstance(tally.summary, Moments):
        return _grown(replace(tally, summary=factor()), features, options, origin.input)
    axes = pca.of_moments(tally.summary, factor, options.wanted, center=options.center, scale=options.scale)
    return _model(axes, tally, features, options, origin.input, None)


def with_rows(model: Model, batches: Iterable[Table], options: PcaOptions, metadata: Table | None) -> Model:
    """A further pass, for the coordinates of a table that was too large to hold."""
    fit, count, done = pca_of(model, "rows"), model.summary.n_samples, 0
    recipe = Recipe(fit.features, options.exclude, metadata)
    scores, q, labelled, held = np.empty((count, len(fit.components))), np.empty(count), [], 0
    for batch in batches:
        table = fit.features.preprocessed(screen(recipe.chosen(batch)[0], options.missing)[0])
        scores[done : done + len(table)], q[done : done + len(table)] = fit.axes.measure(table.values)
        labelled.append(replace(table, values=np.empty((len(table), 0))))
        done, held = done + len(table), held + 150 * len(table) * (len(table.metadata) + are_names(table.index))
        claim(memory=scores.nbytes + 3 * q.nbytes + held, cure=ROWS_CURE)
    whole = concatenate(labelled)
    require_unique(whole.index, "row")
    return replace(model, rows=Rows(whole.index, scores, whole.metadata, q))


@dataclass(frozen=True)
class Addition:
    """New rows, reduced so that they can be added to any model that prepares rows alike."""

    features: Features
    tally: Tally


def addition_to(parent: AnyModel, scan: Scan, given: UpdateOptions, metadata: Table | None) -> Addition:
    features = pca_of(parent, "updates").features
    tally, factor = _scanned(scan, Recipe(features, given.exclude, metadata))
    return Addition(features, replace(tally, summary=factor() if tally.summary else None, noticed=[]))


def update(parent: AnyModel, addition: Addition, name: str | None) -> Model:
    """Give the model that one fit on the parent's rows and these would give."""
    if parent.growth is None or _preparation(parent.fit.features) != _preparation(addition.features):
        raise Conflict("The alias has moved to a model of other features or options. Nothing was added to it.")
    fit, growth, summary = pca_of(parent, "updates"), parent.growth, parent.summary
    features, n_features = fit.features, len(fit.features.names)
    claim(memory=8 * growth.factor.root.nbytes, seconds=growth.factor.root.size * n_features * 1e-9)
    before = replace(
        Tally.empty(n_features),
        summary=growth.factor,
        rows_seen=growth.rows_seen,
        dropped=growth.dropped,
        raw_sums=np.zeros(n_features) if features.raw_means is None else features.raw_means * summary.n_samples,
        missing_counts=features.missing_counts,
        noticed=[caution for caution in summary.warnings if caution.code == "label_like_feature"],
    )
    options = PcaOptions.model_validate(summary.options | {"name": name or summary.name, "include": ()})
    model = _grown(before + addition.tally, features, options, summary.input)
    model = replace(model, limits=_grown_limits(parent, model))
    return _as_oriented(model, parent).described(parent=summary.id)


def _preparation(features: Features) -> tuple[object, ...]:
    return list(features.names), features.layout.na_values, features.missing, features.preprocess, features.pseudocount


def _grown_limits(parent: AnyModel, model: Model) -> QDistribution:
    """Join the distribution of Q among the parent's rows to that among the new ones, which `model` has."""
    assert parent.limits is not None
    before, after = pca_of(parent, "updates").axes, pca_of(model, "updates").axes
    earlier = parent.limits.carried_over(growth_of(parent).factor, before, after)
    return earlier.mixed(model.limits, 1 - before.scaling.count / after.scaling.count) if model.limits else earlier


def _as_oriented(model: Model, parent: AnyModel) -> Model:
    """Carry over the signs and names that `derive` or `align_to` chose.

    The new model's `align_to` records that, since chosen signs may happen to be the usual ones for a while.
    """
    fit, options = pca_of(parent, "updates"), parent.summary.options
    is_renamed = fit.components != component_names("PC", len(fit.components))
    if not (options["align_to"] or is_renamed or (eigen.signs(fit.axes.vectors) < 0).any()):
        return model
    names = (fit.components + model.fit.components[len(fit.components) :])[: len(model.fit.components)]
    model = reoriented(aligned(model, parent), np.ones(len(names)), names)
    return model.described(options=model.summary.options | {"align_to": parent.summary.id})


def growth_of(model: AnyModel) -> UpdateState:
    if model.growth is None:
        raise NotAvailable("This model does not keep what an update needs. Fit a PCA with updatable=true.")
    return model.growth


def _scanned(scan: Scan, recipe: Recipe) -> tuple[Tally, Callable[[], ScatterRoot]]:
    """The tally of one pass, and a way to its factor, which may read the parts again."""
    width = len(recipe.features.names)
    wide = width > MOST_SCATTERED
    claim(memory=0 if wide else 64 * width**2, seconds=width**3 * 1e-9, cure="Analyse fewer features")
    tally = scan(partial(recipe.tally, ScatterRoot.of if wide else Moments.of))
    tally.summary_rows.refuse(recipe.exclude)
    samples.require_matched(recipe.exclude, set(tally.excluded), recipe.features.layout.other_columns)

    def reread(through: RowMap) -> Moments:
        moments = scan(partial(recipe.tally, partial(Moments.of, through=through))).summary
        assert isinstance(moments, Moments)
        return moments

    def factor() -> ScatterRoot:
        assert tally.summary is not None
        return tally.summary if isinstance(tally.summary, ScatterRoot) else ScatterRoot.refine(tally.summary, reread)

    return tally, factor


def _grown(tally: Tally, features: Features, options: PcaOptions, described: Input) -> Model:
    assert isinstance(tally.summary, ScatterRoot)
    axes = pca.of_factor(tally.summary, options.wanted, center=options.center, scale=options.scale)
    growth = UpdateState(tally.summary.without_rows(), tally.rows_seen, tally.dropped) if options.updatable else None
    return _model(axes, tally, features, options, described, growth)


def _model(
    axes: PcaSolution,
    tally: Tally,
    features: Features,
    options: PcaOptions,
    described: Input,
    growth: UpdateState | None,
) -> Model:
    raw_means = None if features.preprocess == "none" else tally.raw_sums / axes.scaling.count
    features = replace(features, missing_counts=tally.missing_counts, raw_means=raw_means)
    noticed = tally.noticed + cautions.dropped(tally.dropped)
    model = assemble(axes, features, options, described, noticed, growth=growth)
    return replace(model, limits=QDistribution.of_rows(axes, tally.sample.rows) if len(tally.sample.rows) else None)
