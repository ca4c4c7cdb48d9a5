import json
import time

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from lowdim.errors import PeerFailure
from lowdim.server.settings import Settings
from lowdim.server.workers.cluster import Cluster, map_parts
from tests.harness import peers
from tests.harness.answers import close, near, signal, svd_of, with_spectrum
from tests.harness.server import Server, ok, refused, wait_for

ROWS = signal(3000, 8)
FRAME = pd.DataFrame(ROWS).add_prefix("f")
MANY = 150


def part(number):
    """A third of the rows, with its columns in an order of its own."""
    return (
        FRAME.iloc[1000 * number : 1000 * (number + 1)]
        .sample(frac=1, axis=1, random_state=number)
        .reset_index(drop=True)
    )


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    root = tmp_path_factory.mktemp("lake")
    for folder in ("good/more", "bad", "steep", "many", "links"):
        (root / folder).mkdir(parents=True)
    part(0).to_parquet(root / "good/a.parquet", row_group_size=300)
    part(1).to_csv(root / "good/b.csv.gz", index=False)
    part(2).to_parquet(root / "good/more/c.parquet")
    (root / "good/_SUCCESS").touch()
    part(0).to_parquet(root / "bad/a.parquet")
    part(1).drop(columns="f3").to_parquet(root / "bad/b.parquet")
    for number, rows in enumerate(np.split(with_spectrum(900, 4, [1, 1e-2, 1e-4, 1e-6]), 2)):
        pd.DataFrame(rows).add_prefix("f").to_parquet(root / f"steep/{number}.parquet")
    FRAME.to_csv(root / "many/0.csv", index=False)
    for number in range(1, MANY):
        (root / f"many/{number}.csv").hardlink_to(root / "many/0.csv")
    FRAME.to_parquet(outside := tmp_path_factory.mktemp("private") / "secret.parquet")
    (root / "links/out.parquet").symlink_to(outside)
    (root / "good/more/again").symlink_to(root / "good")
    return root


def server_on(lake, folder, **settings):
    roots = json.dumps({"lake": str(lake)})
    return Server(folder, sources=roots, sinks=roots, **settings)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with peers.dask_cluster(tmp_path_factory.mktemp("dask")) as running:
        yield running


@pytest.fixture(scope="module", params=["local", "dask"])
def server(request, lake, tmp_path_factory):
    settings = {"dask_scheduler": request.getfixturevalue("cluster")[0]} if request.param == "dask" else {}
    with server_on(lake, tmp_path_factory.mktemp("store"), **settings) as running:
        yield running


def test_files_give_the_model_of_their_rows(server):
    model = server.fit("pca", {"source": "lake/good", "scale": True, "exclude": ["2999"], "updatable": True})
    close(model["eigenvalues"], svd_of(ROWS[:-1], scale=True)[0])
    assert ok(server.ask(model, "update", {"source": "lake/*/*/c.*"}))["n_samples"] == 3999
    close(server.fit("pca", {"source": "lake/steep/*.parquet"})["eigenvalues"], np.logspace(0, -12, 4) / 899)


def test_a_sink_is_whole_and_never_overwritten(server, lake):
    model, name = server.fit("pca", FRAME.to_csv()), f"out/{server.port}"
    body = {"source": "lake/good", "sink": f"lake/{name}"}
    assert server.job_when(server.start_job(f"/v1/models/{model['id']}/transform", body))["status"] == "succeeded"
    makers = {pq.read_schema(file).metadata[b"lowdim.model_id"] for file in (lake / name).glob("part-*")}
    assert makers == {model["id"].encode()}
    written = pd.read_parquet(lake / name).set_index("id")
    assert list(written.index) == list(map(str, range(3000)))
    near(written, server.table(model, "coordinates"))
    refused(server.ask(model, "transform", body), 409, "conflict")
    refused(server.ask(model, "transform", {"source": "lake/bad", "sink": "lake/out/no"}), 422, "feature_mismatch")
    assert all(path.name.isdigit() for path in (lake / "out").iterdir())


def test_a_cancelled_sink_leaves_nothing(server, lake):
    path = f"/v1/models/{server.fit('pca', FRAME.to_csv())['id']}/transform"
    job = server.start_job(path, {"source": "lake/many", "sink": "lake/stopped/scores"})
    wait_for(lambda: list(lake.glob("stopped/.*/*.parquet")))
    assert ok(server.send("DELETE", f"/v1/jobs/{job['id']}"))["status"] == "cancelled"
    wait_for(lambda: not list(lake.glob("stopped/.*")))
    time.sleep(0.5)
    assert not (lake / "stopped/scores").exists()


@pytest.mark.parametrize(
    ("source", "status", "code", "mention"),
    [
        ("lake/bad", 422, "feature_mismatch", "lake/bad/b.parquet"),
        ("lake/none/*.csv", 404, "not_found", "No file"),
        ("lake/good/../../x", 422, "invalid_option", ".."),
        ("/lake/good", 422, "invalid_option", "'lake'"),
        ("s3://lake/good", 422, "invalid_option", "'lake'"),
        ("lake/links/*", 403, "forbidden", "link"),
    ],
)
def test_what_a_source_may_not_be(server, source, status, code, mention):
    refused(server.post("/v1/pca", {"source": source}), status, code, mention)


def test_a_dask_worker_may_die(lake, tmp_path):
    with (
        peers.dask_cluster(tmp_path) as (address, workers),
        server_on(lake, tmp_path / "store", dask_scheduler=address) as server,
    ):
        job = server.start_job("/v1/pca", {"source": "lake/many"})
        assert server.job_when(job, lambda job: job["progress"] > 0)["status"] == "running"
        workers[0].kill()
        model = ok(server.get(f"/v1/models/{server.job_when(job)['model_id']}"))
    assert model["n_samples"] == MANY * 3000
    close(model["eigenvalues"], svd_of(np.tile(ROWS, (MANY, 1)))[0])


def test_a_bucket_as_source_and_sink(need, tmp_path):
    need("weed")
    with peers.s3(tmp_path) as (bucket, query):
        part(0).to_parquet("lake/in/a.parquet", filesystem=bucket)
        with bucket.open_output_stream("lake/in/b.csv") as file:
            file.write(FRAME.iloc[1000:].to_csv(index=False).encode())
        wrong = {"key": "s3://test:hunter2@lake", "gone": "s3://gone", "reader": "s3://reader:test@lake"}
        roots = {name: uri + query for name, uri in (wrong | {"lake": "s3a://lake"}).items()}
        roots |= {"typo": f"{roots['key']}&regoin=x", "folder": str(tmp_path / "unmounted")}
        with Server(tmp_path / "store", sources=json.dumps(roots), sinks=json.dumps(roots)) as server:
            model = server.fit("pca", {"source": "lake/in/*"})
            close(model["eigenvalues"], svd_of(ROWS)[0])
            body = {"source": "lake/in", "sink": "lake/scores"}
            reply = ok(server.ask(model, "transform", body))
            assert reply == {"sink": "lake/scores", "model_id": model["id"], "n_files": 2, "n_rows": 3000}
            refused(server.ask(model, "transform", body), 409, "conflict")
            written = pq.read_table("lake/scores", filesystem=bucket).to_pandas().set_index("id")
            near(written, server.table(model, "transform", FRAME.to_csv()))
            check_wrong_roots(server, model)


def check_wrong_roots(server, model):
    for source, sink, mention, cause in [
        ("key", "lake", "key", "ACCESS_DENIED"),
        ("lake", "key", "key", "ACCESS_DENIED"),
        ("lake", "reader", "right", "PutObject"),
        ("gone", "lake", "bucket that does not exist", "bucket gone"),
        ("lake", "gone", "bucket that does not exist", "NO_SUCH_BUCKET"),
        ("typo", "lake", "URL", "unknown option"),
        ("folder", "lake", "folder that does not exist", "unmounted"),
    ]:
        reply = server.ask(model, "transform", {"source": f"{source}/in", "sink": f"{sink}/private"})
        refused(reply, 503, "unavailable", mention, "will not help")
        assert not any(secret in reply.text for secret in ("hunter2", "127.0.0.1", "unmounted"))
        wait_for(lambda: cause in server.log.read_text())  # noqa: B023
    assert not any(secret in server.log.read_text() for secret in ("hunter2", "private"))


@pytest.mark.parametrize(
    ("root", "taken_as"),
    [
        ("file:///srv/a%20b", "/srv/a b"),
        ("file:/srv/a", "/srv/a"),
        ("S3A://b/c", "s3://b/c"),
        ("/srv/a:/b", "/srv/a:/b"),
    ]
    + [(root, None) for root in ("gs://b", "hdfs://h/a", "dbfs:/a", "s3:/b", "s3://", "file://h/a", "zip::s3://b", "")],
)
def test_a_url_is_never_taken_for_a_folder(root, taken_as):
    if taken_as:
        assert Settings(sinks={"out": root}).sinks == {"out": taken_as}
    else:
        with pytest.raises(ValueError, match="'out' must be a folder"):
            Settings(sinks={"out": root})


def test_a_cluster_of_another_release_or_that_hangs(cluster, monkeypatch):
    def run(function, timeout=60):
        return list(map_parts(Cluster(cluster[0], timeout), function, [1]))

    with pytest.raises(PeerFailure, match="finished no part"):
        run(time.sleep, timeout=0.2)
    monkeypatch.setattr("lowdim.server.workers.cluster.__version__", "0.1")
    with pytest.raises(PeerFailure, match="without this release") as failure:
        run(abs)
    assert "the server has 0.1" in failure.value.cause
    monkeypatch.setattr("lowdim.server.workers.cluster.__name__", "not_installed")
    with pytest.raises(PeerFailure, match="without this release") as failure:
        run(abs)
    assert "No module named" in failure.value.cause


@pytest.mark.parametrize(
    ("kind", "mark"),
    [("Delta", "_delta_log/0.json"), ("Hudi", ".hoodie/hoodie.properties"), ("Iceberg", "metadata/v1.metadata.json")],
)
def test_a_table_with_a_log_is_refused_by_name(server, lake, kind, mark):
    table = lake / f"tables{server.port}" / kind
    for file in (table / mark, table / "data/day=1/a.parquet"):
        file.parent.mkdir(parents=True)
        FRAME.to_parquet(file)
    for pattern in (kind, f"{kind}/data/day=1", f"{kind}/**/*.parquet"):
        refused(server.post("/v1/pca", {"source": f"lake/{table.parent.name}/{pattern}"}), 422, "invalid_option", kind)


def test_a_file_that_ends_in_totals_is_refused(server, lake):
    (folder := lake / f"totals{server.port}").mkdir()
    labelled = FRAME.add_prefix("s", axis=0)
    labelled[:50].to_csv(folder / "a.csv")
    pd.concat([labelled[50:], labelled[50:].sum().to_frame("Total").T]).to_csv(folder / "b.csv")
    body = {"source": f"lake/{folder.name}"}
    problem = refused(server.post("/v1/pca", body), 422, "invalid_table", "Total")
    close(server.fit("pca", body | problem["fixes"][0])["eigenvalues"], svd_of(ROWS)[0])


def test_a_finished_sink_is_never_changed(server, lake):
    model, folder = server.fit("pca", FRAME.to_csv()), f"kept{server.port}"

    def write(name):
        return server.ask(model, "transform", {"source": "lake/good/a.parquet", "sink": f"lake/{folder}/{name}"})

    assert write(".t.partial-x").is_success and write("t").is_success
    refused(write("t/more"), 409, "conflict", "finished")
    refused(write(".u.partial-0123abcd"), 422, "invalid_option")
    assert sorted(path.name for path in (lake / folder).iterdir()) == [".t.partial-x", "t"]
