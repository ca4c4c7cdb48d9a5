"""How well a variable fits points, for many orders of the points at once.

`points` is pairs of axes × rows × 2, since a loop over two axes at a time keeps its sums in registers. `orders` is
orders × rows, and may be wider than there are points.
"""

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.kernels import kernel


@kernel
def extend_orders(orders: Array, uniform: Array, start: int, stop: int) -> None:
    """Turn random orders of `start` rows into random orders of `stop` rows, by the inside-out Fisher–Yates shuffle."""
    for at in range(len(orders)):
        order = orders[at]
        for row in range(start, stop):
            place = int(uniform[at, row] * (row + 1))
            order[row] = order[place]
            order[place] = row


@kernel
def vector_fits(points: Array, values: Array, orders: Array, out: Array) -> None:
    """Add to `out`, for each order, the squared length of the points' sum, weighted by the values."""
    last = len(values) - 1
    for pair in points:
        for at in range(len(orders)):
            order, x, y, odd_x, odd_y = orders[at], 0.0, 0.0, 0.0, 0.0
            for half in range(len(values) // 2):
                even, odd = 2 * half, 2 * half + 1
                x += values[even] * pair[order[even], 0]
                y += values[even] * pair[order[even], 1]
                odd_x += values[odd] * pair[order[odd], 0]
                odd_y += values[odd] * pair[order[odd], 1]
            if len(values) % 2:
                x += values[last] * pair[order[last], 0]
                y += values[last] * pair[order[last], 1]
            out[at] += (x + odd_x) ** 2 + (y + odd_y) ** 2


@kernel
def factor_fits(points: Array, codes: Array, sizes: Array, orders: Array, out: Array) -> None:
    """Add to `out`, for each order, the sum of squares between the groups of centred points."""
    sums = np.empty((len(sizes), 2))
    for pair in points:
        for at in range(len(orders)):
            order = orders[at]
            sums[:] = 0
            for row in range(len(codes)):
                code, x, y = codes[row], pair[order[row], 0], pair[order[row], 1]
                sums[code, 0] += x
                sums[code, 1] += y
            for group in range(len(sizes)):
                out[at] += (sums[group, 0] ** 2 + sums[group, 1] ** 2) / sizes[group]


def load() -> None:
    """Compile the kernels, or load them from the cache."""
    points, orders, out = np.zeros((1, 2, 2)), np.zeros((1, 2), np.uint32), np.zeros(1)
    extend_orders(orders, np.zeros((1, 2)), 0, 2)
    vector_fits(points, np.zeros(2), orders, out)
    factor_fits(points, np.zeros(2, np.uint32), np.ones(1), orders, out)
