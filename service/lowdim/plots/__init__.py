"""Models as Vega-Lite specs and as pictures. Field names are ours; users' labels appear only as values and titles."""

from collections.abc import Callable
from dataclasses import dataclass

from lowdim.errors import InvalidOption, NotFound, listed
from lowdim.io.dataset import Dataset
from lowdim.io.writers import dumps
from lowdim.methods.model import Model
from lowdim.plots import associations, circle, loadings, ordination, outliers, pairs, placing, scree
from lowdim.plots.query import PictureFormat, PlacingOptions, PlotQuery
from lowdim.plots.render import render
from lowdim.plots.style import Figure
from lowdim.resources import expect, leave_event_loop, reserve
from lowdim.table import Table


@dataclass(frozen=True)
class Plot:
    """A kind of plot: the function that draws it, and the options that bear on it."""

    figure: Callable[..., Figure]
    """Takes a model and the options, and then what `place` gave, if rows were sent."""
    own_options: set[str]
    place: Callable[[Model, Dataset, PlacingOptions], Table] | None = None
    """Measures new rows, for a kind that shows rows."""

    @property
    def options(self) -> set[str]:
        """Give all the options that it takes."""
        return self.own_options | {"format", "title", "notes", "width", "height", "colors"}


_POINTS = {"group", "symbol", "level", "sample"}
_ONE_PANEL = {"labels", "x_range", "y_range"}
_SPACE = {"ellipses", "space", "correct_shrinkage", *_POINTS}
_ORDINATION = {"x", "y", "arrows", *_SPACE, *_ONE_PANEL}
_FEATURES = {"x", "y", "top", "feature_labels"}
PLOTS = {
    "scatter": Plot(ordination.scatter, _ORDINATION, placing.positions),
    "biplot": Plot(ordination.biplot, _ORDINATION | _FEATURES, placing.positions),
    "scree": Plot(scree.scree, {"top"}),
    "loadings": Plot(loadings.loadings, {"components", "shape", "style", *_FEATURES}),
    "pairs": Plot(pairs.pairs, {"components", *_SPACE}, placing.positions),
    "outliers": Plot(outliers.outliers, {"n_components", *_POINTS, *_ONE_PANEL}, outliers.judged),
    "circle": Plot(circle.circle, _FEATURES),
    "associations": Plot(associations.associations, {"components", "metadata_columns", "top"}),
}


def plot_named(kind: str) -> Plot:
    """Give a kind of plot, or say which there are."""
    if kind not in PLOTS:
        raise NotFound(f"There is no such plot. The kinds are {listed(list(PLOTS))}.")
    return PLOTS[kind]


def draw(model: Model, kind: str, query: PlotQuery, format: PictureFormat) -> bytes:
    """Give a plot as the bytes of a spec or a picture."""
    plot = _begin(model, kind, query, format)
    return _written(plot.figure(model, query), query, format)


def draw_with_rows(model: Model, kind: str, rows: Dataset, options: PlacingOptions, format: PictureFormat) -> bytes:
    """Give the same plot, with new rows placed on it."""
    plot = _begin(model, kind, options, format)
    if plot.place is None:
        others = ", ".join(name for name, other in PLOTS.items() if other.place)
        raise InvalidOption(f"The plot {kind} shows no rows. Ask for it without any, or place them on one of {others}.")
    model.training_rows()
    if "correct_shrinkage" in plot.options:
        options = placing.with_shrinkage_settled(model, options)
    return _written(plot.figure(model, options, plot.place(model, rows, options)), options, format)


def _begin(model: Model, kind: str, query: PlotQuery, format: PictureFormat) -> Plot:
    """Refuse options that would have no effect, and declare the work."""
    plot = plot_named(kind)
    if unused := sorted(query.asked - plot.options):
        takes = ", ".join(sorted(plot.options))
        raise InvalidOption(f"The plot {kind} does not take {', '.join(unused)}. It takes {takes}.")
    if query.level and "ellipses" in plot.options and not query.ellipses:
        raise InvalidOption("level is that of the ellipses. Set ellipses, or leave it out.", fixes=[{"ellipses": "t"}])
    if query.components and (query.x or query.y):
        raise InvalidOption("Name the components in x and y, or in components, but not in both.")
    if format != "json":
        leave_event_loop()
    if format == "png":
        reserve(32 * (query.width or query.height or 0) * (query.height or query.width or 0), "Ask for a smaller size")
    expect(objects=50 * (len(model.rows.labels) if model.rows else 0) + 10 * len(model.pipeline.features))
    return plot


def _written(figure: Figure, query: PlotQuery, format: PictureFormat) -> bytes:
    spec = dumps(figure.spec(query))
    return spec if format == "json" else render(spec, format)
