"""Parallel analysis, and the features that make a row an outlier."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import lowdim
from lowdim.io.samples import SampleChoice
from lowdim.methods import incremental
from tests.harness.answers import close, svd_of
from tests.harness.server import npy, ok


def factors(n_rows, n_factors, each, seed=0):
    rng = np.random.default_rng(seed)
    return np.repeat(rng.normal(size=(n_rows, n_factors)), each, axis=1) + rng.normal(size=(n_rows, n_factors * each))


def test_parallel_analysis_keeps_the_factors_and_gives_the_noise(api):
    rows, rng = factors(300, 3, 5), np.random.default_rng(1)
    model = api.fit("pca", npy(rows), scale=True, n_components="parallel", seed=3)
    copy = ok(api.post("/v1/models/import", api.ask(model, "export").content))
    table = api.table(copy, "explained-variance", all=True)
    expected = np.quantile([svd_of(rng.permuted(rows, axis=0), scale=True)[0] for _ in range(300)], 0.95, axis=0)
    assert model["n_components"] == 3
    close(table["noise"], expected, 0.03)
    assert "Noise" in api.ask(model, "plots/scree", format="svg").text


def test_parallel_analysis_goes_on_past_its_first_count():
    assert lowdim.pca(factors(600, 22, 3), n_components="parallel").summary.n_components == 22


def test_parallel_analysis_of_a_sparse_table_has_the_noise_of_a_dense_one():
    rows = (factors(300, 2, 10) > 1.5).astype(float)
    ours, theirs = (lowdim.pca(each, n_components="parallel") for each in (sparse.csr_array(rows), rows))
    assert ours.summary.n_components == theirs.summary.n_components == 2
    close(ours.ordination.noise[:5], theirs.ordination.noise[:5], 0.04)


def test_noise_seldom_beats_itself():
    refusals = []
    for seed in range(12):
        try:
            lowdim.pca(np.random.default_rng(seed).exponential(size=(30, 4)), scale=True, n_components="parallel")
        except lowdim.Error as error:
            refusals.append(error.detail)
    assert len(refusals) >= 10 and "No component beats noise" in refusals[0]


@pytest.fixture(scope="module")
def sensors():
    """Row 7 has a wrong cell, and row 9 lies far along the first factor, which `s0` loads most."""
    rng = np.random.default_rng(0)
    mixing = np.array([[4, 2, 2, 1, 1, 0, 0, 0], [0, 0, 1, 2, -2, 1, 2, 1]])
    scores = rng.normal(size=(400, 2))
    scores[9] = 7, 0
    rows = scores @ mixing + rng.normal(size=(400, 8)) / 5
    rows[7, 3] += 4
    return pd.DataFrame(rows).add_prefix("s")


def first_causes(table):
    return [table.metadata["cause_1"][at] for at in (7, 9, 11)]


def test_training_and_posted_rows_name_the_same_causes(sensors, tmp_path):
    lowdim.pca(sensors, n_components=2).save(tmp_path / "model.npz")
    model = lowdim.load(tmp_path / "model.npz")
    assert first_causes(model.outliers(top=2)) == ["s3", "s0", None]
    assert first_causes(model.outliers(sensors, top=2))[:2] == ["s3", "s0"]
    assert model.outliers(sensors[7:8], top=10).metadata["cause_9"] == [None]


@pytest.mark.parametrize("fitted", [3, 8])
def test_causes_outlive_a_cut_and_a_rotation(sensors, fitted):
    model = lowdim.pca(sensors, n_components=fitted)
    assert first_causes(model.outliers(top=1, n_components=2)) == ["s3", "s0", None]
    assert first_causes(model.derive(n_components=2, rotation="varimax").outliers(top=1)) == ["s3", "s0", None]


@pytest.mark.parametrize("feature", range(8))
def test_one_wrong_cell_is_always_the_first_cause(sensors, feature):
    model, row = lowdim.pca(sensors, n_components=2), sensors[20:21].copy()
    row.iloc[0, feature] += 5
    assert model.outliers(row, top=1).metadata["cause_1"] == [f"s{feature}"]


def test_a_constant_that_moves_is_the_cause_however_small(sensors):
    model = lowdim.pca(sensors.assign(valve=1.0), n_components=2)
    assert model.outliers(sensors[20:21].assign(valve=1.01), top=1).metadata["cause_1"] == ["valve"]


def test_a_row_with_a_gap_is_blamed_on_the_cells_that_it_has(sensors):
    holed = sensors.copy()
    holed.loc[7, "s0"] = np.nan
    model = lowdim.pca(holed, n_components=2, missing="mean")
    assert first_causes(model.outliers(top=1))[0] == first_causes(model.outliers(holed, top=1))[0] == "s3"


def test_a_table_that_was_read_in_batches_keeps_its_causes(sensors):
    table = lowdim.read_table(sensors)
    batches = [table.rows(slice(8)), table.rows(slice(8, None))]
    model = incremental.with_rows(lowdim.pca(sensors, n_components=2), batches, SampleChoice())
    assert first_causes(model.outliers(top=1)) == ["s3", "s0", None]
