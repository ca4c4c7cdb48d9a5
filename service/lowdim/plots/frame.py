"""The rectangle that points are drawn in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lowdim.matrix import Array
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import Spec, quantity

WIDTH, HEIGHT = 520, 380
LEAST_SIDE = 0.62  # As a share of the longer one.


def padded(values: Array, margin: float = 0.06) -> Array:
    """Give the range of some values, with a margin on both sides."""
    low, high = np.nanmin(values), np.nanmax(values)
    room = margin * (high - low) or abs(high) / 10 or 1
    return np.array([low - room, high + room])


@dataclass(frozen=True)
class Frame:
    """The ranges of both axes, and the size in pixels."""

    x: Array
    y: Array
    width: int = WIDTH
    height: int = HEIGHT

    @classmethod
    def around(
        cls, points: Array, options: PlotQuery, *, equal: bool, margins: Sequence[float] = (0.06, 0.06)
    ) -> "Frame":
        """Fit a frame to points. With `equal`, a unit is as long across as up, so that distances can be read off."""
        x = np.array(options.x_range) if options.x_range else padded(points[:, 0], margins[0])
        y = np.array(options.y_range) if options.y_range else padded(points[:, 1], margins[1])
        if not equal:
            width = options.width or WIDTH
            return cls(x, y, width, options.height or width * HEIGHT // WIDTH)
        longest = options.width or options.height or WIDTH
        unit = max(np.ptp(x) / (options.width or longest), np.ptp(y) / (options.height or longest))
        width, height = (round(max(LEAST_SIDE * longest, np.ptp(side) / unit)) for side in (x, y))
        width, height = options.width or width, options.height or height
        half = np.array([-0.5, 0.5]) * unit
        return cls(x.mean() + half * width, y.mean() + half * height, width, height)

    def axes(self, x_title: str, y_title: str) -> Spec:
        """Give the x and y channels."""
        return {
            "x": quantity("x", x_title, self.x, tickCount=max(3, self.width // 70)),
            "y": quantity("y", y_title, self.y, tickCount=max(3, self.height // 70)),
        }

    def chart(self, layers: list[Spec]) -> Spec:
        """Stack layers. They share the scales of the first, which can be zoomed, and each draws only its own axes."""
        zoom = {"name": "points", "params": [{"name": "zoom", "select": "interval", "bind": "scales"}]}
        for channel in (each["encoding"].get(name, {}) for each in layers for name in "xy"):
            channel.setdefault("axis", None)
        axes = {"resolve": {"axis": {"x": "independent", "y": "independent"}}}
        return {"width": self.width, "height": self.height, "layer": [layers[0] | zoom, *layers[1:]], **axes}

    def pixels(self, points: Array) -> Array:
        """Give points as complex numbers, in pixels from the lower left corner."""
        across = (points[:, 0] - self.x[0]) / np.ptp(self.x) * self.width
        pixels: Array = across + 1j * (points[:, 1] - self.y[0]) / np.ptp(self.y) * self.height
        return pixels

    def point(self, pixel: complex) -> tuple[float, float]:
        """Undo `pixels`, for one."""
        x = self.x[0] + pixel.real / self.width * np.ptp(self.x)
        return x, self.y[0] + pixel.imag / self.height * np.ptp(self.y)

    def holds(self, pixels: Array, half: complex = 0) -> Array:
        """Mark the pixels that are within the frame, each with a box of this half size around it."""
        across = abs(pixels.real - self.width / 2) <= self.width / 2 - half.real
        within: Array = across & (abs(pixels.imag - self.height / 2) <= self.height / 2 - half.imag)
        return within
