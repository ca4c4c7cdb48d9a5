"""How a table would be read, before anything is fitted."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from lowdim.errors import Caution
from lowdim.io.dataset import Dataset
from lowdim.io.distances.options import DistanceReading
from lowdim.io.distances.reading import distances_if_any
from lowdim.io.readers import newick
from lowdim.io.reading import read_whole
from lowdim.labels import Labels
from lowdim.matrix import Array, dense, is_sparse, marked, stored
from lowdim.methods.summary import MOST_LABELS, Input, Record, first_labels
from lowdim.options import option
from lowdim.preprocessing import diagnostics
from lowdim.preprocessing.missing import lack_much
from lowdim.resources import expect
from lowdim.table import Table

HEAD_ROWS = 6
MOST_LISTED = 100_000
MOST_SCALED = 50  # Wider tables are mostly of one unit, as counts and spectra are.


class PreviewOptions(DistanceReading):
    """The options of `preview`."""

    all_labels: bool = option(False, "List the samples and the columns in `labels`.")


class AllLabels(Record):
    """The first 100,000 labels of each kind."""

    samples: list[str]
    features: list[str]
    metadata: list[str]
    set_aside: list[str] = Field(description="Of the metadata, the table's own number columns. They could be features.")


class TableFacts(Record):
    """What was found in a table."""

    input: Input
    n_samples: int
    n_features: int
    is_distances: bool = Field(description="Whether it looks like a distance matrix, for `/v1/pcoa` with no metric.")
    incomplete_rows: int = Field(description="Rows with a missing feature.")
    label_like_features: list[str] = Field(description="Those that do not look like measurements.")
    warnings: list[Caution] = Field(description="Doubts about how it was read.")
    plan: dict[str, Any] = Field(description="The options that read it the same way under `strict=true`.")
    suggested: dict[str, Any] = Field(description="Options for a first fit. With a `metric`, it is a PCoA.")
    iterative_components: int = Field(description="An `n_components` to begin with under `missing=iterative`.")
    labels: AllLabels | None = Field(description="With `all_labels`.")


def preview(dataset: Dataset, options: PreviewOptions) -> tuple[TableFacts, Table]:
    """Give the facts of a table, and its first rows and columns."""
    table, is_distances, set_aside = _read(dataset, options)
    warnings = list(table.read_as.warnings)
    if len(table) and len(table.columns) and not is_distances:
        warnings += diagnostics.about_table(table)
    label_like = [
        name for doubt in warnings if doubt.code == "label_like_feature" for name in doubt.fixes[0]["metadata_columns"]
    ]
    n_missing = np.zeros(0) if is_distances else marked(table.values, np.isnan).sum(axis=1)
    facts = TableFacts(
        input=Input.of(table),
        n_samples=len(table),
        n_features=len(table.columns),
        is_distances=is_distances,
        incomplete_rows=int(np.count_nonzero(n_missing)),
        label_like_features=first_labels([name for name in label_like if name in table.columns]),
        warnings=warnings,
        plan=_plan(table, options, is_distances=is_distances),
        suggested={"metric": "precomputed"} if is_distances else _suggested(table, dataset, n_missing),
        iterative_components=2 if min(len(table) - 1, len(table.columns)) > 2 else 1,
        labels=_all_labels(table, set_aside) if options.all_labels else None,
    )
    head = table.rows(slice(HEAD_ROWS)).select(range(min(MOST_LABELS, len(table.columns))))
    return facts, replace(head, values=dense(head.values), metadata=dict(list(head.metadata.items())[:MOST_LABELS]))


def _read(dataset: Dataset, options: PreviewOptions) -> tuple[Table, bool, list[str]]:
    """Give the table, whether it is distances, and those of its own number columns that are no features."""
    if (distances := distances_if_any(dataset, options)) is not None:
        return distances, True, []
    own = read_whole(dataset.open(options), options)
    set_aside = [name for name, column in own.metadata.items() if not isinstance(column, list)]
    whole, leaving = dataset.marked(own, options)
    # With a fault in its names, which a fit states.
    is_distances = not is_sparse(whole.values) and diagnostics.looks_like_distances(whole.values)
    return dataset.described(whole.without(leaving)), is_distances, set_aside


def _plan(table: Table, options: PreviewOptions, *, is_distances: bool) -> dict[str, Any]:
    """What the caller said, and all else that was found."""
    read_as = table.read_as
    said = options.model_dump(mode="json", exclude_defaults=True, exclude={"all_labels", "strict"})
    found = {name: getattr(read_as, name) for name in ("header", "delimiter", "decimal", "sheet")} | dict(read_as.roles)
    return said | {name: value for name, value in found.items() if value is not None and not is_distances}


def _suggested(table: Table, dataset: Dataset, n_missing: Array) -> dict[str, Any]:
    """Suggest UniFrac beside a tree, scaling for a few measurements, and a way past missing cells."""
    suggested: dict[str, Any] = {}
    if dataset.beside.tree is not None:
        _, is_rooted = newick.read(dataset.beside.tree)
        suggested["metric"] = "unweighted_unifrac" if is_rooted else "weighted_unifrac"
    elif len(table.columns) <= MOST_SCALED and not _are_abundances(table):
        suggested["scale"] = True
    if n_incomplete := np.count_nonzero(n_missing):
        filling = "iterative" if lack_much(n_missing, len(table.columns)).any() else "mean"
        suggested["missing"] = "drop" if 5 * n_incomplete < len(table) else filling
    return suggested


def _are_abundances(table: Table) -> bool:
    """Tell whether the first rows are largely zeros, with nothing below. Scaling would blow up the rarest features."""
    head = table.rows(slice(1000)).values
    cells = stored(head)
    return bool(not (cells < 0).any() and 3 * np.count_nonzero(cells) < 2 * np.prod(head.shape))


def _all_labels(table: Table, set_aside: Labels) -> AllLabels:
    def listed(labels: Labels) -> list[str]:
        expect(objects=2 * min(len(labels), MOST_LISTED))
        return list(labels[:MOST_LISTED])

    return AllLabels(
        samples=listed(table.index),
        features=listed(table.columns),
        metadata=listed(list(table.metadata)),
        set_aside=listed(set_aside),
    )
