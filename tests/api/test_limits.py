import gzip
import signal as signals
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.harness.answers import SQUARE, signal
from tests.harness.server import Server, npy, ok, refused, wait_for
from tests.io.support import saved

SLOW = npy(np.random.default_rng(0).random((3000, 3000)))  # For seconds, with n_components=all.


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    settings = {"max_body_bytes": 2_000_000, "memory_bytes": 200_000_000, "upload_timeout_seconds": 0.3}
    with Server(tmp_path_factory.mktemp("store"), **settings) as server:
        yield server


def workbook_with_a_stray_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ900000"] = 1, 2
    return saved(book.save)


@pytest.mark.parametrize(
    ("route", "body", "options", "mention"),
    [
        ("pca", lambda: b"1,2\n" * 600_000, {}, "2,000,000 bytes"),
        ("pca", lambda: gzip.compress(b"1,2\n" * 600_000), {}, "unpacks"),
        ("pca", lambda: saved(pd.DataFrame(np.zeros((9_000_000, 2))).to_parquet), {}, "unpacks"),
        ("pca", workbook_with_a_stray_cell, {}, "ZZ900000"),
        ("pca", lambda: [{str(at): 1} for at in range(9000)], {}, "memory"),
        ("pcoa", lambda: npy(signal(9000, 2)), {"metric": "cityblock"}, "fewer samples"),
        ("covariance", lambda: npy(signal(3, 9000)), {}, "fewer features"),
    ],
    ids=["bytes", "gzip", "parquet", "xlsx", "sparse objects", "samples", "features"],
)
def test_too_large(tight, route, body, options, mention):
    refused(tight.post(f"/v1/{route}", body(), **options), 413, "too_large", mention)
    assert tight.fit("pca", SQUARE)["n_samples"] == 4


def test_a_body_with_no_length_is_cut_off_at_the_limit(tight):
    refused(tight.http.post("/v1/pca", content=iter([b"1,2\n" * 100_000] * 6)), 413, "too_large")


def test_deep_nesting(tight):
    for body in ("[" * 50_000, "[" * 50_000 + "]" * 50_000, '{"data":[[1]],"index":' + "[" * 900 + "]" * 900 + "}"):
        assert tight.post("/v1/pca", body).status_code in (400, 422)


def test_a_stalled_upload_times_out(tight):
    with socket.create_connection(("127.0.0.1", tight.port), timeout=30) as connection:
        connection.sendall(b"POST /v1/pca HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n1,2")
        assert connection.recv(99).startswith(b"HTTP/1.1 408")


def test_a_full_queue_refuses_large_work_and_answers_small(tmp_path):
    with Server(tmp_path, queue_size=2, cores=2) as server:
        model = server.fit("pca", SQUARE)
        jobs = [server.start_job("/v1/pca", SLOW, n_components="all") for _ in range(3)]
        assert server.ask(model, "transform", gzip.compress(b"1,2\n")).is_success  # It needs a worker, but no slot.
        jobs.append(server.start_job("/v1/pca", SLOW, n_components="all"))
        reply = server.post("/v1/pca", SLOW)
        assert refused(reply, 503, "overloaded") and reply.headers["retry-after"]
        assert server.ask(model, "transform", [1, 2]).is_success
        assert [ok(server.get(f"/v1/jobs/{job['id']}"))["status"] for job in jobs] == ["running"] * 2 + ["queued"] * 2


def test_a_fit_stops_when_its_caller_hangs_up(tmp_path):
    with Server(tmp_path) as server:
        (worker,) = server.workers()
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            head = b"POST /v1/pca?n_components=all HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
            connection.sendall(head % len(SLOW) + SLOW)
            wait_for(lambda: "lowdim_tasks_running 1.0" in server.get("/metrics").text)
        wait_for(lambda: not worker.is_running() and not server.spooled())
        assert ok(server.get("/v1/models"))["models"] == []


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) == 0


@pytest.mark.parametrize("as_job", [False, True], ids=["request", "job"])
@pytest.mark.parametrize("ends_in_time", [True, False], ids=["ends", "outlasts"])
def test_sigterm_drains(tmp_path, as_job, ends_in_time):
    """The worker is held still, so the fit ends only if the test lets it, and only after the drain has begun."""
    headers = {"Prefer": "respond-async"} if as_job else {}
    with ThreadPoolExecutor() as pool, Server(tmp_path, drain_seconds=600 if ends_in_time else 1) as server:
        (worker,) = server.workers()
        worker.suspend()
        sent = pool.submit(server.post, "/v1/pca", npy(signal(1000, 1000)), headers=headers, n_components=2)
        wait_for(lambda: "lowdim_tasks_running 1.0" in server.get("/metrics").text)
        if as_job:
            sent.result()
        server.process.send_signal(signals.SIGTERM)
        wait_for(lambda: not is_listening(server))
        if ends_in_time:
            worker.resume()
        reply = sent.result()
        server.process.wait(60)
        assert not list((tmp_path / "spool").iterdir())
    with Server(tmp_path) as again:
        if as_job:
            assert ok(again.get(f"/v1/jobs/{ok(reply)['id']}"))["status"] == ("succeeded" if ends_in_time else "failed")
        else:
            assert reply.status_code == (201 if ends_in_time else 503)
        assert len(ok(again.get("/v1/models"))["models"]) == (1 if ends_in_time else 0)


def test_a_request_has_a_limit_of_time_and_a_job_has_none(tmp_path):
    trace, body = "4bf92f3577b34da6a3ce929d0e0e4736", npy(signal(1000, 600))
    with Server(tmp_path, request_seconds=0.001, log_level="WARNING", cores=1) as server:
        assert server.workers()[0].environ()["OMP_NUM_THREADS"] == "1"
        job = server.start_job("/v1/pca", body, n_components=2)
        assert server.job_when(job)["status"] == "succeeded"
        reply = server.post("/v1/pca", body, headers={"traceparent": f"00-{trace}-00f067aa0ba902b7-01"})
        refused(reply, 413, "too_large", "Prefer: respond-async")
        wait_for(lambda: trace in server.log.read_text())
        no_sink = server.ask({"id": server.job_when(job)["model_id"]}, "transform", body)
        assert "Prefer" not in refused(no_sink, 413, "too_large")["detail"]
        assert '"level":"info"' not in server.log.read_text()
