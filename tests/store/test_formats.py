"""What each release stored must open in every later one."""

import gzip
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lowdim.persistence import model_file
from tests.harness.answers import close, counts, near
from tests.harness.peers import execute
from tests.harness.server import Server, ok, refused
from tests.io.support import saved
from tests.models.test_monitoring import alarms, process
from tests.store.released import ANSWERS, FIXTURES, KEYS, STORES, answers, enter


def restore(dump, url):
    if url.startswith("sqlite"):
        Path(url.removeprefix("sqlite:///")).write_bytes(dump)
    else:
        execute(url, dump)


def assert_same_answers(found, kept):
    for name, table in kept.items():
        expected = pd.DataFrame(**table)
        if "n_missing" not in expected:  # Release 1.0.0 had another Q limit.
            expected = expected.drop(columns=["q_limit", "outlier"], errors="ignore")
        elif name == "causes":  # The Q limit of posted rows is worked out at each first use, by today's method.
            limits = expected.pop("q_limit").astype(float)
            close(pd.DataFrame(**found[name])["q_limit"], limits, 0.25)
        pd.testing.assert_frame_equal(pd.DataFrame(**found[name])[expected.columns], expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("format-*")), ids=lambda folder: folder.name)
def test_released_stores_and_files_open_whole(folder, new_database, tmp_path):
    url = new_database()
    database = url.partition(":")[0]
    restore(gzip.decompress((folder / STORES[database]).read_bytes()), url)
    with Server(tmp_path, database_url=url, keys=KEYS) as server:
        for alias, kept in json.loads((folder / ANSWERS[database]).read_text()).items():
            enter(server, kept.get("space", "default"))
            stored = ok(server.get(f"/v1/models/{alias}"))
            for key, value in kept["model"].items():
                assert value.items() <= stored[key].items() if isinstance(value, dict) else value == stored[key]
            first_move = [{"model_id": stored["id"], "moved_at": stored["created_at"]}]
            assert ok(server.get(f"/v1/aliases/{alias}/history"))["history"] == kept.get("history", first_move)
            for model in (stored, ok(server.post("/v1/models/import", (folder / f"{alias}.npz").read_bytes()))):
                assert_same_answers(answers(server, model, kept["rows"]), kept["answers"])
        enter(server, "default")
        jobs = [ok(server.get(f"/v1/jobs/{job['id']}")) for job in ok(server.get("/v1/jobs"))["jobs"]]
        assert jobs and all(job["status"] == "succeeded" and (job["model_id"] or job["result"]) for job in jobs)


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
    later = np.frombuffer(arrays["model"].tobytes().replace(b'"version":3', b'"version":99'), np.uint8)
    refused(api.post("/v1/models/import", rewritten({"model": later}, sign=True)), 415, "unsupported_format", "Upgrade")
