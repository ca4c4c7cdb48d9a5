"""Changes through an alias lose no rows, on SQLite and on PostgreSQL, through two replicas."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from tests.harness.answers import SQUARE, close, signal, svd_of
from tests.harness.server import ok, refused

ROWS = signal(64, 3)


def update(server, alias, rows, **more):
    return server.post(f"/v1/models/{alias}/update", rows, alias=alias, move_alias=True, **more)


def assert_holds(server, alias, rows):
    model = ok(server.get(f"/v1/models/{alias}"))
    assert model["n_samples"] == len(rows)
    close(model["eigenvalues"], svd_of(rows)[0])


@pytest.mark.parametrize("n_clients", [1, 6])
def test_updates_through_an_alias_add_every_row(replicas, n_clients):
    alias = replicas[0].fit("pca", ROWS[:4], updatable=True, alias=f"by-{n_clients}")["aliases"][0]
    with ThreadPoolExecutor(n_clients) as pool:
        replies = list(pool.map(lambda at: update(replicas[at % 2], alias, ROWS[at]), range(4, 64)))
    stored = [reply.status_code == 201 for reply in replies]
    assert {reply.status_code for reply in replies} <= {201, 409} and sum(stored) > 50
    assert_holds(replicas[1], alias, ROWS[[True] * 4 + stored])


def test_queued_jobs_and_derivations_add_every_row(replicas):
    replicas[0].fit("pca", ROWS[:4], updatable=True, alias="queued")
    move, jobs = {"alias": "queued", "move_alias": True}, []
    for at, rows in enumerate(np.split(ROWS[4:], 10)):
        body = pd.DataFrame(rows).to_parquet()  # It is read in a worker, so the jobs overlap.
        jobs.append(replicas[at % 2].start_job("/v1/models/queued/update", body, **move))
        jobs.append(replicas[at % 2].start_job("/v1/models/queued/derive", {"flip": "PC1"}, **move))
    assert {replicas[0].job_when(job)["status"] for job in jobs} == {"succeeded"}
    assert_holds(replicas[0], "queued", ROWS)


def test_a_retry_adds_nothing_after_its_model_is_deleted(replicas):
    here, there = replicas
    first, key = here.fit("pca", ROWS[:4], updatable=True, alias="retried"), {"Idempotency-Key": "batch-1"}
    between = ok(update(here, "retried", ROWS[4:9], headers=key))
    last = ok(update(here, "retried", ROWS[9:20]))
    for model in (first, between):
        assert here.send("DELETE", f"/v1/models/{model['id']}").status_code == 204
    assert ok(update(there, "retried", ROWS[4:9], headers=key))["id"] == last["id"]
    refused(update(there, "retried", ROWS[20:], headers=key), 422, "invalid_option", "other content")
    assert_holds(there, "retried", ROWS[:20])


def test_a_retry_outlives_the_model_that_it_was_sent_to(replicas):
    server, key = replicas[0], {"Idempotency-Key": "batch-2"}
    parent = server.fit("pca", ROWS[:4], updatable=True)
    child = ok(server.ask(parent, "update", ROWS[4:], headers=key))
    server.send("DELETE", f"/v1/models/{parent['id']}")
    assert ok(server.ask(parent, "update", ROWS[4:], headers=key)) == child


def test_a_live_alias_always_answers_while_its_old_models_are_deleted(replicas):
    model, stop = replicas[0].fit("pca", SQUARE, alias="nightly"), threading.Event()

    def keep_asking(server, method, name, body=None):
        statuses = set()
        while not stop.is_set():
            statuses.add(server.send(method, f"/v1/models/nightly{name}", body).status_code)
        return statuses

    questions = [("GET", ""), ("GET", "/coordinates"), ("POST", "/transform", [1, 2])]
    with ThreadPoolExecutor(6) as pool:
        askers = [pool.submit(keep_asking, server, *question) for server in replicas for question in questions]
        for _ in range(40):
            old, model = model, replicas[0].fit("pca", SQUARE, alias="nightly", move_alias=True)
            replicas[0].send("DELETE", f"/v1/models/{old['id']}")
        stop.set()
    assert [asker.result() for asker in askers] == [{200}] * 6


def test_an_alias_is_changed_only_if_its_precondition_holds(replicas):
    server, path = replicas[0], "/v1/aliases/guarded"
    old, new = ({"model_id": server.fit("pca", SQUARE)["id"]} for _ in range(2))
    refused(server.send("PUT", path, old, {"If-Match": "*"}), 412, "precondition_failed")
    seen = {"If-Match": server.send("PUT", path, old, {"If-None-Match": "*"}).headers["etag"]}
    assert server.get(path, headers={"If-None-Match": seen["If-Match"]}).status_code == 304
    refused(server.send("PUT", path, new, {"If-None-Match": "*"}), 412, "precondition_failed")
    with ThreadPoolExecutor(4) as pool:
        statuses = pool.map(lambda at: replicas[at % 2].send("PUT", path, new, seen).status_code, range(4))
    assert sorted(statuses) == [200, 412, 412, 412]
    refused(server.send("DELETE", path, headers=seen), 412, "precondition_failed", new["model_id"])
    assert server.send("DELETE", path, headers={"If-Match": server.get(path).headers["etag"]}).status_code == 204


def test_a_spent_key_is_a_conflict_when_its_update_went_to_another_alias(replicas):
    server, key = replicas[0], {"Idempotency-Key": "elsewhere"}
    parent = server.fit("pca", ROWS[:4], updatable=True)
    made = ok(server.ask(parent, "update", ROWS[4:9], headers=key))
    assert server.send("DELETE", made["links"]["self"]).is_success
    refused(server.ask(parent, "update", ROWS[4:9], headers=key), 409, "conflict")
