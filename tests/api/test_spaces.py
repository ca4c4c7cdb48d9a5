"""Every route of the route table, with every scope, and from another space."""

import re

import pytest

from lowdim.server.auth import Permission
from lowdim.server.routes import ROUTES
from lowdim.server.routes.measuring import SITES
from tests.harness.answers import SQUARE
from tests.harness.server import ok, refused, wait_for

OPEN = {"/", "/openapi.json", "/docs", "/static/{name}", "/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}
JOBS = {"list_jobs", "get_job", "cancel_job"}
APPLY = {"transform", "inverse_transform", "check_rows", "infer"}
APPLY |= {"get_model_metadata", "is_model_ready", "get_server_metadata"}
COMPUTE = {"fit_pca", "fit_pcoa", "preview", "distances", "covariance", "correlation", "permanova", "permdisp"}
COMPUTE |= {"preview_files"}
REQUIRED_OPTIONS = {"eps": 1, "group": "soil", "to": "till"}
PATIENTS = {"index": ["patient-a", "patient-b", "patient-c"], "data": [[0, 3, 4], [3, 0, 5], [4, 5, 0]]}
ASYNC = {"Prefer": "respond-async"}


def key(name, **headers):
    return {"Authorization": f"Bearer {name}", **headers}


def may_call(route):
    """The keys that may call a route. It is a GET or a plot that a reader may have, unless it is listed above."""
    reads = ("GET" in route.methods or "/plots/" in route.path) and route.name not in {"export_model", *APPLY}
    scopes = {
        "apply": route.name in APPLY,
        "read": reads or route.name in JOBS,
        "compute": route.name in COMPUTE | JOBS,
    }
    scopes |= {"write": True, "full-1": True, "read-1": scopes["apply"] or scopes["read"]}
    return {name for name, may in scopes.items() if may}


def call(server, route, places, headers):
    unknown = set(route.param_convertors) - places.keys()
    assert not unknown, f"{route.name}: give the fixtures here a value for {unknown}"
    required = {name for name, field in route._query.model_fields.items() if field.is_required()}
    assert required <= REQUIRED_OPTIONS.keys(), f"{route.name}: add {required} to REQUIRED_OPTIONS"
    body = route.upload.example if route.upload else None
    query = {name: REQUIRED_OPTIONS[name] for name in required}
    return server.send(min(route.methods), route.path.format(**places), body, headers, **query)


@pytest.fixture(scope="module")
def lab(keyed):
    """What the space `lab` has, by the word for it in a path."""
    keyed.fit("pca", SQUARE, headers=key("shop"), alias="till")
    model = keyed.fit("pca", SQUARE, headers=key("write"), alias="assay", name="secret")
    job = ended(keyed, "write", keyed.start_job("/v1/pca", SQUARE, key("write")))
    return {"model": model["id"], "alias": "assay", "id": job["id"], "kind": "scree"}


def ended(server, name, job):
    def finished():
        now = ok(server.get(f"/v1/jobs/{job['id']}", headers=key(name)))
        return now["status"] not in ("queued", "running") and now

    return wait_for(finished)


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.name)
def test_who_may_call_each_route(keyed, route):
    def status(headers):
        return keyed.send(
            min(route.methods), re.sub(r"\{\w+\}", "none", route.path), headers=headers, store=0
        ).status_code

    for stranger in (None, key("full"), {"Authorization": "Basic full-1"}):
        assert (status(stranger) == 401) == (route.path not in OPEN), "if it needs no key, add it to OPEN"
    if route.path not in OPEN:
        admitted = {
            name for name in ("apply", "read", "compute", "write", "full-1", "read-1") if status(key(name)) != 403
        }
        assert admitted == may_call(route), "mend its allow(…), or else add it to APPLY or COMPUTE"


@pytest.mark.parametrize(
    "route",
    [route for route in ROUTES if route.permission not in (Permission.PROBE, Permission.PUBLIC)],
    ids=lambda route: route.name,
)
@pytest.mark.parametrize("stranger", ["shop", "full-1"])
def test_to_another_space_it_is_as_if_nothing_were_there(keyed, lab, route, stranger):
    is_get = "GET" in route.methods
    if not route.param_convertors:
        text = call(keyed, route, {}, key(stranger)).text if is_get else ""
        assert not any(name in text for name in (lab["model"], lab["alias"], lab["id"]))
        return
    absent = {"model": "pca_" + "0" * 20, "alias": "never", "id": "job_" + "0" * 20, "kind": lab["kind"]}
    headers = key(stranger) | ({"If-None-Match": "*"} if is_get else {})
    for ours, none in ((lab, absent), (lab | {"model": lab["alias"]}, absent | {"model": absent["alias"]})):
        ok(keyed.post(f"/v1/models/{ours['model']}/transform", SQUARE, headers=key("write")))  # It is now cached.
        foreign, missing = (call(keyed, route, places, headers) for places in (ours, none))
        expected = missing.text
        for word in route.param_convertors:
            expected = expected.replace(none[word], ours[word])
        assert (foreign.status_code, foreign.text) == (404, expected)
        assert "x-model-id" not in foreign.headers


def test_options_cannot_name_another_space_s_model(keyed, lab):
    shop = key("shop")
    for name in (lab["model"], "assay", "lab/assay"):
        refused(keyed.post("/v1/pca", SQUARE, headers=shop, align_to=name), 404, "not_found")
        refused(keyed.send("PUT", "/v1/aliases/mine", {"model_id": name}, shop), 404, "not_found")
    ok(keyed.post("/v1/pca", SQUARE, headers=key("write")))
    token = ok(keyed.get("/v1/models", headers=key("write"), page_size=1))["next_page_token"]
    for query in ({"search": "assay"}, {"search": "pca"}, {"name": "secret"}, {"page_token": token}):
        assert lab["model"] not in keyed.get("/v1/models", headers=shop, **query).text


def test_each_space_has_its_own_aliases_and_idempotency_keys(keyed):
    def fit(name):
        return keyed.fit("pca", SQUARE, headers=key(name, **{"Idempotency-Key": "today"}), alias="main")

    made = {name: fit(name) for name in ("write", "shop", "full-1")}
    assert len({model["id"] for model in made.values()}) == 3
    for name, model in made.items():
        assert fit(name) == ok(keyed.get("/v1/models/main", headers=key(name))) == model
        assert len(ok(keyed.get("/v1/aliases/main/history", headers=key(name)))["history"]) == 1


def test_a_key_uses_only_its_roots(keyed):
    assert keyed.fit("pca", {"source": "till/rows.csv"}, headers=key("shop"))["n_samples"] == 3
    problem = refused(keyed.post("/v1/pca", {"source": "lake/rows.csv"}, headers=key("shop")), 422, "invalid_option")
    assert problem["detail"].endswith("has: 'till'.")


def test_compute_fits_but_never_stores(keyed, lab):
    compute, before = key("compute"), ok(keyed.get("/v1/models", headers=key("read")))
    form = {"data": ("rows.csv", b"a,b\n1,2\n3,5\n4,4\n"), "store": (None, "false")}
    for request in ({"body": SQUARE, "store": False}, {"body": {"data": SQUARE, "store": False}}, {"files": form}):
        assert keyed.fit("pca", headers=compute, **request)["id"] is None
    assert refused(keyed.post("/v1/pca", SQUARE, headers=compute), 403, "forbidden")["fixes"] == [{"store": False}]
    for body in ({"source": "lake/rows.csv"}, *({"data": SQUARE, "align_to": name} for name in ("assay", "never"))):
        refused(keyed.post("/v1/pca", body, headers=compute, store=False), 403, "forbidden")
    refused(keyed.post("/v1/pca", SQUARE, headers=compute | ASYNC), 403, "forbidden", "job")
    assert ok(keyed.get("/v1/models", headers=key("read"))) == before


def test_compute_cannot_repeat_a_writer_s_request(keyed):
    retry = {"Idempotency-Key": "nightly"}
    keyed.fit("pca", {"source": "lake/rows.csv"}, headers=key("write") | retry)
    refused(keyed.post("/v1/pca", {"source": "lake/rows.csv"}, headers=key("compute") | retry), 403, "forbidden")


def test_who_sees_and_cancels_a_job(keyed, lab):
    def statuses(method, job_id):
        names = ("compute", "colleague", "read", "write")
        return [keyed.send(method, f"/v1/jobs/{job_id}", headers=key(name)).status_code for name in names]

    test = ended(keyed, "compute", keyed.start_job("/v1/permanova", SITES, key("compute")))
    assert test["result"]["n_samples"] == 6
    assert statuses("GET", test["id"]) == statuses("DELETE", test["id"]) == [200, 404, 404, 200]
    assert statuses("GET", lab["id"]) == [404, 404, 200, 200]
    assert statuses("DELETE", lab["id"]) == [404, 404, 403, 200]
    assert ok(keyed.get("/v1/jobs", headers=key("colleague")))["jobs"] == []
    reading = ok(keyed.get("/v1/models/assay/associations", headers=key("read") | ASYNC))
    assert statuses("DELETE", reading["id"]) == [404, 404, 200, 200]


@pytest.mark.parametrize(
    "rows", [[1, 2], [1, -2, 3], [1, None, 3], {"columns": ["x", "y", "z"], "data": [[1, 2, 3]]}], ids=str
)
def test_apply_is_not_told_the_training_labels(keyed, rows):
    model = keyed.fit("pcoa", PATIENTS, headers=key("write"))
    told, kept_from = (keyed.ask(model, "transform", rows, headers=key(name)) for name in ("write", "apply"))
    assert "patient" in told.text and "patient" not in kept_from.text
    refused(kept_from, 422, told.json()["code"], "3 training samples")
    assert keyed.ask(model, "transform", [1, 2, 3], headers=key("apply")).is_success


def test_apply_is_not_told_which_training_row_is_empty(keyed):
    model = keyed.fit("pcoa", PATIENTS | {"data": [[0, 0], [1, 2], [5, 1]]}, headers=key("write"), metric="braycurtis")
    placed = keyed.ask(model, "transform", [0, 0], headers=key("apply"))
    assert placed.is_success and "patient" not in placed.text


def test_a_reader_is_told_which_export_it_may_have(keyed, lab):
    refused(keyed.get("/v1/models/assay/export", headers=key("read")), 403, "forbidden", "?format=json")
    assert "matrix" in ok(keyed.get("/v1/models/assay/export", headers=key("read"), format="json"))
