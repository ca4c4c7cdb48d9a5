import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import lowdim

ROWS, LABELS = np.random.default_rng(0).normal(size=(5, 3)), list("abcde")
SHEET = pd.DataFrame({"arm": list("xxyyy"), "age": [31, 45, 27, 52, 38]}, LABELS)
MODEL = lowdim.pca(pd.DataFrame(ROWS, LABELS), SHEET)


def metadata(model):
    return {name: list(column) for name, column in model.coordinates.metadata.items()}


def test_a_sheet_in_another_order_with_other_samples_replaces_and_adds():
    sheet = pd.DataFrame({"arm": list("zzyyxx"), "dose": [6, 5, 4, 3, 2, 1]}, list("fedcba"))
    distances = lowdim.pcoa(pd.DataFrame(squareform(pdist(ROWS)), LABELS, LABELS), SHEET)
    for model in (MODEL, distances):
        assert metadata(model.derive(sheet)) == {"arm": list("xxyyz"), "age": list(SHEET.age), "dose": [1, 2, 3, 4, 5]}


def test_a_sheet_that_lacks_samples_has_a_fix_that_keeps_their_values():
    sheet = pd.DataFrame({"age": [46, 28], "note": ["late", "ill"]}, ["b", "c"])
    with pytest.raises(lowdim.Error, match="no row for 'a', 'd', 'e'") as refusal:
        MODEL.derive(sheet)
    found = metadata(MODEL.derive(sheet, **refusal.value.fixes[0]))
    assert (found["age"], found["note"]) == ([31, 46, 28, 52, 38], [None, "late", "ill", None, None])
    with pytest.raises(lowdim.Error, match="no row for"):
        MODEL.derive(sheet.set_axis(["p", "q"]), absent_samples="keep")


def test_numbered_rows_are_not_matched_by_the_column_that_is_corrected():
    sheet = SHEET.reset_index(drop=True)
    swapped = sheet.assign(age=[45, 31, 27, 52, 38], dose=[0.1, 0.2, 0.3, 0.4, 0.5])
    model, mended = lowdim.pca(ROWS, sheet), sheet.assign(age=[31, 45, 27, 25, 38])
    assert metadata(model.derive(mended)) == mended.to_dict("list")
    with pytest.raises(lowdim.Error, match="another order"):
        model.derive(swapped)
    labelled = swapped.rename_axis("id").reset_index().to_csv(index=False).encode()
    assert metadata(model.derive(labelled)) == swapped.to_dict("list")


def test_numbered_rows_are_matched_by_a_column_of_names():
    model = lowdim.pca(ROWS, {"arm": list("xxyyy"), "tube": LABELS})
    for sheet in ({"dose": [5, 4, 3, 2, 2], "tube": LABELS[::-1]}, b"tube,dose\ne,5\nd,4\nc,3\nb,2\na,2\n"):
        assert metadata(model.derive(sheet))["dose"] == [2, 2, 3, 4, 5]


def test_numbered_rows_need_a_sheet_of_their_length_or_of_the_table_s():
    sheet = pd.DataFrame({"arm": list("xxyyyz"), "dose": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]})
    with pytest.raises(lowdim.Error, match="6 rows and no labels"):
        lowdim.pca(ROWS).derive(sheet)
    dropped = lowdim.pca(np.insert(ROWS, 1, [np.nan, 1, 1], axis=0), missing="drop")
    assert metadata(dropped.derive(sheet))["dose"] == [0.1, 0.3, 0.4, 0.5, 0.6]


def test_a_model_without_rows_takes_none():
    with pytest.raises(lowdim.Error, match="keep_rows=true"):
        lowdim.pca(ROWS, keep_rows=False).derive(SHEET)
