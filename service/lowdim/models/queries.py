"""The options of what is asked of a stored model, and of the routes that store nothing."""

from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import BeforeValidator, Field, model_validator

from lowdim.io.options import Reading, Sampling
from lowdim.models.options import Measuring, Preparing, Storing
from lowdim.numerics.distances import Metric
from lowdim.numerics.ellipses import EllipseKind
from lowdim.options import (
    Count,
    Name,
    Names,
    Options,
    TableFormat,
    option,
)

LoadingKind = Literal["eigenvectors", "scaled", "correlation", "cos2", "contribution"]
PlotKind = Literal["scatter", "biplot", "scree", "loadings", "pairs", "outliers"]
Level = Annotated[float, Field(gt=0, lt=1)]


class Encoding(Options):
    format: TableFormat | None = option(None, "The reply's encoding. By default `Accept` decides, else `json`.")


class Paging(Encoding):
    offset: int = option(0, "Rows to skip.", ge=0, le=2**53)
    limit: int | None = option(None, "The most rows to give. `X-Total-Count` is the table's length.", ge=0, le=2**53)
    sample: Count | None = option(None, "Thin the table to this many rows, the same ones each time.")


class Choosing(Options):
    components: Names = option((), "Components to give, such as `PC3,PC7`. By default, all.")


class VarianceQuery(Choosing, Paging):
    all: bool = option(False, "List every computed eigenvalue, not only the kept ones.")


class CoordinatesQuery(Choosing, Paging):
    metadata_columns: Names = option((), "Metadata columns to append, or `all`.")


class LoadingsQuery(Choosing, Paging):
    kind: LoadingKind | None = option(None, "By default `eigenvectors`; for a PCoA, `correlation`.")
    top: Count | None = option(None, "Keep the features that are among any chosen component's largest so many.")


class QualityQuery(Choosing, Paging):
    kind: Literal["cos2", "contribution"] = option("cos2", "How well a row is shown, or its share of a component.")


class Monitoring(Options):
    level: Level = option(0.99, "The share of ordinary rows that each limit admits.")
    explain: Literal["t2", "q"] | None = option(None, "Give each feature's share of this statistic instead.")
    n_components: Count | None = option(None, "Judge by only the first so many components.")

    @model_validator(mode="after")
    def _check_monitoring(self) -> Self:
        if self.explain and self.says("level"):
            raise ValueError("explain gives no limits, so leave out level")
        return self


class OutliersQuery(Monitoring, Paging):
    pass


class Plane(Options):
    x: str | None = option(None, "The component across. By default the first.")
    y: str | None = option(None, "The component up. By default the second.")


class EllipsesQuery(Plane, Paging):
    group: str | None = option(None, "The metadata column that names the groups. Without it, one ellipse for all.")
    kind: EllipseKind = option("t", "`t` and `normal` are ggplot2's; `mean` is Hotelling's, around the mean.")
    level: Level = option(0.95, "The share that an ellipse covers.")


class ClustersQuery(Choosing, Paging):
    eps: float = option(..., "The greatest distance between neighbours.", gt=0)
    min_samples: Count = option(5, "The neighbours, itself included, that make a row a core point.")


class PlotQuery(Plane):
    format: Literal["json", "svg", "png"] | None = option(None, "A Vega-Lite spec by default, or a picture.")
    group: str | None = option(None, "The metadata column to colour by: categories or numbers.")
    ellipses: EllipseKind | None = option(None, "Draw an ellipse of this kind around each group.")
    level: Level | None = option(None, "Of the ellipses (0.95), or of the outlier limits (0.99).")
    top: int | None = option(None, "Arrows (5) or bars (15) for each axis.", ge=1, le=100)
    shape: str | None = option(None, "Draw loadings as an image of rows x columns.", pattern=r"^[0-9]{1,4}x[0-9]{1,4}$")
    components: Names = option((), "What `pairs` and `loadings` draw.")
    sample: int = option(5000, "Past this many rows, thin them and keep the extremes.", ge=1, le=50_000)
    n_components: Count | None = option(None, "For `outliers`: judge by only the first so many components.")
    space: Literal["components", "features"] = option("components", "`features` draws the original columns.")


class InferOptions(Options):
    missing: Literal["error", "mean", "iterative"] | None = option(None, "By default, as the model was fitted.")


class NewRows(InferOptions, Encoding, Reading):
    absent_features: Literal["error", "zero"] = option("error", "`zero` reads a feature that either side lacks as 0.")


class TransformOptions(Choosing, NewRows):
    source: Name | None = option(None, "In place of `data`: files under a named root.")
    sink: Name | None = option(None, "With `source`: a new folder under a named root, for Parquet files.")

    @model_validator(mode="after")
    def _check_sink(self) -> Self:
        if self.sink and self.format not in (None, "parquet"):
            raise ValueError("a sink is written as Parquet, so leave out format")
        return self


class NewOutliersOptions(Monitoring, NewRows):
    pass


class InverseOptions(Encoding, Reading):
    pass


def _from_json(value: Any) -> Any:
    return orjson.loads(value) if isinstance(value, str) else value


class DeriveOptions(Storing):
    n_components: Count | None = option(None, "Keep only the first so many components.")
    flip: Names = option((), "Components whose sign to reverse.")
    names: Annotated[dict[str, Annotated[str, Field(min_length=1, max_length=100)]], BeforeValidator(_from_json)] = (
        option({}, "Old component names to new ones, as a JSON object.")
    )


class UpdateOptions(Storing, Sampling):
    source: Name | None = option(None, "In place of `data`: files under a named root.")


class _FillingOnly(Preparing):
    """For routes that keep no components."""

    n_components: Count | None = option(None, "The components by which `missing=iterative` fills cells.")

    @model_validator(mode="after")
    def _check_filling(self) -> Self:
        if self.n_components and self.missing != "iterative":
            raise ValueError("here n_components is only for missing=iterative")
        return self


class DistancesOptions(Encoding, _FillingOnly):
    metric: Metric = option("euclidean", "As SciPy defines it.")


class CovarianceOptions(Encoding, _FillingOnly):
    pass


class PermanovaOptions(_FillingOnly, Measuring):
    group: str = option(
        ..., "A metadata column of categories, with no gaps. `factor(name)` makes any numbers categories."
    )
    permutations: int = option(999, "How many random regroupings to try.", ge=1, le=1_000_000)
    seed: int = option(0, "Seeds the regroupings.", ge=0, le=2**53)
