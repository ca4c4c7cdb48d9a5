"""A fitted model: what the library returns, and what the store keeps."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from lowdim.errors import Caution, InvalidTable, NotAvailable, quoted
from lowdim.io.dataset import Dataset
from lowdim.io.distances.similarities import to_distances
from lowdim.io.plan import ReadPlan
from lowdim.matrix import Array, read_only, row_sums
from lowdim.methods.ordination import Ordination
from lowdim.methods.summary import Summary
from lowdim.methods.training_rows import TrainingRows
from lowdim.numerics.limits import SAMPLE_SIZE, QDistribution
from lowdim.numerics.moments import ScatterRoot
from lowdim.preprocessing import diagnostics
from lowdim.preprocessing.options import MissingInNewRows, NewRows
from lowdim.preprocessing.pipeline import Pipeline
from lowdim.resources import expect, reserve
from lowdim.table import Column, Table, sample_rows

TOTALS_SAMPLE = 100


@dataclass(frozen=True)
class UpdateState:
    """What `update` needs: the moments of all rows so far, and how many were read and dropped."""

    scatter: ScatterRoot
    n_read: int
    n_dropped: int


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted PCA or PCoA. It never changes: `derive` and `update` give new ones.

    The methods from `transform` to `save` are for users of the library. They take a table as `lowdim.pca` does, and the
    options of the routes of the same names. Their bodies are in `library`, above all that they need.
    """

    summary: Summary
    pipeline: Pipeline
    ordination: Ordination
    rows: TrainingRows | None = None
    update_state: UpdateState | None = None
    feature_metadata: dict[str, Column] = field(default_factory=dict)
    memo: dict[Any, Any] = field(default_factory=dict, init=False)
    """Small results that were costly to compute, such as control limits."""

    def __repr__(self) -> str:
        summary = self.summary
        explained = f"{summary.n_components} components explain {self.ordination.shares.sum():.1%}"
        return f"<lowdim.Model: {summary.method} of {summary.n_samples:,} samples, {explained}>"

    @property
    def eigenvalues(self) -> Array:
        """Give those of the kept components."""
        return read_only(self.ordination.eigenvalues)

    @property
    def explained_variance(self) -> Table:
        """Give a row for each component, with its eigenvalue and its share of the variance."""
        return self.ordination.explained_variance()

    @property
    def coordinates(self) -> Table:
        """Give the training rows × components, with the rows' metadata."""
        rows = self.training_rows()
        values = read_only(self.ordination.coordinates(rows.scores))
        return Table(values, rows.labels, self.ordination.components, rows.metadata)

    @property
    def loadings(self) -> Table:
        """Give features × components: the eigenvectors of a PCA, scaled if rotated, or for a PCoA the correlations."""
        return self.by_feature(read_only(self.ordination.loadings()))

    def transform(self, rows: Any, **options: Any) -> Table:
        """Give the coordinates of new rows."""
        from lowdim import library

        return library.transform(self, rows, options)

    def inverse_transform(self, coordinates: Any, **options: Any) -> Table:
        """Turn coordinates back into rows."""
        from lowdim import library

        return library.inverse_transform(self, coordinates, options)

    def outliers(self, rows: Any = None, **options: Any) -> Table:
        """Give T², Q and their limits, for new rows or by default for the training rows."""
        from lowdim import library

        return library.outliers(self, rows, options)

    def associations(self, **options: Any) -> Table:
        """Give a row for each metadata column, with how it goes with the components, as vegan's `envfit` does."""
        from lowdim import library

        return library.associations(self, options)

    def compare(self, other: "Model") -> Any:
        """Give how far another model lies from this: `principal_angles`, `mean_shift` and `procrustes`."""
        from lowdim import library

        return library.compare(self, other)

    def derive(self, metadata: Any = None, *, feature_metadata: Any = None, **options: Any) -> "Model":
        """Give a model with fewer or rotated components, other signs or names, or more metadata."""
        from lowdim import library

        return library.derive(self, metadata, feature_metadata, options)

    def update(self, rows: Any, **options: Any) -> "Model":
        """Give the model that one fit on the earlier rows and these would give."""
        from lowdim import library

        return library.update(self, rows, options)

    def plot(self, kind: str, path: str | PathLike[str], rows: Any = None, **options: Any) -> None:
        """Draw a plot into a PNG, SVG, PDF or Vega-Lite file, as its suffix says. New `rows` are placed on it."""
        from lowdim import library

        library.plot(self, kind, path, rows, options)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the file that `lowdim.load` and a server's `import` read."""
        from lowdim import library

        library.save(self, path)

    def by_feature(self, values: Array) -> Table:
        """Label features × components."""
        return Table(values, self.pipeline.features, self.ordination.components, self.feature_metadata)

    def fitted_on(self, table: Table) -> "Model":
        """Add what the training table or its first batch tells: its features' metadata, and a warning about totals."""
        described = {name: self.pipeline.of_features(column) for name, column in table.feature_metadata.items()}
        model = replace(self, feature_metadata=described) if described else self
        if warnings := self._about_totals(table):
            return model.described(warnings=[*self.summary.warnings, *warnings])
        return model

    def _about_totals(self, table: Table) -> list[Caution]:
        if any(step.evens_totals for step in self.pipeline.steps) or not diagnostics.are_whole(table.values):
            return []
        some = table.rows(sample_rows(len(table), TOTALS_SAMPLE))
        some = some.without(np.isnan(row_sums(some.values)))
        if not diagnostics.are_uneven_counts(some.values):
            return []
        first_axis = self.ordination.transform(self.pipeline.transform(some))[:, 0]
        return list(diagnostics.about_first_axis(row_sums(some.values), first_axis))

    def described(self, **fields: Any) -> "Model":
        """Give the same model, with these fields of its summary changed."""
        return replace(self, summary=self.summary.model_copy(update=fields))

    def seen_by(self, ordination: Ordination) -> "Model":
        """Give the model with another ordination, and a summary to match."""
        return replace(self, ordination=ordination).described(**ordination.summary_fields())

    def training_rows(self) -> TrainingRows:
        """Give `rows`, or say why there are none."""
        if self.rows is None:
            raise NotAvailable(
                "This model keeps nothing about its training rows. Post them to its transform or outliers, "
                "or fit again with keep_rows=true, and without updatable or source."
            )
        return self.rows

    @cached_property
    def q_distribution(self) -> QDistribution:
        """Give the distribution of Q among new rows. For a model of release 1.0.0, it is the best that is left."""
        subspace = self.ordination.subspace("outliers")
        if subspace.q_distribution is not None:
            return subspace.q_distribution
        solution = subspace.solution
        expect(cells=10 * SAMPLE_SIZE * (len(solution.spectrum) + 40))
        if self.rows is None or self.rows.q is None:
            return QDistribution.of_spectrum(solution)
        at = sample_rows(len(self.rows.q), SAMPLE_SIZE)
        # The rows' cells are gone, so the scales' error is taken to be what it is for normal rows.
        rescaling = 1 + 2 / max(1, solution.scaling.n_samples - 3) if solution.scaling.scaled else 1
        return QDistribution.of_scores(solution, self.rows.scores[at], self.rows.q[at], np.full(len(at), rescaling))

    def read(self, dataset: Dataset, options: NewRows) -> Iterator[Table]:
        """Read new rows in batches, as the training table was read."""
        return dataset.new_rows(self._plan.applied_to(options), self._plan)

    @cached_property
    def _plan(self) -> ReadPlan:
        ignores_others = not (self.pipeline.unknown_columns or self.ordination.unknown_columns)
        return replace(self.pipeline.plan, ignores_others=ignores_others)

    def pipeline_for(self, policy: MissingInNewRows | None) -> Pipeline:
        """The pipeline for new rows, with this policy for missing cells, or by default the fit's."""
        if ("pipeline", policy) not in self.memo:
            self.memo["pipeline", policy] = self.pipeline.for_new_rows(policy, self.ordination.axes)
        pipeline: Pipeline = self.memo["pipeline", policy]
        return pipeline

    def project(self, table: Table, options: NewRows, *, correct_shrinkage: bool = False) -> Table:
        """The coordinates of a batch of new rows."""
        pipeline, ordination = self.pipeline_for(options.missing), self.ordination
        prepared = pipeline.transform(pipeline.matched(table, ordination.unknown_columns, options))
        if identical := self.summary.options.get("similarity"):
            prepared = to_distances(prepared, identical)
        ordination.admit(prepared, options)
        reserve(16 * len(table) * len(ordination.components))
        coordinates = ordination.transform(prepared)
        if correct_shrinkage:
            coordinates /= self.shrinkage
        return require_finite(Table(coordinates, table.index, ordination.components))

    @property
    def shrinkage(self) -> Array:
        """How far out new rows land along each component, as a share of the training rows of their kind."""
        return self.ordination.shrinkage[: self.summary.n_components]

    @property
    def is_wide(self) -> bool:
        """Whether there are features enough to give each sample a direction of its own."""
        return self.summary.n_features is None or self.summary.n_features >= self.summary.n_samples


def require_finite(table: Table) -> Table:
    """Give a result, unless one of its rows has overflowed."""
    if np.count_nonzero(finite := np.isfinite(table.values)) < finite.size:
        row = table.index[int(np.all(finite, axis=1).argmin())]
        raise InvalidTable(f"Row {quoted(row)} lies so far out that its result overflows. Check its units.", row)
    return table
