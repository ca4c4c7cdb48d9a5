import gzip

import numpy as np
import pandas as pd
import pytest

from lowdim.errors import InvalidTable
from lowdim.io.dataset import Dataset
from lowdim.io.options import Reading
from lowdim.io.roots import StorageRoots
from lowdim.methods.fit_pca import PcaOptions, fit_pca
from lowdim.table import concatenate
from tests.io.support import saved

FRAME = pd.DataFrame({"x": [1.5, 3, 4], "y": [2.0, 5, 4]})


@pytest.fixture
def lake(tmp_path):
    def fill(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
        return Dataset(roots=StorageRoots({"lake": str(tmp_path)}, {}, map))

    return fill


def whole(dataset, **options):
    return concatenate([batch for part in dataset.files("lake", Reading(**options)).map(list) for batch in part])


@pytest.mark.parametrize("options", [{}, {"metadata_columns": ["year"]}])
def test_partition_keys_are_metadata(lake, options):
    folders = ["year=2025/site=a%2Fb c+", "year=2026/site=__HIVE_DEFAULT_PARTITION__", "year=2027"]
    table = whole(lake({f"{folder}/part=0.parquet": saved(FRAME.to_parquet) for folder in folders}), **options)
    assert list(table.columns) == ["x", "y"]
    assert table.metadata == {"year": ["2025"] * 3 + ["2026"] * 3 + ["2027"] * 3, "site": ["a/b c+"] * 3 + [None] * 6}


def test_a_key_that_the_files_hold_too_is_no_feature(lake):
    table = whole(lake({f"year={year}/0.parquet": saved(FRAME.assign(year=year).to_parquet) for year in (1, 2)}))
    assert (list(table.columns), list(table.metadata)) == (["x", "y"], ["year"])


def test_a_partition_can_be_excluded(lake):
    dataset = lake({f"year={year}/0.parquet": saved((FRAME * year).to_parquet) for year in (1, 2)})
    model = fit_pca(dataset, PcaOptions(source="lake", exclude=["year:2"]))
    np.testing.assert_allclose(model.transform(FRAME).values.mean(axis=0), 0, atol=1e-12)


def test_empty_parts_and_markers_are_skipped(lake):
    empty = {"a.parquet": b"", "b.parquet": saved(FRAME[:0].to_parquet), "c.csv": b"x,y\n", "d.csv": b"\n"}
    empty |= {"e.csv.gz": gzip.compress(b""), "f.arrow": saved(FRAME[:0].to_feather), "g_$folder$": b"\0"}
    with pytest.raises(InvalidTable):
        whole(lake({"c.csv": empty["c.csv"]}))
    table = whole(lake(empty | {"z.csv": FRAME.to_csv(index=False).encode()}))
    assert table.values.tolist() == FRAME.to_numpy().tolist()
