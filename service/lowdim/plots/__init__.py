"""Models to Vega-Lite specs. Field names are ours; users' labels appear only as values and titles."""

from collections.abc import Callable

from lowdim.errors import InvalidOption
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
_POINTS = {"group", "ellipses", "level", "sample", "space"}
OPTIONS = {
    "scatter": {"x", "y", *_POINTS},
    "biplot": {"x", "y", "top", *_POINTS},
    "scree": {"top"},
    "loadings": {"x", "y", "components", "top", "shape"},
    "pairs": {"components", *_POINTS},
    "outliers": {"group", "level", "sample", "n_components"},
}


def draw(kind: str, model: AnyModel, options: PlotQuery) -> Spec:
    """Give the spec of a plot, unless an option would have no effect on it."""
    if unused := sorted(options.model_fields_set - OPTIONS[kind] - {"format"}):
        takes = ", ".join(sorted(OPTIONS[kind]))
        raise InvalidOption(f"The plot {kind} does not take {', '.join(unused)}. It takes {takes}.")
    if options.level and not options.ellipses and kind != "outliers":
        raise InvalidOption("level is that of the ellipses. Set ellipses, or leave it out.", fixes=[{"ellipses": "t"}])
    if options.components and (options.x or options.y):
        raise InvalidOption("Name the components in x and y, or in components, but not in both.")
    return PLOTS[kind](model, options)
