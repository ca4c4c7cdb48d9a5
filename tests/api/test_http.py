import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.harness.answers import SQUARE, near, signal
from tests.harness.server import Server, npy, ok, refused, wait_for


@pytest.fixture(scope="module")
def model(api):
    return api.fit("pca", {"data": SQUARE, "index": ["=1+1", "a,b", "-3", "é"]})


def test_an_option_has_one_name_everywhere(api):
    in_json = api.fit("pca", {"data": SQUARE, "scale": True, "include": ["loadings", "coordinates"]})
    in_query = api.fit("pca", SQUARE, scale=True, include="loadings,coordinates")
    in_form = api.fit("pca", files={"data": npy(SQUARE), "scale": (None, "true")}, include=["loadings", "coordinates"])
    assert in_json["options"] == in_query["options"] == in_form["options"]
    assert in_json["loadings"] == in_query["loadings"] == in_form["loadings"]
    refused(api.post("/v1/pca", {"data": SQUARE, "scale": True}, scale=False), 422, "invalid_option", "two values")
    refused(api.post("/v1/pca", SQUARE, scale=[True, False]), 422, "invalid_option", "two values")


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        ("text/html,application/xml;q=0.9,*/*;q=0.8", "application/json"),
        ("application/json;q=0.5, text/csv", "text/csv"),
        ("text/*", "text/csv"),
        ("*/*, application/x-npy", "application/x-npy"),
        ("application/json; charset=utf-8", "application/json"),
        ("image/gif", "application/problem+json"),
    ],
)
def test_accept(api, model, accept, media_type):
    assert api.ask(model, "loadings", headers={"Accept": accept}).headers["content-type"].split(";")[0] == media_type


def test_csv_holds_no_formula(api, model):
    table = pd.read_csv(io.StringIO(api.ask(model, "coordinates", format="csv").text))
    assert table["id"].tolist() == ["'=1+1", "a,b", "-3", "é"]


def test_etags(api, model):
    tag = {"If-None-Match": api.ask(model, "loadings").headers["etag"]}
    unchanged = api.ask(model, "loadings", headers=tag)
    assert (unchanged.status_code, unchanged.headers["x-model-id"]) == (304, model["id"])
    assert api.ask(model, "loadings", headers=tag | {"Accept": "text/csv"}).status_code == 200
    path = f"/v1/models/{model['id']}"
    tag = {"If-None-Match": api.get(path).headers["etag"]}
    assert api.get(path, headers=tag).status_code == 304
    ok(api.send("PUT", "/v1/aliases/tagged", {"model_id": model["id"]}))
    assert ok(api.get(path, headers=tag))["aliases"] == ["tagged"]


def test_text_is_compressed_only_for_the_way_out(api):
    model, proxied = api.fit("pca", npy(signal(30_000, 10))), {"X-Forwarded-For": "192.0.2.1", "Host": "pca.example"}
    near_by, far_off = api.ask(model, "coordinates"), api.ask(model, "coordinates", headers=proxied)
    assert "content-encoding" not in near_by.headers and far_off.headers["content-encoding"] == "gzip"
    assert near_by.content == far_off.content
    assert "content-encoding" not in api.ask(model, "coordinates", headers=proxied, format="npy").headers


def test_every_error_is_a_problem(api):
    refused(api.get("/nowhere"), 404, "not_found")
    assert refused(api.get("/v1/pca"), 405, "method_not_allowed", "POST")
    refused(api.post("/v1/pca"), 422, "invalid_table", "--data-binary")
    refused(api.post("/v1/pca", {"x": {"0": 1}}), 422, "invalid_table", "split")
    refused(api.post("/v1/pca", "<a/>", headers={"Content-Type": "application/xml"}), 415, "unsupported_format")
    refused(api.post("/v1/pca", gzip.compress(b"1,2")[:-3]), 400, "malformed_body", "gzip")
    refused(api.post("/v1/pca", "x", headers={"Content-Type": "multipart/form-data"}), 400, "malformed_body")
    long = ["\x01€" * 3000, "b"]
    refused(api.post("/v1/pca", {"data": [[None, 1], [1, 2]], "index": long, "columns": long}), 422, "missing_values")


def test_the_summary_stays_small(api):
    wide = pd.DataFrame(signal(4, 20_000)).add_prefix("gene")
    reply = api.post("/v1/pca", {"data": wide.to_numpy(), "columns": list(wide), "features": list(wide)})
    assert ok(reply)["n_features"] == 20_000 and len(reply.content) < 5000


def test_logs_and_metrics_hold_no_user_data(tmp_path):
    with Server(tmp_path, "--workers", "2", api_keys="k3y") as server:
        server.http.headers.update({"Authorization": "Bearer k3y", "Connection": "close"})
        model = server.fit(
            "pca", {"data": SQUARE, "name": "Private"}, alias="Private", headers={"X-Request-Id": "trace-1"}
        )
        for _ in range(20):
            server.post("/v1/models/Private/transform", [1, 2], features="Private")
        server.get("/Private")
        wait_for(lambda: '"status":404' in server.log.read_text())
        metrics, log = server.get("/metrics").text, server.log.read_text()
    assert 'lowdim_requests_total{method="POST",route="/v1/models/{model}/transform",status="422"} 20.0' in metrics
    assert not any(word in metrics + log for word in ("Private", "k3y"))
    line = next(json.loads(line) for line in log.splitlines() if "trace-1" in line)
    assert (line["route"], line["status"], line["model_id"]) == ("/v1/pca", 201, model["id"])


def test_a_path_prefix_whether_or_not_the_proxy_strips_it(tmp_path):
    with Server(tmp_path, root_path="/tools/pca/") as server:
        for prefix in ("", "/tools/pca"):
            reply = server.post(f"{prefix}/v1/pca", SQUARE)
            assert (
                reply.headers["location"]
                == reply.json()["links"]["self"]
                == f"/tools/pca/v1/models/{reply.json()['id']}"
            )
        assert ok(server.get("/openapi.json"))["servers"] == [{"url": "/tools/pca"}]
        assert server.get("/tools/pca", model="iris").headers["location"] == "/tools/pca/?model=iris"


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(("count", "datatype"), [(1, "FP64"), (3000, "FP32")])
def test_tritons_client(api, model, binary, count, datatype):
    import tritonclient.http as triton

    rows = signal(count, 2).astype(triton.triton_to_np_dtype(datatype))
    tensor = triton.InferInput("input", rows.shape, datatype).set_data_from_numpy(rows, binary_data=binary)
    with triton.InferenceServerClient(f"127.0.0.1:{api.port}") as client:
        assert client.is_server_ready() and client.is_model_ready(model["id"]) and not client.is_model_ready("none")
        assert client.get_model_metadata(model["id"])["inputs"][0]["shape"] == [-1, 2]
        output = triton.InferRequestedOutput("transform", binary_data=binary)
        result = client.infer(
            model["id"],
            [tensor],
            outputs=[output],
            request_id="7",
            request_compression_algorithm="gzip" * binary or None,
        )
        assert result.get_response()["id"] == "7"
        near(result.as_numpy("transform"), api.table(model, "transform", rows.astype(float)), 1e-6)
        with pytest.raises(triton.InferenceServerException, match="2 features"):
            client.infer(model["id"], [triton.InferInput("input", [1, 3], "FP64").set_data_from_numpy(np.ones((1, 3)))])
