"""The way from a table to the features that are analysed: columns are matched, gaps handled, and steps applied."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from typing_extensions import override

from lowdim.errors import Caution, FeatureMismatch, InvalidOption, listed
from lowdim.io.plan import ReadPlan
from lowdim.io.samples import require_unique_samples
from lowdim.labels import Labels, take
from lowdim.matrix import Array, column_sums, dense, first_columns, stacked
from lowdim.numerics import gaps
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.preprocessing import diagnostics
from lowdim.preprocessing.matching import match
from lowdim.preprocessing.missing import (
    MEAN,
    PREDICT,
    Advice,
    IterativePca,
    MissingCells,
    find_missing,
    lack_much,
    require_complete,
    training_fixes,
)
from lowdim.preprocessing.options import MissingInNewRows, NewRows, Preparing
from lowdim.preprocessing.step import Staged, Step, UnknownColumns, kept_by
from lowdim.table import Table


@dataclass(frozen=True)
class Pipeline:
    """The columns that a model takes, and all that is done to them before the ordination centres and scales them."""

    noun: ClassVar[str] = "features"

    plan: ReadPlan
    missing: MissingCells
    steps: tuple[Step, ...] = ()
    predictor: PcaSolution | None = None
    """For new rows: the axes by which each gap is predicted from the row's other cells."""

    @classmethod
    def of(cls, table: Table, options: Preparing, *, center: bool = True) -> "Pipeline":
        """Set one up, not yet fitted, for a table or its first batch."""
        steps, iterative = options.steps, None
        if options.missing == "iterative" and isinstance(options.n_components, int):
            iterative = IterativePca(options.n_components, center, options.scale, keeps_range=bool(steps))
        missing = MissingCells(options.missing, iterative=iterative)
        return cls(ReadPlan.of(table, options), missing, steps)

    def fit_transform(self, table: Table, options: Preparing) -> tuple["Pipeline", Table]:
        """Give the fitted pipeline, and the prepared rows."""
        missing, table = self.missing.fit_transform(table, options)
        if missing.means is None and self.steps:  # Without steps, they are the ordination's own, and come for free.
            missing = replace(missing, means=column_sums(table.values) / len(table))
        fitted = replace(self, missing=missing).with_steps_fitted(table)
        return fitted, Staged(table, fitted.steps).whole()

    def with_steps_fitted(self, table: Table) -> Self:
        """Fit each step on what those before it make of complete rows."""
        fitted: tuple[Step, ...] = ()
        for step in self.steps:
            fitted += (step.fit(Staged(table, fitted)),)
        return replace(self, steps=fitted)

    def transform(self, table: Table) -> Table:
        """Prepare rows whose columns have been `matched`."""
        if self.predictor and (missing := find_missing(table)) is not None:
            return self._predicted(table, dense(missing)[:, : len(self.inputs)] > 0, self.predictor)
        table = self.missing.transform(table)
        return Staged(table, self.steps).whole() if self.steps else table

    def _predicted(self, table: Table, missing: Array, axes: PcaSolution) -> Table:
        """Means carry the gaps through the steps, and are then replaced by what the other cells make likely."""
        table = self.missing.transform(table)
        if self.unknown_columns:  # The steps work across a row, so the means must first be brought to its level.
            assert self.missing.means is not None
            cells = table.values[:, : len(self.inputs)]
            own, usual = np.abs(cells).sum(axis=1, where=~missing), ~missing @ np.abs(self.missing.means)
            levels = np.divide(own, usual, out=np.ones(len(own)), where=(own > 0) & (usual > 0))
            np.multiply(cells, levels[:, None], out=cells, where=missing)
        rows = first_columns(Staged(table, self.steps).whole().values, len(self.features))
        return Table(gaps.completed(axes, rows, self.of_features(missing.T).T), table.index, self.features)

    def inverse(self, values: Array) -> Array:
        """Undo every step, for rows × features."""
        for step in reversed(self.steps):
            values = step.inverse(values)
        return values

    def of_features(self, items: Any) -> Any:
        """Give labels, or an array, with an item for each feature, from those for each input."""
        return kept_by(self.steps, items)

    @cached_property
    def features(self) -> Labels:
        """Give the names of the columns that come out."""
        names: Labels = self.of_features(self.inputs)
        return names

    @property
    def inputs(self) -> Labels:
        """The names of the columns that go in."""
        return self.plan.features

    @cached_property
    def unknown_columns(self) -> UnknownColumns:
        """Tell what the steps make of number columns that they were not fitted on."""
        return max((step.unknown_columns for step in self.steps), default=UnknownColumns.IGNORED)

    def unknown_cells(self, missing: Array) -> Array:
        """Mark the prepared cells that these missing ones leave unknown: one gap can spoil a row's total."""
        of_features: Array = self.of_features(missing[:, : len(self.inputs)].T).T
        return of_features | missing.any(axis=1, keepdims=True) if self.unknown_columns else of_features

    def with_means(self, means: Array) -> Self:
        """Supply the features' means, unless the pipeline has learned its own."""
        return self if self.missing.means is not None else replace(self, missing=replace(self.missing, means=means))

    def advising(self, advice: Advice) -> Self:
        """Give the pipeline whose refusal of missing cells gives this advice."""
        return replace(self, missing=replace(self.missing, advice=advice))

    def for_new_rows(self, policy: MissingInNewRows | None, axes: PcaSolution | None) -> Self:
        """The pipeline that drops no row. It predicts gaps as the fit did, or if that did not, along `axes`."""
        missing = self.missing
        match policy or missing.policy:
            case "predict" | "iterative" if axes and not missing.imputer:
                return self.predicting_along(axes)
            case "predict" | "iterative":
                return replace(self, missing=replace(missing, policy="iterative"))
            case "mean":
                return replace(self, missing=replace(missing, policy="mean"))
        advice = Advice(fixes=[PREDICT, MEAN] if axes or missing.imputer else [MEAN])
        return replace(self, missing=replace(missing, policy="error", advice=advice))

    def predicting_along(self, axes: PcaSolution) -> Self:
        """The pipeline in which each gap takes the value that these axes expect from the row's other cells."""
        return replace(self, missing=replace(self.missing, policy="mean"), predictor=axes)

    @cached_property
    def input_keys(self) -> frozenset[str]:
        """The keys under which an object may hold `inputs`: their names, or that of their list."""
        return frozenset([*self.inputs, self.inputs[0].removesuffix("[0]")])

    def matched(self, table: Table, unknown: UnknownColumns, options: NewRows | None = None) -> Table:
        """Give a table's columns in the order of `inputs`, followed by any unknown ones that are to be counted.

        `unknown` is what the ordination makes of those. Without `options`, the rows are to join the fit itself.
        """
        zero_absent = options is not None and self.plan.applied_to(options).absent_is_zero
        aside, fills = self.plan.metadata_columns, self.missing.fills
        table, others = match(table, self.inputs, self.noun, aside=aside, zero_absent=zero_absent, fills=fills)
        if not all(step.keeps_all_columns for step in self.steps):  # Unknown ones never reach the ordination.
            unknown = UnknownColumns.IGNORED
        if others is None or not (unknown := max(unknown, self.unknown_columns)):
            return table
        known = {*self.plan.metadata_columns, self.plan.id_column}
        others = others.select([at for at, name in enumerate(others.columns) if name not in known])
        if not len(others.columns) or (zero_absent and unknown == UnknownColumns.LEFT_OUT):
            return table
        if not zero_absent or unknown == UnknownColumns.REFUSED:
            raise _unknown_columns(others.columns, options, unknown)
        require_complete(others, "Send a count for each new feature.")
        return replace(
            table, values=stacked([table.values, others.values], axis=1), columns=[*self.inputs, *others.columns]
        )


@dataclass(frozen=True)
class DistancePipeline(Pipeline):
    """For a model of distances. Its inputs are the training samples, and nothing is done to a distance."""

    noun = "samples"

    @override
    def matched(self, table: Table, unknown: UnknownColumns, options: NewRows | None = None) -> Table:
        if options and (options.missing not in (None, "error") or options.absent_is_zero):
            raise InvalidOption("missing and absent_features are for features. Send the distance to every sample.")
        return super().matched(table, unknown, options)

    @override
    def transform(self, table: Table) -> Table:
        return table


def _unknown_columns(names: Labels, options: NewRows | None, unknown: UnknownColumns) -> FeatureMismatch:
    fault = f"The columns {listed(names)} are not among the features, and ignoring them would change the answer."
    if options is None:
        return FeatureMismatch(
            f"{fault} Name the columns to analyse in features, or list these in metadata_columns.", column=names[0]
        )
    set_aside = {"metadata_columns": [*options.metadata_columns, *names]}
    if unknown == UnknownColumns.REFUSED:
        cure = "Even zeros in them would move the training samples: list them in metadata_columns, or fit again."
        return FeatureMismatch(f"{fault} {cure}", column=names[0], fixes=[set_aside])
    cure = "Set absent_features=zero if the training samples had none of them, or list them in metadata_columns."
    return FeatureMismatch(f"{fault} {cure}", column=names[0], fixes=[{"absent_features": "zero"}, set_aside])


@dataclass(frozen=True)
class Prepared:
    """Training rows that are ready for analysis."""

    table: Table
    pipeline: Pipeline
    warnings: list[Caution]
    filled: Array | None
    """Marks the cells that were filled, if any were."""


def prepare(table: Table, options: Preparing, *, center: bool = True) -> Prepared:
    """Fit a pipeline to a whole table, and note what the caller should know about it."""
    require_unique_samples(table, options)
    pipeline, prepared = Pipeline.of(table, options, center=center).fit_transform(table, options)
    warnings = [
        *table.read_as.warnings,
        *diagnostics.about_table(table),
        *diagnostics.about_dropped(len(table) - len(prepared)),
    ]
    if not pipeline.missing.converged:
        detail = "The filled cells were still changing when the rounds ran out. Try a smaller n_components."
        warnings.append(Caution(code="not_converged", detail=detail))
    was_filled = pipeline.missing.fills and pipeline.missing.counts.any()
    filled = np.isnan(dense(table.values)) if was_filled else None
    if filled is not None and options.missing == "mean":
        warnings += _about_means(table, filled.sum(axis=1), options)
    return Prepared(prepared, pipeline, warnings, filled)


def _about_means(table: Table, n_missing: Array, options: Preparing) -> Iterator[Caution]:
    if len(drawn_in := np.flatnonzero(lack_much(n_missing, len(table.columns)))):
        fixes, most = training_fixes(n_missing, len(table.columns), options), n_missing.max() / len(table.columns)
        fault = (
            f"These rows lack up to {most:.0%} of their cells, and the means that were filled in draw them to "
            f"the origin: {listed(take(table.index, drawn_in), 6)}. Leave them out."
        )
        yield Caution(code="filled_with_means", detail=str(Advice(fault, fixes)), fixes=list(map(dict, fixes)))
