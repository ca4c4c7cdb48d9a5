"""Loadings as curves over the features in order, as of a spectrum."""

import re

import numpy as np

from lowdim.labels import Labels, are_names
from lowdim.matrix import Array
from lowdim.plots.frame import padded
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import Figure, Spec, layer, quantity, records, tip
from lowdim.resources import expect
from lowdim.table import Table

FEWEST_WAVELENGTHS = 20
_NUMBERED = re.compile(r"(\D*?)([0-9]+(?:\.[0-9]+)?)[ ._]?(\D*|cm[-.^]*1)")
_SPECTRAL = re.compile(r"(?i)(x|nm|nir|wl|wn|wave(length|number)?|ppm|mz|abs)?[ ._]*")
_UNITS = {"nm": "Wavelength (nm)", "µm": "Wavelength (µm)", "um": "Wavelength (µm)", "ppm": "Chemical shift (ppm)"}


def places_of(features: Labels) -> tuple[Array, str, str] | None:
    """Give the numbers in the features' names and the text around them, if only the numbers differ, and run one way."""
    first = _NUMBERED.fullmatch(features[0])
    if first is None or len(features) < 2:
        return None
    expect(objects=5 * len(features))
    parts = [part for part in map(_NUMBERED.fullmatch, features) if part and part.group(1, 3) == first.group(1, 3)]
    places = np.array([float(part[2]) for part in parts])
    steps = np.diff(places)
    is_axis = len(parts) == len(features) and np.isfinite(places).all() and ((steps > 0).all() or (steps < 0).all())
    return (places, first[1], first[3]) if is_axis else None


def are_wavelengths(features: Labels) -> bool:
    """Tell whether features are named by many evenly spaced numbers, which do more than count them."""
    if len(features) < FEWEST_WAVELENGTHS or not are_names(features) or not (found := places_of(features)):
        return False
    places, prefix, unit = found
    steps = abs(np.diff(places))
    are_even = np.mean(abs(steps / np.median(steps) - 1) < 0.3) > 0.8
    count = places.min() < 100 and np.median(steps) == 1
    return bool(unit in _UNITS or (are_even and not count and _SPECTRAL.fullmatch(prefix)))


def curves(table: Table, titles: list[str], quantity_name: str, options: PlotQuery) -> Figure:
    """Draw a curve for each component. It breaks where features are missing from the run."""
    places, title = np.arange(1.0, len(table) + 1), "Feature, in order"
    if found := places_of(table.index):
        places, _, unit = found
        title = _UNITS.get(unit, "Wavenumber (1/cm)" if unit.startswith("cm") else "Feature")
    steps = abs(np.diff(places))
    runs = np.r_[0, np.cumsum(steps > 3 * np.median(steps))] if len(steps) else np.zeros(1, int)
    alone = np.bincount(runs)[runs] == 1
    rows = [
        row | {"component": name}
        for name, values in zip(titles, table.values.T, strict=True)
        for row in records(x=places, y=values, run=runs, alone=alone, label=list(table.index))
    ]
    x = quantity("x", title, padded(places, 0.01), format="~f")
    x["scale"]["reverse"] = bool(places[0] > places[-1])
    y = quantity("y", quantity_name, padded(np.append(table.values, 0)), tickCount=5)
    scale = {"domain": titles, "range": options.palette.for_groups(table.columns)}
    colour: Spec = {"field": "component", "type": "nominal", "title": None, "scale": scale}
    colour["legend"] = {"symbolType": "square", "symbolOpacity": 1}
    tooltip = [
        tip("label", "Feature", number=False),
        tip("component", "Component", number=False),
        tip("y", quantity_name),
    ]
    line = layer("curves", {"type": "line", "strokeWidth": 1.5}, x=x, y=y, color=colour, tooltip=tooltip)
    line["encoding"]["detail"] = {"field": "run", "type": "nominal"}
    dots = layer("curves", {"type": "point", "filled": True, "size": 12}, color=colour, tooltip=tooltip)
    zero = {"data": {"values": [{"y": 0}]}, "mark": {"type": "rule", "opacity": 0.4}, "encoding": {"y": quantity("y")}}
    width = options.width or 600
    chart = {"width": width, "height": options.height or width // 2}
    return Figure(chart | {"layer": [line, dots | {"transform": [{"filter": "datum.alone"}]}, zero]}, {"curves": rows})
