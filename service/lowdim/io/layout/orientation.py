"""Tables that have their samples in columns, as gene and OTU tables do."""

import re
from dataclasses import dataclass

import numpy as np

from lowdim.io.cells import Cells, TextCells
from lowdim.io.layout.labels import label_column
from lowdim.io.layout.names import names_features, names_keys
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.layout.rules import PASS, Pass, Rules
from lowdim.io.options import Reading
from lowdim.table import numbered, split_choices, take

_OTU_HEADER = re.compile(r"# ?OTU[ _]?ID", re.IGNORECASE)


@dataclass(slots=True)
class _Case:
    cells: Cells
    options: Reading


ORIENTATION = Rules[_Case, bool]()
"""A rule answers True if the samples are the columns, and False if they are the rows."""


def has_samples_in_columns(cells: Cells, options: Reading) -> bool:
    """Tell whether the table must be transposed to have one row a sample."""
    return ORIENTATION.decide(_Case(cells, options))


@ORIENTATION.rule("gene,a,b\nx,1,2\ny,3,5", options={"samples_in": "columns"}, index=["a", "b"], features=["x", "y"])
def _given(case: _Case) -> bool | Pass:
    """The caller set `samples_in`."""
    return PASS if case.options.samples_in is None else case.options.samples_in == "columns"


@ORIENTATION.rule("#OTU ID,a,b\nx,1,2\ny,3,5", index=["a", "b"], features=["x", "y"])
def _otu_table(case: _Case) -> bool | Pass:
    """The corner is `#OTU ID`, as QIIME and BIOM write it above their taxa."""
    names = case.cells.names
    return True if names and _OTU_HEADER.fullmatch(names[0]) else PASS


@ORIENTATION.rule("id,x,y\na,1,2\nb,3,5", index=["a", "b"], features=["x", "y"])
def _samples_in_rows(case: _Case) -> bool:
    """Any other table has its samples in rows."""
    return False


def transposed(cells: Cells, options: Reading) -> tuple[Cells, Reading]:
    """Give the cells with their samples in rows, and the options that are left to apply.

    Columns of annotation, such as a taxonomy, are dropped. Rows of text stay, and become metadata.
    """
    profile = ColumnProfile(cells, options.na_values)
    names = profile.names
    label = label_column(profile, options, "features")
    if label is None and cells.index is None and _labels_features(profile, names[0]):
        label = 0
    aside = split_choices(options.metadata_columns, names)
    dropped = {*profile.unused, label, *(at for at, name in enumerate(names) if name in aside)}
    dropped |= {
        at
        for at in np.flatnonzero(profile.n_texts).tolist()
        if not profile.n_numbers[at] and not profile.is_formatted(at)
    }
    dropped |= {at for at, name in enumerate(names[:4]) if names_keys(name) and profile.is_whole(at)}
    if cells.n_features is not None:
        dropped |= set(range(cells.n_features, profile.n_columns))
    kept = np.array([at for at in range(profile.n_columns) if at not in dropped], dtype=np.intp)
    places = np.full(profile.n_columns, -1)
    places[kept] = np.arange(len(kept))
    text_cells = profile.text_cells.take(np.flatnonzero(places[profile.text_cells.columns] >= 0))
    turned = Cells(
        cells.numbers.T[kept] if len(kept) < profile.n_columns else cells.numbers.T,
        TextCells(places[text_cells.columns], text_cells.rows, text_cells.text),
        names=cells.index if label is None else [text or "" for text in profile.written(label)],
        index=take(names, kept) if cells.names else numbered(len(kept)),
    )
    left = tuple(name for name in aside if name not in set(names))
    return turned, options.model_copy(update={"id_column": None, "metadata_columns": left})


def _labels_features(profile: ColumnProfile, name: str) -> bool:
    """Tell whether the first column holds gene numbers, wavelengths, or names (which may repeat)."""
    steps = np.diff(profile.cells.numbers[:, 0])
    even = len(steps) > 6 and steps[0] != 0 and np.allclose(steps, steps[0], rtol=0.06, atol=0)
    return bool(even or names_features(name) or (profile.n_texts[0] and not profile.n_numbers[0]))
