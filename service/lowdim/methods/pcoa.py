"""PCoA of distances, or of features under a metric."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import field_validator, model_validator
from typing_extensions import override

from lowdim.errors import NotAvailable
from lowdim.labels import Labels
from lowdim.matrix import Array, Matrix
from lowdim.methods import distances
from lowdim.methods.distances import Measuring, Reference
from lowdim.methods.options import Fitting
from lowdim.methods.ordination import LoadingKind, Ordination
from lowdim.methods.pca import project
from lowdim.methods.summary import NegativeEigenvalues
from lowdim.numerics.distances import METRICS, Metric, twins
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.pcoa import Correction, PcoaSolution
from lowdim.numerics.rows import Rows
from lowdim.numerics.scaling import Scaling
from lowdim.numerics.spikes import Spectrum
from lowdim.options import option
from lowdim.preprocessing.step import UnknownColumns
from lowdim.resources import expect, reserve
from lowdim.table import Table

SPECTRUM_UP_TO = 1000


class PcoaOptions(Measuring, Fitting):
    """The options of a PCoA."""

    correction: Correction = option("none", "Add a constant to the distances so that no eigenvalue is negative.")
    spectrum: bool | None = option(None, "Also compute every eigenvalue. By default, up to 1,000 samples.")

    @field_validator("n_components", mode="before")
    @classmethod
    def _not_parallel(cls, value: object) -> object:
        if value == "parallel":
            raise ValueError("parallel is for a PCA. For a PCoA, give a count or all, or min_variance in its place")
        return value

    @model_validator(mode="after")
    def _check_pcoa(self) -> Self:
        if self.min_variance and self.spectrum is False:
            raise ValueError("min_variance needs the spectrum, so leave out spectrum=false")
        return self

    def wants_spectrum(self, n_samples: int) -> bool:
        """Tell whether every eigenvalue is to be computed."""
        if self.spectrum is None:
            return n_samples <= SPECTRUM_UP_TO or self.selection.n_components is None
        return self.spectrum


@dataclass(frozen=True)
class Pcoa(Ordination):
    """What all kinds of PCoA share. Their eigenvalues are those of −½·J·D²·J."""

    method = "pcoa"
    prefix = "PCo"
    loading_name = arrow_name = "Correlation"

    samples: Labels
    has_spectrum: bool

    @property
    @abstractmethod
    def correction_constant(self) -> float:
        """Give what was added to the distances, or 0."""

    @override
    def arrows(self) -> Array:
        return self.loadings()

    @override
    def variance_columns(self, eigenvalues: Array) -> dict[str, Array]:
        return {"ratio_of_positive": eigenvalues / (self.positive_total if self.has_spectrum else np.nan)}

    @override
    def summary_fields(self) -> dict[str, Any]:
        negatives = NegativeEigenvalues(count=int((self.spectrum < 0).sum()), smallest=min(0.0, self.spectrum.min()))
        return super().summary_fields() | {
            "correction_constant": self.correction_constant,
            "negative_eigenvalues": negatives if self.has_spectrum else None,
        }


@dataclass(frozen=True)
class DistancePcoa(Pcoa):
    """A PCoA of given distances. New samples are placed by Gower's formula, from their distances to its samples."""

    solution: PcoaSolution

    @property
    @override
    def eigenvalues(self) -> Array:
        return self.solution.eigenvalues

    @property
    @override
    def spectrum(self) -> Array:
        return self.solution.spectrum if self.has_spectrum else self.eigenvalues

    @property
    @override
    def total_variance(self) -> float:
        return self.solution.trace

    @property
    @override
    def correction_constant(self) -> float:
        return self.solution.constant

    @cached_property
    @override
    def shrinkage(self) -> Array:
        positive, n_samples = self.spectrum[self.spectrum > 0], len(self.samples)
        rest = max(0.0, self.positive_total - float(positive.sum()))
        shrinkage = Spectrum(positive, n_samples, n_samples - 1, rest).shrinkage()
        return np.pad(shrinkage, (0, len(self.spectrum) - len(positive)), constant_values=np.nan)

    @override
    def transform(self, table: Table) -> Array:
        expect(cells=10 * table.values.size, flops=2 * table.values.size * len(self.components))
        distances.require_distances(table)
        return self.solution.project(table.values)

    @override
    def derive(self, signs: Array, names: list[str]) -> Self:
        return replace(self, components=names, solution=self.solution.derive(signs))

    @override
    def loadings(self, kind: LoadingKind | None = None) -> Array:
        raise NotAvailable("A PCoA of distances has no features, so no loadings. Fit it from features, with a metric.")

    @override
    def feature_columns(self) -> dict[str, Array]:
        raise NotAvailable("A PCoA of distances has no features. Fit it from features, with a metric.")


@dataclass(frozen=True)
class MetricPcoa(DistancePcoa):
    """A PCoA of features under a metric. It keeps the training rows, to measure new ones against."""

    metric: Metric
    scaling: Scaling
    training: Matrix
    """Samples × features, scaled. They are sparse if they came so."""
    correlations: Array
    """Features × components."""

    @property
    @override
    def unknown_columns(self) -> UnknownColumns:
        return UnknownColumns.COUNTED if METRICS[self.metric].zeros_are_neutral else UnknownColumns.REFUSED

    @override
    def transform(self, table: Table) -> Array:
        n_features = self.training.shape[1]
        further = (0, len(table.columns) - n_features)
        seen = distances.divided(table, np.pad(self.scaling.scale, further, constant_values=1))
        reserve(3 * 8 * len(table) * len(self.samples), "Send fewer rows")
        between = self._measured(seen)
        if METRICS[self.metric].is_mean:  # The unknown columns must not change the training distances' unit.
            between *= len(table.columns) / n_features
        placed = self.solution.project(between)
        if METRICS[self.metric].is_abrupt or self.correction_constant:  # Rounding alone could move a training row far.
            at, samples = twins(seen.values, self._reference.rows, np.pad(self._tolerances, further))
            placed[at] = self.solution.coordinates[samples]
        return placed

    @cached_property
    def _tolerances(self) -> Array:
        """What may pass for rounding in each scaled feature: next to none of its spread, and never a whole count."""
        of_spread = np.where(self.scaling.std > 0, 1e-4 * self.scaling.std, np.inf)
        tolerances: Array = np.minimum(of_spread, 0.5) / self.scaling.scale
        return tolerances

    def _measured(self, table: Table) -> Array:
        return distances.measured(table, self.metric, others=self._reference)

    @cached_property
    def _reference(self) -> Reference:
        return Reference(Rows(self.training), self.samples)

    @override
    def derive(self, signs: Array, names: list[str]) -> Self:
        return replace(super().derive(signs, names), correlations=self.correlations[:, : len(signs)] * signs)

    @override
    def loadings(self, kind: LoadingKind | None = None) -> Array:
        return _as_loadings(self.correlations, kind)

    @override
    def feature_columns(self) -> dict[str, Array]:
        return _feature_columns(self.scaling)


@dataclass(frozen=True)
class EuclideanPcoa(Pcoa):
    """A PCoA of features under the Euclidean metric. It is a PCA, with eigenvalues that are n − 1 times as large."""

    solution: PcaSolution

    @property
    @override
    def eigenvalues(self) -> Array:
        return self.solution.eigenvalues * (len(self.samples) - 1)

    @property
    @override
    def spectrum(self) -> Array:
        return self.solution.spectrum * (len(self.samples) - 1) if self.has_spectrum else self.eigenvalues

    @property
    @override
    def total_variance(self) -> float:
        return self.solution.scaling.total_variance * (len(self.samples) - 1)

    @property
    @override
    def correction_constant(self) -> float:
        return 0

    @property
    @override
    def unknown_columns(self) -> UnknownColumns:
        return UnknownColumns.COUNTED

    @property
    @override
    def axes(self) -> PcaSolution:
        return self.solution

    @override
    def transform(self, table: Table) -> Array:
        return project(self.solution, table)

    @override
    def derive(self, signs: Array, names: list[str]) -> Self:
        return replace(self, components=names, solution=self.solution.derive(signs))

    @override
    def loadings(self, kind: LoadingKind | None = None) -> Array:
        return _as_loadings(self.solution.correlations(), kind)

    @override
    def feature_columns(self) -> dict[str, Array]:
        return _feature_columns(self.solution.scaling)


def _as_loadings(correlations: Array, kind: LoadingKind | None) -> Array:
    if kind not in (None, "correlation", "cos2"):
        raise NotAvailable(
            f"A PCoA has no loadings of the kind {kind}. Ask for kind=correlation or kind=cos2.",
            fixes=[{"kind": "correlation"}],
        )
    return np.square(correlations) if kind == "cos2" else correlations


def _feature_columns(scaling: Scaling) -> dict[str, Array]:
    return {"center": np.zeros_like(scaling.mean), "scale": scaling.scale, "std_dev": scaling.std}
