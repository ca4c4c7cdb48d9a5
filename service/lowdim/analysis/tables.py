"""The tables that describe a model, and the paging that they share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lowdim.errors import NotAvailable
from lowdim.io.writers import Encoding
from lowdim.labels import pick, split_choices
from lowdim.matrix import Array, Selection
from lowdim.methods.model import Model
from lowdim.methods.ordination import LoadingKind
from lowdim.numerics.moments import reciprocal
from lowdim.numerics.pca_solution import squared_norms
from lowdim.options import Count, Names, Options, option
from lowdim.resources import expect, reserve
from lowdim.table import Table, sample_rows


@dataclass(frozen=True)
class Page:
    """Some rows of a table, and how many it has in all."""

    table: Table
    total: int


class Paging(Encoding):
    """Which rows of a stored table to give."""

    offset: int = option(0, "Rows to skip.", ge=0, le=2**53)
    limit: int | None = option(None, "The most rows to give. `X-Total-Count` is the table's length.", ge=0, le=2**53)
    sample: Count | None = option(None, "Thin the table to this many rows, the same ones each time.")

    def page(self, table: Table) -> Page:
        """Cut the page out of a whole table."""
        return self.page_of(len(table), table.rows)

    def page_of(self, total: int, rows: Callable[[Selection], Table]) -> Page:
        """Make only the page's rows, by a function of their positions."""
        span = slice(self.offset, None if self.limit is None else self.offset + self.limit)
        if self.sample is None or self.sample >= total:
            return Page(rows(span), total)
        expect(cells=5 * total, objects=2 * self.sample)
        return Page(rows(sample_rows(total, self.sample)[span]), total)


class Choosing(Options):
    """Which components to give."""

    components: Names = option((), "Components to give, such as `PC3,PC7`. By default, all.")


def of_components(table: Table, components: Sequence[str]) -> Table:
    """Give the named columns, or all if none is named."""
    return table.select(pick(components, table.columns, "component")) if components else table


def free_names(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Name columns that are appended to others. A name that is taken gains `_` until it is free."""
    used, free = set(taken), []
    for name in names:
        while name in used:
            name += "_"
        used.add(name)
        free.append(name)
    return free


def make_room_for(values: Array) -> None:
    """Declare the memory and time of a few passes over a stored array, however little of it is asked for."""
    reserve(4 * values.nbytes)
    expect(cells=8 * values.size)


class VarianceQuery(Choosing, Paging):
    """The options of `explained_variance`."""

    all: bool = option(False, "List every computed eigenvalue, not only the kept ones.")


def explained_variance(model: Model, query: VarianceQuery) -> Page:
    """Give a row for each component, with its eigenvalue and its share of the variance."""
    table = model.ordination.explained_variance(whole=query.all)
    if query.components:
        table = table.rows(np.array(pick(query.components, table.index, "component")))
    return query.page(table)


class Appending(Paging):
    """Which rows of a stored table to give, and with what metadata."""

    metadata_columns: Names = option((), "Metadata columns to append, or `all`. For features, of `feature_metadata`.")

    def with_metadata(self, table: Table) -> Table:
        """Give the table with only the metadata columns that are asked for."""
        wants_all = self.metadata_columns == ("all",) and "all" not in table.metadata
        names = table.metadata if wants_all else split_choices(self.metadata_columns, table.metadata)
        columns = zip(free_names(names, table.columns), map(table.column, names), strict=True)
        return replace(table, metadata=dict(columns))


class CoordinatesQuery(Choosing, Appending):
    """The options of `coordinates`."""


def coordinates(model: Model, query: CoordinatesQuery) -> Page:
    """Give the training rows × components, and then the metadata columns that are asked for."""
    table = query.with_metadata(model.coordinates)
    return query.page_of(len(table), lambda at: of_components(table.rows(at), query.components))


class LoadingsQuery(Choosing, Appending):
    """The options of `loadings`."""

    kind: LoadingKind | None = option(
        None, "By default `eigenvectors`; if rotated, `scaled`; for a PCoA, `correlation`."
    )
    top: Count | None = option(None, "Keep the features that are among any chosen component's largest so many.")


def loadings(model: Model, query: LoadingsQuery) -> Page:
    """Give features × components, and then the features' metadata that is asked for."""
    expect(cells=20 * len(model.pipeline.features) * len(model.eigenvalues))
    table = query.with_metadata(model.by_feature(model.ordination.loadings(query.kind)))
    table = of_components(table, query.components)
    return query.page(table.rows(top_rows(table.values, query.top)) if query.top else table)


def top_rows(values: Array, count: int) -> Array:
    """Give the positions of each column's `count` largest magnitudes, each once and the largest first."""
    expect(cells=40 * values.size)
    sizes = np.abs(values)
    union = np.unique(np.argsort(-sizes, axis=0, kind="stable")[:count])
    ordered: Array = union[np.argsort(-sizes[union].max(axis=1), kind="stable")]
    return ordered


def features(model: Model, query: Appending) -> Page:
    """Give each feature's centre, scale, standard deviation and count of missing cells."""
    pipeline = model.pipeline
    columns = model.ordination.feature_columns() | {"missing": pipeline.of_features(pipeline.missing.counts)}
    table = Table(np.column_stack(list(columns.values())), pipeline.features, list(columns), model.feature_metadata)
    return query.page(query.with_metadata(table))


class QualityQuery(Choosing, Paging):
    """The options of `quality`."""

    kind: Literal["cos2", "contribution"] = option("cos2", "How well a row is shown, or its share of a component.")


def quality(model: Model, query: QualityQuery) -> Page:
    """Give training rows × components: each component's share of a row, or each row's share of a component."""
    model.ordination.subspace("row quality")
    rows = model.training_rows()
    make_room_for(rows.scores)
    if query.kind == "cos2":
        if not model.ordination.has_orthogonal_axes:
            raise NotAvailable(
                "Rotated axes are not at right angles, so a row has no cos2 along each. "
                "Ask for kind=contribution, or ask the model that was rotated.",
                fixes=[{"kind": "contribution"}],
            )
        shares = np.square(rows.scores) * reciprocal(squared_norms(rows.scores) + rows.q)[:, None]
    else:
        squares = np.square(model.coordinates.values)
        shares = squares / squares.sum(axis=0)
    return query.page(of_components(Table(shares, rows.labels, model.ordination.components), query.components))
