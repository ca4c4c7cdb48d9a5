"""Models to Vega-Lite specs. Field names are ours; users' labels appear only as values and titles."""

from collections.abc import Callable

from lowdim.models.model import AnyModel
from lowdim.models.queries import PlotQuery
from lowdim.plots import loadings, ordination, outliers, pairs, scree
from lowdim.plots.style import Spec

PLOTS: dict[str, Callable[[AnyModel, PlotQuery], Spec]] = {
    "scatter": ordination.scatter,
    "biplot": ordination.biplot,
    "scree": scree.scree,
    "loadings": loadings.loadings,
    "pairs": pairs.pairs,
    "outliers": outliers.outliers,
}
