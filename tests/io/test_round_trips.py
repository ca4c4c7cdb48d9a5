"""A random labelled table, written in each dialect and by each of our writers, reads back as it was."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lowdim.io.readers import json_text, text_body
from lowdim.io.writers import ENCODERS
from lowdim.table import Table
from tests.io.support import read, saved

LETTERS = "abcXYZéßü€"
words = st.builds(str.__add__, st.sampled_from(LETTERS[:-1]), st.text(LETTERS + "019 ,;\"'-_.#=|", max_size=8)).map(
    str.strip
)
labels = words | st.sampled_from(["001", "1E5", "NA", "1.10", "=1+1", "#a", "-x"])


@st.composite
def frames(draw):
    index = draw(st.lists(labels, min_size=2, max_size=9, unique=True))
    columns = draw(st.lists(words, min_size=2, max_size=5, unique=True))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    values = rng.normal(size=(len(index), len(columns))) * 10.0 ** draw(st.integers(-9, 9))
    values[-1, -1] = draw(st.sampled_from([np.nan, 7, 0.5]))
    return pd.DataFrame(values, pd.Index(index, name="id"), columns)


def quoted_csv(frame, **dialect):
    """A label that begins with # must be quoted, or its row is a comment."""
    hashed = any(label.startswith("#") for label in frame.index)
    return frame.to_csv(**dialect, quoting=csv.QUOTE_NONNUMERIC if hashed else csv.QUOTE_MINIMAL)


DIALECTS = {
    "csv": lambda frame: quoted_csv(frame).encode(),
    "tsv": lambda frame: quoted_csv(frame, sep="\t", na_rep="NA").encode(),
    "excel, german": lambda frame: quoted_csv(frame, sep=";", decimal=",", lineterminator="\r\n").encode("cp1252"),
    "excel, utf-8": lambda frame: quoted_csv(frame, lineterminator="\r\n").encode("utf-8-sig"),
    "excel, unicode text": lambda frame: quoted_csv(frame, sep="\t").encode("utf-16"),
    "excel for mac": lambda frame: quoted_csv(frame, lineterminator="\r").encode(),
    "write.csv": lambda frame: frame.rename_axis("").to_csv(quoting=csv.QUOTE_NONNUMERIC, na_rep="NA").encode(),
    "write.table": lambda frame: frame.to_csv(
        sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC, na_rep="NA"
    ).encode(),
    "titles and comments": lambda frame: f"Trial of May\n# it's a \"note\n\n{quoted_csv(frame)}\n# end\n".encode(),
    "gzip": lambda frame: gzip.compress(quoted_csv(frame).encode()),
    "parquet": lambda frame: saved(frame.to_parquet),
    "arrow": lambda frame: saved(frame.to_feather),
}


def assert_same(table, frame):
    assert (list(table.index), list(table.columns)) == (list(frame.index), list(frame.columns))
    np.testing.assert_array_equal(table.values, frame)


@pytest.mark.parametrize("dialect", DIALECTS)
@given(frames())
def test_every_dialect(dialect, frame):
    assert_same(read(DIALECTS[dialect](frame)), frame)


@pytest.mark.parametrize("format", [name for name in ENCODERS if name not in ("npy", "copy")])
@given(frames())
def test_what_is_written_is_read(format, frame):
    table = Table(frame.to_numpy(), list(frame.index), list(frame.columns))
    blobs = ENCODERS[format].write([table.rows(slice(1)), table.rows(slice(1, None))])
    assert_same(read(b"".join(blob.data for blob in blobs)), frame)


@pytest.mark.parametrize("dialect", ["csv", "excel, german", "write.table"])
def test_rows_across_blocks(dialect, monkeypatch):
    monkeypatch.setattr(text_body, "BLOCK", 300)
    index = pd.Index([f"row {at}" if at % 50 else f'é "{at}",\nand more' for at in range(1, 400)], name="id")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(399, 3)), index, list("xyz"))
    assert_same(read(DIALECTS[dialect](frame)), frame)


@pytest.mark.parametrize("accelerated", [True, False])
@pytest.mark.parametrize("indent", [None, 2])
def test_json_across_chunks(accelerated, indent, monkeypatch):
    monkeypatch.setattr(json_text, "CHUNK", 500)
    if not accelerated:
        monkeypatch.setattr(json_text, "_parser", None)
    frame = pd.DataFrame(np.random.default_rng(0).integers(-999, 999, (900, 3)) / 8, columns=list("xyz")).add_prefix(
        "r", axis=0
    )
    frame.iloc[700, 1] = np.nan
    assert_same(read(frame.to_json(orient="split", indent=indent)), frame)
