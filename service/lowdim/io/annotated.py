"""A matrix with labels and metadata along both sides, as sparse formats hold it. Nothing in it has a role to guess."""

from dataclasses import dataclass, field, replace
from typing import Literal

from lowdim.labels import Labels, as_labels, numbered
from lowdim.matrix import Either
from lowdim.table import Column


@dataclass(frozen=True)
class Side:
    """The labels of the rows or of the columns, and what describes them."""

    labels: Labels
    metadata: dict[str, Column] = field(default_factory=dict)
    are_10x_features: bool = False
    """Whether they are as Cell Ranger lists them: symbols that may repeat, each with a `feature_type`."""


@dataclass(frozen=True)
class Annotated:
    """The matrix lies as its format presents it. It is an array of floats, or a checked CSR or CSC matrix of them."""

    matrix: Either
    rows: Side
    columns: Side
    samples_in: Literal["rows", "columns"] | None = "rows"
    """None where the format leaves it open."""
    may_be_turned: bool = False
    """Where it is open: whether there are signs that the samples are the columns."""

    @classmethod
    def of(cls, matrix: Either, index: Labels | None = None, columns: Labels | None = None) -> "Annotated":
        """Give a matrix with its samples in rows, and no metadata."""
        n_rows, n_columns = matrix.shape
        samples = as_labels(index) if index else numbered(n_rows)
        return cls(matrix, Side(samples), Side(as_labels(columns) if columns else numbered(n_columns)))

    def turned(self) -> "Annotated":
        """Swap the rows and the columns. Nothing is copied."""
        return replace(self, matrix=self.matrix.T, rows=self.columns, columns=self.rows)
