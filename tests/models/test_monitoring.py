"""Run as a module, this prints the rates at which ordinary new rows exceed each limit."""

import numpy as np
import pytest

from lowdim.formats.grid import Grid, Sheet
from lowdim.formats.reading import Read
from lowdim.models.monitoring import new_outliers
from lowdim.models.options import PcaOptions
from lowdim.models.pca import fit_pca
from lowdim.models.queries import Monitoring
from lowdim.table import Table, numbered
from tests.harness.answers import close, signal
from tests.harness.server import refused

SHAPES = [(2000, 20), (200, 20), (100, 500), (50, 2000)]


def alarm_rates(count, width, keep_rows=True, fits=30):
    """For T² and Q at the level 0.99, with three factors and noise."""
    rng, options, alarms = np.random.default_rng(0), PcaOptions(n_components=3, keep_rows=keep_rows), []
    for _ in range(fits):
        rows = (
            rng.normal(size=(count + 1000, 3)) @ rng.normal(size=(3, width))
            + rng.normal(size=(count + 1000, width)) / 2
        )
        table = Table(rows, numbered(len(rows)), numbered(width))
        origin = Read(table, Sheet.of("npy", Grid(rows)), options).origin
        model = fit_pca(table.rows(slice(count)), options, origin)
        values = new_outliers(model.fit, table.rows(slice(count, None)), Monitoring()).values
        alarms.append(values[:, :2] > values[:, 2:])
    return np.mean(alarms, axis=(0, 1))


@pytest.mark.parametrize("keep_rows", [True, False])
@pytest.mark.parametrize(("count", "width"), SHAPES)
def test_ordinary_rows_exceed_each_limit_at_about_the_stated_rate(count, width, keep_rows):
    rates = alarm_rates(count, width, keep_rows, fits=12)
    assert (rates > 0.003).all() and (rates < 0.03).all(), rates


def test_explain_names_the_feature_at_fault(api):
    rows = signal(400, 12, rank=2)
    model, faulty = api.fit("pca", rows, n_components=2), rows[:1] + 6 * np.eye(12)[7]
    table = api.table(model, "outliers", faulty)
    assert table["outlier"].all()
    assert api.table(model, "outliers", faulty, explain="q").iloc[0].idxmax() == "7"
    for statistic in ("t2", "q"):
        close(api.table(model, "outliers", faulty, explain=statistic).sum(axis=1), table[statistic])
    close(api.table(model, "outliers", explain="t2").sum(axis=1), api.table(model, "outliers")["t2"])
    refused(api.ask(model, "outliers", explain="q"), 422, "not_available", "POST")


def test_a_stuck_sensor_that_moves_is_an_outlier(api):
    rows = np.c_[signal(200, 3), np.full(200, 5.0)]
    model = api.fit("pca", rows, n_components=2, scale=True)
    assert api.table(model, "outliers", rows[:1] * [1, 1, 1, 11])["outlier"].all()


if __name__ == "__main__":
    for shape in SHAPES:
        print(shape, "T², Q:", alarm_rates(*shape, fits=200), "Q without rows:", alarm_rates(*shape, False, 200)[1])
