"""Reading distances, in whichever layout they come."""

from dataclasses import replace

import numpy as np

from lowdim.io.dataset import Dataset
from lowdim.io.layout.square import as_square
from lowdim.io.options import Sampling
from lowdim.io.reading import read_whole
from lowdim.resources import report, reserve
from lowdim.table import Table, require_samples


def read_distances(dataset: Dataset, options: Sampling) -> Table:
    """Read distances as a square with memory of its own, with the samples' metadata."""
    square = as_square(read_whole(dataset.open(options, "distances"), options, "distances"))
    table, leaving = dataset.marked(square, options)
    if leaving.any():
        require_samples(len(kept := np.flatnonzero(~leaving)))
        reserve(2.1 * table.values.nbytes)
        labelled = table.select([]).rows(kept)
        table = replace(labelled, values=table.values[np.ix_(kept, kept)], columns=labelled.index)
    report(0.3)
    return table
