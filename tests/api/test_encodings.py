"""Compressed bodies, the parameters of `Accept`, and what Triton's clients send."""

import gzip
import zlib

import numpy as np
import pyarrow as pa
import pytest
import tritonclient.http as triton
from numpy.testing import assert_allclose

from lowdim.errors import TooLarge
from lowdim.io.readers.unwrapping import undeflated
from lowdim.resources import Allowance, as_granted
from lowdim.server.tasks.replies import encoder_for
from lowdim.spool import Blob
from tests.harness.server import ok, refused

CSV = b"x,y\n1,2\n3,5\n4,4\n"
ROWS = np.random.default_rng(0).normal(size=(9, 4))


def form(boundary, content):
    head = b'--%b\r\nContent-Disposition: form-data; name="data"; filename="a"\r\n\r\n' % boundary
    return head + content + b"\r\n--%b--\r\n" % boundary


def test_a_retry_is_known_by_its_content_however_it_was_packed(api):
    plain = [api.fit("pca", body, headers={"Idempotency-Key": "packed"}) for body in (CSV, gzip.compress(CSV, mtime=1))]
    assert plain[0]["id"] == plain[1]["id"]
    forms = {"a": form(b"a", gzip.compress(CSV, mtime=1)), "b": gzip.compress(form(b"b", gzip.compress(CSV, mtime=2)))}
    headers = {
        name: {"Idempotency-Key": "form", "Content-Type": f"multipart/form-data; boundary={name}"} for name in forms
    }
    assert len({api.fit("pca", body, headers=headers[name])["id"] for name, body in forms.items()}) == 1
    refused(
        api.post("/v1/pca", gzip.compress(CSV + b"0,0\n"), headers={"Idempotency-Key": "packed"}), 422, "invalid_option"
    )


def test_deflate_is_read_whole_and_within_the_limit(api):
    headers = {"Content-Encoding": "deflate"}
    for body in (zlib.compress(CSV), zlib.compress(CSV, wbits=-15)):
        assert api.fit("pca", body, headers=headers)["n_samples"] == 3
    for body in (zlib.compress(CSV)[:-3], zlib.compress(CSV) + b"more", CSV):
        refused(api.post("/v1/pca", body, headers=headers), 400, "malformed_body")
    large = Blob(zlib.compress(bytes(9_000_000)))
    assert undeflated(large).size == 9_000_000
    with pytest.raises(TooLarge):
        as_granted(Allowance(max_body_bytes=10**6), undeflated, large)


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ('application/json; charset=utf-8; orient="records"', "application/json; orient=records"),
        ("application/json; charset=UTF-8", "application/json"),
        ('text/csv; header="a,b;c"; q=0.9, application/json;charset=utf-8;q=0.1', "text/csv"),
        ("application/jsonl", "application/x-ndjson"),
    ],
)
def test_accept_may_have_parameters(accept, expected):
    assert encoder_for(None, accept).media_type == expected


def test_arrows_stream_type_gets_a_stream(api):
    reply = api.ask(api.fit("pca", ROWS), "coordinates", headers={"Accept": "application/vnd.apache.arrow.stream"})
    assert reply.headers["content-type"] == "application/vnd.apache.arrow.stream"
    assert len(pa.ipc.open_stream(reply.content).read_all()) == 9


def test_tritons_compression_and_raw_requests(api):
    model = api.fit("pca", ROWS, top_features=3)
    expected, path = api.table(model, "coordinates"), f"/v2/models/{model['id']}"
    assert ok(api.get(path))["inputs"][0]["shape"] == [-1, 4]
    rows = triton.InferInput("input", [9, 4], "FP64").set_data_from_numpy(ROWS)
    with triton.InferenceServerClient(f"127.0.0.1:{api.port}") as client:
        for name in ("deflate", "gzip"):
            result = client.infer(
                model["id"], [rows], request_compression_algorithm=name, response_compression_algorithm=name
            )
            assert_allclose(result.as_numpy("transform"), expected)
    raw = {"Inference-Header-Content-Length": "0"}
    reply = api.post(f"{path}/infer", b"\x1f\x8b" + ROWS.tobytes()[2:], headers=raw)  # It begins as gzip does.
    numbers = reply.content[int(reply.headers["Inference-Header-Content-Length"]) :]
    assert_allclose(np.frombuffer(numbers).reshape(9, -1), expected, atol=1e-9)
    assert api.post(f"{path}/infer", ROWS.tobytes()[8:], headers=raw).status_code == 400
    endless = {"Inference-Header-Content-Length": "1".zfill(12) + "0" * 5000}
    assert api.post(f"{path}/infer", b"{}", headers=endless).status_code == 400
