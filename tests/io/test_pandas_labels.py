import subprocess
import sys

import pandas as pd
import pytest

from tests.io.support import read, saved

ROWS = [[1.5, 2], [3, 5], [4, 4], [7, 1]]


@pytest.fixture(params=["frame", "parquet", "arrow"])
def sent(request):
    def send(frame):
        return {"frame": frame, "parquet": saved(frame.to_parquet), "arrow": saved(frame.to_feather)}[request.param]

    return send


@pytest.mark.parametrize("start", ["1969-12-30", "2026-03-31"])
@pytest.mark.parametrize("frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "min", "s", "ms"])
def test_periods_label_the_rows(sent, start, frequency):
    index = pd.period_range(start, periods=4, freq=frequency)
    table = read(sent(pd.DataFrame(ROWS, index, ["x", "y"])))
    assert (list(table.index), table.values.tolist()) == (list(map(str, index)), ROWS)


@pytest.mark.parametrize("frequency", ["D", "12h"])
def test_timestamps_label_the_rows(sent, frequency):
    index = pd.date_range("2026-01-01", periods=4, freq=frequency)
    assert list(read(sent(pd.DataFrame(ROWS, index, ["x", "y"]))).index) == list(index.astype(str))


def test_a_column_of_periods_is_metadata(sent):
    years = pd.PeriodIndex(["2020", "2020", None, "2021"], freq="Y")
    table = read(sent(pd.DataFrame(ROWS, columns=["x", "y"]).assign(year=years)))
    assert (table.values.tolist(), table.metadata) == (ROWS, {"year": ["2020", "2020", None, "2021"]})


def test_periods_are_read_where_pandas_is_not_loaded(tmp_path):
    pd.DataFrame(ROWS, pd.period_range("2026-01", periods=4, freq="M"), ["x", "y"]).to_parquet(tmp_path / "table")
    code = "import sys, lowdim; print(*lowdim.read_table(sys.argv[1]).index)"
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "table"], text=True)
    assert printed.split() == ["2026-01", "2026-02", "2026-03", "2026-04"]


@pytest.mark.parametrize("names", [["site", "dose"], None])
def test_the_levels_of_a_multiindex_label_the_rows_and_are_metadata(sent, names):
    index = pd.MultiIndex.from_product([["north", "south"], [0.5, 2]], names=names)
    columns = pd.MultiIndex.from_product([["size"], ["x", "y"]])
    table = read(sent(pd.DataFrame(ROWS, index, columns)))
    assert (list(table.index), list(table.columns)) == (list(map(str, index)), list(map(str, columns)))
    assert list(table.metadata.values()) == [["north", "north", "south", "south"], ["0.5", "2", "0.5", "2"]]


def test_a_multiindex_that_repeats_only_groups_the_rows(sent):
    index = pd.MultiIndex.from_arrays([[1, 1, 2, 2], [2020] * 4], names=["site", "year"])
    table = read(sent(pd.DataFrame(ROWS, index, ["x", "y"])))
    assert (list(table.index), table.values.tolist(), list(table.metadata)) == (list("0123"), ROWS, ["site", "year"])
