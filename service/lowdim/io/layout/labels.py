"""Which column holds the row labels."""

from collections.abc import Collection

from lowdim.io.cells import Purpose
from lowdim.io.layout.names import NAMED_COLUMNS, may_name_labels, names_keys, names_labels
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.options import Reading
from lowdim.table import are_names, as_labels, pick_one, split_choices


def label_column(
    profile: ColumnProfile, options: Reading, purpose: Purpose, wanted: Collection[str] = ()
) -> int | None:
    """`wanted` are columns that a model takes as features."""
    cells, names = profile.cells, profile.names
    if options.id_column is not None:
        return pick_one(options.id_column, names, "column", "id_column")
    if cells.index_column is not None or (cells.index and are_names(as_labels(cells.index))):
        return cells.index_column
    taken = {*wanted, *split_choices((*options.features, *options.metadata_columns), names)}
    first = next((at for at in range(profile.n_columns) if at not in profile.unused), 0)
    named = _named_as_labels(profile, first, taken, purpose)
    if cells.names and not names[first]:
        return named if named is not None and _only_counts(profile, first) else first
    if named is not None:
        return named
    return first if names[first] not in taken and _holds_labels(profile, first, purpose) else None


def _named_as_labels(profile: ColumnProfile, first: int, taken: Collection[str], purpose: Purpose) -> int | None:
    """Past the first column, "ID" may be an inner diameter, or Idaho."""
    for at, name in enumerate(profile.names[:NAMED_COLUMNS]):
        if name in taken or not names_labels(name):
            continue
        if at == first or (purpose != "distances" and (profile.n_texts[at] or profile.is_whole(at))):
            return at
    return None


def _only_counts(profile: ColumnProfile, column: int) -> bool:
    """From 0, as pandas writes rows that have no names, or from 1, as R does."""
    written = [text or "" for text in profile.written(column)]
    return not (are_names(as_labels(written)) and are_names(as_labels(written, start=1)))


def _holds_labels(profile: ColumnProfile, column: int, purpose: Purpose) -> bool:
    if profile.n_texts[column] and (profile.is_formatted(column) or profile.is_censored(column)):
        return False
    name = profile.names[column]
    beside_a_square = purpose == "distances" and profile.n_columns == profile.n_rows + 1
    numbers_rows = (names_keys(name) or may_name_labels(name)) and profile.is_whole(column)
    mostly_text = profile.n_texts[column] > profile.n_numbers[column]
    if not (
        mostly_text or numbers_rows or beside_a_square or column in profile.coded or profile.is_declared_text(column)
    ):
        return False
    labels = profile.written(column)
    return None not in labels and len(set(labels)) == len(labels)
