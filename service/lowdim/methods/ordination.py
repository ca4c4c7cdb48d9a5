"""The verbs that every kind of fitted model has, and the protocol of those that only some have."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np

from lowdim.errors import NotAvailable
from lowdim.matrix import Array
from lowdim.methods.summary import Method
from lowdim.numerics.limits import QDistribution
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.spikes import Spectrum
from lowdim.preprocessing.options import NewRows
from lowdim.preprocessing.step import UnknownColumns
from lowdim.table import Table

LoadingKind = Literal["eigenvectors", "scaled", "correlation", "cos2", "contribution"]


def broken_stick(n_pieces: int) -> Array:
    """Give the expected shares of a stick that is broken at random into so many pieces, the longest first."""
    return np.cumsum(1 / np.arange(n_pieces, 0, -1))[::-1] / n_pieces


class Subspace(Protocol):
    """An ordination whose axes lie among the features, so that a row has a place along them and a residual.

    A *score* is always along a principal axis of `solution`. A *coordinate* is what callers see, which may be whitened
    or turned. T² and Q are computed from scores, and so are right whatever is shown.
    """

    @property
    def solution(self) -> PcaSolution:
        """Give the principal axes."""

    @property
    def q_distribution(self) -> QDistribution | None:
        """Give the distribution of Q among new rows, if the fit kept it."""

    def scores(self, coordinates: Array) -> Array:
        """Undo `coordinates`, for rows × components."""


@dataclass(frozen=True)
class Ordination(ABC):
    """Fitted numbers, without labels for rows or features. Each kind of model is a small subclass."""

    method: ClassVar[Method]
    prefix: ClassVar[str]
    """Of the components' usual names, as in PC1."""
    loading_name: ClassVar[str]
    """What the default `loadings` are called on a plot."""
    arrow_name: ClassVar[str]
    """What the `arrows` are called on a plot."""
    has_orthogonal_axes: ClassVar[bool] = True

    components: list[str]

    @property
    @abstractmethod
    def eigenvalues(self) -> Array:
        """Give those of the kept components."""

    @property
    @abstractmethod
    def spectrum(self) -> Array:
        """Give every computed eigenvalue, the kept ones first."""

    @property
    @abstractmethod
    def total_variance(self) -> float:
        """Give the sum of all eigenvalues, computed or not."""

    @property
    def positive_total(self) -> float:
        """Give the sum of the positive eigenvalues. Where the negative ones are not known, it is that of all."""
        return self.total_variance - float(self.spectrum.clip(max=0).sum())

    @property
    def shares(self) -> Array:
        """Give the components' shares as people are shown them: of `positive_total`, so that they add up to 1."""
        return self.eigenvalues / self.positive_total

    @abstractmethod
    def transform(self, table: Table) -> Array:
        """Give the coordinates of prepared rows, as rows × components."""

    @abstractmethod
    def derive(self, signs: Array, names: list[str]) -> Self:
        """Give the first `len(signs)` components, times those signs, under those names."""

    @abstractmethod
    def variance_columns(self, eigenvalues: Array) -> dict[str, Array]:
        """Give this kind's own columns of the table of explained variance."""

    @abstractmethod
    def loadings(self, kind: LoadingKind | None = None) -> Array:
        """Give features × components."""

    @abstractmethod
    def arrows(self) -> Array:
        """Give the loadings that a biplot draws, as features × components."""

    @abstractmethod
    def feature_columns(self) -> dict[str, Array]:
        """Give each feature's centre, scale and standard deviation."""

    @property
    def unknown_columns(self) -> UnknownColumns:
        """Tell what it makes of number columns that it was not fitted on."""
        return UnknownColumns.IGNORED

    @property
    def axes(self) -> PcaSolution | None:
        """Give the principal axes, if a row's scores are its projection on some."""
        return None

    def admit(self, table: Table, options: NewRows) -> None:  # noqa: B027
        """Refuse prepared rows that `transform` cannot place, where the caller's options are needed for the fix."""

    def coordinates(self, scores: Array) -> Array:
        """Turn the training rows' stored scores into what callers see."""
        return scores

    def score_signs(self, signs: Array) -> Array:
        """Give the signs that the stored scores take when `derive` gives these to the components."""
        return signs

    @cached_property
    def shrinkage(self) -> Array:
        """For each of the `spectrum`, how far out new rows land along its axis, as a share of the training rows'."""
        assert self.axes is not None
        return Spectrum.of(self.axes).shrinkage()

    def subspace(self, purpose: str) -> Subspace:
        """Give the ordination as a subspace, or say that it cannot serve this purpose."""
        raise NotAvailable(f"A PCoA cannot give {purpose}. For that, send the features to /v1/pca.")

    def summary_fields(self) -> dict[str, Any]:
        """Give the fields of a summary that follow from the components."""
        return {
            "n_components": len(self.components),
            "components": self.components,
            "eigenvalues": self.eigenvalues.tolist(),
            "explained_variance_ratio": (self.eigenvalues / self.total_variance).tolist(),
            "total_variance": self.total_variance,
        }

    def explained_variance(self, *, whole: bool = False) -> Table:
        """Give a row for each component, or with `whole` for each computed eigenvalue."""
        values = self.spectrum if whole else self.eigenvalues
        ratios = {"ratio": values / self.total_variance, "cumulative_ratio": values.cumsum() / self.total_variance}
        columns = {"eigenvalue": values, **ratios, **self.variance_columns(values)}
        columns["shrinkage"] = self.shrinkage[: len(values)]
        return Table(np.column_stack(list(columns.values())), self.spectrum_names(len(values)), list(columns))

    def spectrum_names(self, count: int) -> list[str]:
        """Name the first so many of the spectrum: the components, and then those that were not kept."""
        return self.components + self.usual_names(count)[len(self.components) :]

    @classmethod
    def usual_names(cls, n_components: int) -> list[str]:
        """Give PC1, PC2, … or their like."""
        return [f"{cls.prefix}{number}" for number in range(1, n_components + 1)]
