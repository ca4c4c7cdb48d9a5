"""What a caller is told about a model. It stays small however wide the data is."""

import secrets
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from lowdim.errors import shorten
from lowdim.options import Options
from lowdim.table import Labels

Method = Literal["pca", "pcoa"]

MOST_LABELS = 50


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)


class Caution(Record):
    """A right answer that may not be the one meant."""

    code: Literal[
        "constant_features",
        "dropped_rows",
        "dominant_feature",
        "label_like_feature",
        "uneven_totals",
        "looks_like_distances",
        "not_converged",
        "negative_eigenvalues",
    ]
    detail: str


class Input(Record):
    """How the table was read."""

    format: str
    id_column: str | None = Field(None, description="Null if no column held the row labels.")
    features: list[str] = Field(description=f"The first {MOST_LABELS}.")
    metadata_columns: list[str] = Field(description=f"The first {MOST_LABELS}.")
    samples_in: Literal["rows", "columns"] = "rows"
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None


class NegativeEigenvalues(Record):
    count: int
    smallest: float


class Summary(Record):
    id: str | None = Field(description="Null with `store=false`.")
    method: Method
    name: str | None
    created_at: datetime
    parent: str | None = Field(description="The model that this one was derived or updated from.")
    n_samples: int
    n_features: int | None = Field(description="Null for a PCoA of distances.")
    n_components: int
    components: list[str]
    eigenvalues: list[float]
    explained_variance_ratio: list[float]
    total_variance: float = Field(description="The sum of all eigenvalues.")
    correction_constant: float | None = Field(None, description="PCoA only.")
    negative_eigenvalues: NegativeEigenvalues | None = Field(None, description="PCoA with the spectrum only.")
    options: dict[str, Any] = Field(description="As applied.")
    input: Input
    warnings: list[Caution]


def identity(method: Method, name: str | None, *, parent: str | None = None, store: bool = True) -> dict[str, Any]:
    """The fields that make a model a new one."""
    model_id = f"{method}_{secrets.token_hex(10)}" if store else None
    return {"id": model_id, "method": method, "name": name, "created_at": datetime.now(UTC), "parent": parent}


def first(labels: Labels) -> list[str]:
    return [shorten(label, 200) for label in labels[:MOST_LABELS]]


def as_applied(options: Options, **settled: Any) -> dict[str, Any]:
    values = options.model_dump(exclude={"name", "alias", "move_alias"}) | settled
    return {name: first(value) if isinstance(value, tuple) else value for name, value in values.items()}
