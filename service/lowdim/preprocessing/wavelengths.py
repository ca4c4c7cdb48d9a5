"""What the names of a spectrum's columns tell: which are wavelengths, and whether they are in order."""

import re

import numpy as np

from lowdim.errors import InvalidTable, listed
from lowdim.labels import Labels, are_names, take
from lowdim.resources import expect

_WAVELENGTH = re.compile(
    r"(?i)(?:x|v|nm|wl|nir|band|wavelength|wavenumber)?[ _.]?(-?[0-9]+(?:\.[0-9]*)?(?:e[-+]?[0-9]+)?)"
    r"[ _.]?(?:nm|[uµμ]m|cm[-.]1|1/cm|ppm)?"
)


def require_only(names: Labels, option: str) -> None:
    """Refuse a few other columns among wavelengths, such as a measured property. They would distort every row."""
    places = _places(names)
    others = [name for name in names if name not in places] if places else []
    if 0 < 4 * len(others) < len(places):
        raise InvalidTable(
            f"{option} takes each row for one spectrum, and beside the wavelengths it has {listed(others)}. "
            "List those in metadata_columns.",
            column=others[0],
            fixes=[{"features": list(places)}],
        )


def require_in_order(names: Labels, option: str) -> None:
    """Refuse wavelengths that neither rise nor fall, as happens when they are sorted as text."""
    places = list(_places(names).values())
    if len(places) == len(names) and {-1, 1} <= set(np.sign(np.diff(places))):
        raise InvalidTable(
            f"{option} takes neighbouring columns for neighbouring wavelengths, and these are out of order. "
            "Sort the columns, or list them in order in features.",
            fixes=[{"features": take(names, np.argsort(places))}],
        )


def _places(names: Labels) -> dict[str, float]:
    """Give the number in each name such as `900`, `X900` or `900 nm`."""
    expect(objects=10 * len(names))
    matches = map(_WAVELENGTH.fullmatch, names if are_names(names) else ())
    return {match[0]: float(match[1]) for match in matches if match}
