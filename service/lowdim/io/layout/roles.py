"""Giving each column its role: the labels first, and then what the rules answer."""

import numpy as np

from lowdim.io.cells import Purpose
from lowdim.io.layout.columns import ColumnRoles
from lowdim.io.layout.labels import label_column
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.layout.role_case import Features, RoleCase, names_of, wanted_by
from lowdim.io.layout.role_rules import ROLES
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.resources import expect


def label_of(profile: ColumnProfile, options: Reading, plan: ReadPlan | None) -> int | None:
    """Give the column that `find_roles` would take the labels from."""
    return label_column(profile, options, "features", plan, wanted_by(profile.cells, plan))


def find_roles(profile: ColumnProfile, options: Reading, purpose: Purpose, plan: ReadPlan | None = None) -> ColumnRoles:
    """Give each column its role.

    `plan` names a model's features. Those are then never labels, and other columns need not be clean.
    """
    expect(objects=5 * profile.n_columns)  # The rules pass over the names a few times.
    wanted = wanted_by(profile.cells, plan)
    label = label_column(profile, options, purpose, plan, wanted)
    undecided = np.ones(profile.n_columns, dtype=bool)
    undecided[[at for at in (label, *profile.unused) if at is not None]] = False
    case = RoleCase(profile, options, purpose, plan, wanted, names_of(profile.cells, label), undecided)
    metadata, text_only = list[int](), list[int]()
    for answer in ROLES.answers(case):
        columns = np.asarray(answer.columns, dtype=np.intp)
        undecided[columns] = False
        if isinstance(answer, Features):
            metadata += np.flatnonzero(undecided).tolist()
            return ColumnRoles(case.names, label, columns, sorted(metadata), text_only, answer.ordered, bool(plan))
        metadata += answer.columns
        if answer.text_only:
            text_only += answer.columns
    raise AssertionError("The last rule must always name the features.")
