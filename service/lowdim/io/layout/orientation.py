"""Tables that have their samples in columns, as gene and OTU tables do."""

import re

import numpy as np

from lowdim.io.cells import Cells, TextCells
from lowdim.io.layout.labels import label_column
from lowdim.io.layout.names import names_features, names_keys
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.options import Reading
from lowdim.table import numbered, split_choices, take

_OTU_HEADER = re.compile(r"# ?OTU[ _]?ID", re.IGNORECASE)


def has_samples_in_columns(grid: Cells, options: Reading) -> bool:
    if options.samples_in is None:
        return bool(grid.names and _OTU_HEADER.fullmatch(grid.names[0]))
    return options.samples_in == "columns"


def transposed(grid: Cells, options: Reading) -> tuple[Cells, Reading]:
    """Samples in rows, and the options that are left to apply. Columns of annotation are dropped; rows stay."""
    profile = ColumnProfile(grid, options.na_values)
    names, label = profile.names, label_column(profile, options, "features")
    if label is None and grid.index is None and _labels_features(profile, names[0]):
        label = 0
    aside = split_choices(options.metadata_columns, names)
    dropped = {*profile.unused, label, *(at for at, name in enumerate(names) if name in aside)}
    dropped |= {
        at for at in np.flatnonzero(profile.texts).tolist() if not profile.numbers[at] and not profile.is_dressed(at)
    }
    dropped |= {at for at, name in enumerate(names[:4]) if names_keys(name) and profile.is_whole(at)}
    kept = np.array([at for at in range(profile.width) if at not in dropped], dtype=np.intp)
    places = np.full(profile.width, -1)
    places[kept] = np.arange(len(kept))
    words = profile.words.take(np.flatnonzero(places[profile.words.columns] >= 0))
    turned = Cells(
        grid.numbers.T[kept] if len(kept) < profile.width else grid.numbers.T,
        TextCells(places[words.columns], words.rows, words.text),
        names=grid.index if label is None else [text or "" for text in profile.written(label)],
        index=take(names, kept) if grid.names else numbered(len(kept)),
    )
    left = tuple(name for name in aside if name not in set(names))
    return turned, options.model_copy(update={"id_column": None, "metadata_columns": left})


def _labels_features(profile: ColumnProfile, name: str) -> bool:
    """Of a first column: gene numbers, wavelengths, or names that repeat and are then refused as such."""
    steps = np.diff(profile.grid.numbers[:, 0])
    even = len(steps) > 6 and steps[0] != 0 and np.allclose(steps, steps[0], rtol=0.06, atol=0)
    return bool(even or names_features(name) or (profile.texts[0] and not profile.numbers[0]))
