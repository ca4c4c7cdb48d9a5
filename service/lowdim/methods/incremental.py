"""PCA of rows that come in parts: the batches of an upload, the files of a source, or an update.

Each part is reduced to its moments wherever it is read, and the moments are merged.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain
from operator import add

import numpy as np

from lowdim.errors import Caution
from lowdim.io.cells import batch_rows
from lowdim.io.dataset import Batches, Parts
from lowdim.io.doubts import SummaryRows, about_symmetry, weighed
from lowdim.io.options import Sampling
from lowdim.io.samples import SampleChoice
from lowdim.labels import are_names, require_unique
from lowdim.matrix import Array, dense, is_sparse
from lowdim.methods.model import Model, UpdateState
from lowdim.methods.pca import Pca, PcaOptions, assemble
from lowdim.methods.summary import Input
from lowdim.methods.training_rows import TrainingRows
from lowdim.numerics import pca
from lowdim.numerics.causes import over_the_limit
from lowdim.numerics.limits import QDistribution
from lowdim.numerics.moments import MOST_SCATTERED, Moments, RowMap, ScatterRoot
from lowdim.numerics.parallel import slices
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.reservoir import Reservoir
from lowdim.preprocessing import diagnostics
from lowdim.preprocessing.missing import IN_BATCHES
from lowdim.preprocessing.pipeline import Pipeline
from lowdim.preprocessing.step import UnknownColumns
from lowdim.resources import expect, reserve
from lowdim.table import Table, concatenate, require_samples

ROWS_CURE = "So many rows cannot be kept with the model: set keep_rows=false"
LABEL_BYTES = 150  # A label or a cell of text, as a Python object.

Summarise = Callable[[Array], Moments | ScatterRoot]


@dataclass(frozen=True)
class Tally:
    """All that is remembered of some rows. Tallies add up."""

    moments: Moments | ScatterRoot | None
    """Of the prepared rows. None if there were none."""
    n_read: int
    n_dropped: int
    raw_sums: Array
    """Of each input column before the pipeline's steps, if it has any."""
    missing_counts: Array
    sample: Reservoir
    summary_rows: SummaryRows = field(default_factory=SummaryRows)
    exclusions: frozenset[str] = frozenset()
    """The items of `exclude` that matched."""
    warnings: list[Caution] = field(default_factory=list)

    @classmethod
    def empty(cls, pipeline: Pipeline) -> "Tally":
        """Give the tally of no rows."""
        zeros = np.zeros(len(pipeline.inputs))
        return cls(None, 0, 0, zeros, zeros.astype(np.int64), Reservoir.empty(len(pipeline.features)))

    def __add__(self, other: "Tally") -> "Tally":
        moments = [some for some in (self.moments, other.moments) if some is not None]
        return Tally(
            reduce(add, moments) if moments else None,
            self.n_read + other.n_read,
            self.n_dropped + other.n_dropped,
            self.raw_sums + other.raw_sums,
            self.missing_counts + other.missing_counts,
            self.sample + other.sample,
            self.summary_rows + other.summary_rows,
            self.exclusions | other.exclusions,
            list({warning.code: warning for warning in other.warnings + self.warnings}.values()),
        )


@dataclass(frozen=True)
class Accumulator:
    """Turns batches into tallies. It travels to wherever a part is read."""

    pipeline: Pipeline
    choice: SampleChoice
    unknown_columns: UnknownColumns

    def scan(self, parts: Parts, options: Sampling) -> tuple[Tally, Callable[[], ScatterRoot]]:
        """Read every part. Gives the tally, and a way to its scatter root, which may read the parts again."""
        n_features = len(self.pipeline.features)
        is_wide = n_features > MOST_SCATTERED or (isinstance(parts, Batches) and 2 * parts.reader.shape[0] < n_features)
        if not is_wide:
            reserve(64 * n_features**2, "Analyse fewer features")
        tally = self._sum(parts, ScatterRoot.of if is_wide else Moments.of)
        self.choice.require_matched(tally.exclusions, self.pipeline.plan.metadata_columns)
        tally.warnings.extend(weighed(tally.summary_rows.doubts(options), tally.summary_rows.format))

        def reread(through: RowMap) -> Moments:
            moments = self._sum(parts, partial(Moments.of, through=through)).moments
            assert isinstance(moments, Moments)
            return moments

        def root() -> ScatterRoot:
            assert tally.moments is not None
            if isinstance(tally.moments, ScatterRoot):
                return tally.moments
            expect(flops=20 * n_features**3)
            return ScatterRoot.refine(tally.moments, reread)

        return tally, root

    def prepared(self, batch: Table) -> Table:
        """Give a batch's rows that take part, as the fit sees them."""
        table, leaving, _ = self.choice.mark(self.pipeline.matched(batch, self.unknown_columns))
        return self.pipeline.transform(table.without(leaving))

    def _sum(self, parts: Parts, summarise: Summarise) -> Tally:
        return reduce(add, parts.map(partial(self._tally, summarise)))

    def _tally(self, summarise: Summarise, batches: Iterable[Table]) -> Tally:
        empty = total = Tally.empty(self.pipeline)
        sample, summary_rows = empty.sample, SummaryRows()
        for number, batch in enumerate(chain.from_iterable(map(_dense_blocks, batches))):
            table, leaving, exclusions = self.choice.mark(self.pipeline.matched(batch, self.unknown_columns))
            summary_rows.scan(table, leaving)
            table = table.without(leaving)
            rows = self.pipeline.transform(table).values
            sample = sample.offered(rows)
            total += Tally(
                summarise(rows) if len(rows) else None,
                len(batch),
                len(table) - len(rows),
                *self._raw_totals(table, has_gaps=len(rows) < len(table)),
                empty.sample,
                exclusions=frozenset(exclusions),
                warnings=list(diagnostics.about_table(table)) if len(table) and not number else [],
            )
        return replace(total, sample=sample, summary_rows=summary_rows)

    def _raw_totals(self, table: Table, *, has_gaps: bool) -> tuple[Array, Array]:
        """Give each column's sum over the complete rows, and its count of missing cells."""
        missing = np.isnan(table.values) if has_gaps else np.zeros((0, len(table.columns)), dtype=bool)
        if not self.pipeline.steps:
            return np.zeros(len(table.columns)), missing.sum(axis=0)
        complete = table.values[~missing.any(axis=1)] if has_gaps else table.values
        return complete.sum(axis=0, dtype=np.float64), missing.sum(axis=0)


def _dense_blocks(batch: Table) -> Iterator[Table]:
    """Give a sparse batch a few rows at a time. Moments that merge are dense, whatever the rows were."""
    if not is_sparse(batch.values):
        yield batch
        return
    for at in slices(len(batch), batch_rows(len(batch.columns))):
        block = batch.rows(at)
        yield replace(block, values=dense(block.values))


def fit_parts(parts: Parts, head: Table, choice: SampleChoice, options: PcaOptions) -> Model:
    """Fit a PCA, without rows, to a table whose first batch is `head`."""
    pipeline = Pipeline.of(head, options).with_steps_fitted(head).advising(IN_BATCHES)
    accumulator = Accumulator(pipeline, choice, UnknownColumns.REFUSED)
    doubted = [*head.read_as.warnings, *weighed(about_symmetry(head, options), head.read_as.format)]
    tally, root = accumulator.scan(parts, options)
    tally = replace(tally, warnings=doubted + tally.warnings)
    require_samples(tally.moments.centre.n_samples if tally.moments else 0, tally.n_dropped)
    if options.updatable or not isinstance(tally.moments, Moments):
        model = model_of_root(root(), tally, pipeline, options, Input.of(head))
    else:
        solution = pca.of_moments(tally.moments, root, options.selection, center=options.center, scale=options.scale)
        model = _model(solution, tally, pipeline, options, Input.of(head))
    head, leaving, _ = choice.mark(head)
    return model.fitted_on(head.without(leaving))


def model_of_root(root: ScatterRoot, tally: Tally, pipeline: Pipeline, options: PcaOptions, described: Input) -> Model:
    """Make a model from the scatter root of all rows, and keep that for updates if the options say so."""
    solution = pca.of_scatter_root(root, options.selection, center=options.center, scale=options.scale)
    model = _model(solution, tally, pipeline, options, described)
    if not options.updatable:
        return model
    return replace(model, update_state=UpdateState(root.without_rows(), tally.n_read, tally.n_dropped))


def with_rows(model: Model, batches: Iterable[Table], choice: SampleChoice) -> Model:
    """Add the training rows' scores and labels, by two further passes over a table that was too large to hold."""
    solution, n_samples = model.ordination.subspace("rows").solution, model.summary.n_samples
    accumulator = Accumulator(model.pipeline, choice, UnknownColumns.IGNORED)
    scores, q = np.empty((n_samples, len(solution.eigenvalues))), np.empty(n_samples)
    labelled, start, n_texts = [], 0, 0
    for table in map(accumulator.prepared, batches):
        at = slice(start, start := start + len(table))
        scores[at], q[at] = solution.measure(table.values)
        labelled.append(table.select([]))
        n_texts += len(table) * (len(table.metadata) + (1 if are_names(table.index) else 0))
        reserve(scores.nbytes + 3 * q.nbytes + LABEL_BYTES * n_texts, ROWS_CURE)
    whole = concatenate(labelled)
    require_unique(whole.index, "row")
    rows = TrainingRows(whole.index, scores, whole.metadata, q)
    flagged = over_the_limit(solution, q)
    kept = np.vstack(list(_rows_at(flagged, map(accumulator.prepared, batches))))
    return replace(
        model, rows=rows.with_residuals(solution, lambda at: solution.residuals(kept[flagged.searchsorted(at)]))
    )


def _rows_at(positions: Array, batches: Iterable[Table]) -> Iterator[Array]:
    start = 0
    for batch in batches:
        low, high = positions.searchsorted([start, start + len(batch)])
        yield batch.values[positions[low:high] - start]
        start += len(batch)


def _model(solution: PcaSolution, tally: Tally, pipeline: Pipeline, options: PcaOptions, described: Input) -> Model:
    means = tally.raw_sums / solution.scaling.n_samples if pipeline.steps else None
    pipeline = replace(pipeline, missing=replace(pipeline.missing, counts=tally.missing_counts, means=means))
    q_distribution = QDistribution.of_rows(solution, tally.sample.rows) if len(tally.sample.rows) else None
    warnings = tally.warnings + diagnostics.about_dropped(tally.n_dropped)
    return assemble(Pca.of(solution, options, q_distribution), pipeline, options, described, warnings)
