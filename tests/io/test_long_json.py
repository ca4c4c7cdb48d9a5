"""Long JSON tables are read from their bytes. Each must give what it gives when it is parsed whole."""

import json
import random

import numpy as np
import pytest

import lowdim
from lowdim.io.readers import json_columns, json_records, json_text
from tests.io.support import read

TEXTS = ["clay", "a, b", 'say "x",', "back\\", "}]", '},{"x":', "é\n", "NA", "007", "1.5", "", None, True]
NAMES = ["x", "y", "wet, kg", "v[0]", 'q"', "data", "site_id", "id", "größe", "null"]
ODD_CELLS = [None, float("nan"), "lost", 2**63 + 1, 1e300, 9e99, False, [], [1, 2], {"a": 1}, -0.0]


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
    return rows


def written(rows, rng):
    style = rng.choice([{}, {"separators": (",", ":")}, {"ensure_ascii": False}])
    match rng.choice(["list", "indented", "data", "lines", "lines of lists", "columns", "arrays"]):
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
        case "arrays":
            return json.dumps([[cell if rng.random() < 0.9 else None for cell in range(3)] for _ in rows], **style)


def outcome(body):
    try:
        table = read(body)
    except lowdim.Error as error:
        return error.code
    metadata = {name: repr(list(column)) for name, column in table.metadata.items()}
    return repr(table.values.tolist()), list(table.index), list(table.columns), metadata, table.read_as


@pytest.fixture
def both_ways(monkeypatch):
    monkeypatch.setattr(json_records, "CHUNK", 300)
    monkeypatch.setattr(json_columns, "SHORTEST", 10)

    def outcomes(body):
        for small in (0, 2**30):
            monkeypatch.setattr(json_text, "SMALL", small)
            yield outcome(body)

    return outcomes


def test_any_table_reads_the_same_from_its_bytes(both_ways):
    rng = random.Random(0)
    for _ in range(400):
        from_bytes, whole = both_ways(body := written(records(rng), rng))
        assert from_bytes == whole, body


def test_a_damaged_table_is_refused_or_read_as_json_would_be(both_ways):
    rng = random.Random(1)
    for _ in range(400):
        body = written(records(rng), rng)
        at = rng.randrange(len(body) // 2, len(body))
        body = body[:at] + rng.choice(["", ",", '"', "]", "}", "{", "x", "\\", ":"]) + body[at + rng.randrange(2) :]
        from_bytes, whole = both_ways(body)
        assert from_bytes == whole or (isinstance(from_bytes, str) and isinstance(whole, str)), body


@pytest.mark.parametrize("number", ["1.", "01", "-01", "-.5", "1.e5", "1.E5", "-null"])
@pytest.mark.parametrize("row", ['{"x": %s, "y": %s}', "[%s, %s]"])
def test_what_json_takes_for_no_number_is_refused(both_ways, number, row):
    rows = [row % (2, 3)] * 20 + [row % (number, "9e99")]
    assert set(both_ways(f"[{', '.join(rows)}]")) == {"malformed_body"}


@pytest.mark.parametrize("cell", ["1.5", "", True])
def test_a_late_list_with_more_than_numbers_is_no_vector(both_ways, cell):
    rows = [{"v": [at, 2]} for at in range(20)] + [{"v": [1, cell]}]
    assert set(both_ways(json.dumps(rows))) == {"invalid_table"}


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
    monkeypatch.delattr("lowdim.io.readers.json._as_rows")
    table = read(body)
    np.testing.assert_array_equal(table.values, values)
    assert table.index == [row["id"] for row in rows]
