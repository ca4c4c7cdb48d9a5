"""What a worker loads before it is needed."""

import warnings
from collections.abc import Iterator
from importlib import import_module

from lowdim.numerics.parallel import blas
from lowdim.server.tasks import (
    applying,  # noqa: F401
    describing,  # noqa: F401
    fitting,
    measuring,  # noqa: F401
    previewing,  # noqa: F401
)
from lowdim.server.tasks.call import Call
from lowdim.spool import Blob


def serially() -> None:
    """For the server process, whose small work is quicker on one thread."""
    blas().limit(limits=1)
    _first_fit()


def steps() -> Iterator[None]:
    """After the first step the worker is ready. It takes the others while it is idle, so each is short."""
    _first_fit()
    yield
    import_module("pyarrow.parquet")
    kernels = import_module("lowdim.numerics.kernels")
    yield
    yield from kernels.load()


def _first_fit() -> None:
    warnings.simplefilter("ignore", RuntimeWarning)  # Results are checked for overflow where they are made.
    fitting.fit_pca(Call(Blob(b"id,x,y\na,1,2\nb,2,1\nc,4,4\n")))
