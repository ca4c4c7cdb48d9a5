"""Reading distances, in whichever layout they come. Fits, tests and the preview all read them here."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from lowdim.errors import DegenerateData, DuplicateLabels, InvalidDistances, InvalidOption, InvalidTable, listed
from lowdim.io.cells import CellReader
from lowdim.io.dataset import Dataset
from lowdim.io.distances import pairs, similarities
from lowdim.io.distances import square as squares
from lowdim.io.distances.options import DistanceReading
from lowdim.io.distances.square import NAME_A_METRIC, as_square
from lowdim.io.doubts import SAVED_BY_PEOPLE, weighed
from lowdim.io.readers import triangle
from lowdim.io.reading import read_whole
from lowdim.io.schema import Columns
from lowdim.labels import require_short
from lowdim.matrix import Array, dense, stored
from lowdim.resources import report, reserve
from lowdim.table import Table, require_samples

_Test = Callable[[CellReader], bool]

_TRIANGLES = ("phylip", "triangle")
_OTHER_LAYOUT = (InvalidTable, InvalidDistances, InvalidOption, DuplicateLabels, DegenerateData)


@dataclass(frozen=True)
class _Square:
    """A table as samples × samples, before anything is asked of its numbers. A diagonal that it lacks is NaN."""

    table: Table
    format: str
    choices: tuple[str, ...] = ()
    """For a list of pairs, the columns that may hold the distances. The table is of the first."""

    def resembles_distances(self) -> bool:
        """Tell whether the first samples are about as far apart both ways, and are nearest to themselves."""
        corner = self.table.values[:200, :200]
        if len(corner) < 3:
            return False
        is_symmetric = np.allclose(corner, corner.T, rtol=0.05, atol=0, equal_nan=True)
        if not np.nan_to_num(corner.diagonal()).any():
            is_mostly_there = 2 * np.isnan(corner).sum() < corner.size + len(corner)
            may_be_padded = self.format in SAVED_BY_PEOPLE and squares.only_filled(corner)
            return bool(is_mostly_there and (is_symmetric or may_be_padded))
        has_others = np.count_nonzero(corner) > len(corner)
        return bool(is_symmetric and has_others and similarities.on_diagonal(corner))


def read_distances(dataset: Dataset, options: DistanceReading) -> Table:
    """Read distances as a square with memory of its own, in row-major order, with the samples' metadata."""
    square = _find_square(dataset, options)
    table = _as_distances(square, dataset, options)
    require_short(table.index)  # A list of pairs has its labels in cells.
    if table.read_as.format not in ("npy", "array"):  # Their gaps are found in the pass that squares them.
        squares.refuse_gaps(table, options.exclude)
    report(0.3)
    return table if table.values.flags.c_contiguous else replace(table, values=table.values.T)


def distances_if_any(dataset: Dataset, options: DistanceReading) -> Table | None:
    """Read a table as `read_distances` does, gaps apart, if its options, layout or numbers say that it is distances."""
    if options.says_distances:
        return _as_distances(_find_square(dataset, options), dataset, options)
    try:
        square = _find_square(dataset, options, _may_be_distances)
    except triangle.BrokenTriangle:
        raise
    except _OTHER_LAYOUT:
        return None
    is_distances = square.table.read_as.format in _TRIANGLES or square.resembles_distances()
    return _as_distances(square, dataset, options) if is_distances else None


def _find_square(dataset: Dataset, options: DistanceReading, is_worth_reading: _Test = lambda _: True) -> _Square:
    """Lay a table out as a square. Where names are numbers, the header is whatever makes it one of distances."""
    try:
        return _laid_out(dataset, options, is_worth_reading)
    except (InvalidTable, InvalidDistances):
        for header in (True, False) if options.header is None else ():
            with suppress(*_OTHER_LAYOUT):
                square = _laid_out(dataset, options.model_copy(update={"header": header}), _may_be_square)
                if not square.choices and square.resembles_distances():
                    return square
        raise


def _laid_out(dataset: Dataset, options: DistanceReading, is_worth_reading: _Test) -> _Square:
    """Read a table as a list of pairs if it is one, and else as a square or a triangle."""
    reader = dataset.open(options, "distances")
    if reader.annotated:
        return _Square(as_square(_dense_square(reader, options), diagonal=np.nan), reader.format)
    if not is_worth_reading(reader):
        raise InvalidDistances("The table is neither a square nor a list of pairs.")
    cells = reader.whole()
    if reader.format not in _TRIANGLES and pairs.are_pairs(cells, options):
        if name := pairs.numbered_second_column(cells):
            cells = dataset.open(options.model_copy(update={"id_column": name}), "distances").whole()
        listing = pairs.Pairs(reader, Columns(cells.without_empty_rows(), options.na_values))
        choices = listing.choices(options)
        return _Square(listing.square(choices[0]), reader.format, tuple(choices))
    if options.distance_column is not None:
        raise InvalidOption("distance_column is for a list of pairs: two labels, then numbers. Leave it out.")
    table = read_whole(replace(reader, at_once=lambda: cells), options, "distances")
    return _Square(as_square(table, diagonal=np.nan), reader.format)


def _dense_square(reader: CellReader, options: DistanceReading) -> Table:
    """Read a sparse format as distances. A pair that it leaves out would be at no distance, so few may be."""
    n_rows, n_columns = reader.shape
    table = read_whole(reader, options, "distances")
    are_abundances = not (stored(table.values) < 0).any()
    if n_rows == n_columns:
        is_full = np.count_nonzero(stored(table.values)) >= 0.4 * n_rows * (n_rows - 1)
        if is_full and table.values.shape == reader.shape:
            values = dense(table.values, "Reading distances")
            if options.says_distances or _is_hollow_and_full(values):
                return replace(table, values=values)
    raise InvalidDistances(
        f"This matrix of {n_rows:,} × {n_columns:,} is no full square of distances. {NAME_A_METRIC}",
        fixes=[{"metric": "braycurtis"}] * are_abundances + [{"metric": "euclidean"}],
    )


def _is_hollow_and_full(square: Array) -> bool:
    """Tell whether the diagonal is zeros, and most pairs have a distance in one direction or the other."""
    corner = square[:200, :200] != 0
    n_pairs = len(corner) * (len(corner) - 1)
    return not np.nan_to_num(square.diagonal()).any() and int((corner | corner.T).sum()) >= 0.8 * n_pairs


def _may_be_square(reader: CellReader) -> bool:
    """The count of rows is estimated from the first ones, which in a triangle are far from the average."""
    n_rows, n_columns = reader.shape
    return n_rows > 1 and n_columns / 3 < n_rows < 25 * n_columns


def _may_be_distances(reader: CellReader) -> bool:
    return _may_be_square(reader) or (reader.shape[0] > 1 and pairs.begin_as_pairs(next(reader.blocks())))


def _as_distances(square: _Square, dataset: Dataset, options: DistanceReading) -> Table:
    """Apply the caller's options to a square, and ask what they leave open."""
    _require_one_column(square)
    table = similarities.with_own_diagonal(square.table, options.similarity) if options.similarity else square.table
    table = _without_excluded(table, dataset, options)
    if options.triangle:
        squares.mirror(table.values, options.triangle)
    else:
        squares.refuse_zero_filled(table.values)
    if options.similarity:
        similarities.square_to_distances(table, options.similarity)
    elif options.similarity is None:
        similarities.refuse_undeclared(table)
        doubts = () if options.strict else similarities.doubts(table, "".join(square.choices))
        table.read_as = replace(table.read_as, warnings=tuple(weighed(doubts, square.format)))
    np.fill_diagonal(table.values, np.where(np.isnan(table.values.diagonal()), 0, table.values.diagonal()))
    return table


def _require_one_column(square: _Square) -> None:
    """Refuse a list of pairs with several columns of numbers. With no header, tools write the distance first."""
    if len(choices := square.choices) < 2:
        return
    has_names = square.table.read_as.header is not False
    raise InvalidDistances(
        f"The table lists pairs, with numbers in the columns {listed(choices)}{'' if has_names else ', from 0'}. "
        f"Name the one to analyse, as in distance_column={choices[0][:60]}.",
        fixes=[{"distance_column": name} for name in (choices if has_names else choices[:1])],
    )


def _without_excluded(square: Table, dataset: Dataset, options: DistanceReading) -> Table:
    table, leaving = dataset.marked(square, options)
    if not leaving.any():
        return table
    require_samples(len(kept := np.flatnonzero(~leaving)))
    reserve(2.1 * table.values.nbytes)
    labelled = table.select([]).rows(kept)
    return replace(labelled, values=table.values[np.ix_(kept, kept)], columns=labelled.index)
