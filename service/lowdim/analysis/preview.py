"""How a table would be read, before anything is fitted."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from lowdim.io.dataset import Dataset
from lowdim.io.distance_options import DistanceReading
from lowdim.io.distances import distances_if_any
from lowdim.io.reading import read_whole
from lowdim.matrix import dense, is_sparse, marked
from lowdim.methods.summary import MOST_LABELS, Input, Record, first_labels
from lowdim.preprocessing import diagnostics
from lowdim.table import Table

HEAD_ROWS = 6


class TableFacts(Record):
    """What was found in a table."""

    input: Input
    n_samples: int
    n_features: int
    is_distances: bool = Field(description="Whether it looks like a distance matrix, for `/v1/pcoa` with no metric.")
    incomplete_rows: int = Field(description="Rows with a missing feature.")
    label_like_features: list[str] = Field(description="Those that look like a counter or a year.")


def preview(dataset: Dataset, options: DistanceReading) -> tuple[TableFacts, Table]:
    """Give the facts of a table, and its first rows and columns."""
    table = distances_if_any(dataset, options)
    is_distances = table is not None
    if table is None:
        whole, leaving = dataset.marked(read_whole(dataset.open(options), options), options)
        table = whole.without(leaving)
        # With a fault in its names, which a fit states.
        is_distances = not is_sparse(whole.values) and diagnostics.looks_like_distances(whole.values)
    has_suspects = len(table) and not (is_distances or is_sparse(table.values))
    label_like = diagnostics.label_like(table.values, table.columns) if has_suspects else []
    facts = TableFacts(
        input=Input.of(table),
        n_samples=len(table),
        n_features=len(table.columns),
        is_distances=is_distances,
        incomplete_rows=0 if is_distances else int(np.count_nonzero(marked(table.values, np.isnan).sum(axis=1))),
        label_like_features=first_labels(label_like),
    )
    head = table.rows(slice(HEAD_ROWS)).select(range(min(MOST_LABELS, len(table.columns))))
    return facts, replace(head, values=dense(head.values), metadata=dict(list(head.metadata.items())[:MOST_LABELS]))
