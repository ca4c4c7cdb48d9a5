"""A PCA of rows that come in parts: the batches of an upload, the files of a source, or an update.

Each part is reduced to its moments wherever it is read, and the moments are merged.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add

import numpy as np

from lowdim.budget import claim
from lowdim.errors import FeatureMismatch, NotAvailable, listed
from lowdim.models import cautions, samples
from lowdim.models.deriving import aligned, reoriented
from lowdim.models.features import Features, Origin, require_samples, screen
from lowdim.models.matching import match
from lowdim.models.model import AnyModel, Growth, Model, Rows, component_names, pca_of
from lowdim.models.options import PcaOptions
from lowdim.models.pca import assemble
from lowdim.models.queries import UpdateOptions
from lowdim.models.summary import Caution, Input
from lowdim.numerics import eigen, pca
from lowdim.numerics.axes import Axes
from lowdim.numerics.limits import QSpread
from lowdim.numerics.moments import Factor, Moments, RowMap
from lowdim.numerics.preprocess import ACROSS_THE_ROW
from lowdim.table import Array, Labels, Table, are_names, concatenate, require_unique

ROWS_CURE = "So many rows cannot be kept with the model: set keep_rows=false"
CURE = "Rows that come in parts cannot be filled: set missing=drop at the fit to leave such rows out."


@dataclass(frozen=True)
class Tally:
    """All that is remembered of some rows."""

    summary: Moments | Factor | None
    rows_seen: int
    dropped: int
    raw_sums: Array
    missing_counts: Array
    excluded: frozenset[str] = frozenset()
    noticed: list[Caution] = field(default_factory=list)

    def __add__(self, other: "Tally") -> "Tally":
        summaries = [summary for summary in (self.summary, other.summary) if summary is not None]
        return Tally(
            reduce(add, summaries) if summaries else None,
            self.rows_seen + other.rows_seen,
            self.dropped + other.dropped,
            self.raw_sums + other.raw_sums,
            self.missing_counts + other.missing_counts,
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

    def tally(self, summarise: Callable[[Array], Moments | Factor], batches: Iterable[Table]) -> Tally:
        width = len(self.features.names)
        nothing = Tally(None, 0, 0, np.zeros(width), np.zeros(width, dtype=np.int64))
        return reduce(add, self._tallies(summarise, batches), nothing)

    def _tallies(self, summarise: Callable[[Array], Moments | Factor], batches: Iterable[Table]) -> Iterator[Tally]:
        for number, batch in enumerate(batches):
            table, excluded = self.chosen(batch)
            complete, _, counts = screen(table, self.features.missing, CURE)
            rows = self.features.preprocessed(complete).values
            raw = complete.values if self.features.preprocess != "none" else complete.values[:0]
            yield Tally(
                summarise(rows) if len(rows) else None,
                len(batch),
                len(table) - len(complete),
                raw.sum(axis=0, dtype=np.float64),
                counts,
                frozenset(excluded),
                list(cautions.about_table(table)) if len(table) and not number else [],
            )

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
    recipe = Recipe(features, options.exclude, metadata, strict=True)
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
    return Model(model.summary, replace(fit, q_spread=QSpread.of_rows(q)), Rows(whole.index, scores, whole.metadata, q))


def update(parent: AnyModel, scan: Scan, given: UpdateOptions, metadata: Table | None) -> Model:
    """The model that one fit on the parent's rows and these would give."""
    fit, growth, summary = pca_of(parent, "updates"), growth_of(parent), parent.summary
    features = fit.features
    tally, factor = _scanned(scan, Recipe(features, given.exclude, metadata))
    sums = np.zeros(len(features.names)) if features.raw_means is None else features.raw_means * summary.n_samples
    noticed = [caution for caution in summary.warnings if caution.code == "label_like_feature"]
    before = Tally(growth.factor, growth.rows_seen, growth.dropped, sums, features.missing_counts, noticed=noticed)
    tally = before + replace(tally, summary=factor() if tally.summary else None, noticed=[])
    options = PcaOptions.model_validate(
        summary.options | {"name": given.name or summary.name, "include": (), "align_to": None}
    )
    model = _grown(tally, features, options, summary.input)
    if (eigen.signs(fit.axes.vectors) < 0).any():  # Signs that `derive` or `align_to` chose carry over.
        model = aligned(model, parent)
    if fit.components != component_names("PC", len(fit.components)):  # So do names.
        names = (fit.components + model.fit.components[len(fit.components) :])[: len(model.fit.components)]
        model = reoriented(model, np.ones(len(names)), names)
    return model.described(parent=summary.id)


def growth_of(model: AnyModel) -> Growth:
    if model.growth is None:
        raise NotAvailable("This model does not keep what an update needs. Fit a PCA with updatable=true.")
    return model.growth


def _scanned(scan: Scan, recipe: Recipe) -> tuple[Tally, Callable[[], Factor]]:
    """The tally of one pass, and a way to its factor, which may read the parts again."""
    width = len(recipe.features.names)
    wide = width > 5000  # The scatter matrix would dwarf the rows, so those are kept as the root.
    claim(memory=0 if wide else 64 * width**2, seconds=width**3 * 1e-9, cure="Analyse fewer features")
    tally = scan(partial(recipe.tally, Factor.of if wide else Moments.of))
    samples.require_matched(recipe.exclude, set(tally.excluded), recipe.features.layout.other_columns)

    def reread(through: RowMap) -> Moments:
        moments = scan(partial(recipe.tally, partial(Moments.of, through=through))).summary
        assert isinstance(moments, Moments)
        return moments

    def factor() -> Factor:
        assert tally.summary is not None
        return tally.summary if isinstance(tally.summary, Factor) else Factor.refine(tally.summary, reread)

    return tally, factor


def _grown(tally: Tally, features: Features, options: PcaOptions, described: Input) -> Model:
    assert isinstance(tally.summary, Factor)
    axes = pca.of_factor(tally.summary, options.wanted, center=options.center, scale=options.scale)
    growth = Growth(tally.summary, tally.rows_seen, tally.dropped) if options.updatable else None
    return _model(axes, tally, features, options, described, growth)


def _model(
    axes: Axes, tally: Tally, features: Features, options: PcaOptions, described: Input, growth: Growth | None
) -> Model:
    raw_means = None if features.preprocess == "none" else tally.raw_sums / axes.scaling.count
    features = replace(features, missing_counts=tally.missing_counts, raw_means=raw_means)
    noticed = tally.noticed + cautions.dropped(tally.dropped)
    return assemble(axes, features, QSpread.of_eigenvalues(axes), options, described, noticed, growth=growth)
