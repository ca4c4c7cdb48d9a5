"""`make bench` prints one table. `make bench ARGS="json npy --seed 1"` runs some groups on given data."""

import argparse
import random

from benchmarks import associations, distances, fits, group_tests, operating, scale, serving, solvers, sparse
from benchmarks.measure import HEADER, Draw
from lowdim.resources import Allowance, allowance
from lowdim.server.process import reuse_buffers
from lowdim.server.settings import Settings

GROUPS = {
    "serving": serving.run,
    "model-servers": serving.beside_model_servers,
    "vectors": serving.of_vectors,
    "new-sample": serving.of_a_new_sample,
    "iris": fits.of_iris,
    "json": fits.from_json,
    "embeddings": fits.of_embeddings,
    "all-components": fits.of_all_components,
    "update": fits.of_an_update,
    "npy": fits.from_npy,
    "files": fits.from_files,
    "pcoa": fits.pcoa,
    "pcoa-solver": solvers.of_distances,
    "permanova": group_tests.of_one_factor,
    "adonis2": group_tests.of_three_terms,
    "permdisp": group_tests.of_dispersion,
    "metrics": solvers.of_metrics,
    "sparse": sparse.of_solver,
    "cells": sparse.of_cells,
    "sparse-distances": distances.run,
    "associations": associations.run,
    "lake": scale.from_files,
    "uploads": scale.from_uploads,
    "growth": scale.growth,
    "starts": operating.starts,
    "load": operating.under_load,
    "model": operating.large_model,
    "store": operating.large_store,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)}; by default all")
parser.add_argument("--seed", type=int, default=random.randrange(10**6))
arguments = parser.parse_args()
reuse_buffers()
allowance.set(Allowance(threads=Settings().cores))
print(f"Seed {arguments.seed}, {Settings().cores} cores\n\n{HEADER}")
for name in arguments.groups or GROUPS:
    for row in GROUPS[name](Draw(f"{arguments.seed} {name}")):
        print(row, flush=True)
