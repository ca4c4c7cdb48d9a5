"""What a fitted model is. These classes and their field names are also the stored format."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from lowdim.errors import NotAvailable
from lowdim.models.features import Features
from lowdim.models.summary import Summary
from lowdim.numerics.distances import Metric
from lowdim.numerics.gaps import Gaps
from lowdim.numerics.limits import QDistribution, QSpread
from lowdim.numerics.moments import ScatterRoot
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.pcoa import PcoaSolution
from lowdim.numerics.scaling import Scaling
from lowdim.table import Array, Column, Labels, Table


@dataclass(frozen=True)
class Pca:
    components: list[str]
    features: Features
    axes: PcaSolution
    whiten: bool
    q_spread: QSpread

    @property
    def scaling(self) -> Scaling:
        return self.axes.scaling

    @property
    def eigenvalues(self) -> Array:
        return self.axes.eigenvalues

    @property
    def spectrum(self) -> Array:
        return self.axes.spectrum

    @property
    def total(self) -> float:
        return self.scaling.total

    def coordinates(self, scores: Array) -> Array:
        return scores / np.sqrt(self.eigenvalues) if self.whiten else scores

    def scores(self, coordinates: Array) -> Array:
        return coordinates * np.sqrt(self.eigenvalues) if self.whiten else coordinates


@dataclass(frozen=True)
class Pcoa:
    components: list[str]
    samples: Labels
    features: Features
    """For a PCoA of distances, its names are the samples."""
    metric: Metric | None
    placer: PcoaSolution | PcaSolution
    """Euclidean PCoA of features is a PCA, and places new samples as one."""
    has_spectrum: bool
    scaling: Scaling | None = None
    training: Array | None = None
    """The prepared rows that new ones are measured against."""
    arrows: Array | None = None
    """Each feature's correlation with each axis."""

    @property
    def _unit(self) -> int:
        return len(self.samples) - 1 if isinstance(self.placer, PcaSolution) else 1

    @property
    def eigenvalues(self) -> Array:
        return self.placer.eigenvalues * self._unit

    @property
    def spectrum(self) -> Array:
        return self.placer.spectrum * self._unit if self.has_spectrum else self.eigenvalues

    @property
    def total(self) -> float:
        return self.placer.scaling.total * self._unit if isinstance(self.placer, PcaSolution) else self.placer.trace

    @property
    def positive_total(self) -> float:
        """NaN without the spectrum."""
        if not self.has_spectrum:
            return np.nan
        return self.total if isinstance(self.placer, PcaSolution) else float(self.spectrum.clip(0).sum())


Fit = Pca | Pcoa


@dataclass(frozen=True)
class Rows:
    """What is kept about single training rows."""

    labels: Labels
    scores: Array
    metadata: dict[str, Column]
    q: Array | None = None


@dataclass(frozen=True)
class UpdateState:
    """What `update` needs."""

    factor: ScatterRoot
    rows_seen: int
    dropped: int


class AnyModel(Protocol):
    """A model in memory, or one whose parts are unpacked when they are first used."""

    @property
    def summary(self) -> Summary: ...
    @property
    def fit(self) -> Fit: ...
    @property
    def rows(self) -> Rows | None: ...
    @property
    def growth(self) -> UpdateState | None: ...
    @property
    def limits(self) -> QDistribution | None: ...
    @property
    def gaps(self) -> Gaps | None: ...


@dataclass(frozen=True)
class Model:
    summary: Summary
    fit: Fit
    rows: Rows | None = None
    growth: UpdateState | None = None
    limits: QDistribution | None = None
    gaps: Gaps | None = None

    def described(self, **fields: Any) -> "Model":
        return replace(self, summary=self.summary.model_copy(update=fields))


def component_names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]


def variance_fields(fit: Fit) -> dict[str, Any]:
    """The part of a summary that follows from the components."""
    return {
        "n_components": len(fit.components),
        "components": fit.components,
        "eigenvalues": fit.eigenvalues.tolist(),
        "explained_variance_ratio": (fit.eigenvalues / fit.total).tolist(),
        "total_variance": fit.total,
    }


def pca_of(model: AnyModel, what: str) -> Pca:
    if not isinstance(model.fit, Pca):
        raise NotAvailable(f"A PCoA cannot give {what}. For that, send the features to /v1/pca.")
    return model.fit


def rows_of(model: AnyModel) -> Rows:
    if model.rows is None:
        raise NotAvailable(
            "This model keeps nothing about its training rows. Post them to its transform or outliers, "
            "or fit again with keep_rows=true, and without updatable or source."
        )
    return model.rows


def coordinates_of(model: AnyModel) -> Table:
    fit, rows = model.fit, rows_of(model)
    values = fit.coordinates(rows.scores) if isinstance(fit, Pca) else rows.scores
    return Table(values, rows.labels, fit.components, rows.metadata)
