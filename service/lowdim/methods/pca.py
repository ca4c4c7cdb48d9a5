"""PCA of a table in memory."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import model_validator
from typing_extensions import override

from lowdim.errors import Caution
from lowdim.matrix import Array, first_columns
from lowdim.methods.model import Model
from lowdim.methods.options import Fitting
from lowdim.methods.ordination import LoadingKind, Ordination, Subspace, broken_stick
from lowdim.methods.summary import Input, Summary, as_applied, identity
from lowdim.methods.training_rows import TrainingRows
from lowdim.numerics import gaps, horn, pca
from lowdim.numerics.held_out import rescaling_factors
from lowdim.numerics.limits import QDistribution, sample_size
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.options import Count, Name, option
from lowdim.preprocessing import diagnostics
from lowdim.preprocessing.pipeline import Pipeline, Prepared, prepare
from lowdim.resources import expect
from lowdim.table import Table, sample_rows


class PcaOptions(Fitting):
    """The options of a PCA."""

    n_components: Count | Literal["all", "parallel"] | None = option(  # type: ignore[assignment]
        None, "How many to keep: by default 10, or the rank if lower. `parallel` keeps those that beat noise."
    )
    seed: int = option(0, "Seeds the permutations of `n_components=parallel`.", ge=0, le=2**53)
    center: bool = option(True, "`false` gives the plain SVD.")
    whiten: bool = option(False, "Give the coordinates unit variance.")
    keep_rows: bool = option(True, "`false` stores nothing about single rows.")
    updatable: bool = option(False, "Keep what `update` needs. Implies `keep_rows=false`.")
    source: Name | None = option(None, "In place of `data`: files under a named root, such as `lake/2026/*.parquet`.")

    @model_validator(mode="after")
    def _check_pca(self) -> Self:
        if self.updatable or self.source:
            cause = "updatable" if self.updatable else "source"
            if self.keep_rows and self.says("keep_rows"):
                raise ValueError(f"{cause} keeps no rows, so leave out keep_rows=true")
            if self.needs_all_rows:
                raise ValueError(f"{cause} reads rows in parts, and {self.needs_all_rows}")
        if self.seed and self.n_components != "parallel":
            raise ValueError("seed is for n_components=parallel; nothing else in a fit is random")
        if "coordinates" in (self.include or ()) and not self.keeps_rows:
            raise ValueError("include=coordinates needs the rows, which keep_rows=false, updatable and source drop")
        return self

    @property
    @override
    def needs_all_rows(self) -> str:
        if self.n_components == "parallel":
            return "n_components=parallel permutes all rows at once"
        return super().needs_all_rows

    @property
    def keeps_rows(self) -> bool:
        """Tell whether the model is to keep its training rows' labels and scores."""
        return self.keep_rows and not (self.updatable or self.source)


@dataclass(frozen=True)
class Pca(Ordination):
    """Principal components. A row's scores are (row − centre) / scale · V, and whitening divides them by √λ."""

    method = "pca"
    prefix = "PC"
    loading_name = "Loading (eigenvector)"
    arrow_name = "Scaled loading"

    solution: PcaSolution
    whiten: bool
    q_distribution: QDistribution | None = None
    noise: Array | None = None
    """From parallel analysis: what each of the first eigenvalues had to exceed."""

    @classmethod
    def of(
        cls,
        solution: PcaSolution,
        options: PcaOptions,
        q_distribution: QDistribution | None,
        noise: Array | None = None,
    ) -> "Pca":
        """Give a solution's components their usual names."""
        return cls(cls.usual_names(len(solution.eigenvalues)), solution, options.whiten, q_distribution, noise)

    @property
    @override
    def eigenvalues(self) -> Array:
        return self.solution.eigenvalues

    @property
    @override
    def spectrum(self) -> Array:
        return self.solution.spectrum

    @property
    @override
    def total_variance(self) -> float:
        return self.solution.scaling.total_variance

    @property
    @override
    def axes(self) -> PcaSolution:
        return self.solution

    @override
    def transform(self, table: Table) -> Array:
        return self.coordinates(project(self.solution, table))

    @override
    def coordinates(self, scores: Array) -> Array:
        return scores / np.sqrt(self.eigenvalues) if self.whiten else scores

    def scores(self, coordinates: Array) -> Array:
        """Undo `coordinates`, for rows × components."""
        return coordinates * np.sqrt(self.eigenvalues) if self.whiten else coordinates

    @override
    def derive(self, signs: Array, names: list[str]) -> Self:
        q_distribution = self.q_distribution and self.q_distribution.cut(len(signs))
        return replace(self, components=names, solution=self.solution.derive(signs), q_distribution=q_distribution)

    @override
    def variance_columns(self, eigenvalues: Array) -> dict[str, Array]:
        scaling = self.solution.scaling
        n_pieces = min(scaling.degrees_of_freedom, len(scaling.mean))
        columns = {
            "std_dev": np.sqrt(eigenvalues),
            "singular_value": np.sqrt(eigenvalues * (scaling.n_samples - 1)),
            "broken_stick": broken_stick(n_pieces)[: len(eigenvalues)],
        }
        if self.noise is not None:
            columns["noise"] = np.r_[self.noise, np.full(len(eigenvalues), np.nan)][: len(eigenvalues)]
        return columns

    @override
    def loadings(self, kind: LoadingKind | None = None) -> Array:
        values = self.solution.correlations() if kind in ("correlation", "cos2") else self.solution.vectors
        if kind == "scaled":
            values = values * np.sqrt(self.eigenvalues)
        return np.square(values) if kind in ("cos2", "contribution") else values

    @override
    def arrows(self) -> Array:
        return self.loadings("scaled")

    @override
    def feature_columns(self) -> dict[str, Array]:
        scaling = self.solution.scaling
        return {"center": scaling.center, "scale": scaling.scale, "std_dev": scaling.std}

    @override
    def subspace(self, purpose: str) -> Subspace:
        return self


def project(solution: PcaSolution, table: Table) -> Array:
    """Give the scores of prepared rows. Columns past the solution's features have only counted in the rows' totals."""
    n_features, n_components = solution.vectors.shape
    expect(flops=2 * table.values.size * n_components)
    return solution.project(first_columns(table.values, n_features))


def fit_table(table: Table, options: PcaOptions) -> Model:
    """Fit a PCA to samples × features."""
    prepared = prepare(table, options, center=options.center)
    rows, noise = prepared.table.values, None
    if options.n_components == "parallel":
        solution, noise = horn.fit(rows, options.seed, center=options.center, scale=options.scale)
    else:
        solution = pca.fit(rows, options.selection, center=options.center, scale=options.scale)
    measured = solution.measure(rows) if options.keeps_rows else None
    q_distribution = _q_distribution(solution, prepared, measured) if options.store else None
    ordination = Pca.of(solution, options, q_distribution, noise)
    model = assemble(ordination, prepared.pipeline, options, Input.of(table), prepared.warnings).fitted_on(table)
    return replace(model, rows=_training_rows(solution, prepared, *measured)) if measured else model


def _training_rows(solution: PcaSolution, prepared: Prepared, scores: Array, q: Array) -> TrainingRows:
    table, filled, unknown_cells = prepared.table, prepared.filled, prepared.pipeline.unknown_cells
    holed = None if filled is None else gaps.Gaps.of(solution, table.values, filled, unknown_cells(filled))

    def residuals(at: Array) -> Array:
        rows = table.values[at]
        return solution.residuals(rows if filled is None else gaps.completed(solution, rows, unknown_cells(filled[at])))

    return TrainingRows(table.index, scores, table.metadata, q, holed).with_residuals(solution, residuals)


def assemble(
    ordination: Pca,
    pipeline: Pipeline,
    options: PcaOptions,
    described: Input,
    warnings: list[Caution],
) -> Model:
    """Make a model, as yet without rows, from a solution however it was found."""
    solution = ordination.solution
    by_default = ("coordinates",) if options.keeps_rows and not options.store else ()
    include = by_default if options.include is None else options.include
    summary = Summary(
        **identity("pca", options.name, store=options.store),
        **ordination.summary_fields(),
        n_samples=solution.scaling.n_samples,
        n_features=len(pipeline.features),
        options=as_applied(options, keep_rows=options.keeps_rows, include=include),
        input=described,
        warnings=[*warnings, *diagnostics.about_spread(solution.scaling, pipeline.features)],
    )
    model = Model(summary, pipeline.with_means(solution.scaling.mean), ordination)
    if model.is_wide and (warnings := diagnostics.about_shrinkage(model.shrinkage[0])):
        return model.described(warnings=[*summary.warnings, *warnings])
    return model


def _q_distribution(solution: PcaSolution, prepared: Prepared, measured: tuple[Array, Array] | None) -> QDistribution:
    """Estimate it from a sample of the rows. One with gaps counts for the whole row that it stands for.

    `measured` has the scores and Q of all the rows, if those are known.
    """
    at = sample_rows(len(prepared.table), sample_size(solution))
    if measured and prepared.filled is None:
        factors = rescaling_factors(solution, prepared.table.values[at]) if solution.scaling.scaled else None
        return QDistribution.of_scores(solution, measured[0][at], measured[1][at], factors)
    rows = prepared.table.values[at] if len(at) < len(prepared.table) else prepared.table.values
    if prepared.filled is None:
        return QDistribution.of_rows(solution, rows)
    unknown = prepared.pipeline.unknown_cells(prepared.filled[at])
    q_shares = gaps.q_shares(solution, unknown)
    if np.count_nonzero(judged := ~np.isnan(q_shares)) < 3:
        return QDistribution.of_rows(solution, rows)
    rows = gaps.completed(solution, rows[judged], unknown[judged])
    factors = rescaling_factors(solution, rows) / q_shares[judged]
    return QDistribution.of_scores(solution, *solution.measure(rows), factors)
