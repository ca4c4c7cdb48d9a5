"""A model file that does not hold together is refused, whatever its checksum, and a new step needs no new code."""

import io
import json
import sqlite3
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import lowdim
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.persistence import codec, model_file
from lowdim.persistence.container import PackedModel
from lowdim.preprocessing.step import Step, learned
from lowdim.preprocessing.steps import STEPS
from lowdim.server.store import models
from lowdim.server.store.database import Database
from lowdim.server.store.urls import database_url
from lowdim.spool import Blob
from tests.harness.answers import counts, near
from tests.harness.server import Server, refused
from tests.io.support import saved
from tests.store.released import FIXTURES

ROWS = pd.DataFrame(counts(9, 4, level=9), columns=list("wxyz")).add_prefix("s", axis=0)
MODELS = {
    "pca": lambda: lowdim.pca(ROWS.assign(soil=list("aab") * 3), scale=True, n_components=2),
    "filled": lambda: lowdim.pca(ROWS.mask(np.eye(9, 4) > 0), missing="iterative", n_components=2),
    "updatable": lambda: lowdim.pca(ROWS, updatable=True, n_components=2),
    "distances": lambda: lowdim.pcoa(squareform(pdist(ROWS, "braycurtis")), n_components=2),
    "metric": lambda: lowdim.pcoa(ROWS, metric="braycurtis", n_components=2),
    "euclidean": lambda: lowdim.pcoa(ROWS, metric="euclidean", n_components=2),
    "rotated": lambda: lowdim.pca(ROWS, n_components=2).derive(rotation="varimax"),
}
RELEASED = {f"{path.parent.name}/{path.stem}": path for path in sorted(FIXTURES.glob("format-*/*.npz"))}


def opened(model):
    """The manifest and the arrays of a model, or of its file."""
    arrays = dict(np.load(model if isinstance(model, Path) else io.BytesIO(model_file.write(model).data)))
    del arrays["sha256"]
    return json.loads(arrays.pop("model").tobytes()), arrays


def signed(manifest, arrays):
    arrays = arrays | {"model": np.frombuffer(json.dumps(manifest).encode(), np.uint8)}
    return saved(lambda file: np.savez(file, **arrays, sha256=np.frombuffer(model_file.checksum(arrays), np.uint8)))


def is_refused(body):
    try:
        model_file.read(Blob(body))
    except lowdim.Error as error:
        return error.code == "malformed_body"
    return False


@pytest.mark.parametrize("kind", [*MODELS, "format-1/pca", "format-1/pcoa-euclidean", "format-2/pca-rotated"])
def test_any_array_of_the_wrong_size_or_type_is_refused(kind):
    manifest, arrays = opened(RELEASED.get(kind) or MODELS[kind]())
    assert not is_refused(signed(manifest, arrays))
    changes = {
        "longer": lambda array: np.concatenate([array] * 9),
        "nested": lambda array: array[..., None],
        "infinite": lambda array: np.full(array.shape, np.inf),
    }
    passed = [
        (name, how)
        for name, array in arrays.items()
        for how, change in changes.items()
        if array.size and not is_refused(signed(manifest, arrays | {name: change(array)}))
    ]
    assert passed == []


@pytest.mark.parametrize(
    "change",
    [
        {"method": "pcoa"},
        {"n_samples": 10},
        {"n_features": 5},
        {"n_components": 1},
        {"components": ["PC1", "PC1"]},
        {"eigenvalues": [9, 1]},
        {"total_variance": 0},
        {"options": {}},
    ],
    ids=str,
)
def test_a_summary_that_differs_from_the_numbers_is_refused(change):
    manifest, arrays = opened(MODELS["pca"]())
    assert is_refused(signed(manifest | {"summary": manifest["summary"] | change}, arrays))


def test_the_plan_comes_back_whole():
    names = [f"note {at}" for at in range(60)]  # More than a summary lists.
    options = Reading(sheet="clean", decimal=",", na_values=names, pivot=list("abc"), strict=False, header=None)
    plan, model = ReadPlan(list("wxyz"), "site", names[:55], names[5:], options), MODELS["pca"]()
    model = replace(model, pipeline=replace(model.pipeline, plan=plan))
    for again in (model_file.read(model_file.write(model)), PackedModel.of(model).model):
        assert again.pipeline.plan == plan
        assert again.pipeline.plan.options.model_fields_set == options.model_fields_set


@pytest.mark.parametrize(
    "change",
    [
        {"type": "Layout"},
        {"features": list("xyz")},
        {"features": list("xxyz")},
        {"id_column": 1},
        {"metadata_columns": "soil"},
        {"annotation_columns": [None]},
        {"options": None},
        {"options": {"samples_in": "layers"}},
        {"options": {"na_values": [{}]}},
    ],
    ids=str,
)
def test_a_wrong_plan_is_refused(change):
    manifest, arrays = opened(MODELS["pca"]())
    manifest["fit"]["plan"] |= change
    assert is_refused(signed(manifest, arrays))


def test_an_option_of_a_newer_release_says_so():
    manifest, arrays = opened(MODELS["pca"]())
    manifest["fit"]["plan"]["options"]["not_yet_invented"] = True
    with pytest.raises(lowdim.Error, match="newer release"):
        model_file.read(Blob(signed(manifest, arrays)))


def test_an_older_format_gets_its_plan_from_what_it_recorded():
    plan = lowdim.load(RELEASED["format-1/pca"]).pipeline.plan
    assert (list(plan.features), plan.metadata_columns) == ([f"é{at}" for at in range(5)], ["soil", "depth"])
    manifest, arrays = opened(RELEASED["format-2/pca-rotated"])
    manifest["summary"]["options"]["sheet"] = "clean"
    manifest["fit"]["principal"]["features"]["layout"]["na_values"] = ["-999"]
    options = model_file.read(Blob(signed(manifest, arrays))).pipeline.plan.options
    assert (options.sheet, options.na_values, options.header) == ("clean", ("-999",), True)


@pytest.mark.parametrize("kind", RELEASED)
def test_a_released_file_is_saved_again_in_the_newest_format(kind):
    model = lowdim.load(RELEASED[kind])
    manifest, arrays = opened(model)
    again = model_file.read(Blob(signed(manifest, arrays)))
    assert manifest["version"] == codec.VERSION and again.summary == model.summary
    assert again.pipeline.plan.options == model.pipeline.plan.options
    near(again.explained_variance.values, model.explained_variance.values)


def test_an_array_that_is_named_many_times_is_refused():
    manifest, arrays = opened(MODELS["pca"]())
    manifest["rows"]["metadata"] = dict.fromkeys(map(str, range(5000)), manifest["rows"]["q"])
    assert is_refused(signed(manifest, arrays))
    file = io.BytesIO(model_file.write(MODELS["pca"]()).data)
    with zipfile.ZipFile(file, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("rows.q.npy", archive.read("rows.q.npy"))
    assert is_refused(file.getvalue())


def test_a_stored_model_of_a_newer_release_says_so(tmp_path):
    model = MODELS["pca"]()
    with Server(tmp_path) as server:
        with Database(database_url(None, tmp_path)).transaction() as connection:
            models.insert(
                connection, "default", models.Insertion(model.summary, replace(PackedModel.of(model), version=99))
            )
        refused(server.ask({"id": model.summary.id}, "transform", [1, 2, 3, 4]), 422, "not_available", "Upgrade")
        assert server.send("DELETE", f"/v1/models/{model.summary.id}").is_success
    assert sqlite3.connect(tmp_path / "lowdim.sqlite3").execute("SELECT count(*) FROM models").fetchone() == (0,)


@dataclass(frozen=True)
class OverMaximum(Step):
    name, learns = "log1p", "the maxima"  # It borrows a name, since the options' choices are fixed on import.

    maxima: np.ndarray = learned()

    def fit(self, rows):
        return replace(self, maxima=rows.whole().values.max(axis=0).astype(float))

    def transform(self, table):
        return replace(table, values=table.values / self.maxima)


def test_a_step_that_learns_is_stored(monkeypatch, tmp_path):
    monkeypatch.setitem(STEPS, "log1p", OverMaximum)
    lowdim.pca(ROWS, preprocess="log1p").save(tmp_path / "model")
    near(lowdim.load(tmp_path / "model").transform(ROWS[:2]), lowdim.pca(ROWS / ROWS.max()).coordinates.values[:2])


@pytest.mark.parametrize("step, name, value", [("1", "window", 5.0), ("2", "positions", None), ("0", "trend", 1)])
def test_a_step_with_a_field_of_the_wrong_kind_is_refused(step, name, value):
    rng = np.random.default_rng(0)
    rows = rng.negative_binomial(5, 5 / (5 + rng.lognormal(4, 1, 60)), (12, 60))
    manifest, arrays = opened(lowdim.pca(rows, preprocess="vst,savgol", window=5, top_features=9))
    assert not is_refused(signed(manifest, arrays))
    assert is_refused(signed(manifest, arrays | {"fit.features.steps.0.geometric_means": np.zeros(60)}))
    manifest["fit"]["features"]["steps"][step][name] = value
    assert is_refused(signed(manifest, arrays))
