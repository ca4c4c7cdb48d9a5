"""What a column's name says of its role."""

import re

from lowdim.io.cells import Purpose
from lowdim.io.options import Reading
from lowdim.table import Labels, lookup, numbered, split_choices

NAMED_COLUMNS = 1000  # Labels and keys are looked for by name among this many columns.

_LABELS = re.compile(
    r"(?i)#? ?(id|(sample|feature|otu|asv|row)[ _.-]?(id|names?|labels?)|unnamed: 0|__index_level_0__)"
)
_KEY = re.compile(r"(?i:.+[ _.-]id|unnamed: 0(\.\d+)?|__index_level_\d+__|uuid|geneid)|.*[a-z](ID|Id)")
_MAYBE_LABELS = re.compile(r"(?i:#|#?(index|sample|name|label|subject|specimen)|n[or]\.)|N[or]")
_FEATURE_LABELS = re.compile(r"(?i)#?(otu|asv|gene|entrez|probe|taxon|feature|wave(length|number).*|m/?z|ppm)")


def names_labels(name: str) -> bool:
    """A usual name for the column of row labels."""
    return bool(_LABELS.fullmatch(name))


def names_keys(name: str) -> bool:
    """Such as `patient_id`: an identifier, though it may repeat."""
    return bool(_KEY.fullmatch(name))


def may_name_labels(name: str) -> bool:
    """Such as `sample`: labels if the cells are distinct, and not measurements."""
    return bool(_MAYBE_LABELS.fullmatch(name))


def names_features(name: str) -> bool:
    """Such as `gene`: the first column of a table that has its features in rows."""
    return bool(_FEATURE_LABELS.fullmatch(name))


def heads_labels(name: str) -> bool:
    """A first cell that makes its row a header, even of numbers."""
    return names_labels(name) or may_name_labels(name) or names_features(name) or name.lower().endswith("_id")


def verbatim_columns(names: Labels | None, options: Reading, purpose: Purpose, width: int) -> list[int]:
    """The columns that may be labels or metadata, and whose cells are therefore kept as written."""
    if purpose == "metadata":
        return list(range(width))
    named = [at for at, name in enumerate((names or ())[:NAMED_COLUMNS]) if names_labels(name) or names_keys(name)]
    if not (options.id_column or options.metadata_columns):
        return named
    names = names or numbered(width)
    chosen = lookup([options.id_column or "", *split_choices(options.metadata_columns, names)], names)
    return sorted({*named, *chosen} - {-1})
