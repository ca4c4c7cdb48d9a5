"""Long JSON tables are read from their bytes. Each must give what it gives when it is parsed whole."""

import json
import random

import numpy as np
import pytest

import lowdim
from lowdim.io.options import Reading
from lowdim.io.readers import json as decoder
from lowdim.io.readers import json_text
from lowdim.spool import Blob
from tests.io.support import read

TEXTS = ["clay", "a, b", 'say "x",', "back\\", "}]", '},{"x":', "é\n", "NA", "007", "1.5", "", None, True]
NAMES = ["x", "y", "wet, kg", "v[0]", 'q"', "data", "site_id", "id", "größe", "null"]
ODD_CELLS = [None, float("nan"), "lost", 2**63 + 1, 1e300, 9e99, False, [], [1, 2], {"a": 1}, -0.0]
OPTIONS = [{}, {}, {"absent_features": "zero"}, {"purpose": "new rows"}, {"purpose": "metadata"}, {"decimal": ","}]


def records(rng):
    kinds = {
        "number": lambda: rng.uniform(-9, 9),
        "count": lambda: rng.randrange(5),
        "text": lambda: rng.choice(TEXTS[: rng.choice([1, 7, 13])]),
        "list": lambda: [rng.random() for _ in range(3)],
    }
    chosen = rng.choices(list(kinds), [8, 2, 2, 1], k=rng.randint(1, 5))
    columns = dict(zip(rng.sample(NAMES, len(chosen)), chosen, strict=True))
    rows = [{name: at if name == "id" else kinds[kind]() for name, kind in columns.items()} for at in range(40)]
    for _ in range(rng.choice([0, 0, 1, 3])):
        rng.choice(rows)[rng.choice([*columns, *columns, "late"])] = rng.choice(ODD_CELLS)
    if rng.random() < 0.3:  # Keys in other orders, and some left out.
        rows[20:] = [dict(rng.sample(list(row.items()), rng.randint(1, len(row)))) for row in rows[20:]]
    return rows


def written(rows, rng):
    style = rng.choice([{}, {"separators": (",", ":")}, {"ensure_ascii": False}])
    match rng.choice(["list", "indented", "data", "lines", "lines of lists", "columns", "arrays", "split"]):
        case "list":
            return json.dumps(rows, **style)
        case "indented":
            return json.dumps({"data": rows}, indent=2)
        case "data":
            return json.dumps({"data": rows, "index": [f"r{at}" for at in range(40)]}, **style)
        case "lines":
            return rng.choice(["\n", "\r\n"]).join(json.dumps(row, **style) for row in rows) + rng.choice(["", "\n"])
        case "lines of lists":
            return "\n".join(json.dumps(list(row.values()), **style) for row in rows)
        case "columns":
            return json.dumps({"data": {name: [row.get(name) for row in rows] for name in rows[0]}}, **style)
        case "split":
            return json.dumps(
                {"columns": list(rows[0]), "data": [list(map(row.get, rows[0])) for row in rows]}, **style
            )
        case "arrays":
            return json.dumps([[cell if rng.random() < 0.9 else None for cell in range(3)] for _ in rows], **style)


def outcome(body, **options):
    try:
        table = read(body, **options)
    except lowdim.Error as error:
        return error.code, error.line, error.detail
    metadata = {name: repr(list(column)) for name, column in table.metadata.items()}
    return repr(table.values.tolist()), list(table.index), list(table.columns), metadata, table.read_as


@pytest.fixture
def both_ways(monkeypatch):
    monkeypatch.setattr(json_text, "SHORTEST_COLUMN", 10)
    monkeypatch.setattr(decoder, "MOST_HELD", 2000)

    def outcomes(body, run=300, **options):
        for small, chunk in ((0, run), (2**30, 2**30)):
            monkeypatch.setattr(json_text, "SMALL", small)
            monkeypatch.setattr(json_text, "CHUNK", chunk)
            yield outcome(body, **options)

    return outcomes


def test_any_table_reads_the_same_from_its_bytes(both_ways):
    rng = random.Random(0)
    for _ in range(400):
        from_bytes, whole = both_ways(
            body := written(records(rng), rng), rng.choice([7, 300, 2000]), **rng.choice(OPTIONS)
        )
        assert from_bytes == whole, body


def test_a_damaged_table_is_refused_or_read_as_json_would_be(both_ways):
    rng = random.Random(1)
    for _ in range(400):
        body = written(records(rng), rng)
        at = rng.randrange(len(body) // 2, len(body))
        body = body[:at] + rng.choice(["", ",", '"', "]", "}", "{", "x", "\\", ":"]) + body[at + rng.randrange(2) :]
        from_bytes, whole = both_ways(body)
        assert from_bytes == whole, body


@pytest.mark.parametrize("number", ["1.", "01", "-01", "-.5", "1.e5", "1.E5", "-null"])
@pytest.mark.parametrize("row", ['{"x": %s, "y": %s}', "[%s, %s]"])
def test_what_json_takes_for_no_number_is_refused(both_ways, number, row):
    rows = [row % (2, 3)] * 20 + [row % (number, "9e99")]
    assert {found[0] for found in both_ways(f"[{', '.join(rows)}]")} == {"malformed_body"}


@pytest.mark.parametrize("cell", ["1.5", "", True])
def test_a_late_list_with_more_than_numbers_is_no_vector(both_ways, cell):
    rows = [{"v": [at, 2]} for at in range(20)] + [{"v": [1, cell]}]
    assert {found[0] for found in both_ways(json.dumps(rows))} == {"invalid_table"}


@pytest.mark.parametrize("layout", ["records", "lines", "vectors", "columns"])
def test_regular_tables_are_never_parsed_whole(layout, monkeypatch):
    values = np.random.default_rng(0).normal(size=(500, 3))
    values[7, 1] = np.nan
    rows = [{"id": f"s.e, {at}", **dict(zip("xyz", row, strict=True))} for at, row in enumerate(values.tolist())]
    body = {
        "records": json.dumps({"data": rows}),
        "lines": "\n".join(map(json.dumps, rows)),
        "vectors": json.dumps([{"id": row["id"], "v": [row[name] for name in "xyz"]} for row in rows]),
        "columns": json.dumps({"data": {name: [row[name] for row in rows] for name in rows[0]}}),
    }[layout]
    monkeypatch.delattr("lowdim.io.readers.json_batches.Batch.of_rows")
    table = read(body)
    np.testing.assert_array_equal(table.values, values)
    assert table.index == [row["id"] for row in rows]


@pytest.mark.parametrize(
    "value",
    [
        {"columns": ["v"], "data": [[None], *([[at, 2, 3]] for at in range(200))]},
        {"columns": ["v"], "data": [[None]] * 200 + [[[1, 2]]]},
        np.ones((50, 3, 3)).tolist(),
        [[1, 2]] * 200 + [[3]],
        [[1, 2]] * 200 + [{"a": 1}],
        [1, 2] * 200 + [[3]],
        [{}] * 200,
    ],
    ids=range(7),
)
def test_odd_shapes_get_one_answer_at_any_length(both_ways, value):
    in_runs, whole = both_ways(json.dumps(value))
    assert in_runs == whole


@pytest.mark.parametrize("row", ["[1, NaN]", '{"é": 1, "b": "]"}', "1.5"])
@pytest.mark.parametrize("frame", ["[%s]", '{"data": [%s], "index": null}', '{"data": {"x": [%s]}}', '{"data": [%s'])
def test_a_syntax_error_in_a_long_body_has_its_line(both_ways, row, frame):
    rows = [row] * 150 + ["oops"] + [row] * 50
    assert {found[:2] for found in both_ways(frame % ",\n".join(rows))} == {("malformed_body", 151)}


@pytest.mark.parametrize("write", [json.dumps, lambda rows: "\n".join(map(json.dumps, rows))], ids=["list", "lines"])
def test_records_come_in_blocks_that_all_have_a_late_key(monkeypatch, write):
    monkeypatch.setattr(json_text, "SMALL", 0)
    monkeypatch.setattr(json_text, "CHUNK", 300)
    rows = [{"a": at, "b": 1} if at % 7 else {"b": None, "a": at} for at in range(200)] + [{"late": 5}]
    reader = decoder.read(decoder.parse(Blob(write(rows).encode())), Reading(), "features")
    for _ in range(2):
        blocks = list(reader.blocks())
        assert len(blocks) > 5
        assert all(block.names == ["b", "a", "late"] for block in blocks)
        expected = np.array([[row.get(key) for key in ("b", "a", "late")] for row in rows], float)
        np.testing.assert_array_equal(np.vstack([block.numbers for block in blocks]), expected)
