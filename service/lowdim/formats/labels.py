"""Which column holds the row labels."""

from collections.abc import Collection

from lowdim.formats.census import Census
from lowdim.formats.grid import Purpose
from lowdim.formats.names import NAMED_COLUMNS, may_name_labels, names_keys, names_labels
from lowdim.models.options import Reading
from lowdim.table import are_names, as_labels, pick_one, split_choices


def label_column(census: Census, options: Reading, purpose: Purpose, wanted: Collection[str] = ()) -> int | None:
    """`wanted` are columns that a model takes as features."""
    grid, names = census.grid, census.names
    if options.id_column is not None:
        return pick_one(options.id_column, names, "column", "id_column")
    if grid.index_column is not None or (grid.index and are_names(as_labels(grid.index))):
        return grid.index_column
    taken = {*wanted, *split_choices((*options.features, *options.metadata_columns), names)}
    first = next((at for at in range(census.width) if at not in census.unused), 0)
    named = _named_as_labels(census, first, taken, purpose)
    if grid.names and not names[first]:
        return named if named is not None and _only_counts(census, first) else first
    if named is not None:
        return named
    return first if names[first] not in taken and _holds_labels(census, first, purpose) else None


def _named_as_labels(census: Census, first: int, taken: Collection[str], purpose: Purpose) -> int | None:
    """Past the first column, "ID" may be an inner diameter, or Idaho."""
    for at, name in enumerate(census.names[:NAMED_COLUMNS]):
        if name in taken or not names_labels(name):
            continue
        if at == first or (purpose != "distances" and (census.texts[at] or census.is_whole(at))):
            return at
    return None


def _only_counts(census: Census, column: int) -> bool:
    """From 0, as pandas writes rows that have no names, or from 1, as R does."""
    cells = [text or "" for text in census.written(column)]
    return not (are_names(as_labels(cells)) and are_names(as_labels(cells, start=1)))


def _holds_labels(census: Census, column: int, purpose: Purpose) -> bool:
    if census.texts[column] and (census.is_dressed(column) or census.is_censored(column)):
        return False
    name = census.names[column]
    beside_a_square = purpose == "distances" and census.width == census.count + 1
    numbers_rows = (names_keys(name) or may_name_labels(name)) and census.is_whole(column)
    mostly_text = census.texts[column] > census.numbers[column]
    if not (
        mostly_text or numbers_rows or beside_a_square or column in census.coded or census.is_declared_text(column)
    ):
        return False
    labels = census.written(column)
    return None not in labels and len(set(labels)) == len(labels)
