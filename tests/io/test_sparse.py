"""Sparse formats, as SciPy, anndata, Cell Ranger, the biom package and QIIME 2 write them."""

import gzip
import json

import biom
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import lowdim
from lowdim import errors
from lowdim.io.dataset import Dataset
from lowdim.io.distances.options import DistanceReading
from lowdim.io.distances.reading import read_distances
from lowdim.io.options import Reading, Sampling
from lowdim.io.plan import ReadPlan
from lowdim.labels import numbered
from lowdim.matrix import is_sparse
from lowdim.resources import Allowance, as_granted
from tests.harness.server import ok
from tests.io import sparse_files as files
from tests.io.sparse_files import CELLS, COUNTS, GENES, IDS, artifact, cell_ranger, entries, h5ad, market, npz, tenx
from tests.io.support import saved

COO = sparse.coo_array(COUNTS)
BANNER = b"%%MatrixMarket matrix coordinate real general\n"
BIOM = biom.Table(
    COUNTS.T, GENES, CELLS, [{"taxonomy": ["k__B", f"p__{n}"]} for n in range(4)], [{"pH": f"{n}.5"} for n in range(3)]
)


def biom2():
    return files.hdf5({}, change=lambda file: BIOM.to_hdf5(file, "test"))


def read(data, metadata=None, feature_metadata=None, **options):
    return Dataset.of(data, metadata, feature_metadata=feature_metadata).samples(Sampling(**options))


def new_rows(data, expected):
    (table,) = Dataset.of(data).new_rows(Reading(), expected)
    return table


def holds(table, values):
    assert is_sparse(table.values) and table.values.indices.dtype == np.int32 and table.values.dtype.kind == "f"
    np.testing.assert_array_equal(table, values)


def refusal(data, kind=errors.Error, **options):
    with pytest.raises(kind) as caught:
        as_granted(Allowance(host_memory=1e9), read, data, **options)
    return caught.value


LABELLED = {
    "h5ad": h5ad(),
    "h5ad by columns": h5ad("csc"),
    "10x": tenx(),
    "10x 2": files.tenx2("mm10"),
    "biom 1": BIOM.to_json("test").encode(),
    "biom 2": biom2(),
    "qza": artifact("feature-table.biom", biom2()),
    "json": entries(),
    "dict": json.loads(entries()),
    "table": lowdim.read_table(entries()),
}
BARE = {
    **{f"npz {name}": npz(COO.asformat(name)) for name in ("csr", "csc", "coo", "bsr", "dia")},
    **{name: COO.asformat(name) for name in ("csr", "csc", "coo", "bsr", "dia", "lil", "dok")},
    **{f"mtx {name}": market(COO.asformat(name)) for name in ("csr", "csc")},
    "mtx array": market(COUNTS),
    "mtx from Windows": market(COO).replace(b"\n", b"\r\n").rstrip(),
    "cell ranger": gzip.compress(cell_ranger()),
}


@pytest.mark.parametrize("name", [*LABELLED, *BARE])
def test_each_format_gives_the_same_sparse_table(name):
    data = (LABELLED | BARE)[name]
    holds(table := read(data), COUNTS)
    holds(new_rows(data, ReadPlan(table.columns)), COUNTS)
    assert (list(table.index), list(table.columns)) == ((CELLS, GENES) if name in LABELLED else ([*"012"], [*"0123"]))
    assert Dataset.of(data).open(Reading()).is_sparse


def test_other_kinds_of_matrix_market():
    square = sparse.coo_array(COUNTS.T @ COUNTS)
    holds(read(market(square, symmetry="symmetric")), square.toarray())
    holds(read(market(COO, field="pattern")), COUNTS != 0)
    holds(read(BANNER.replace(b"real", b"integer") + b"2 2 3\n1 1 1.5e1\n2 2 1\n2 2 2\n"), [[15, 0], [0, 3]])


def test_which_way_a_matrix_market_file_lies():
    counts = np.random.default_rng(0).poisson(0.3, (6, 120))
    holds(read(cell_ranger(counts=counts)), counts)
    holds(read(cell_ranger(), samples_in="rows"), COUNTS.T)
    unclear = market(sparse.csc_array(counts.T))
    assert refusal(unclear).fixes == [{"samples_in": "columns"}, {"samples_in": "rows"}]
    holds(read(unclear, {"group": [*"aabbab"]}), counts)
    holds(read(unclear, None, {"length": [5, 7] * 60}), counts)
    holds(new_rows(unclear, ReadPlan(numbered(120))), counts)


def test_counts_never_settle_which_way_a_matrix_market_file_lies():
    deep = np.random.default_rng(0).poisson(50, (2, 12_000)) + 1
    for body in (cell_ranger("", deep), cell_ranger("%", deep), market(sparse.csc_array(deep.T))):
        assert {"samples_in": "columns"} in refusal(body).fixes
        holds(read(body, samples_in="columns"), deep)
    human = np.pad(COUNTS, ((0, 0), (0, 33_538 - 4)))
    for values in (human, human / 4):
        holds(read(market(sparse.csc_array(values.T))), values)
        assert {"samples_in": "columns"} in refusal(market(sparse.csr_array(values.T))).fixes


def test_matrix_market_numbers_as_c_and_fortran_write_them():
    holds(read(BANNER + b"2 2 3\n+1 +1 +1.5\n1 2 -.25D+01\n2 2 +2e+1\n"), [[1.5, -2.5], [0, 20]])
    refusal(BANNER + b"2 2 1\n1 1 1+5\n", errors.InvalidTable)


@pytest.mark.parametrize(("symmetry", "sign"), [("symmetric", 1), ("skew-symmetric", -1)])
def test_a_matrix_market_triangle_is_whole_and_given_once(symmetry, sign):
    lower = np.array([[0, 0, 0], [1, 0, 0], [2, 3, 0]])
    square = lower + sign * lower.T
    holds(read((body := market(square, symmetry=symmetry)) + b"\n \n"), square)
    refusal(body[:-2], errors.InvalidTable)
    refusal(body + b"7\n", errors.InvalidTable)
    banner = BANNER.replace(b"general", symmetry.encode())
    holds(read(banner + b"3 3 3\n2 1 1\n3 1 2\n2 3 %d\n" % (3 * sign)), square)
    assert "both sides" in refusal(banner + b"2 2 2\n2 1 1\n1 2 1\n").detail


def test_cell_rangers_lists_label_the_matrix():
    kinds = ["Gene Expression"] * 3 + ["Antibody Capture"]
    features = "".join("\t".join(row) + "\n" for row in zip(IDS, GENES, kinds, strict=True)).encode()
    table = read(market(COO.T), "\n".join(CELLS).encode(), gzip.compress(features))
    holds(table, COUNTS[:, :3])
    assert (table.index, table.columns, table.feature_metadata["gene_ids"]) == (CELLS, GENES[:3], IDS[:3])
    table = read(cell_ranger(), pd.DataFrame({"kind": [*"TTB"]}, CELLS), exclude=["kind:B"])
    assert (table.index, table.metadata) == (CELLS[:2], {"kind": ["T", "T"]})


def test_10x_features():
    data = tenx(["A", "A", "B", "B"], ["Gene Expression"] * 3 + ["Antibody Capture"])
    table = read(data)
    assert (table.columns, table.read_as.feature_type) == (["A", "A.1", "B"], "Gene Expression")
    holds(read(data, repeated_features="sum"), [[5, 0], [2, 0], [7, 9]])
    holds(read(data, features=["B.1"]), COUNTS[:, 3:])
    assert "B.1" in new_rows(data, ReadPlan(["B.1"])).columns
    assert refusal(files.tenx2("hg19", "mm10")).fixes == [{"layer": "hg19"}, {"layer": "mm10"}]


def test_h5ad_columns_and_layers():
    table = read(h5ad("dense"), id_column="well")
    assert (table.values.dtype, table.index, table.feature_metadata) == (
        np.float32,
        ["w1", "w2", "w3"],
        {"gene_ids": IDS},
    )
    np.testing.assert_equal(table.metadata, {"kind": ["T", None, "B"], "age": [3, np.nan, 5], "old": ["4", "4", "8"]})
    assert read(h5ad(path="raw/X"), layer="raw").columns == IDS
    layered = h5ad(path="layers/counts")
    assert refusal(layered).fixes == [{"layer": "counts"}]
    holds(new_rows(layered, ReadPlan(GENES, options=Reading(layer="counts"))), COUNTS)


def test_the_layouts_of_early_versions():
    obs = np.array(list(zip(CELLS, [1, -1, 0], strict=True)), [("index", "S6"), ("kind", "i1")])
    members = {"obs": obs, "var": np.array([(name,) for name in GENES], [("index", "S6")])}
    members |= files.parts("X", COO.tocsr()) | {"uns/kind_categories": ["B", "T"]}
    holds(table := read(files.hdf5(members, {"X": {"h5sparse_format": "csr", "h5sparse_shape": (3, 4)}})), COUNTS)
    assert (table.index, table.columns, table.metadata) == (CELLS, GENES, {"kind": ["T", None, "B"]})
    members = {"sample/ids": CELLS, "observation/ids": GENES, "sample/metadata": ['[{"site": "gut"}, null, null]']}
    table = read(files.hdf5(members | files.parts("sample/matrix", COO.tocsr())))
    assert table.metadata == {"site": ["gut", None, None]}


@pytest.mark.parametrize("name", ["biom 1", "biom 2"])
def test_biom_metadata(name):
    table = read(LABELLED[name])
    assert table.feature_metadata == {"taxonomy": [f"k__B; p__{n}" for n in range(4)]}
    assert table.metadata["pH"].tolist() == [0.5, 1.5, 2.5]


def biom_from_r(taxa, samples):
    rows, columns = (
        [{"id": [label], "metadata": about} for label, about in zip(*side, strict=True)]
        for side in ((GENES, taxa), (CELLS, samples))
    )
    members = {"matrix_type": ["dense"], "rows": rows, "columns": columns, "data": COUNTS.T.tolist()}
    return read(json.dumps(members).encode())


def test_biom_metadata_as_r_writes_it():
    table = biom_from_r([["k__B", "p__0"], ["k__B", None], "k__A", [None]], [["gut", " 0"], ["skin", "14"], {}])
    assert (table.index, table.columns) == (CELLS, GENES)
    assert table.feature_metadata == {"taxonomy": ["k__B; p__0", "k__B", "k__A", None]}
    np.testing.assert_equal(table.metadata, {"metadata1": ["gut", "skin", None], "metadata2": [0, 14, np.nan]})
    table = biom_from_r([[None]] * 4, [{"day": [0], "ill": [False]}, {"day": [7], "ill": [True]}, {"day": {}}])
    np.testing.assert_equal(table.metadata, {"day": [0, 7, np.nan], "ill": ["false", "true", None]})
    assert not table.feature_metadata


def test_options_keep_a_table_sparse():
    table = read(h5ad(), exclude_features=["mt-*"], metadata_columns=["Xist", "age"], samples=["old:4"])
    holds(table, COUNTS[:2, [0, 2]])
    assert (table.metadata["Xist"].tolist(), table.feature_metadata) == ([1, 3], {"gene_ids": ["G1", "G3"]})
    holds(read(h5ad(), features=["Xist", "Actb"], na_values=["5"]), [[1, np.nan], [3, 0], [0, 7]])
    holds(read(npz(COO), samples_in="columns", exclude=["1"]), COUNTS.T[[0, 2, 3]])
    for options in ({"header": True}, {"layer": "a"}, {"na_values": ["0"]}, {"features": ["z"]}, {"id_column": "z"}):
        refusal(entries(), errors.InvalidOption, **options)


def test_a_callers_matrix_is_shared_and_never_changed():
    matrix = sparse.csr_array(np.float32(COUNTS))
    values = read(matrix).values
    assert np.shares_memory(values.data, matrix.data) and np.shares_memory(values.indices, matrix.indices)
    untidy = sparse.csr_array(([1.0, 2, 4], [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    assert read(untidy).values.data.tolist() == [2, 5]
    assert (untidy.data.tolist(), untidy.indices.tolist()) == ([1, 2, 4], [1, 0, 1])


def replacing(path, make):
    def change(file):
        del file[path]
        make(file, path)

    return h5ad(change=change)


def virtual(file, path):
    file.create_virtual_dataset(path, h5py.VirtualLayout((6,), "f4"))


def with_broken_heap(body):
    first_item = body.index(b"GCOL") + 16
    return body[:first_item] + bytes(16) + body[first_item + 16 :]


REFUSED = {
    "broken heap": (with_broken_heap(h5ad()), errors.MalformedBody),
    "text of no type": (h5ad().replace(b"\x19\x01\x01\x00", b"\x19\x0a\x01\x00"), errors.MalformedBody),
    "index past the end": (h5ad(members={"X/indices": [0, 4, 1, 3, 0, 2]}), errors.InvalidTable),
    "index past 32 bits": (h5ad(members={"X/indices": [0, 2**32 + 1, 1, 3, 0, 2]}), errors.InvalidTable),
    "negative index": (h5ad(members={"X/indices": [0, -1, 1, 3, 0, 2]}), errors.InvalidTable),
    "falling indptr": (h5ad(members={"X/indptr": [0, 5, 2, 6]}), errors.InvalidTable),
    "too few labels": (h5ad(members={"var/_index": ["a"]}), errors.InvalidTable),
    "cut h5ad": (h5ad()[:3000], errors.MalformedBody),
    "cut npz": (npz(COO)[:-30], errors.MalformedBody),
    "cut qza": (LABELLED["qza"][:-30], errors.MalformedBody),
    "cut mtx": (cell_ranger()[:-6], errors.InvalidTable),
    "decimal comma": (BANNER + b"2 2 1\n1 1 1,5\n", errors.InvalidTable),
    "odd spaces": (market(COO).replace(b" ", "\xa0".encode()), errors.InvalidTable),
    "no value": (BANNER + b"2 2 2\n1 1 \n2 2 3\n", errors.InvalidTable),
    "mtx from 0": (BANNER + b"2 2 1\n0 1 1\n", errors.InvalidTable),
    "half a row": (entries(rows=[0, 0.5, 1, 1, 2, 2]), errors.InvalidTable),
    "uneven lists": (entries(values=[1]), errors.InvalidTable),
    "wide mtx": (BANNER + b"2 1000000000 1\n1 1 1\n", errors.TooLarge),
    "long mtx": (BANNER + b"2 2 1000000000\n1 1 1\n", errors.TooLarge),
    "tall json": (entries(shape=[10**9, 4]), errors.TooLarge),
    "wide npz": (npz(sparse.coo_array(([1], ([0], [0])), shape=(2, 10**9))), errors.TooLarge),
    "huge data": (replacing("X/data", lambda f, at: f.create_dataset(at, (10**10,), "f4")), errors.TooLarge),
    "huge labels": (replacing("obs/_index", lambda f, at: f.create_dataset(at, (3,), "S900000000")), errors.TooLarge),
    "link": (replacing("X", lambda f, at: f.update({at: h5py.ExternalLink("a.h5", "X")})), errors.UnsupportedFormat),
    "soft link": (replacing("X", lambda f, at: f.update({at: h5py.SoftLink("/raw")})), errors.UnsupportedFormat),
    "virtual": (replacing("X/data", virtual), errors.UnsupportedFormat),
    "external": (
        replacing("X/data", lambda f, at: f.create_dataset(at, (6,), "f4", external=[("a.bin", 0, 24)])),
        errors.UnsupportedFormat,
    ),
    "loom": (files.hdf5({"matrix": COUNTS, "row_attrs/Gene": GENES}), errors.UnsupportedFormat),
    "two arrays": (saved(lambda file: np.savez(file, COUNTS, COUNTS)), errors.UnsupportedFormat),
    "pickles": (saved(lambda file: np.savez(file, COUNTS.astype(object))), errors.UnsupportedFormat),
    "tree": (artifact("tree.nwk", "((a:1,b:2):1,c:3);"), errors.UnsupportedFormat),
    "qzv": (artifact("index.html", "<html>"), errors.UnsupportedFormat),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    refusal(*REFUSED[name])


def test_an_archive_of_one_array():
    assert read(saved(lambda file: np.savez(file, COUNTS))).values.tolist() == COUNTS.tolist()


def test_distances():
    square = [[0, 1, 2], [1, 0, 3], [2, 3, 0]]
    for data in (sparse.csr_array(square), artifact("distance-matrix.tsv", pd.DataFrame(square).to_csv(sep="\t"))):
        assert read_distances(Dataset.of(data), DistanceReading()).values.tolist() == square
    for data in (h5ad(), sparse.csr_array(COUNTS[:, :3]), sparse.eye_array(10**5)):
        with pytest.raises(errors.InvalidDistances) as caught:
            read_distances(Dataset.of(data), DistanceReading())
        assert caught.value.fixes[0] == {"metric": "braycurtis"}


def test_feature_metadata_is_joined_by_name():
    taxonomy = "Feature ID\tTaxon\tConfidence\nXist\tk__A; p__x\t0.9\nother\tk__C\t0.7\nActb\tk__B\t0.8\n"
    for data in (entries(), pd.DataFrame(COUNTS, CELLS, GENES)):
        described = read(data, None, artifact("taxonomy.tsv", taxonomy)).feature_metadata
        expected = {"Taxon": ["k__B", None, None, "k__A; p__x"], "Confidence": [0.8, np.nan, np.nan, 0.9]}
        np.testing.assert_equal(described, expected)
    assert read(tenx(), None, b"id,arm\nG2,p\nG9,q\n").feature_metadata["arm"] == [None, "p", None, None]
    assert "none of the features" in refusal(entries(), feature_metadata=b"id,arm\na,p\nb,q\n").detail


def test_annotation_columns_describe_the_features():
    text = b"gene_id,symbol,Length,a,b,c\nx,X1,10,1,2,3\nx,X2,20,3,5,4\ny,Y,30,1,1,2\n__no_feature,,,3,3,3\n"
    table = read(text, repeated_features="sum", samples=["a", "b"])
    np.testing.assert_equal(table.feature_metadata, {"symbol": ["X1", "Y"], "Length": [10, 30]})
    assert read(table, features=["y"]).feature_metadata["symbol"] == ["Y"]


def test_preview(api):
    for body in (h5ad(), entries()):
        reply = ok(api.post("/v1/preview", body))
        assert (reply["n_samples"], reply["is_distances"], reply["incomplete_rows"]) == (3, False, 0)
        assert [row[:4] for row in reply["head"]["data"]] == COUNTS.tolist()
