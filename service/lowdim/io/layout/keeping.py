"""Finding the columns that `keep_columns` names in a table that has just been read."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from lowdim.errors import InvalidOption, quoted
from lowdim.io.cells import Cells
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.labels import lookup, pick, positions
from lowdim.matrix import dense
from lowdim.resources import check_deadline, reserve
from lowdim.table import Table


def kept_of_cells(table: Table, cells: Cells, options: Reading) -> dict[str, Any]:
    """Give the columns by name, from the cells that the table was made of."""
    if not cells.names:
        raise InvalidOption("keep_columns takes names, and this table's columns have none. Send it with a header.")
    places, named = positions(cells.names), set(options.kept)
    spread = {at for vector in cells.vectors for at in vector if cells.names[at] not in named}
    names = list(cells.sent or {}) + [name for name, at in places.items() if at not in spread]
    names = list(dict.fromkeys(filter(None, names)))
    profile, features = ColumnProfile(cells), set(table.columns)

    def column(name: str) -> Any:
        check_deadline()
        if cells.sent and name in cells.sent:
            return cells.sent[name]
        at = places[name]
        if name in features:
            return pa.array(cells.numbers[:, at], from_pandas=True)
        if cells.is_transposed and (np.abs(cells.numbers[:, at]) >= 2**53).any():
            raise InvalidOption(f"keep_columns would round the numbers of row {quoted(name)}. Send one row a sample.")
        written = profile.written(at)
        if at in cells.strings or at in cells.categories:
            return np.array(written, dtype=object)
        has_commas = table.read_as.decimal == "," and not profile.n_texts[at]
        return [cell and cell.replace(",", ".") for cell in written] if has_commas else written

    chosen = pick(options.kept, names, "column")
    reserve(60 * len(table) * len(chosen), "Keep fewer columns")
    return {names[at]: column(names[at]) for at in chosen}


def with_kept(table: Table, options: Reading, plan: ReadPlan | None) -> Table:
    """Do the same for a format that settles its own roles. A kept column is a feature only if the model takes it."""
    names, count = [*table.columns, *table.metadata], len(table.columns)
    chosen = pick(options.kept, names, "column")
    numbers = [at for at in chosen if at < count]
    values = dense(table.values[:, numbers], "keep_columns", "Keep fewer columns")
    columns = table.metadata | {names[at]: values[:, place] for place, at in enumerate(numbers)}
    kept = {names[at]: pa.array(columns[names[at]], from_pandas=True) for at in chosen}
    if numbers and plan and len(plan.features) != count:
        extra = set(numbers) - set(lookup(plan.features, table.columns))
        table = table.select([at for at in range(count) if at not in extra])
    return replace(table, kept=kept)
