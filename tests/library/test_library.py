"""`import lowdim` gives what the server gives."""

import json
import multiprocessing
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import lowdim
from tests.harness.answers import close, counts, iris, near, signal, svd_of
from tests.harness.server import ok

ROWS = counts(12, 5, level=9).astype(float)
FRAME = pd.DataFrame(ROWS, columns=list("vwxyz")).add_prefix("s", axis=0)
FORMS = {
    "array": ROWS,
    "fortran": np.asfortranarray(ROWS),
    "lists": ROWS.tolist(),
    "sparse": sparse.csr_array(ROWS),
    "frame": FRAME,
    "columns": FRAME.to_dict("list"),
    "split": FRAME.to_dict("split"),
    "records": FRAME.to_dict("records"),
    "bytes": FRAME.to_csv().encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_table_gives_the_same_model(form):
    model = lowdim.pca(FORMS[form])
    close(model.eigenvalues, svd_of(ROWS)[0])
    near(model.transform(FORMS[form]), model.coordinates)
    near(model.inverse_transform(model.coordinates), ROWS)


def test_a_model_equals_the_servers_and_travels_both_ways(api, tmp_path):
    iris().to_csv(file := tmp_path / "iris.csv", index=False)
    model = lowdim.pca(file, scale=True, n_components=2)
    served = api.fit("pca", file.read_bytes(), scale=True, n_components=2)
    model.save(tmp_path / "ours.npz")
    imported = ok(api.post("/v1/models/import", (tmp_path / "ours.npz").read_bytes()))
    (tmp_path / "theirs.npz").write_bytes(api.ask(served, "export").content)
    loaded = lowdim.load(tmp_path / "theirs.npz")
    for name in ("coordinates", "loadings", "explained-variance"):
        for ours, theirs in ((model, served), (loaded, imported)):
            near(getattr(ours, name.replace("-", "_")), api.table(theirs, name))
    near(loaded.outliers(file).to_pandas(), api.table(served, "outliers", file.read_bytes()))


def test_a_pcoa_of_distances_or_of_features():
    square = squareform(pdist(ROWS, "braycurtis"))
    near(
        lowdim.pcoa(square, n_components=3).coordinates,
        lowdim.pcoa(FRAME, metric="braycurtis", n_components=3).coordinates,
    )


def test_update_derive_and_align():
    model = lowdim.pca(FRAME[:7], updatable=True).update(FRAME[7:])
    close(model.eigenvalues, svd_of(ROWS)[0])
    flipped = lowdim.pca(FRAME).derive(flip=["PC1"], n_components=np.int64(2))
    near(lowdim.pca(FRAME, align_to=flipped, n_components=2).loadings, flipped.loadings)


def test_metadata_beside_a_table_or_within_its_json(tmp_path):
    soil = ["clay", "sand"] * 6
    (file := tmp_path / "a.json").write_text(json.dumps(FRAME.to_dict("split") | {"metadata": {"soil": soil}}))
    for model in (lowdim.pca(FRAME, pd.DataFrame({"soil": soil}, FRAME.index)[::-1]), lowdim.pca(file)):
        assert model.coordinates.to_pandas()["soil"].tolist() == soil


@pytest.mark.parametrize(
    ("table", "options", "code"),
    [
        (ROWS, {"scael": True}, "invalid_option"),
        (ROWS, {"alias": "a"}, "invalid_option"),
        ({"data": ROWS.tolist(), "scale": True}, {}, "invalid_option"),
        (FRAME.mask(FRAME.max() == FRAME), {}, "missing_values"),
        (object(), {}, "unsupported_format"),
    ],
)
def test_a_fault_is_an_error_with_a_code(table, options, code):
    with pytest.raises(lowdim.Error) as caught:
        lowdim.pca(table, **options)
    assert caught.value.code == code
    for fix in caught.value.fixes:
        assert lowdim.pca(table, **options, **fix).eigenvalues.size


@pytest.mark.parametrize(
    ("fit", "table", "options"),
    [
        (lowdim.pca, ROWS, {"scale": True, "preprocess": "log1p"}),
        (lowdim.pca, ROWS.T, {"updatable": True}),
        (lowdim.pca, np.where(np.eye(12, 5), np.nan, ROWS), {"missing": "mean"}),
        (lowdim.pcoa, ROWS, {"metric": "braycurtis"}),
        (lowdim.pcoa, ROWS, {"metric": "euclidean"}),
        (lowdim.pcoa, squareform(pdist(ROWS)), {}),
    ],
)
def test_a_model_and_the_callers_array_never_change_each_other(fit, table, options, tmp_path):
    given = table.copy()
    model = fit(given, **options)
    model.transform(given)
    np.testing.assert_array_equal(given, table)
    model.save(tmp_path / "before")
    given += 1
    with pytest.raises(ValueError, match="read-only"):
        model.eigenvalues[0] = 0
    model.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


def largest_eigenvalue(seed):
    return lowdim.pca(signal(20_000, 30, seed)).eigenvalues[0]


def draw(path):
    lowdim.pca(signal(20, 3)).plot("scatter", path)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_can_fit():
    expected = largest_eigenvalue(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        close(pool.apply_async(largest_eigenvalue, [1]).get(60), expected)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_draws_what_its_parent_has_drawn(tmp_path):
    draw(tmp_path / "parent.png")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.apply_async(draw, [tmp_path / "child.png"]).get(60)
    assert (tmp_path / "child.png").read_bytes() == (tmp_path / "parent.png").read_bytes()


def test_the_import_starts_no_thread_and_loads_no_server():
    code = """
import sys, threading, lowdim
lowdim.pca([[1, 2], [3, 5], [4, 4]])
print(threading.active_count(), {"fastapi", "starlette", "uvicorn", "sqlalchemy", "numba", "pandas"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "1 set()\n"
