"""One small table of counts, as each sparse format holds it."""

import io
import json
import zipfile

import h5py
import numpy as np
import scipy.io
from scipy import sparse

from tests.io.support import saved

COUNTS = np.array([[5, 0, 0, 1], [0, 2, 0, 3], [7, 0, 9, 0]])
CELLS, GENES, IDS = ["AAAC-1", "AAAG-1", "AAAT-1"], ["Actb", "mt-Co1", "Cd4", "Xist"], ["G1", "G2", "G3", "G4"]
TEXT = h5py.string_dtype()


def hdf5(members, attributes=None, change=lambda file: None):
    def write(target):
        with h5py.File(target, "w") as file:
            for path, value in members.items():
                file[path] = np.array(value, TEXT) if np.asarray(value).dtype.kind == "U" else value
            for path, values in (attributes or {}).items():
                file[path].attrs.update(values)
            change(file)

    return saved(write)


def parts(path, matrix):
    return {f"{path}/{name}": getattr(matrix, name) for name in ("data", "indices", "indptr")}


def h5ad(format="csr", path="X", members=None, change=lambda file: None):
    matrix = np.float32(COUNTS)
    stored = {path: matrix} if format == "dense" else parts(path, sparse.coo_array(matrix).asformat(format))
    frames = {
        "obs/_index": CELLS,
        "obs/kind/categories": ["B", "T"],
        "obs/kind/codes": [1, -1, 0],
        "obs/age/values": [3, 0, 5],
        "obs/age/mask": [False, True, False],
        "obs/old": [0, 0, 1],
        "obs/__categories/old": [4, 8],
        "obs/well": ["w1", "w2", "w3"],
        "var/_index": GENES,
        "var/gene_ids": IDS,
        "raw/var/_index": IDS,
    }
    attributes = {
        path: {} if format == "dense" else {"encoding-type": f"{format}_matrix", "shape": COUNTS.shape},
        "obs": {"_index": "_index", "column-order": ["kind", "age", "old", "well"]},
        "var": {"_index": "_index", "column-order": ["gene_ids"]},
    }
    return hdf5(stored | frames | (members or {}), attributes, change)


def tenx(names=GENES, types=("Gene Expression",) * 4):
    features = {"id": IDS, "name": names, "feature_type": types}
    members = {f"matrix/features/{name}": value for name, value in features.items()}
    return hdf5(members | _cells("matrix"))


def tenx2(*genomes):
    groups = [_cells(name) | {f"{name}/genes": IDS, f"{name}/gene_names": GENES} for name in genomes]
    return hdf5({path: value for group in groups for path, value in group.items()})


def _cells(path):
    return parts(path, sparse.csr_array(COUNTS)) | {f"{path}/shape": COUNTS.T.shape, f"{path}/barcodes": CELLS}


def market(matrix, **options):
    return saved(lambda file: scipy.io.mmwrite(file, matrix, **options))


def cell_ranger(comment='%metadata_json: {"format_version": 2}', counts=COUNTS):
    entries = [
        f"{gene + 1} {cell + 1} {row[gene]}" for cell, row in enumerate(counts) for gene in row.nonzero()[0][::-1]
    ]
    sizes = f"{counts.shape[1]} {len(counts)} {len(entries)}"
    return "\n".join(["%%MatrixMarket matrix coordinate integer general", comment, sizes, *entries, ""]).encode()


def npz(matrix):
    return saved(lambda file: sparse.save_npz(file, matrix))


def entries(**members):
    rows, columns = COUNTS.nonzero()
    lists = {"rows": rows.tolist(), "columns": columns.tolist(), "values": COUNTS[rows, columns].tolist()}
    return json.dumps(
        {"sparse": {"shape": COUNTS.shape, **lists, **members}, "index": CELLS, "columns": GENES}
    ).encode()


def artifact(name, content):
    file, folder = io.BytesIO(), "12345678-1234-4321-8765-123456789abc"
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{folder}/metadata.yaml", "type: any")
        archive.writestr(f"{folder}/provenance/action/metadata.tsv", "id\n")
        archive.writestr(f"{folder}/data/{name}", content)
    return file.getvalue()
