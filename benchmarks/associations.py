"""Metadata fitted to an ordination, beside vegan's `envfit` where R has it."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import lowdim
from benchmarks.measure import Draw, Row, Rows, Side, measure

# Given all columns at once, envfit would drop every row that has a gap in any of them.
ENVFIT = """
table <- read.csv(commandArgs(TRUE)[1], na.strings = "", stringsAsFactors = TRUE)
invisible(loadNamespace("vegan"))
fit <- function(name) vegan::envfit(table[1:2], table[name], permutations = 999, na.rm = TRUE)
cat(system.time(lapply(names(table)[-(1:2)], fit))[["elapsed"]])
"""


def run(draw: Draw, n_rows: int = 20_000, n_columns: int = 50) -> Rows:
    """Half of the columns are categories, and every column has gaps of its own."""
    rng, (n_rows,) = np.random.default_rng(draw.number()), draw.near(n_rows)
    columns = {f"x{at}": rng.normal(size=n_rows) for at in range(n_columns // 2)}
    columns |= {f"g{at}": rng.choice(list("abcdefgh")[: 2 + at % 7], n_rows) for at in range(n_columns // 2)}
    metadata = pd.DataFrame(columns).mask(rng.random((n_rows, len(columns))) < 0.05)
    model = lowdim.pca(rng.normal(size=(n_rows, 20)), metadata)
    points = pd.DataFrame(model.coordinates.values[:, :2], columns=["PC1", "PC2"])
    work = f"Associations of {len(columns)} columns, {n_rows:,} rows, 999 permutations"
    yield Row(work, measure(model.associations), "envfit", _envfit(points.join(metadata)))


def _envfit(table: pd.DataFrame) -> Side | None:
    if not shutil.which("Rscript"):
        return None
    with TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "table.csv"), index=False)
        done = subprocess.run(["Rscript", "-", path], input=ENVFIT, stdout=subprocess.PIPE, text=True, check=False)
    return None if done.returncode else Side(float(done.stdout))
