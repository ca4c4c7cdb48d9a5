"""Principal components after a varimax rotation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from typing_extensions import override

from lowdim.errors import NotAvailable
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.methods.ordination import LoadingKind, Ordination, Subspace
from lowdim.methods.pca import Pca, project
from lowdim.numerics import eigen
from lowdim.numerics.limits import QDistribution
from lowdim.numerics.pca_solution import PcaSolution, squared_norms
from lowdim.numerics.varimax import varimax
from lowdim.resources import expect, reserve
from lowdim.table import Table


@dataclass(frozen=True)
class Rotated(Ordination):
    """Rotated components. A row's coordinates are scores / √λ · R, and the loadings are V · √λ · R.

    The coordinates are uncorrelated and have unit variance, but the axes are not at right angles among the features.
    """

    method = "pca"
    prefix = "RC"
    loading_name = arrow_name = "Scaled loading"
    has_orthogonal_axes = False

    principal: Pca
    rotation: Array
    """R: principal components × rotated ones. It is orthogonal, and holds their order and signs too."""

    @property
    def solution(self) -> PcaSolution:
        """Give the principal axes."""
        return self.principal.solution

    @property
    def q_distribution(self) -> QDistribution | None:
        """Give the distribution of Q among new rows, which no rotation changes."""
        return self.principal.q_distribution

    @cached_property
    @override
    def eigenvalues(self) -> Array:
        """Give the variance that each component explains: the sum of its squared loadings."""
        variances: Array = self.principal.eigenvalues @ np.square(self.rotation)
        return variances

    @property
    @override
    def spectrum(self) -> Array:
        return np.concatenate([self.eigenvalues, self.principal.spectrum[len(self.components) :]])

    @property
    @override
    def total_variance(self) -> float:
        return self.principal.total_variance

    @property
    @override
    def axes(self) -> PcaSolution:
        return self.solution

    @cached_property
    @override
    def shrinkage(self) -> Array:
        of_kept, of_others = np.split(self.principal.shrinkage, [len(self.components)])
        return np.concatenate([of_kept @ np.square(self.rotation), of_others])

    @override
    def transform(self, table: Table) -> Array:
        return self.coordinates(project(self.solution, table))

    @override
    def coordinates(self, scores: Array) -> Array:
        expect(cells=scores.size, flops=2 * scores.size * len(self.rotation))
        coordinates: Array = scores @ (self.rotation / np.sqrt(self.principal.eigenvalues)[:, None])
        return coordinates

    def scores(self, coordinates: Array) -> Array:
        """Undo `coordinates`, for rows × components."""
        scores: Array = coordinates @ self.rotation.T * np.sqrt(self.principal.eigenvalues)
        return scores

    @override
    def derive(self, signs: Array, names: list[str]) -> Self:
        if len(signs) < len(self.components):
            raise NotAvailable(
                "Rotated components cannot be cut, since each depends on how many there are. "
                "To cut the principal components, add rotation=varimax, which rotates those left, or rotation=none.",
                fixes=[{"rotation": "varimax"}, {"rotation": "none"}] if len(signs) > 1 else [{"rotation": "none"}],
            )
        return replace(self, components=names, rotation=self.rotation * signs)

    @override
    def score_signs(self, signs: Array) -> Array:
        return np.ones_like(signs)

    @override
    def spectrum_names(self, count: int) -> list[str]:
        return self.components + Pca.usual_names(count)[len(self.components) :]

    @override
    def variance_columns(self, eigenvalues: Array) -> dict[str, Array]:
        return {"std_dev": np.sqrt(eigenvalues)}

    @override
    def loadings(self, kind: LoadingKind | None = None) -> Array:
        if kind == "eigenvectors":
            raise NotAvailable(
                "Rotated components are no eigenvectors. Ask for kind=scaled, or ask the model that was rotated.",
                fixes=[{"kind": "scaled"}],
            )
        expect(flops=2 * self.solution.vectors.size * len(self.rotation))
        values: Array
        if kind in ("correlation", "cos2"):
            values = (self.principal.loadings("correlation") @ self.rotation).clip(-1, 1)
        else:
            values = self.principal.loadings("scaled") @ self.rotation
        if kind == "contribution":
            values = values / np.sqrt(self.eigenvalues)
        return np.square(values) if kind in ("cos2", "contribution") else values

    @override
    def arrows(self) -> Array:
        return self.loadings()

    @override
    def feature_columns(self) -> dict[str, Array]:
        return self.principal.feature_columns()

    @override
    def subspace(self, purpose: str) -> Subspace:
        return self


def rotated(model: Model) -> Model:
    """Give a PCA's components after varimax, by falling variance, each with its largest loading positive."""
    pca = model.ordination
    if not isinstance(pca, Pca):
        raise NotAvailable("A PCoA has no loadings to rotate. For varimax, send the features to /v1/pca.")
    if not pca.solution.scaling.centred:
        raise NotAvailable("Varimax shares out variance, which center=false does not analyse. Fit it with center=true.")
    reserve(6 * pca.solution.vectors.nbytes, "Rotate fewer components")
    expect(cells=20 * pca.solution.vectors.size)
    loadings = pca.loadings("scaled")
    # Kaiser's normalisation would blow up the rounding errors of a feature that no component bears on.
    rotation = varimax(loadings[squared_norms(pca.loadings("correlation")) > 1e-16])
    rotation = rotation[:, np.argsort(-pca.eigenvalues @ np.square(rotation), kind="stable")]
    principal = replace(pca, components=Pca.usual_names(len(rotation)))
    ordination = Rotated(Rotated.usual_names(len(rotation)), principal, rotation * eigen.signs(loadings @ rotation))
    return model.seen_by(ordination).described(options=model.summary.options | {"rotation": "varimax"})


def unrotated(model: Model) -> Model:
    """Undo `rotated`. Any other model stays as it is."""
    if not isinstance(model.ordination, Rotated):
        return model
    options = {name: value for name, value in model.summary.options.items() if name != "rotation"}
    return model.seen_by(model.ordination.principal).described(options=options)
