"""The rules that say which column holds the row labels."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from lowdim.io.cells import Purpose
from lowdim.io.layout import qualtrics
from lowdim.io.layout.names import (
    LEADING_COLUMNS,
    leading_columns,
    may_name_labels,
    names_features,
    names_keys,
    names_labels,
    places_named,
)
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.layout.rules import PASS, Pass, Rules
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.labels import are_names, as_labels, expand, pick_one, split_choices


@dataclass
class _Case:
    profile: ColumnProfile
    options: Reading
    purpose: Purpose
    plan: ReadPlan | None
    wanted: Collection[str]

    @cached_property
    def taken(self) -> set[str]:
        """Give the names of the columns to which the caller or the model gives another role."""
        names = self.profile.names
        return {
            *self.wanted,
            *split_choices(self.options.features, names),
            *expand(self.options.metadata_columns, names),
        }

    @cached_property
    def first(self) -> int:
        """Give the first column that is in use."""
        return next((at for at in range(self.profile.n_columns) if at not in self.profile.unused), 0)

    @property
    def has_empty_corner(self) -> bool:
        """Tell whether there is a header, and it gives the first column no name."""
        return bool(self.profile.cells.names) and not self.profile.names[self.first]

    def named_as_labels(self) -> int | Pass:
        """Give the first column with a usual name for labels. Further right, `ID` may be a diameter, or Idaho."""
        profile = self.profile
        for at in places_named(names_labels, profile.cells.names or ()):
            if profile.names[at] in self.taken:
                continue
            if at == self.first or (self.purpose != "distances" and (profile.n_texts[at] or profile.is_whole(at))):
                return at
        return PASS

    def first_if_distinct(self) -> int | None:
        """Give the first column if each row has a value of its own there, and else no column."""
        return self.first if self.is_distinct(self.first) else None

    def is_distinct(self, column: int) -> bool:
        """Tell whether each row has a value of its own in a column."""
        labels = self.profile.written(column)
        return None not in labels and len(set(labels)) == len(labels)


LABELS = Rules[_Case, int | None]()
"""A rule answers with the position of the label column, or with None if no column holds labels."""


def label_column(
    profile: ColumnProfile,
    options: Reading,
    purpose: Purpose,
    plan: ReadPlan | None = None,
    wanted: Collection[str] = (),
) -> int | None:
    """Give the position of the column of row labels, if any. `wanted` names the columns that a model will take."""
    return LABELS.decide(_Case(profile, options, purpose, plan, wanted))


def label_by_name(others: Collection[str], first: str, plan: ReadPlan) -> str | Pass | None:
    """Give what the rules answer for any plain labels, or `PASS` if they would have to look at the cells.

    The table has all of a model's features, and these `others`. `first` names its first column.
    """
    if "_row" in others or any(first == leading[0] for leading, _ in LEADING_COLUMNS):
        return PASS
    if plan.id_column and plan.id_column in others:
        return plan.id_column
    if qualtrics.ID in others:
        return PASS
    named = [name for name in others if not name or names_labels(name)]
    if len(named) == 1 and (named[0] or not first):
        return named[0]
    return PASS if named or first in others else None


@LABELS.rule("x,n\n1,7\n3,8", options={"id_column": "n"}, index=["7", "8"])
def _given(case: _Case) -> int | Pass:
    """The caller set `id_column`."""
    name = case.options.id_column
    return PASS if name is None else pick_one(name, case.profile.names, "column", "id_column")


@LABELS.rule("label,Group,numOtus,x\n0.03,a,1,4\n0.03,b,1,5", index=["a", "b"])
def _as_a_tool_writes_them(case: _Case) -> int | Pass:
    """The table begins with the columns of mothur or PLINK, one of which holds the samples."""
    leading = leading_columns(case.profile.names, case.options)
    return leading[1] if leading else PASS


@LABELS.rule("x,n\n1,7\n3,8", model=ReadPlan(["x"], id_column="n"), index=["7", "8"])
def _as_at_the_fit(case: _Case) -> int | Pass:
    """The table has the column that labelled the model's training rows."""
    name = case.plan.id_column if case.plan else None
    return pick_one(name, case.profile.names, "column", "id_column") if name and name in case.profile.names else PASS


@LABELS.rule('{"index": ["a", "b"], "data": {"id": [7, 8], "x": [1, 3]}}', index=["a", "b"])
def _carried_by_the_format(case: _Case) -> int | Pass | None:
    """The format names the label column, or carries labels apart from the columns."""
    cells = case.profile.cells
    if cells.index_column is not None:
        return cells.index_column
    if cells.n_features is not None:
        return None
    return None if cells.index and are_names(as_labels(cells.index)) else PASS


@LABELS.rule(",id,x\n1,a,4\n2,b,6", index=["a", "b"])
def _named_beside_row_numbers(case: _Case) -> int | Pass:
    """An empty corner stands above row numbers, from 0 (pandas) or 1 (R), and another column is named as labels."""
    if not case.has_empty_corner or (named := case.named_as_labels()) is PASS:
        return PASS
    written = [text or "" for text in case.profile.written(case.first)]
    return PASS if are_names(as_labels(written)) and are_names(as_labels(written, start=1)) else named


@LABELS.rule(",x,y\na,1,2\nb,3,5", index=["a", "b"])
def _empty_corner(case: _Case) -> int | Pass:
    """The header gives the first column no name."""
    return case.first if case.has_empty_corner else PASS


@LABELS.rule("x,ID\n1,7\n3,8", index=["7", "8"])
def _usual_name(case: _Case) -> int | Pass:
    """A column has a name such as `id` or `#SampleID`."""
    return case.named_as_labels()


@LABELS.rule("StartDate,ResponseId,x\n2026-01-05,R_1,4", index=["R_1"])
def _from_qualtrics(case: _Case) -> int | Pass:
    """The table is an export of Qualtrics, with one row for each response."""
    if not qualtrics.is_export(names := case.profile.cells.names or ()) or qualtrics.ID in case.taken:
        return PASS
    at = names.index(qualtrics.ID)
    return at if case.is_distinct(at) else PASS


@LABELS.rule("g,x\na,1\nb,3", options={"metadata_columns": ["g"]}, index=["0", "1"])
def _first_has_another_role(case: _Case) -> Pass | None:
    """The caller or the model takes the first column for something else. Later rules consider only that column."""
    return None if case.profile.names[case.first] in case.taken else PASS


@LABELS.rule("x,y\n12%,2\n13%,3", refusal="not a plain number")
def _first_holds_measurements(case: _Case) -> Pass | None:
    """The first column's text is formatted numbers or cells such as <LOD, which must not pass for labels."""
    profile, first = case.profile, case.first
    return None if profile.n_texts[first] and (profile.is_formatted(first) or profile.is_censored(first)) else PASS


@LABELS.rule("plot,x\na,1\nb,3", index=["a", "b"])
def _first_is_text(case: _Case) -> int | Pass | None:
    """The first column has more text than numbers."""
    profile, first = case.profile, case.first
    return case.first_if_distinct() if profile.n_texts[first] > profile.n_numbers[first] else PASS


@LABELS.rule("patient_id,x\n7,1\n8,3", index=["7", "8"])
def _first_numbers_the_samples(case: _Case) -> int | Pass | None:
    """The first column is whole numbers under a name such as `sample` or `patient_id`."""
    name = case.profile.names[case.first]
    is_named_so = names_keys(name) or may_name_labels(name) or names_features(name)
    return case.first_if_distinct() if is_named_so and case.profile.is_whole(case.first) else PASS


@LABELS.rule("7,0,3.5\n9,3.5,0", purpose="distances", index=["7", "9"])
def _first_is_beside_a_square(case: _Case) -> int | Pass | None:
    """A table of distances has one column more than it has rows."""
    has_one_more = case.profile.n_columns - len(case.profile.unused) == case.profile.n_rows + 1
    return case.first_if_distinct() if case.purpose == "distances" and has_one_more else PASS


@LABELS.rule("bed,x\n01,1\n02,3", index=["01", "02"])
def _first_is_codes(case: _Case) -> int | Pass | None:
    """The first column has leading zeros, or a typed format holds it as text or categories."""
    is_codes = case.first in case.profile.coded or case.profile.is_declared_text(case.first)
    return case.first_if_distinct() if is_codes else PASS


@LABELS.rule("x,y\n1,2\n3,5", index=["0", "1"])
def _no_labels(case: _Case) -> None:
    """Any other table has no label column."""
