"""What a process loads before it is needed."""

import warnings
from collections.abc import Iterator
from importlib import import_module

from lowdim.methods.fit_pca import fit_pca
from lowdim.methods.pca import PcaOptions
from lowdim.numerics.compiled import kernel_modules, load_kernels
from lowdim.numerics.parallel import blas
from lowdim.server.tasks import fitting
from lowdim.server.tasks.upload import Upload
from lowdim.spool import Blob

# A worker imports a task's functions when it first meets them. These are loaded ahead.
MODULES = [f"lowdim.server.tasks.{name}" for name in ("applying", "measuring", "plotting", "reading")]
MODULES += [f"lowdim.{name}" for name in ("methods.fit_pcoa", "analysis.pairwise", "analysis.dispersion")]


def for_event_loop() -> None:
    """Warm up a server process, whose small work is quicker on one thread."""
    blas().limit(limits=1)
    _first_fit()


def for_worker() -> Iterator[None]:
    """Warm up a worker. It is ready after the first step, and takes the others while it is idle, so each is short."""
    _first_fit()
    yield
    for name in (*MODULES, "pyarrow.parquet"):
        import_module(name)
    for kernels in map(load_kernels, kernel_modules()):
        yield
        yield from kernels.load()


def _first_fit() -> None:
    warnings.simplefilter("ignore", RuntimeWarning)  # Results are checked for overflow where they are made.
    fitting.fit(fit_pca, Upload(PcaOptions, Blob(b"id,x,y\na,1,2\nb,2,1\nc,4,4\n")), None)
