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
    """Tell whether this is a usual name for the column of row labels, such as `id` or `#SampleID`."""
    return bool(_LABELS.fullmatch(name))


def names_keys(name: str) -> bool:
    """Tell whether this names an identifier that may repeat, such as `patient_id`."""
    return bool(_KEY.fullmatch(name))


def may_name_labels(name: str) -> bool:
    """Tell whether this names labels provided that the cells are distinct, as `sample` does."""
    return bool(_MAYBE_LABELS.fullmatch(name))


def names_features(name: str) -> bool:
    """Tell whether this names the first column of a table with its features in rows, as `gene` does."""
    return bool(_FEATURE_LABELS.fullmatch(name))


def heads_labels(name: str) -> bool:
    """Tell whether a first cell with this name makes its row a header, even if the rest are numbers."""
    return names_labels(name) or may_name_labels(name) or names_features(name) or name.lower().endswith("_id")


def begins_like_mothur(names: Labels, options: Reading) -> bool:
    """Tell whether the first three columns are those of mothur's shared file, and the caller has not chosen columns."""
    return list(names[:3]) == ["label", "Group", "numOtus"] and not (options.id_column or options.features)


def verbatim_columns(names: Labels | None, options: Reading, purpose: Purpose, n_columns: int) -> list[int]:
    """Give the columns that may be labels or metadata, and whose cells are therefore kept as written."""
    if purpose == "metadata":
        return list(range(n_columns))
    named = [at for at, name in enumerate((names or ())[:NAMED_COLUMNS]) if names_labels(name) or names_keys(name)]
    if not (options.id_column or options.metadata_columns):
        return named
    names = names or numbered(n_columns)
    chosen = lookup([options.id_column or "", *split_choices(options.metadata_columns, names)], names)
    return sorted({*named, *chosen} - {-1})
