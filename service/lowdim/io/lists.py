"""The lists that label a Matrix Market file by position, such as Cell Ranger's barcodes.tsv and features.tsv."""

import re
from collections.abc import Collection
from contextlib import suppress

from lowdim.errors import InvalidTable
from lowdim.io.annotated import Side
from lowdim.io.options import Reading
from lowdim.io.readers import Payload, text
from lowdim.io.readers.sparse.tenx import features_of
from lowdim.io.schema import Columns
from lowdim.labels import are_names, numbered
from lowdim.table import Column, Table

_IDENTIFIER = re.compile(r".*(\d|[ACGT]{8}).*")


def headerless(payload: Payload, lengths: Collection[int], what: str) -> Side | None:
    """Give a list of "samples" or "features" with no header, if it is one and has one of these lengths."""
    if payload.reader is not text.read:
        return None
    with suppress(InvalidTable):
        profile = Columns(payload.open(Reading(header=False, delimiter="\t")).whole())
        if profile.n_rows not in lengths or not profile.n_texts[0] or (what == "samples" and profile.n_columns > 1):
            return None
        ids, *others = ([cell or "" for cell in profile.written(at)] for at in range(min(3, profile.n_columns)))
        if _IDENTIFIER.fullmatch(ids[0]) and len(set(ids)) == len(ids) and "," not in ids[0]:
            described: dict[str, Column] = {"feature_type": list(others[1])} if others[1:] else {}
            return features_of(ids, others[0], described) if others else Side(ids)
    return None


def of_table(table: Table) -> Side:
    """Give a table of metadata as a list. Labels that are numbers may be positions, so those are joined as ever."""
    has_labels = are_names(table.index) and not all(map(str.isdigit, table.index))
    return Side(table.index, table.metadata) if has_labels else Side(numbered(len(table)))
