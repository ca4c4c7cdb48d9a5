import io
import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import lowdim
from lowdim.analysis import associations
from tests.harness.server import ok, refused

R = json.loads((Path(__file__).parents[1] / "fixtures/r/interpreting.json").read_text())
ROWS, METADATA = np.array(R["rows"]), pd.DataFrame(R["metadata"])
MODEL = lowdim.pca(ROWS, METADATA, scale=True, n_components=3)


def described(**columns):
    return lowdim.pca(ROWS, pd.DataFrame({"acidity": METADATA["acidity"], **columns}), n_components=3)


@pytest.mark.parametrize(("name", "options"), [("two", {}), ("three", {"components": "PC1,PC2,PC3"})])
def test_equals_envfit(name, options):
    table, expected = MODEL.associations(permutations=9999, **options), np.array(R["envfit"][name])
    assert table.columns == ["n", "r_squared", "p_value", "PC1", "PC2", "PC3"]
    assert table.metadata["kind"] == ["number", "number", "category", "category"]
    assert_allclose(np.delete(table.values, 2, axis=1), np.delete(expected, 2, axis=1), atol=1e-9)
    assert (abs(table.values[:, 2] - expected[:, 2]) < 4 * np.sqrt(2 * expected[:, 2] / 9999) + 2e-4).all()


def test_p_values_with_gaps_and_ties_approach_the_exact_ones():
    numbers, groups = [1, 1, 2, 5, 3], ["a", "a", "b", "b", "b"]
    model = described(amount=[None] * 35 + numbers, arm=[None] * 35 + groups)
    axis = model.coordinates.values[35:, 0]
    orders = np.array(list(permutations(axis)))
    fits = [np.square((orders - axis.mean()) @ column) for column in (numbers, [1, 1, 0, 0, 0])]
    table = model.associations(components="PC1", metadata_columns="amount,arm", permutations=50_000)
    assert_allclose(table.values[:, 2], [np.mean(fit >= fit[0] - 1e-9) for fit in fits], atol=0.01)


def test_p_values_are_uniform_under_the_null():
    rng = np.random.default_rng(0)
    columns = {f"x{at}": rng.exponential(size=40) for at in range(150)}
    columns |= {f"g{at}": rng.choice(list("abc"), 40) for at in range(150)}
    sheet = pd.DataFrame(columns).mask(rng.random((40, 300)) < 0.3)
    p_values = MODEL.derive(sheet).associations(metadata_columns="x*,g*").values[:, 2]
    assert all(stats.kstest(half, "uniform").pvalue > 0.01 for half in np.split(p_values, 2))


def test_a_column_s_answer_depends_on_the_seed_and_not_on_other_columns(monkeypatch):
    whole = MODEL.associations().values
    assert_array_equal(MODEL.associations(metadata_columns="soil").values[0], whole[2])
    assert_array_equal(MODEL.associations(offset=1, limit=2).values, whole[1:3])
    assert (MODEL.associations(seed=1).values[:, 2] != whole[:, 2]).any()
    monkeypatch.setattr(associations, "BLOCK_CELLS", 1)
    assert_array_equal(MODEL.associations().values, whole)


def test_identifiers_are_left_out_and_codes_are_categories():
    count = np.arange(40)
    sheet = {"barcode": [f"b{at}" for at in count], "X": count + 1, "tube_id": count * 7 + 100, "run_order": count + 1}
    model = MODEL.derive(pd.DataFrame({"subject_id": count // 2, "moisture": count % 5, **sheet}))
    kinds = model.associations(permutations=0).to_pandas()["kind"][4:].to_dict()
    assert kinds == {"subject_id": "category", "moisture": "number", "run_order": "number"}
    chosen = model.associations(metadata_columns="factor(moisture),number(batch),X")
    assert chosen.metadata["kind"] == ["category", "number", "number"]
    with pytest.raises(lowdim.Error, match="holds text"):
        model.associations(metadata_columns="number(soil)")


def test_columns_that_say_nothing_get_nulls():
    gaps = [None] * 37
    model = described(same=[3.5] * 40, word=["a"] * 40, two=[*gaps, None, 1, 2], three=[*gaps, 1, 2, 4], none=np.nan)
    table = model.associations().to_pandas()[1:]
    assert table["n"].tolist() == [40, 40, 2, 3, 0]
    assert table[["r_squared", "p_value"]].isna().all(axis=None)
    assert table["PC1"].notna().tolist() == [False, False, False, True, False]


@pytest.mark.parametrize(
    "make",
    [
        lambda: lowdim.pca(ROWS, METADATA, n_components=1),
        lambda: lowdim.pca(ROWS + 50, METADATA, center=False, whiten=True),
        lambda: MODEL.derive(rotation="varimax"),
        lambda: lowdim.pcoa(ROWS, METADATA, metric="cityblock"),
    ],
)
def test_every_kind_of_model(make):
    model = make()
    points, values = model.coordinates.values, METADATA["acidity"]
    design = np.c_[np.ones(40), points[:, :2]]
    r_squared = np.var(design @ np.linalg.lstsq(design, values)[0]) / np.var(values)
    expected = [40, r_squared, np.nan, *np.corrcoef(values, points.T)[0, 1:]]
    assert_allclose(model.associations(permutations=0).values[0], expected, atol=1e-10)


def test_over_http(api):
    bare = api.fit("pca", {"data": ROWS}, scale=True, n_components=3)
    assert "associations" not in bare["links"]
    refused(api.ask(bare, "associations"), 422, "not_available", "derive")
    model = ok(api.ask(bare, "derive", {"metadata": R["metadata"], "names": {"PC3": "n"}}))
    table = pd.DataFrame(**ok(api.get(model["links"]["associations"])))
    assert list(table) == ["kind", "n", "r_squared", "p_value", "PC1", "PC2", "n_"]
    assert_allclose(table.iloc[:, 1:], MODEL.associations().values, atol=1e-12)
    for format, read in (("csv", pd.read_csv), ("records", pd.read_json), ("arrow", pd.read_feather)):
        other = read(io.BytesIO(api.ask(model, "associations", format=format).content)).set_index("id")
        pd.testing.assert_frame_equal(other, table, check_names=False, check_dtype=False)
    assert api.ask(model, "associations", limit=0, format="csv").text.count("\n") == 1


@pytest.mark.parametrize("name", ["cage", "subject_no"])
def test_associations_and_group_tests_agree_on_which_numbers_are_codes(name):
    rows, sheet = np.random.default_rng(0).normal(size=(10, 3)), {name: [1, 1, 2, 2, 3, 3, 4, 4, 5, 6]}
    assert lowdim.pca(rows, sheet).associations(permutations=0).metadata["kind"] == ["category"]
    assert lowdim.permanova(rows, sheet, metric="euclidean", group=name).n_groups == 6
