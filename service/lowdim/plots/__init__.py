"""Models as Vega-Lite specs and as pictures. Field names are ours; users' labels appear only as values and titles."""

from collections.abc import Callable
from dataclasses import dataclass

from lowdim.errors import InvalidOption, NotFound, listed
from lowdim.io.writers import dumps
from lowdim.methods.model import Model
from lowdim.plots import loadings, ordination, outliers, pairs, scree
from lowdim.plots.query import PictureFormat, PlotQuery
from lowdim.plots.render import render
from lowdim.plots.style import Spec
from lowdim.resources import expect, leave_event_loop


@dataclass(frozen=True)
class Plot:
    """A kind of plot: the function that makes its spec, and the options that bear on it."""

    spec: Callable[[Model, PlotQuery], Spec]
    options: set[str]


_POINTS = {"group", "ellipses", "level", "sample", "space"}
PLOTS = {
    "scatter": Plot(ordination.scatter, {"x", "y", *_POINTS}),
    "biplot": Plot(ordination.biplot, {"x", "y", "top", "feature_labels", *_POINTS}),
    "scree": Plot(scree.scree, {"top"}),
    "loadings": Plot(loadings.loadings, {"x", "y", "components", "top", "shape", "feature_labels"}),
    "pairs": Plot(pairs.pairs, {"components", *_POINTS}),
    "outliers": Plot(outliers.outliers, {"group", "level", "sample", "n_components"}),
}


def plot_named(kind: str) -> Plot:
    """Give a kind of plot, or say which there are."""
    if kind not in PLOTS:
        raise NotFound(f"There is no such plot. The kinds are {listed(list(PLOTS))}.")
    return PLOTS[kind]


def draw(model: Model, kind: str, query: PlotQuery, format: PictureFormat) -> bytes:
    """Give a plot as the bytes of a spec or a picture, unless an option would have no effect on it."""
    plot = plot_named(kind)
    if unused := sorted(query.model_fields_set - plot.options - {"format"}):
        takes = ", ".join(sorted(plot.options))
        raise InvalidOption(f"The plot {kind} does not take {', '.join(unused)}. It takes {takes}.")
    if query.level and "ellipses" in plot.options and not query.ellipses:
        raise InvalidOption("level is that of the ellipses. Set ellipses, or leave it out.", fixes=[{"ellipses": "t"}])
    if query.components and (query.x or query.y):
        raise InvalidOption("Name the components in x and y, or in components, but not in both.")
    if format != "json":
        leave_event_loop()
    expect(objects=50 * (len(model.rows.labels) if model.rows else 0) + 10 * len(model.pipeline.features))
    spec = dumps(plot.spec(model, query))
    return spec if format == "json" else render(spec, format)
