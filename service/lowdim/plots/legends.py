"""Metadata columns as the colours and the shapes of points."""

from dataclasses import dataclass, field

import numpy as np

from lowdim.analysis.associations import holds_categories
from lowdim.analysis.groups import MOST_CODES, categories, declared_factor, groups_of
from lowdim.errors import InvalidOption, quoted
from lowdim.labels import take
from lowdim.matrix import Array
from lowdim.plots.colours import MUTED, ORDERED, USUAL, Palette, along
from lowdim.plots.names import distinct, shown
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import Spec
from lowdim.table import Table

LONGEST, LONGEST_COLUMN = 32, 24
_STAR = "M0,-1.2L.3,-.4L1.14,-.37L.48,.15L.7,.97L0,.5L-.7,.97L-.48,.15L-1.14,-.37L-.3,-.4Z"
_SALTIRE = "M0,-.45L.55,-1L1,-.55L.45,0L1,.55L.55,1L0,.45L-.55,1L-1,.55L-.45,0L-1,-.55L-.55,-1Z"
_BAR, _POST = "M-1.1,-.4H1.1V.4H-1.1Z", "M-.4,-1.1V1.1H.4V-1.1Z"
_UP, _DOWN = "M0,-1.3L1.2,.8H-1.2Z", "M0,1.3L1.2,-.8H-1.2Z"  # Vega's own look smaller than its circles.
# The diamond is kept for new rows.
SHAPES = ["circle", _UP, "square", "cross", _DOWN, _STAR, _SALTIRE]
SHAPES += ["triangle-left", "triangle-right", _BAR, _POST]


@dataclass(frozen=True)
class Legend:
    """A metadata column as a plot shows it: groups, or numbers on a ramp."""

    title: str
    values: Array
    """Each row's place among `groups` and `leftovers`, or if there are none, its number."""
    groups: list[str] = field(default_factory=list)
    leftovers: list[str] = field(default_factory=list)
    is_ordered: bool = False

    @classmethod
    def of_colours(cls, table: Table, options: PlotQuery) -> "Legend | None":
        """Read the column that `group` names, if any. A few numbers that recur are groups, and keep their order."""
        if (name := options.group) is None:
            return None
        column = None if declared_factor(table, name) else table.column(name)
        if not isinstance(column, np.ndarray):
            return cls._of_groups(name, *groups_of(table, name))
        numbers = column[np.isfinite(column)]
        count, is_measured = len(np.unique(numbers)), not holds_categories(name, column)
        if not options.ellipses and (count > len(USUAL) or (is_measured and count > min(MOST_CODES, len(numbers) / 2))):
            return cls(name, column)
        groups = groups_of(table, name) if options.ellipses else categories(column)
        return cls._of_groups(name, *groups, is_ordered=is_measured and count > 2)

    @classmethod
    def of_shapes(cls, table: Table, options: PlotQuery) -> "Legend | None":
        """Read the column that `symbol` names, if any."""
        if (name := options.symbol) is None:
            return None
        bare = declared_factor(table, name) or name
        legend = cls._of_groups(name, *categories(table.column(bare, "symbol")))
        if len(legend.names) > len(SHAPES):
            raise InvalidOption(
                f"symbol has {len(SHAPES)} shapes, and {quoted(name)} has more values than that. "
                "Name another column, or show this one by group or labels.",
                column=bare,
            )
        return legend

    @classmethod
    def _of_groups(cls, title: str, names: list[str], codes: Array, *, is_ordered: bool = False) -> "Legend":
        """Keep the largest groups, if there are more than colours."""
        leftovers = []
        if len(names) > len(USUAL):
            kept = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[: len(USUAL) - 1])
            places = np.full(len(names) + 1, len(kept))
            places[kept], places[-1] = np.arange(len(kept)), -1
            leftovers, names, codes = [f"({len(names) - len(kept):,} others)"], take(names, kept), places[codes]
        if (codes < 0).any():
            leftovers.append("(no value)" if "(missing)" in names else "(missing)")
        return cls(title, codes % (len(names) + len(leftovers)), names, leftovers, is_ordered)

    @property
    def names(self) -> list[str]:
        """Give the entries as they are drawn."""
        return distinct(self.groups + self.leftovers, LONGEST)

    def column(self, at: Array) -> Array | list[str]:
        """Give what the rows at these positions hold in a dataset."""
        column: Array | list[str] = take(names, self.values[at]) if (names := self.names) else self.values[at]
        return column

    def colours(self, palette: Palette) -> Spec:
        """Give the channel of colour, for the field `group`."""
        if self.names:
            usual = along(ORDERED, len(self.groups)) if self.is_ordered else USUAL
            return self._channel("group", palette.for_groups(self.groups, usual) + [MUTED] * len(self.leftovers))
        scale = {"range": palette.for_numbers(), "interpolate": "lab"}
        channel = {"field": "group", "type": "quantitative", "title": shown(self.title, LONGEST), "scale": scale}
        return channel | {"condition": {"test": "datum.group === null", "value": MUTED}}

    def shapes(self, field: str) -> Spec:
        """Give the channel of shape. Where it only repeats the colours, the shapes may recur."""
        return self._channel(field, [SHAPES[at % len(SHAPES)] for at in range(len(self.names))])

    def _channel(self, field: str, values: list[str]) -> Spec:
        legend = {"columns": 2 if len(values) > LONGEST_COLUMN else 1, "symbolOpacity": 1, "symbolSize": 80}
        channel = {"field": field, "type": "nominal", "title": shown(self.title, LONGEST), "legend": legend}
        return channel | {"scale": {"domain": self.names, "range": values}}
