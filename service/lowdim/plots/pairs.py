"""Every pair of a few components, or features, as a triangle of scatter plots."""

from lowdim.errors import InvalidOption, NotAvailable
from lowdim.models.model import AnyModel
from lowdim.models.queries import PlotQuery
from lowdim.plots.frame import padded
from lowdim.plots.points import Colouring, point_mark, space_of
from lowdim.plots.style import Spec, finished, layer, quantity, records, shown, tip
from lowdim.table import pick, take

USUAL_COLUMNS, MOST_COLUMNS, SIDE = 4, 8, 180


def pairs(model: AnyModel, options: PlotQuery) -> Spec:
    table, known_titles = space_of(model, options)
    usual = range(min(USUAL_COLUMNS, len(table.columns)))
    if len(usual) < 2:
        raise NotAvailable("Pairs need two components, and this model has one. Plot its scatter.")
    table = table.select(pick(options.components, table.columns, options.space.removesuffix("s")) or usual)
    if not 2 <= (count := len(table.columns)) <= MOST_COLUMNS:
        raise InvalidOption(f"Name from 2 to {MOST_COLUMNS} columns in components.")
    colouring, titles = Colouring.of(table, options), [known_titles[name] for name in table.columns]
    crowded = len(table) > options.sample and not options.says("sample")  # Small panels fill up sooner.
    at, notes = colouring.thinned(table.values, options.sample // (count - 1) if crowded else options.sample)
    columns = {f"c{number}": table.values[at, number] for number in range(count)}
    datasets = {
        "rows": records(**columns, label=[shown(label, 200) for label in take(table.index, at)], **colouring.cells(at))
    }

    def axis(number: int, *, outer: bool) -> Spec:
        domain, title = (
            padded(table.values[:, number], 0.15 if options.ellipses else 0.06),
            titles[number] if outer else None,
        )
        return quantity(
            f"c{number}", title, domain, labels=outer, ticks=outer, tickCount=4, titleLimit=SIDE, titleFontSize=12
        )

    def panel(across: int, up: int) -> Spec:
        tooltip = [tip("label", "Row", number=False), tip(f"c{across}", titles[across]), tip(f"c{up}", titles[up])]
        axes = {"x": axis(across, outer=up == count - 1), "y": axis(up, outer=across == 0)}
        layers = [
            layer("rows", point_mark(len(at), 0.4), **axes, **colouring.encoding(), tooltip=tooltip + colouring.tips())
        ]
        if outlines := colouring.outlines(table.values[:, [across, up]], options):
            datasets[f"ellipses{across}{up}"] = outlines
            layers.append(colouring.outline_layer(f"ellipses{across}{up}"))
        return {"width": SIDE, "height": SIDE, "layer": layers}

    grid = [{"hconcat": [panel(across, up) for across in range(up)], "spacing": 10} for up in range(1, count)]
    return finished({"vconcat": grid, "spacing": 10}, datasets, notes)
