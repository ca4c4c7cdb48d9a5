"""The options of plots."""

from collections import Counter
from dataclasses import replace
from typing import Literal

from lowdim.analysis.groups import Plane
from lowdim.numerics.ellipses import EllipseKind
from lowdim.options import Count, Level, Names, option
from lowdim.table import Table, as_text

PictureFormat = Literal["json", "svg", "png"]


class PlotQuery(Plane):
    """What to draw, and how. Each kind of plot takes some of these."""

    format: PictureFormat | None = option(None, "A Vega-Lite spec by default, or a picture.")
    group: str | None = option(None, "The metadata column to colour by: categories or numbers.")
    ellipses: EllipseKind | None = option(None, "Draw an ellipse of this kind around each group.")
    level: Level | None = option(None, "Of the ellipses (0.95), or of the outlier limits (0.99).")
    top: int | None = option(None, "Arrows (5) or bars (15) for each axis.", ge=1, le=100)
    feature_labels: str | None = option(None, "A column of `feature_metadata` to name the features by.")
    shape: str | None = option(None, "Draw loadings as an image of rows x columns.", pattern=r"^[0-9]{1,4}x[0-9]{1,4}$")
    components: Names = option((), "What `pairs` and `loadings` draw.")
    sample: int = option(5000, "Past this many rows, thin them and keep the extremes.", ge=1, le=50_000)
    n_components: Count | None = option(None, "For `outliers`: judge by only the first so many components.")
    space: Literal["components", "features"] = option("components", "`features` draws the original columns.")

    def relabelled(self, by_feature: Table) -> Table:
        """Give a table of features under the labels that `feature_labels` names. One that has none keeps its own."""
        if self.feature_labels is None:
            return by_feature
        labels = as_text(by_feature.column(self.feature_labels, "feature_labels"))
        counts = Counter(labels)
        pairs = zip(labels, by_feature.index, strict=True)
        index = [f"{label} ({own})" if label and counts[label] > 1 else label or own for label, own in pairs]
        return replace(by_feature, index=index)
