"""Stores, exports and answers as a release wrote them, for later releases to open.

A release with a new format or schema adds a folder, and changes none: `python -m tests.store.released format-N`.
"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from tests.harness.answers import counts, signal
from tests.harness.peers import Postgres, postgres_folder
from tests.harness.server import LOWDIM, Server, ok

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORES = {"sqlite": "store.sqlite3.gz", "postgresql": "store.postgresql.gz"}
ANSWERS = {"sqlite": "answers.json", "postgresql": "answers.postgresql.json"}
KEYS = json.dumps([{"name": space, "key": space, "space": space} for space in ("default", "lab")])
TABLES = ("explained-variance", "coordinates", "loadings", "features")

SITES = pd.DataFrame(counts(8, 5, level=9)).add_prefix("é").add_prefix("s", axis=0)
PLAIN = SITES.to_csv()
LABELLED = SITES.assign(soil=["clay", None, "sand", "sand"] * 2, depth=range(8)).to_csv()
HOLED = SITES.mask(np.eye(8, 5) > 0).to_csv()
DISTANCES = squareform(pdist(SITES, "braycurtis"))
SPARSE = {"sparse": {"shape": [4, 5], "rows": [0, 1, 2, 3, 3], "columns": [2, 0, 2, 0, 4], "values": [5, 7, 1, 2, 3]}}
TREE = "(((é0:1,é1:2):1,é2:3):1,(é3:2,(é4:1,é5:4):2):1);"
GENES = pd.DataFrame({"symbol": list("ABCDE")}, SITES.columns).to_csv()

FORMAT_1 = {
    "pca": ("pca", LABELLED, {"scale": True, "whiten": True, "metadata_columns": "depth", "n_components": 3}),
    "pca-filled": ("pca", HOLED, {"missing": "iterative", "n_components": 2, "preprocess": "log1p"}),
    "pca-updatable": ("pca", PLAIN, {"updatable": True, "n_components": 2}),
    "pcoa-distances": ("pcoa", DISTANCES.tolist(), {"correction": "cailliez", "exclude": "2"}),
    "pcoa-metric": ("pcoa", LABELLED, {"metric": "braycurtis", "preprocess": "relative", "metadata_columns": "depth"}),
    "pcoa-euclidean": ("pcoa", PLAIN, {"metric": "euclidean"}),
}
FORMAT_2 = {
    "pca-steps": ("pca", PLAIN, {"preprocess": "relative,log1p,l2", "total": 50, "top_features": 4, "n_components": 2}),
    "pca-vst": ("pca", (SITES**2).to_csv(), {"preprocess": "vst", "n_components": 2}),
    "pca-spectra": ("pca", PLAIN, {"preprocess": "snv,savgol", "window": 3, "derivative": 1, "updatable": True}),
    "pca-parallel": ("pca", signal(30, 6, 1).round(2).tolist(), {"n_components": "parallel"}),
    "pcoa-similarities": ("pcoa", (1 - DISTANCES).tolist(), {"similarity": 1}),
    "pcoa-sparse": ("pcoa", SPARSE, {"metric": "braycurtis"}),
}


def enter(server, space):
    server.http.headers["Authorization"] = f"Bearer {space}"


def answers(server, model, rows):
    replies = {name: server.ask(model, name) for name in TABLES} | {"transform": server.ask(model, "transform", rows)}
    for name, table in (("metadata", "coordinates"), ("feature_metadata", "loadings")):
        replies[name] = server.ask(model, table, metadata_columns="all", components=model["components"][0])
    for name, body, options in (("outliers", None, {}), ("causes", rows, {"top": 1})):
        replies[name] = server.ask(model, "outliers", body, n_components=model["n_components"], **options)
    if "update" in model["links"]:
        replies["update"] = server.ask(ok(server.ask(model, "update", rows)), "explained-variance")
    return {name: reply.json() for name, reply in replies.items() if reply.is_success}


def fit_each(server, kinds, space):
    enter(server, space)
    for alias, (method, rows, options) in kinds.items():
        yield alias, space, server.fit(method, rows, alias=alias, include="", **options), rows


def models_of_every_kind(server):
    """Gives the alias, the space and the reply of each, and rows to send it."""
    yield from fit_each(server, FORMAT_1, "default")
    yield from fit_each(server, FORMAT_2, "lab")
    files = {"data": PLAIN, "tree": TREE, "feature_metadata": GENES}
    model = server.fit("pcoa", files=files, metric="weighted_unifrac", alias="pcoa-unifrac", include="")
    yield "pcoa-unifrac", "lab", model, PLAIN
    model = server.fit("pca", PLAIN, n_components=3, scale=True, alias="pca-rotated")
    changes = {"rotation": "varimax", "names": {"RC1": "Size"}, "expires_in": 10**9}
    yield "pca-rotated", "lab", ok(server.ask(model, "derive", changes, alias="pca-rotated", move_alias=True)), PLAIN


def dump(url, scratch):
    if url.startswith("sqlite"):
        subprocess.run([LOWDIM, "backup", scratch / "copy"], env={"LOWDIM_DATABASE_URL": url}, check=True)
        return (scratch / "copy").read_bytes()
    lines = subprocess.check_output([postgres_folder() / "pg_dump", "--inserts", "--no-owner", url]).splitlines(True)
    return b"".join(line for line in lines if not line.startswith((b"\\", b"--")))  # Those are for psql alone.


def write(folder, url, scratch):
    database, kept = url.partition(":")[0], {}
    with Server(scratch / database, database_url=url, keys=KEYS) as server:
        for alias, space, model, rows in models_of_every_kind(server):
            kept[alias] = {"space": space, "model": model, "rows": rows, "answers": answers(server, model, rows)}
            kept[alias] |= ok(server.get(f"/v1/aliases/{alias}/history"))
            (folder / f"{alias}.npz").write_bytes(server.ask(model, "export").content)
        enter(server, "default")
        server.job_when(server.start_job("/v1/pca", PLAIN))
        server.job_when(
            server.start_job("/v1/permanova", LABELLED, metric="braycurtis", terms="depth", metadata_columns="depth")
        )
        (folder / STORES[database]).write_bytes(gzip.compress(dump(url, scratch), mtime=0))
    (folder / ANSWERS[database]).write_text(json.dumps(kept) + "\n")


if __name__ == "__main__":
    (new := FIXTURES / sys.argv[1]).mkdir()
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        for url in (postgres.new_database(), f"sqlite:///{scratch}/store.sqlite3"):
            write(new, url, Path(scratch))
