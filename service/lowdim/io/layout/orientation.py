"""The rules that say which way round a table lies. Gene, taxon and spectral tables have their samples in columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lowdim.errors import InvalidTable, quoted
from lowdim.io.cells import Purpose
from lowdim.io.layout import names
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.layout.rules import PASS, Pass, Rules
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.labels import Labels, are_names

SAMPLED = 200  # So many labels tell what all are like.
LEADING = 3  # Past so many columns, only text under a sure name is taken for the features' names.


@dataclass
class _Case:
    profile: ColumnProfile
    options: Reading
    purpose: Purpose
    plan: ReadPlan | None
    known_samples: Callable[[], Labels]

    @cached_property
    def rows(self) -> list[str | None]:
        """Give the first cell of each row, or its label if the format carries one."""
        cells = self.profile.cells
        return list(cells.index) if cells.index else self.profile.written(cells.index_column or 0)

    @cached_property
    def columns(self) -> Labels:
        """Give the names of some columns of numbers, past the corner."""
        some = (self.profile.cells.names or ())[:SAMPLED]
        return [name for at, name in enumerate(some) if at and not self.profile.n_texts[at]]

    @cached_property
    def feature_column(self) -> int | None:
        """Give the column that seems to name the features."""
        return feature_column(self.profile)

    def mostly_in_columns(self, labels: Labels) -> bool | None:
        """Tell whether more of these labels are among the columns than among the rows. None if few are in either."""
        sought = set(labels)
        across = len(sought.intersection(self.profile.cells.names or ()))
        if across == len(sought):
            return True
        named = () if self.feature_column is None else self.profile.written(self.feature_column)
        down = max(len(sought.intersection(self.rows)), len(sought.intersection(named)))
        if 2 * max(across, down) <= min(len(sought), self.profile.n_columns if across > down else len(self.rows)):
            return None
        return across > down


ORIENTATION = Rules[_Case, bool]()
"""A rule answers True if the samples are the columns, and False if they are the rows."""


def has_samples_in_columns(
    profile: ColumnProfile,
    options: Reading,
    purpose: Purpose,
    plan: ReadPlan | None,
    known_samples: Callable[[], Labels],
) -> bool:
    """Tell whether the table must be transposed. `known_samples` gives the labels in its metadata."""
    return ORIENTATION.decide(_Case(profile, options, purpose, plan, known_samples))


def feature_column(profile: ColumnProfile) -> int | None:
    """Give the first column that is named as features are, and holds a different one in most rows."""
    cells = profile.cells
    leading = range(min(LEADING, len(cells.names or ())) if cells.ordered else 0)
    further = [
        at for at in names.places_named(names.names_features, profile.names if leading else ()) if profile.n_texts[at]
    ]
    for at in [*([] if cells.index_column is None else [cells.index_column]), *leading, *further]:
        name = profile.names[at]
        if names.names_axis(name):
            steps = np.diff(cells.numbers[:, at])
            if len(steps) and ((steps > 0).all() or (steps < 0).all()):
                return at
        elif names.names_features(name) or (
            names.may_name_features(name) and (profile.n_texts[at] or names.names_keys(name))
        ):
            some = profile.written(at)[: 10 * SAMPLED]
            if profile.is_whole(at) and 3 * len(set(some)) > 2 * len(some):
                return at
    return None


@ORIENTATION.rule("row,a,b\nx,1,2\ny,3,5", options={"samples_in": "columns"}, index=["a", "b"], features=["x", "y"])
def _given(case: _Case) -> bool | Pass:
    """The caller set `samples_in`."""
    return PASS if case.options.samples_in is None else case.options.samples_in == "columns"


@ORIENTATION.rule("gene,a,b\na,0,2\nb,2,0", purpose="distances", index=["a", "b"])
def _said_by_the_format(case: _Case) -> bool | Pass:
    """The format has one way round, as GCT and BIOM do, and as distances, metadata and lists of numbers do."""
    cells = case.profile.cells
    if cells.samples_in is not None:
        return cells.samples_in == "columns"
    is_fixed = case.purpose in ("distances", "metadata") or cells.vectors or cells.n_features is not None
    return False if is_fixed else PASS


@ORIENTATION.rule(",a,b\nx,1,2\ny,3,5", model=ReadPlan(["x", "y"]), index=["a", "b"])
def _where_the_models_features_are(case: _Case) -> bool | Pass:
    """A model's features are found among the columns, or among the rows."""
    if case.plan is None or not are_names(case.plan.features):
        return PASS
    in_columns = case.mostly_in_columns(case.plan.features)
    return PASS if in_columns is None else not in_columns


@ORIENTATION.rule("gene,a,b\nx,1,2\ny,3,5", metadata_labels=["x", "y"], index=["x", "y"])
def _where_the_metadatas_samples_are(case: _Case) -> bool | Pass:
    """The labels in the metadata are found among the columns, or among the rows."""
    labels = case.known_samples()
    in_columns = case.mostly_in_columns(labels) if labels and are_names(labels) else None
    return PASS if in_columns is None else in_columns


@ORIENTATION.rule("gene_id,a,b\nx,1,2\ny,3,5", index=["a", "b"], features=["x", "y"])
def _corner_names_features(case: _Case) -> bool | Pass:
    """The first column, past any row numbers, has a name such as `gene_id`, `#OTU ID` or `Wavelength`."""
    profile, at = case.profile, case.feature_column
    if at is None or names.may_name_features(profile.names[at]):
        return PASS
    is_first = at in (0, profile.cells.index_column) or (at == 1 and not profile.names[0] and not profile.n_texts[0])
    return True if is_first and not (at != profile.cells.index_column and _has_labels(profile)) else PASS


@ORIENTATION.rule(",a,b\nx,1,2\n__no_feature,3,5", index=["a", "b"], features=["x"])
def _ends_in_unassigned_reads(case: _Case) -> bool | Pass:
    """The first or last row counts the reads that HTSeq or STAR gave to no gene."""
    is_labelled = case.profile.n_texts[0] or case.profile.cells.index
    return True if is_labelled and any(names.names_unassigned(case.rows[at] or "") for at in (0, -1)) else PASS


@ORIENTATION.rule(",SRR100001,SRR100002\nASV1,1,2\nASV2,3,5", features=["ASV1", "ASV2"])
def _genes_beside_samples(case: _Case) -> bool | Pass:
    """The rows are named like genes or taxa, and the columns like samples."""
    return True if names.look_like_samples(case.columns) and names.look_like_genes(case.rows[:SAMPLED]) else PASS


@ORIENTATION.rule(",a,b\nASV1,1,2\nASV2,3,5", model=ReadPlan(["z"]), index=["ASV1", "ASV2"])
def _for_a_model(case: _Case) -> bool | Pass:
    """The rows are for a model, which will say what they lack. Later rules only ask."""
    return PASS if case.plan is None else False


@ORIENTATION.rule(",a,b\nASV1,1,2\nASV2,3,5", refusal="named like genes or taxa")
def _rows_like_genes(case: _Case) -> Pass:
    """The rows are named like genes or taxa, which a study may also take for its samples."""
    is_labelled = case.profile.n_texts[0] or case.profile.cells.index
    if is_labelled and (case.columns or case.profile.cells.is_saved) and names.look_like_genes(case.rows[:SAMPLED]):
        raise _question(f"The rows are named like genes or taxa, as {quoted(case.rows[0] or '')} is")
    return PASS


@ORIENTATION.rule(",a,b\nActb,1,2\nGapdh,3,5", refusal="symbols of genes")
def _rows_of_gene_symbols(case: _Case) -> Pass:
    """The rows of a saved file include the symbols of well-known genes."""
    if case.profile.cells.is_saved and case.profile.n_texts[0] and names.include_symbols(case.rows):
        raise _question("The rows are named by the symbols of genes")
    return PASS


@ORIENTATION.rule("chr,start,a,b\n1,100,1,2\n1,900,3,5", refusal="place of a gene or a peak")
def _columns_place_features(case: _Case) -> Pass:
    """The first columns of a saved file are such as `chr` and `start`, or `mz` and `rt`."""
    if case.profile.cells.is_saved and names.place_features(case.profile.cells.names or ()):
        raise _question("Each row has the place of a gene or a peak")
    return PASS


@ORIENTATION.rule(",ctrl_1,trt_1\nx,1,2\ny,3,5", refusal="columns are named like samples")
def _columns_like_samples(case: _Case) -> Pass:
    """The columns of a saved file are named like samples, and nothing says that the rows are samples too."""
    profile = case.profile
    if not (profile.cells.is_saved and names.look_like_samples(case.columns)) or _names_samples(profile.names[0]):
        return PASS
    if names.look_like_samples([label or "" for label in case.rows[:SAMPLED]]):
        return PASS
    raise _question(f"The columns are named like samples, as {quoted(case.columns[-1])} is")


@ORIENTATION.rule("taxon,a,b\nx,1,2\ny,3,5", refusal="Column 'taxon' seems to name features")
def _a_column_may_name_features(case: _Case) -> Pass:
    """A column has a name such as `taxon` or `gene_name`, and none before it says that it names samples."""
    profile, at = case.profile, case.feature_column
    if at is None or any(map(_names_samples, profile.names[:at])):
        return PASS
    if not profile.cells.is_saved and not names.names_features(profile.names[at]):
        return PASS
    raise _question(f"Column {quoted(profile.names[at])} seems to name features")


@ORIENTATION.rule("Sample,a,b\nLabel,0,1\nx,1.5,2", refusal="The first row, 'Label'")
def _first_row_of_classes(case: _Case) -> Pass:
    """The first row has a label such as `Label` or `Class`, and so seems to describe the columns."""
    if case.profile.n_texts[0] and names.names_classes(first := case.rows[0] or "") and first.isalpha():
        raise _question(f"The first row, {quoted(first)}, seems to give each column's group")
    return PASS


@ORIENTATION.rule("id,x,y\na,1,2\nb,3,5", index=["a", "b"], features=["x", "y"])
def _samples_in_rows(case: _Case) -> bool:
    """Any other table has its samples in rows."""
    return False


def _names_samples(name: str) -> bool:
    return name.lower().startswith(("sample", "#sample")) and not names.look_like_samples([name])


def _has_labels(profile: ColumnProfile) -> bool:
    cells = profile.cells
    return cells.index_column is not None or bool(cells.index and not cells.index[0].isdigit())


def _question(sign: str) -> InvalidTable:
    return InvalidTable(
        f"{sign}, so the samples may be the columns. Set samples_in=columns if they are, or else samples_in=rows.",
        fixes=[{"samples_in": "columns"}, {"samples_in": "rows"}],
    )
