"""Every pair of a few components, or features, as a triangle of scatter plots."""

from lowdim.errors import InvalidOption, NotAvailable
from lowdim.labels import pick
from lowdim.methods.model import Model
from lowdim.plots.frame import padded
from lowdim.plots.points import Colouring, row_tips, space_of
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import Spec, finished, quantity
from lowdim.table import Table

USUAL_COLUMNS, MOST_COLUMNS, SIDE = 4, 8, 180
AXIS = {"tickCount": 4, "titleLimit": SIDE, "titleFontSize": 12}


def pairs(model: Model, options: PlotQuery) -> Spec:
    """Draw the training rows on each pair of a few components or features."""
    table, titles = _chosen(model, options)
    colouring, count = Colouring.of(table, options), len(titles)
    crowded = len(table) > options.sample and not options.says("sample")  # Small panels fill up sooner.
    at, notes = colouring.thinned(table.values, options.sample // (count - 1) if crowded else options.sample)
    fields = [f"c{number}" for number in range(count)]
    datasets = {"rows": colouring.records(table, at, fields)}

    def axis(number: int, *, outer: bool) -> Spec:
        domain = padded(table.values[:, number], 0.15 if options.ellipses else 0.06)
        return quantity(fields[number], titles[number] if outer else None, domain, labels=outer, ticks=outer, **AXIS)

    def panel(across: int, up: int) -> Spec:
        axes = {"x": axis(across, outer=up == count - 1), "y": axis(up, outer=across == 0)}
        layers = [colouring.point_layer(len(at), axes, row_tips(fields, titles), scale=0.4)]
        if outlines := colouring.outlines(table.values[:, [across, up]], options):
            datasets[f"ellipses{across}{up}"] = outlines
            layers.append(colouring.outline_layer(f"ellipses{across}{up}"))
        return {"width": SIDE, "height": SIDE, "layer": layers}

    grid = [{"hconcat": [panel(across, up) for across in range(up)], "spacing": 10} for up in range(1, count)]
    return finished({"vconcat": grid, "spacing": 10}, datasets, notes)


def _chosen(model: Model, options: PlotQuery) -> tuple[Table, list[str]]:
    table, titles = space_of(model, options)
    if len(table.columns) < 2:
        raise NotAvailable("Pairs need two components, and this model has one. Plot its scatter.")
    named = pick(options.components, table.columns, options.space.removesuffix("s"))
    table = table.select(named or range(min(USUAL_COLUMNS, len(table.columns))))
    if not 2 <= len(table.columns) <= MOST_COLUMNS:
        raise InvalidOption(f"Name from 2 to {MOST_COLUMNS} columns in components.")
    return table, [titles[name] for name in table.columns]
