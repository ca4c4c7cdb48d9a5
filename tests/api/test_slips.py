"""Single rows as services send them, and the hints that slips get."""

import json

import pytest

from tests.harness.answers import near
from tests.harness.server import ok, refused

ROWS = [{"level": level, "flow": flow} for level, flow in [(1, 7), (3, 2), (4, 6), (9, 5)]]


@pytest.fixture(scope="module")
def model(api):
    return api.fit("pca", ROWS, updatable=True)


def test_a_bare_object_is_one_row(api, model):
    row = {"flow": 2, "level": 0.5, "index": 3, "source": "pump", "metadata": {"at": [1]}, "format": "v2"}
    near(api.table(model, "transform", row), api.table(model, "transform", [[0.5, 2]]))
    assert len(api.table(model, "outliers", row, n_components=1)) == 1
    assert ok(api.ask(model, "update", row))["n_samples"] == 5
    assert len(api.table(model, "transform", {"level": [1, 2, 3], "flow": [4, 5, 6]})) == 3


@pytest.mark.parametrize(
    ("body", "mention"),
    [
        ({"level": 1, "flow": None, "missing": "mean"}, "option missing"),
        ({"level": 1, "flow": 2, "fromat": "csv", "mising": "mean"}, "looks like the option"),
        ({"level": {"0": 1}, "flow": {"0": 2}}, "orient='split'"),
        ({"rows": [[1, 2]]}, "no data"),
        ({"source": "lake/a.csv", "sinc": "out/a"}, "'sink'"),
        ({"level": 1, "flwo": 2}, "'flwo'"),
    ],
)
def test_nothing_in_a_bare_object_is_ignored_by_mistake(api, model, body, mention):
    reply = api.ask(model, "transform", body)
    assert (reply.status_code, mention in reply.json()["detail"]) == (422, True)


@pytest.mark.parametrize("media_type", ["application/x-ndjson", "application/jsonl"])
@pytest.mark.parametrize("n_rows", [1, 3])
def test_json_lines(api, model, media_type, n_rows):
    body = "".join(json.dumps(row) + "\n" for row in ROWS[:n_rows])
    assert len(ok(api.ask(model, "transform", body, headers={"Content-Type": media_type}))["data"]) == n_rows


@pytest.mark.parametrize(
    ("options", "mention"),
    [
        ({"n_components": 0.95}, "min_variance=0.95"),
        *(({name: 2}, "mean 'n_components'") for name in ("k", "ncomp", "rank.", "n_comps")),
        ({"scale.unit": True}, "mean 'scale'"),
    ],
)
def test_options_of_other_tools(api, options, mention):
    refused(api.post("/v1/pca", ROWS, **options), 422, "invalid_option", mention)
    refused(api.post("/v1/pca", {"data": ROWS} | options), 422, "invalid_option", mention)


@pytest.mark.parametrize(
    ("path", "status", "mention"),
    [
        ("/pca", 404, "POST /v1/pca?"),
        ("/v1/pcoa/", 404, "POST /v1/pcoa?"),
        ("/v1/predict", 404, "POST /v1/models/{model}/transform?"),
        ("/v1/models/live/predict", 404, "POST /v1/models/{model}/transform?"),
        ("/v1/models/live/inverse_transform", 404, "/inverse-transform?"),
        ("/v1/zebra", 404, "path. GET /docs"),
        ("/v1/models", 405, "POST /v1/pca"),
    ],
)
def test_wrong_paths(api, path, status, mention):
    refused(api.post(path, ROWS), status, "not_found" if status == 404 else "method_not_allowed", mention)
