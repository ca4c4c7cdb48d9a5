"""The reader of a model's usual rows must answer exactly as the general one does."""

import csv
import gc
import io
import json
import random
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest

import lowdim
from lowdim.analysis.projection import TransformOptions
from lowdim.persistence.container import PackedModel
from lowdim.server.tasks import applying
from lowdim.server.tasks.known_rows import KnownRows
from lowdim.server.tasks.upload import Upload
from lowdim.spool import Blob

VALUES = np.random.default_rng(0).uniform(1, 9, (12, 3))
FRAME = pd.DataFrame(VALUES, columns=["x", "wet, kg", "400"])
TRAINING = {
    "named": (FRAME, {}),
    "labelled": (FRAME.assign(when=list("abcdefghijkl"), soil="clay").set_index("when"), {}),
    "shares": (FRAME, {"preprocess": "hellinger"}),
    "vectors": ([{"v": row} for row in VALUES.tolist()], {}),
    "unnamed": (VALUES, {}),
}
PICKY = {
    "spectra": (FRAME.set_axis(["400", "410", "420"], axis=1), {}),
    "reordered": (VALUES, {"features": ["1", "0", "2"]}),
}
OTHERS = ["id", "id", "id", "ID", "when", "soil", "", "note", "_row", "site_id", "format", "normalise", "metadata"]
CELLS = [
    "s1",
    "s1",
    "b-7",
    7,
    0,
    "007",
    "1.5",
    1.5,
    " a",
    "NA",
    "",
    None,
    "#1",
    "'=a",
    "csv",
    True,
    [1],
    {"a": 1},
    2**70,
    "é",
]


def rows_for(name, rng):
    others = rng.sample(OTHERS, rng.choice([0, 1, 1, 1, 2]))
    order, rows = rng.random(), []
    for _ in range(rng.choice([1, 1, 3])):
        numbers = [rng.choice([rng.random(), 3]) if rng.random() < 0.97 else rng.choice([*CELLS, -1]) for _ in range(3)]
        row = {"v": numbers} if name in ("vectors", "unnamed") else dict(zip(FRAME, numbers, strict=True))
        pairs = [*row.items(), *((key, rng.choice(CELLS)) for key in others)]
        random.Random(order).shuffle(pairs)
        rows.append(dict(pairs))
    return rows


def written(rows, rng):
    lists, text = [list(row.values()) for row in rows], io.StringIO()
    style = rng.choice([{}, {"delimiter": "\t", "lineterminator": "\n"}, {"quoting": csv.QUOTE_NONNUMERIC}])
    csv.writer(text, **style).writerows([list(rows[0]), *lists] if rng.random() < 0.9 else lists)
    split = {"columns": list(rows[0]), "data": lists} | rng.choice([{}, {"index": rng.choices(CELLS, k=len(rows))}])
    documents = [rows[0], rows, {"data": rows}, {"data": rows[0]}, split]
    return rng.choice([*map(json.dumps, documents), text.getvalue(), text.getvalue()]).encode()


def answer(packed, body):
    try:
        return b"".join(blob.content for blob in applying.transform(packed, Upload(TransformOptions, Blob(body))).body)
    except lowdim.Error as error:
        return error.detail


@pytest.mark.parametrize("name", TRAINING)
def test_it_answers_as_the_general_reader_does(name, monkeypatch):
    data, options = TRAINING[name]
    packed, rng = PackedModel.of(lowdim.pca(data, **options)), random.Random(name)
    bodies = [written(rows_for(name, rng), rng) for _ in range(500)]
    answers = [answer(packed, body) for body in bodies]
    assert sum(KnownRows.of(packed.model).read(body, "", TransformOptions) is not None for body in bodies) > 40
    monkeypatch.setattr(KnownRows, "read", lambda *_: None)
    for body, found in zip(bodies, answers, strict=True):
        expected = answer(packed, body)
        if isinstance(found, bytes) and isinstance(expected, bytes):
            found, expected = json.loads(found), json.loads(expected)
            np.testing.assert_allclose(found.pop("data"), expected.pop("data"), atol=1e-13, err_msg=body)
        assert found == expected, body


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("reordered", b"1.25,3.5,0.75"),
        ("spectra", b"400,410,420\n"),
        ("spectra", b"\xef\xbb\xbfid,name,#SampleID,400,410,420\na,b,c,1,2,3\n"),
        ("spectra", b"id\t400\t410\t420\n1,5\t1.125\t2.125\t3.125\n"),
        ("spectra", b"id,400,410,420\na\x00b,1,2,3\n"),
        ("unnamed", b'{"0": [1, 2, 3]}'),
    ],
)
def test_it_leaves_a_doubtful_body_to_the_general_reader(name, body, monkeypatch):
    data, options = (TRAINING | PICKY)[name]
    packed = PackedModel.of(lowdim.pca(data, **options))
    found = answer(packed, body)
    monkeypatch.setattr(KnownRows, "read", lambda *_: None)
    assert found == answer(packed, body)


def test_a_model_does_not_keep_the_headers_that_it_is_sent():
    reader = KnownRows.of(lowdim.pca(FRAME))
    tracemalloc.start()
    try:
        for letter in "abcde":
            frame = FRAME.assign(**{letter * 100_000: 1})
            for body in (frame.to_csv(index=False), frame.to_json(orient="split")):
                reader.read(body.encode(), "", TransformOptions)
        del frame, body
        gc.collect()
        kept = tracemalloc.take_snapshot().traces
    finally:
        tracemalloc.stop()
    assert not [trace for trace in kept if trace.size >= 100_000]


def test_a_model_that_has_read_rows_is_freed_without_the_collector():
    packed = PackedModel.of(lowdim.pca(FRAME))
    assert isinstance(answer(packed, FRAME.to_csv(index=False).encode()), bytes)
    pipeline = weakref.ref(packed.model.pipeline)
    gc.disable()
    try:
        del packed
        assert pipeline() is None
    finally:
        gc.enable()
