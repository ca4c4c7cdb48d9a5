import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest

from tests.harness.answers import close, near, signal, svd_of, with_spectrum
from tests.harness.server import Server, npy, ok, refused
from tests.io.support import saved

ROWS = np.round(signal(400_000, 24) + 1e6, 3)  # 77 MB, against a limit of 60.
FRAME = pd.DataFrame(ROWS).add_prefix("f")
VARIANCES, AXES = svd_of(ROWS, scale=True)
BODIES = {
    "npy": lambda: npy(ROWS),
    "json": lambda: {"data": ROWS},
    "csv": lambda: saved(lambda file: pa.csv.write_csv(pa.table(FRAME), file)),
    "parquet": lambda: saved(FRAME.to_parquet),
    "arrow": lambda: saved(FRAME.to_feather),
}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("store"), memory_bytes=60_000_000) as server:
        yield server


@pytest.mark.parametrize("format", BODIES)
def test_a_table_larger_than_memory(small, format):
    body = BODIES[format]()
    model = small.fit("pca", body, scale=True, n_components=3, keep_rows=False)
    close(model["eigenvalues"], VARIANCES[:3])
    placed = np.load(pa.BufferReader(small.ask(model, "transform", body, format="npy").content))
    near(placed, (ROWS - ROWS.mean(axis=0)) / ROWS.std(axis=0, ddof=1) @ AXES[:, :3], 1e-6, up_to_sign=True)


def test_rows_are_kept_while_their_coordinates_fit(small):
    model = small.fit("pca", npy(ROWS), n_components=2, exclude="7")
    near(small.table(model, "coordinates", offset=399_990), small.table(model, "transform", ROWS[-9:]))
    assert list(small.table(model, "coordinates", offset=6, limit=2).index) == ["6", "8"]
    refused(small.post("/v1/pca", npy(ROWS), n_components="all"), 413, "too_large", "keep_rows=false")


def test_a_late_typo_is_named_as_in_a_small_table(small):
    problem = refused(
        small.post("/v1/pca", BODIES["csv"]() + b"1," * 23 + b"1.2.3\n", keep_rows=False), 422, "invalid_table"
    )
    assert (problem["row"], problem["column"]) == ("400000", "f23")


@pytest.mark.parametrize(
    "options", [{"scale": True}, {"center": False}, {"preprocess": "hellinger", "missing": "drop"}]
)
@pytest.mark.parametrize("width", [6, 90])
def test_updates_equal_one_fit(api, options, width):
    rows = np.abs(signal(60, width))
    if "missing" in options:
        rows[20, 1] = np.nan
    model, whole = api.fit("pca", rows[:2], updatable=True, **options), api.fit("pca", rows, keep_rows=False, **options)
    for batch in (rows[2:3], rows[3:20], rows[20:21], rows[21:]):
        parent, model = model, ok(api.ask(model, "update", batch))
    assert (model["parent"], model["n_samples"], model["warnings"]) == (
        parent["id"],
        whole["n_samples"],
        whole["warnings"],
    )
    close(model["eigenvalues"], whole["eigenvalues"])
    near(api.table(model, "transform", rows[:5]), api.table(whole, "transform", rows[:5]))
    near(api.table(model, "features"), api.table(whole, "features"))


def test_updates_keep_small_components(api):
    singular = np.logspace(0, -6, 5)
    first, *rest = np.split(with_spectrum(900, 5, singular), 3)
    model = api.fit("pca", first, updatable=True)
    for batch in rest:
        model = ok(api.ask(model, "update", batch))
    close(model["eigenvalues"], singular**2 / 899)


def test_chosen_signs_and_names_outlive_an_update(api):
    rows = signal(50, 3)
    model = ok(api.ask(api.fit("pca", rows, updatable=True), "derive", {"flip": "PC1", "names": {"PC1": "size"}}))
    grown = ok(api.ask(model, "update", rows[:1]))
    near(api.table(grown, "loadings")["size"], api.table(model, "loadings")["size"], 0.1)
