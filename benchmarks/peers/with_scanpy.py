"""Times one tool on one h5ad, in a process of its own, and prints seconds, eigenvalues and peak memory as JSON.

`solve` times the PCA alone. `whole` also reads the file, normalises, and keeps the 2,000 most variable genes.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import h5py
import scipy.sparse

tool, work, path = sys.argv[1:]
N_COMPONENTS, N_GENES = 50, 2000


def read_matrix():
    with h5py.File(path) as file:
        parts = tuple(file["X"][name][:] for name in ("data", "indices", "indptr"))
        return scipy.sparse.csr_matrix(parts, shape=tuple(file["X"].attrs["shape"]))


if tool == "lowdim":
    import lowdim

    def solve(matrix):
        return lowdim.pca(matrix, n_components=N_COMPONENTS).eigenvalues

    def whole():
        options = {"preprocess": "relative,log1p", "total": 1e4, "top_features": N_GENES}
        return lowdim.pca(path, n_components=N_COMPONENTS, **options).eigenvalues

elif tool == "scranpy":
    import scranpy

    def solve(matrix):
        return scranpy.run_pca(matrix.T, number=N_COMPONENTS, num_threads=2)["variance_explained"]

else:
    import scanpy
    from scanpy.preprocessing._utils import _get_mean_var as mean_var

    scanpy.settings.n_jobs = -1

    def solve(matrix):
        cells = scanpy.AnnData(matrix)
        scanpy.pp.pca(cells, N_COMPONENTS, svd_solver=tool)
        return cells.uns["pca"]["variance"]

    def whole():
        cells = scanpy.read_h5ad(path)
        scanpy.pp.normalize_total(cells, target_sum=1e4)
        scanpy.pp.log1p(cells)
        # Its own rules rank genes by dispersion. To do the same work as lowdim, it is given their variances.
        _, variances = mean_var(cells.X, axis=0)
        cells.var["highly_variable"] = variances >= sorted(variances)[-N_GENES]
        scanpy.pp.pca(cells, N_COMPONENTS, svd_solver=tool)
        return cells.uns["pca"]["variance"]


matrix, times = read_matrix() if work == "solve" else None, []
while len(times) < 2 or (len(times) < 6 and sum(times[1:]) < 4):  # The first run compiles, and is not counted.
    start = time.perf_counter()
    eigenvalues = solve(matrix) if work == "solve" else whole()
    times.append(time.perf_counter() - start)
megabytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
print(json.dumps([statistics.median_low(times[1:]), [float(value) for value in eigenvalues], megabytes]))
