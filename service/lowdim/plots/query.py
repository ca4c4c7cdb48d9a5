"""The options of plots."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, field_validator

from lowdim.analysis.groups import Plane
from lowdim.numerics.ellipses import EllipseKind
from lowdim.options import Count, Level, Name, Names, between_commas, option
from lowdim.plots.colours import Palette
from lowdim.preprocessing.options import NewRows
from lowdim.table import Table, as_text

PictureFormat = Literal["json", "svg", "png", "pdf"]
Range = Annotated[tuple[float, ...], BeforeValidator(between_commas)]


class PlotQuery(Plane):
    """What to draw, and how. Each kind of plot takes some of these."""

    format: PictureFormat | None = option(None, "A Vega-Lite spec by default, or a picture.")
    group: str | None = option(None, "The metadata column to colour by: categories or numbers.")
    symbol: str | None = option(None, "The metadata column that gives the points their shapes.")
    labels: bool | str | None = option(
        None, "Name the points: `true`, `false`, or a metadata column. By default, up to 30 that have names."
    )
    arrows: Names = option((), "Number columns of the metadata to draw as arrows, as vegan's `envfit` does.")
    ellipses: EllipseKind | None = option(None, "Draw an ellipse of this kind around each group.")
    level: Level | None = option(None, "Of the ellipses (0.95), or of the outlier limits (0.99).")
    top: int | None = option(None, "The most arrows or bars for each axis, or rows of `associations`.", ge=1, le=100)
    feature_labels: str | None = option(None, "A column of `feature_metadata` to name the features by.")
    shape: str | None = option(None, "Draw loadings as an image of rows x columns.", pattern=r"^[0-9]{1,4}x[0-9]{1,4}$")
    style: Literal["bars", "line"] | None = option(None, "Of `loadings`. By default a line for wavelengths, else bars.")
    components: Names = option((), "What `pairs`, `loadings` and `associations` draw.")
    metadata_columns: Names = option((), "The rows of `associations`, as on its table. By default all but identifiers.")
    sample: int = option(5000, "Past this many rows, thin them and keep the extremes.", ge=1, le=50_000)
    n_components: Count | None = option(None, "For `outliers`: judge by only the first so many components.")
    space: Literal["components", "features"] = option("components", "`features` draws the original columns.")
    x_range: Range = option((), "Zoom in on this part of the axis across: `LOW,HIGH`.")
    y_range: Range = option((), "Zoom in on this part of the axis up: `LOW,HIGH`.")
    colors: Names = option((), "CSS colours, `GROUP:colour` pairs, or a scheme such as `dark2` or `viridis`.")
    title: Name | None = option(None, "A title above the plot.")
    notes: bool = option(True, "`false` leaves out the lines that explain the plot, for a caption of your own.")
    width: int | None = option(None, "Of the area within the axes, in pixels. Panels share it.", ge=120, le=2000)
    height: int | None = option(None, "Of the area within the axes, in pixels. Panels share it.", ge=120, le=2000)

    @field_validator("labels", mode="before")
    @classmethod
    def _read_switch(cls, value: Any) -> Any:
        return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value

    @field_validator("x_range", "y_range")
    @classmethod
    def _check_range(cls, ends: tuple[float, ...]) -> tuple[float, ...]:
        if ends and not (len(ends) == 2 and 1e-150 < ends[1] - ends[0] < 1e150):
            raise ValueError("it should be two numbers, the lower one first")
        return ends

    @property
    def palette(self) -> Palette:
        """Give what `colors` asks for."""
        return Palette.of(self.colors)

    def relabelled(self, by_feature: Table) -> Table:
        """Give a table of features under the labels that `feature_labels` names. One that has none keeps its own."""
        if self.feature_labels is None:
            return by_feature
        labels = as_text(by_feature.column(self.feature_labels, "feature_labels"))
        counts = Counter(labels)
        pairs = zip(labels, by_feature.index, strict=True)
        index = [f"{label} ({own})" if label and counts[label] > 1 else label or own for label, own in pairs]
        return replace(by_feature, index=index)

    @property
    def asked(self) -> set[str]:
        """Name the options of drawing that the caller gave."""
        return self.model_fields_set & PlotQuery.model_fields.keys()


class PlacingOptions(PlotQuery, NewRows):
    """What to draw, and how to read the new rows that are placed on it."""

    metadata_columns: Names = option((), "Number columns of the new rows to set aside.")
    correct_shrinkage: bool | None = option(None, "As on `transform`. By default, where new rows shrink notably.")

    @property
    def asked(self) -> set[str]:
        """Here `metadata_columns` is an option of reading."""
        return (super().asked - {"metadata_columns"}) | (self.model_fields_set & {"correct_shrinkage"})
