"""Rows as points: which columns they stand in, how they look, and which are shown of very many."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdim.analysis.groups import group_ellipse
from lowdim.errors import NotAvailable, listed
from lowdim.labels import take
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.numerics.ellipses import outline
from lowdim.plots.legends import Legend
from lowdim.plots.names import distinct
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import Spec, about_shares, axis_titles, layer, quantity, records, tip
from lowdim.table import Table, sample_rows

FEWEST_FOR_ELLIPSE = 4
_ELLIPSES = {"t": "regions of a multivariate t", "normal": "regions of a normal", "mean": "confidence regions of means"}


@dataclass(frozen=True)
class Space:
    """The training rows, in components or in features."""

    table: Table
    model: Model
    in_features: bool

    @classmethod
    def of(cls, model: Model, options: PlotQuery) -> "Space":
        """Give the one that `space` asks for."""
        if options.space == "components":
            return cls(model.coordinates, model, in_features=False)
        solution, rows = model.ordination.subspace("its rows as features").solution, model.training_rows()
        if solution.residual:
            raise NotAvailable("space=features needs a PCA that keeps every component. Fit it with n_components=all.")
        table = Table(solution.restore(rows.scores), rows.labels, model.pipeline.features, rows.metadata)
        return cls(table, model, in_features=True)

    def titles(self, columns: Sequence[str], length: int = 50) -> list[str]:
        """Give the titles of some columns' axes."""
        if not self.in_features:
            return axis_titles(self.model.ordination, columns)
        steps = "".join(f" ({step.name})" for step in self.model.pipeline.steps)
        return [name + steps for name in distinct(columns, length)]

    @property
    def notes(self) -> list[str]:
        """Explain the titles."""
        return [] if self.in_features else about_shares(self.model.ordination)


@dataclass(frozen=True)
class Points:
    """How rows look: their colours, shapes and ellipses."""

    options: PlotQuery
    colour: Legend | None = None
    shape: Legend | None = None

    @classmethod
    def of(cls, table: Table, options: PlotQuery) -> "Points":
        """Read the columns that `group` and `symbol` name."""
        return cls(options, Legend.of_colours(table, options), Legend.of_shapes(table, options))

    @property
    def _legends(self) -> dict[str, Legend]:
        return {field: legend for field, legend in (("group", self.colour), ("symbol", self.shape)) if legend}

    def records(self, table: Table, at: Array, fields: Sequence[str], **more: Any) -> list[Spec]:
        """Give the dataset `rows`: the rows at these positions, with their columns under these field names."""
        more |= {field: legend.column(at) for field, legend in self._legends.items()}
        return records(**dict(zip(fields, table.values[at].T, strict=True)), label=take(table.index, at), **more)

    def layer(self, count: int, axes: Spec, tooltip: list[Spec], scale: float = 1) -> Spec:
        """Give the layer that draws `count` rows. The more there are, the smaller and fainter they are."""
        size, opacity = scale * float(np.clip(700 / np.sqrt(count), 10, 70)), 0.85 if count < 1000 else 0.55
        mark = {"type": "point", "filled": True, "clip": True, "invalid": None, "size": size, "opacity": opacity}
        tips = [tip(field, legend.title, number=not legend.names) for field, legend in self._legends.items()]
        return layer("rows", mark, **axes, color=self._colours(), **self._shapes(), tooltip=tooltip + tips)

    def _colours(self) -> Spec:
        palette = self.options.palette
        return self.colour.colours(palette) if self.colour else {"value": palette.for_groups(["points"])[0]}

    def _shapes(self) -> Spec:
        """Without a `symbol` of their own, unordered groups differ in shape too, for print in grey."""
        colour, shape = self.colour, self.shape
        if shape and not (colour and colour.title == shape.title and colour.names):
            channel = shape.shapes("symbol")
            return {"shape": channel | {"legend": channel["legend"] | {"symbolFillColor": "#777777"}}}
        if colour and colour.names and (shape or not colour.is_ordered):
            return {"shape": colour.shapes("group")}
        return {}

    def ellipses(self, points: Array) -> tuple[list[Spec], list[str]]:
        """Give the dataset of the ellipses that are asked for, computed from all the rows, and notes on them."""
        kind, level = self.options.ellipses, self.options.level or 0.95
        if kind is None:
            return [], []
        members = {"the rows": points}
        if legend := self.colour:
            members = {name: points[legend.values == at] for at, name in enumerate(legend.names[: len(legend.groups)])}
        found, too_few, flat = [], [], []
        for name, rows in members.items():
            shape = group_ellipse(rows, kind, level)
            if len(rows) < FEWEST_FOR_ELLIPSE:
                too_few.append(name)
            elif not shape[4] > 1e-7 * shape[3]:
                flat.append(name)
            else:
                path = outline(shape)
                found += records(x=path[:, 0], y=path[:, 1], step=range(len(path)), group=[name] * len(path))
        notes = [f"Ellipses are {100 * level:g}% {_ELLIPSES[kind]}."] if found else []
        for names, why in ((too_few, f"fewer than {FEWEST_FOR_ELLIPSE} rows"), (flat, "all rows on one line")):
            if names:
                notes.append(f"No ellipse for {listed([name.strip() for name in names], 6)}: {why}.")
        return found, notes

    def ellipse_layer(self, dataset: str) -> Spec:
        """Give the layer that draws a dataset of ellipses."""
        mark = {"type": "line", "strokeWidth": 1.3, "clip": True}
        return layer(dataset, mark, color=self._colours(), order=quantity("step"))

    def thinned(self, values: Array, size: int, noun: str = "rows") -> tuple[Array, list[str]]:
        """Give the positions of at most `size` rows, with the extremes and some of each group, and a note of it."""
        if (count := len(values)) <= size:
            return np.arange(count), []
        reach = np.square((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)).sum(axis=1)
        wanted = [values.argmin(axis=0), values.argmax(axis=0), np.argpartition(-reach, size // 100)[: size // 100]]
        for legend in self._legends.values():
            wanted += [np.flatnonzero(legend.values == code)[:3] for code in range(len(legend.names))]
        wanted.append(np.random.default_rng(0).permutation(sample_rows(count, size)))
        kept = np.array(list(dict.fromkeys(np.concatenate(wanted).tolist()))[:size])
        return kept[::-1], [f"{size:,} of {count:,} {noun} are shown, the extremes among them."]


def row_tips(fields: Sequence[str], titles: Sequence[str]) -> list[Spec]:
    """Give a row's tooltip."""
    return [tip("label", "Row label", number=False), *map(tip, fields, titles)]
