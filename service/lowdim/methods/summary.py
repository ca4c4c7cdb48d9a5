"""What a caller is told about a model. It stays small however wide the data is."""

import secrets
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from lowdim.errors import Caution, shorten
from lowdim.labels import Labels
from lowdim.options import Name, Options
from lowdim.table import Table

Method = Literal["pca", "pcoa"]

MOST_LABELS = 50
# Release 1.0.0 cannot update a model that lists an option which it lacks, so these are listed only where they are set.
LATER_OPTIONS = {"samples", "exclude_features", "repeated_features", "similarity", "triangle", "distance_column"}
LATER_OPTIONS |= {
    "total",
    "window",
    "derivative",
    "top_features",
    "layer",
    "seed",
    "pivot",
    "absent_features",
    "strict",
}


class Record(BaseModel):
    """A frozen part of a reply."""

    model_config = ConfigDict(frozen=True)


class Input(Record):
    """How the table was read."""

    format: str
    id_column: str | None = Field(None, description="Null if no column held the row labels.")
    features: list[str] = Field(description=f"The first {MOST_LABELS}.")
    metadata_columns: list[str] = Field(description=f"The first {MOST_LABELS}.")
    feature_metadata_columns: list[str] = Field([], description="What describes the features.")
    samples_in: Literal["rows", "columns"] = "rows"
    annotation_columns: list[str] = Field([], description="With the samples in columns, the first that are no samples.")
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    hidden_rows: int | None = Field(None, description="Of a sheet's rows, how many are hidden. They are read too.")
    feature_type: str | None = Field(
        None, description="Of a 10x file's several types of feature, the one that was read."
    )

    @classmethod
    def of(cls, table: Table, *, has_features: bool = True) -> "Input":
        """Describe a table as it was read. A table of distances has no features."""
        labels = {
            "features": table.columns if has_features else [],
            "metadata_columns": list(table.metadata),
            "feature_metadata_columns": list(table.feature_metadata),
            "annotation_columns": table.read_as.annotation_columns,
        }
        return cls.model_validate(vars(table.read_as) | {name: first_labels(some) for name, some in labels.items()})


class NegativeEigenvalues(Record):
    """How many eigenvalues of a PCoA are below zero, and the lowest."""

    count: int
    smallest: float


class Summary(Record):
    """A model's identity, its sizes and eigenvalues, and how it was made."""

    id: str | None = Field(description="Null with `store=false`.")
    method: Method
    name: Name | None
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
    """Give the fields of a summary that make a model a new one."""
    model_id = f"{method}_{secrets.token_hex(10)}" if store else None
    return {"id": model_id, "method": method, "name": name, "created_at": datetime.now(UTC), "parent": parent}


def first_labels(labels: Labels) -> list[str]:
    """Give as many labels, and as much of each, as a summary holds."""
    return [shorten(label, 200) for label in labels[:MOST_LABELS]]


def as_applied(options: Options, **settled: Any) -> dict[str, Any]:
    """Give the options for a summary, with the values that the fit `settled` on."""
    unused = LATER_OPTIONS - options.model_dump(include=LATER_OPTIONS, exclude_defaults=True).keys()
    values = options.model_dump(exclude={"name", "alias", "move_alias", "expires_in", *unused}) | settled
    return without_row_labels(
        {name: first_labels(value) if isinstance(value, tuple) else value for name, value in values.items()}
    )


def without_row_labels(options: dict[str, Any]) -> dict[str, Any]:
    """The samples chosen or left out are rows too, so a model that keeps nothing about rows does not name them."""
    if options.get("keep_rows", True):
        return options
    return options | {name: [] for name in ("exclude", "samples") if name in options}


def offered_routes(summary: dict[str, Any]) -> list[str]:
    """Name what a model can give, from its summary as JSON, so that none of the model has to be loaded."""
    options, is_pca, has_features = summary["options"], summary["method"] == "pca", summary["n_features"] is not None
    offered = {
        "transform": True,
        "inverse-transform": is_pca and set(options["preprocess"].split(",")) <= {"none", "log1p"},
        "explained-variance": True,
        "coordinates": options.get("keep_rows", True),
        "loadings": has_features,
        "features": has_features,
        "outliers": is_pca,
        "associations": options.get("keep_rows", True) and summary["input"]["metadata_columns"],
        "update": options.get("updatable"),
        "export": True,
    }
    return [name for name, is_offered in offered.items() if is_offered]
