"""Rows as points: which columns they stand in, how they are coloured, and which are shown of very many."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lowdim.analysis.groups import MOST_CODES, group_ellipse, groups_of
from lowdim.errors import NotAvailable
from lowdim.labels import take
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.numerics.ellipses import outline
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import BLUE, COLOURS, MUTED, SHAPES, Spec, axis_titles, layer, records, shown, tip
from lowdim.table import Table, sample_rows

MOST_GROUPS = len(COLOURS) * len(SHAPES)


def space_of(model: Model, options: PlotQuery) -> tuple[Table, dict[str, str]]:
    """Give the training rows in components or in features, and each column's title."""
    if options.space == "components":
        return model.coordinates, axis_titles(model.ordination)
    solution, rows = model.ordination.subspace("its rows as features").solution, model.training_rows()
    if solution.residual:
        raise NotAvailable("space=features needs a PCA that keeps every component. Fit it with n_components=all.")
    names, steps = model.pipeline.features, "".join(f" ({step.name})" for step in model.pipeline.steps)
    titles = {name: shown(name) + steps for name in names}
    return Table(solution.restore(rows.scores), rows.labels, names, rows.metadata), titles


@dataclass(frozen=True)
class Colouring:
    """How rows are coloured: all alike, by a number, or by group."""

    title: str | None = None
    values: Array | None = None
    """A number a row, or its place among `names`."""
    names: list[str] = field(default_factory=list)
    muted: int = 0
    """How many of the last names are leftovers, and no groups."""

    @classmethod
    def of(cls, table: Table, options: PlotQuery) -> "Colouring":
        """Colour by the column that `group` names, if any."""
        if options.group is None:
            return cls()
        column = None if options.group.startswith("factor(") else table.column(options.group)
        if isinstance(column, np.ndarray) and not options.ellipses:
            distinct = np.unique(column[~np.isnan(column)])
            if len(distinct) > MOST_CODES or (distinct != distinct.round()).any():
                return cls(options.group, column)
        names, codes = groups_of(table, options.group)
        leftovers = []
        if len(names) > MOST_GROUPS:
            kept = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[: MOST_GROUPS - 1])
            places = np.full(len(names) + 1, len(kept))
            places[kept], places[-1] = np.arange(len(kept)), -1
            leftovers, names, codes = [f"({len(names) - len(kept):,} others)"], take(names, kept), places[codes]
        if (codes < 0).any():
            leftovers.append("(missing)")
        names = [shown(name, 200) for name in names] + leftovers
        return cls(options.group, codes % len(names), names, len(leftovers))

    def records(self, table: Table, at: Array, fields: Sequence[str], **more: Any) -> list[Spec]:
        """Give the dataset `rows`: the rows at these positions, with their columns under these field names."""
        if self.values is not None:
            more["group"] = take(self.names, self.values[at]) if self.names else self.values[at]
        labels = [shown(label, 200) for label in take(table.index, at)]
        return records(**dict(zip(fields, table.values[at].T, strict=True)), label=labels, **more)

    def point_layer(self, count: int, axes: Spec, tooltip: list[Spec], scale: float = 1) -> Spec:
        """Give the layer that draws `count` rows. The more there are, the smaller and fainter they are."""
        mark: Spec = {"type": "point", "filled": True, "clip": True, "invalid": None}
        mark |= {
            "size": scale * float(np.clip(700 / np.sqrt(count), 10, 70)),
            "opacity": 0.85 if count < 1000 else 0.55,
        }
        group = [] if self.title is None else [tip("group", self.title, number=not self.names)]
        return layer("rows", mark, **axes, **self.encoding(), tooltip=tooltip + group)

    def encoding(self) -> Spec:
        """Give the colour channel, and for groups the shape channel too."""
        if self.title is None:
            return {"color": {"value": BLUE}}
        channel = {"field": "group", "title": shown(self.title)}
        if not self.names:
            unknown = {"test": "datum.group === null", "value": MUTED}
            return {"color": channel | {"type": "quantitative", "scale": {"scheme": "viridis"}, "condition": unknown}}
        groups, legend = (
            range(len(self.names) - self.muted),
            {"columns": 2 if len(self.names) > 22 else 1, "symbolOpacity": 1},
        )
        colours = [COLOURS[at % len(COLOURS)] for at in groups] + [MUTED] * self.muted
        shapes = [SHAPES[at % len(SHAPES)] for at in groups] + SHAPES[: self.muted]
        return {
            name: channel | {"type": "nominal", "scale": {"domain": self.names, "range": values}, "legend": legend}
            for name, values in (("color", colours), ("shape", shapes))
        }

    def outlines(self, points: Array, options: PlotQuery) -> list[Spec]:
        """Give the dataset of the ellipses that are asked for, computed from all the rows."""
        if options.ellipses is None:
            return []
        found = []
        for code, name in enumerate(self.names[: len(self.names) - self.muted] if self.names else [""]):
            members = points[self.values == code] if self.names else points
            path = outline(group_ellipse(members, options.ellipses, options.level or 0.95))
            if np.isfinite(path).all():
                found += records(x=path[:, 0], y=path[:, 1], step=range(len(path)), group=[name] * len(path))
        return found

    def outline_layer(self, dataset: str) -> Spec:
        """Give the layer that draws a dataset of ellipses."""
        mark = {"type": "line", "strokeWidth": 1.3, "clip": True}
        return layer(dataset, mark, color=self.encoding()["color"], order={"field": "step", "type": "quantitative"})

    def thinned(self, values: Array, size: int) -> tuple[Array, list[str]]:
        """Give the positions of at most `size` rows, with the extremes and some of each group, and a note of it."""
        if (count := len(values)) <= size:
            return np.arange(count), []
        reach = np.square((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)).sum(axis=1)
        wanted = [values.argmin(axis=0), values.argmax(axis=0), np.argpartition(-reach, size // 100)[: size // 100]]
        wanted += [np.flatnonzero(self.values == code)[:3] for code in range(len(self.names))]
        wanted.append(np.random.default_rng(0).permutation(sample_rows(count, size)))
        kept = np.array(list(dict.fromkeys(np.concatenate(wanted).tolist()))[:size])
        return kept[::-1], [f"{size:,} of {count:,} rows are shown, the extremes among them."]


def row_tips(fields: Sequence[str], titles: Sequence[str]) -> list[Spec]:
    """Give a row's tooltip."""
    return [tip("label", "Label", number=False), *map(tip, fields, titles)]
