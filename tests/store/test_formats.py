"""What each release stored must open in every later one.

A release that changes a format adds a folder of fixtures, and changes none:
`python -m tests.store.test_formats format-N`.
"""

import gzip
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from lowdim.persistence import model_file
from tests.harness.answers import counts, near
from tests.harness.server import LOWDIM, Server, ok, refused
from tests.io.support import saved
from tests.models.test_monitoring import alarms, process

FIXTURES = Path(__file__).parents[1] / "fixtures"
TABLES = ("explained-variance", "coordinates", "loadings", "features", "outliers")


def answers(server, model, rows):
    replies = {name: server.ask(model, name) for name in TABLES} | {"transform": server.ask(model, "transform", rows)}
    replies["metadata"] = server.ask(model, "coordinates", metadata_columns="all", components=model["components"][0])
    if "update" in model["links"]:
        replies["update"] = server.ask(ok(server.ask(model, "update", rows)), "explained-variance")
    return {name: reply.json() for name, reply in replies.items() if reply.is_success}


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("format-*")), ids=lambda folder: folder.name)
def test_released_stores_and_files_open_whole(folder, tmp_path):
    (tmp_path / "lowdim.sqlite3").write_bytes(gzip.decompress((folder / "store.sqlite3.gz").read_bytes()))
    with Server(tmp_path) as server:
        assert [job["status"] for job in ok(server.get("/v1/jobs"))["jobs"]] == ["succeeded"]
        for alias, kept in json.loads((folder / "answers.json").read_text()).items():
            stored, imported = (
                ok(server.get(f"/v1/models/{alias}")),
                ok(server.post("/v1/models/import", (folder / f"{alias}.npz").read_bytes())),
            )
            assert all(stored[key] == value for key, value in kept["model"].items() if key != "links")
            history = ok(server.get(f"/v1/aliases/{alias}/history"))["history"]
            assert history == [{"model_id": stored["id"], "moved_at": stored["created_at"]}]
            assert kept["model"].get("links", {}).items() <= stored["links"].items()
            for model in (stored, imported):
                found = answers(server, model, kept["rows"])
                for name, table in kept["answers"].items():
                    expected = pd.DataFrame(**table).drop(columns=["q_limit", "outlier"], errors="ignore")
                    actual = pd.DataFrame(**found[name])[expected.columns]
                    pd.testing.assert_frame_equal(actual, expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("keep_rows", [True, False])
def test_a_model_stored_without_limits_gets_them_from_what_it_has(api, keep_rows):
    rows = process(0, 20)
    training = rows(20_000)
    training[5, 3] += 400 * keep_rows
    arrays = dict(np.load(io.BytesIO(api.ask(api.fit("pca", training, keep_rows=keep_rows), "export").content)))
    manifest = json.loads(arrays["model"].tobytes())
    del manifest["limits"], manifest["gaps"], manifest["causes"]
    older = {name: array for name, array in arrays.items() if name.startswith(("fit", "rows"))}
    older["model"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    body = saved(lambda file: np.savez(file, **older, sha256=np.frombuffer(model_file.checksum(older), np.uint8)))
    assert 0.005 < alarms(api, ok(api.post("/v1/models/import", body)), rows(20_000)) < 0.02


def test_plain_numpy_opens_an_export(api):
    rows = counts(9, 4)
    model = api.fit("pca", rows, scale=True)
    file = np.load(io.BytesIO(api.ask(model, "export").content), allow_pickle=False)
    assert json.loads(file["model"].tobytes())["summary"]["id"] == model["id"]
    scaled = (rows - file["fit.axes.scaling.mean"]) / file["fit.axes.scaling.std"]
    near(scaled @ file["fit.axes.vectors"], api.table(model, "coordinates"))


def test_changed_files_are_refused(api):
    whole = api.ask(api.fit("pca", counts(9, 4)), "export").content
    arrays = dict(np.load(io.BytesIO(whole)))

    def rewritten(changes, *, sign):
        changed = {name: array for name, array in (arrays | changes).items() if name != "sha256"}
        checksum = np.frombuffer(model_file.checksum(changed), np.uint8) if sign else arrays["sha256"]
        return saved(lambda file: np.savez(file, **changed, sha256=checksum))

    assert api.post("/v1/models/import", rewritten({}, sign=True)).status_code == 201
    wrong_size = {"fit.axes.vectors": np.eye(3)}
    for body in (
        whole[:-30],
        b"",
        rewritten({"rows.q": arrays["rows.q"] + 1}, sign=False),
        rewritten(wrong_size, sign=True),
    ):
        refused(api.post("/v1/models/import", body), 400, "malformed_body")
    later = np.frombuffer(arrays["model"].tobytes().replace(b'"version":1', b'"version":99'), np.uint8)
    refused(api.post("/v1/models/import", rewritten({"model": later}, sign=True)), 415, "unsupported_format", "Upgrade")


def write_fixtures(folder):
    sites = pd.DataFrame(counts(8, 5, level=9)).add_prefix("é").add_prefix("s", axis=0)
    labelled = sites.assign(soil=["clay", None, "sand", "sand"] * 2, depth=range(8)).to_csv()
    holed, square = sites.mask(np.eye(8, 5) > 0).to_csv(), squareform(pdist(sites, "braycurtis"))
    kinds = {
        "pca": ("pca", labelled, {"scale": True, "whiten": True, "metadata_columns": "depth", "n_components": 3}),
        "pca-filled": ("pca", holed, {"missing": "iterative", "n_components": 2, "preprocess": "log1p"}),
        "pca-updatable": ("pca", sites.to_csv(), {"updatable": True, "n_components": 2}),
        "pcoa-distances": ("pcoa", square.tolist(), {"correction": "cailliez", "exclude": "2"}),
        "pcoa-metric": (
            "pcoa",
            labelled,
            {"metric": "braycurtis", "preprocess": "relative", "metadata_columns": "depth"},
        ),
        "pcoa-euclidean": ("pcoa", sites.to_csv(), {"metric": "euclidean"}),
    }
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch, Server(f"{scratch}/store") as server:
        models = {
            alias: server.fit(method, body, alias=alias, include="", **options)
            for alias, (method, body, options) in kinds.items()
        }
        server.job_when(server.start_job("/v1/pca", sites.to_csv()))
        subprocess.run([LOWDIM, "backup", f"{scratch}/copy"], env={"LOWDIM_DATA_DIR": f"{scratch}/store"}, check=True)
        (folder / "store.sqlite3.gz").write_bytes(gzip.compress(Path(scratch, "copy").read_bytes(), mtime=0))
        kept = {}
        for alias, model in models.items():
            (folder / f"{alias}.npz").write_bytes(server.ask(model, "export").content)
            kept[alias] = {"model": model, "rows": kinds[alias][1], "answers": answers(server, model, kinds[alias][1])}
    (folder / "answers.json").write_text(json.dumps(kept) + "\n")


if __name__ == "__main__":
    write_fixtures(FIXTURES / sys.argv[1])
