"""Labels beside points and arrows, placed so that they do not collide."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lowdim.labels import are_names, take
from lowdim.matrix import Array
from lowdim.plots.frame import Frame
from lowdim.plots.names import distinct, width_of
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import LABEL_SIZE, Spec, layer, quantity
from lowdim.resources import expect
from lowdim.table import Table, as_text

LONGEST, FEW_ROWS, MOST_LABELS = 26, 30, 400
_ANGLES = np.radians([0, 30, -30, 60, -60, 90, -90, 120, -120, 150, -150, 180])
_GAPS = np.repeat([6, 15, 26, 40, 58], len(_ANGLES))
_TURNS = np.resize(np.exp(1j * _ANGLES), len(_GAPS))
_COSTS = _GAPS + 2 * abs(np.angle(_TURNS))
# In pixels of distance: what it costs to cover a mark, and to lead a line through another label.
COVERING, CROSSING = 14, 40


def row_labels(table: Table, at: Array, options: PlotQuery) -> dict[int, str]:
    """Give the labels that the option `labels` asks for, by the position of each row among `at` that has one."""
    if isinstance(options.labels, str):
        texts = as_text(take(table.column(options.labels, "labels"), at))
    elif options.labels or (options.labels is None and len(table) <= FEW_ROWS and are_names(table.index)):
        texts = take(table.index, at)
    else:
        return {}
    return {row: text for row, text in zip(at.tolist(), texts, strict=True) if text}


def margins_for(texts: Sequence[str]) -> tuple[float, float]:
    """Give the margins across and up that leave room for labels, as shares of the points' ranges."""
    if not texts:
        return 0.05, 0.05
    widest = LABEL_SIZE * max(width_of(text[:LONGEST]) for text in texts[:MOST_LABELS])
    return float(np.clip(widest / 400, 0.08, 0.25)), 0.08


@dataclass
class Labeller:
    """Places labels in a frame. The earlier ones get the better places."""

    frame: Frame
    marks: Array
    """The pixels that a label had better not cover."""
    records: list[Spec] = field(default_factory=list)
    """The dataset `labels`."""
    n_wanted: int = 0
    _boxes: list[tuple[complex, complex]] = field(default_factory=list)
    """Each label's centre and half size."""

    @classmethod
    def among(cls, frame: Frame, *points: Array) -> "Labeller":
        """Begin with the points that are drawn."""
        return cls(frame, frame.pixels(np.vstack(points)))

    def add_rows(self, points: Array, names: dict[int, str], role: str = "row") -> None:
        """Label those of the points that have a name, by position."""
        self.add(points[list(names)], list(names.values()), role)

    def add(self, points: Array, texts: Sequence[str], role: str = "row", origin: Array | None = None) -> None:
        """Label points: if they have an `origin`, on the side away from it. Those farthest out are tried first."""
        anchors = self.frame.pixels(points)
        visible = np.flatnonzero(self.frame.holds(anchors))
        self.n_wanted += len(visible)
        if not len(visible):
            return
        middle = anchors[visible].mean() if origin is None else self.frame.pixels(origin[None])[0]
        chosen = visible[np.argsort(-abs(anchors[visible] - middle), kind="stable")[:MOST_LABELS]]
        expect(objects=300 * len(chosen), cells=len(chosen) * len(_GAPS) * (len(self.marks) + 10 * len(chosen)))
        for at, text in zip(chosen, distinct(take(list(texts), chosen), LONGEST), strict=True):
            direction = 1 if origin is None else np.exp(1j * np.angle(anchors[at] - middle))
            if place := self._place(anchors[at], direction, text, 1 if role == "row" else 1.1):
                self.records.append(place | {"text": text, "role": role})

    def _place(self, anchor: complex, direction: complex, text: str, weight: float) -> Spec | None:
        """Take the cheapest free place around an anchor, on a leader if it is far."""
        half, turns = complex(weight * LABEL_SIZE * width_of(text) / 2 + 1, LABEL_SIZE / 2 + 0.5), _TURNS * direction
        edges = anchor + _GAPS * turns
        spots = edges + (2 * turns.real).clip(-1, 1) * half.real + 1j * (2 * turns.imag).clip(-1, 1) * half.imag
        centres, halves = np.array(self._boxes, complex).reshape(-1, 2).T
        is_free = self.frame.holds(spots, half) & ~_touch(spots, centres, half + halves).any(axis=1)
        if not is_free.any():
            return None
        near = self.marks[abs(self.marks - anchor) < _GAPS[-1] + 2 * abs(half)]
        costs = _COSTS + COVERING * np.sqrt(_touch(spots, near, np.array(half + 3 + 3j)).sum(axis=1))
        leaders = np.linspace(anchor, edges, 8)
        costs += CROSSING * _touch(leaders[1:], centres, halves).any(axis=(0, 2))
        best = int(np.where(is_free, costs, np.inf).argmin())
        self._boxes.append((spots[best], half))
        place = dict(zip("xy", self.frame.point(spots[best]), strict=True))
        if _GAPS[best] == _GAPS[0]:
            return place
        self.marks = np.append(self.marks, leaders[2:, best])
        ends = *self.frame.point(anchor), *self.frame.point(edges[best])
        return place | dict(zip(("x0", "y0", "x1", "y1"), ends, strict=True))

    @property
    def notes(self) -> list[str]:
        """Say how many labels found no place."""
        lost = self.n_wanted - len(self.records)
        return [f"There is no room for {lost:,} of {self.n_wanted:,} labels."] if lost else []


def _touch(spots: Array, others: Array, reach: Array) -> Array:
    """Mark, for each spot, the others that are within `reach` of it both across and up."""
    apart = spots[..., None] - others
    touching: Array = (abs(apart.real) < reach.real) & (abs(apart.imag) < reach.imag)
    return touching


def label_layers(dataset: str = "labels") -> list[Spec]:
    """Give the layers that draw a dataset of labels. Features are in italics, and what stands out is bold."""
    leader = {"type": "rule", "strokeWidth": 0.7, "opacity": 0.75, "clip": True, "invalid": "filter"}
    text: Spec = {"type": "text", "clip": True}
    text["fontWeight"] = {"expr": "datum.role === 'new' || datum.role === 'metadata' ? 'bold' : 'normal'"}
    text["fontStyle"] = {"expr": "datum.role === 'feature' ? 'italic' : 'normal'"}
    return [
        layer(dataset, leader, x=quantity("x0"), y=quantity("y0"), x2={"field": "x1"}, y2={"field": "y1"}),
        layer(dataset, text | {"style": "halo"}, text={"field": "text"}),
        layer(dataset, text, text={"field": "text"}),
    ]
