"""What a process does before it is needed. Heavy libraries wait for their first use, so an idle server is small."""

import warnings
from contextlib import suppress
from pathlib import Path

from lowdim import __version__
from lowdim.methods.fit_pca import fit_pca
from lowdim.methods.pca import PcaOptions
from lowdim.numerics.compiled import kernel_modules, load_kernels
from lowdim.numerics.parallel import blas
from lowdim.server.tasks import fitting
from lowdim.server.tasks.upload import Upload
from lowdim.spool import Blob


def for_event_loop() -> None:
    """Warm up a server process, whose small work is quicker on one thread."""
    blas().limit(limits=1)
    first_fit()


def first_fit() -> None:
    """Load what any fit needs."""
    warnings.simplefilter("ignore", RuntimeWarning)  # Results are checked for overflow where they are made.
    fitting.fit(fit_pca, Upload(PcaOptions, Blob(b"id,x,y\na,1,2\nb,2,1\nc,4,4\n")), None)


def compiled_mark(cache: Path) -> Path:
    """Give the file that says that a cache holds this release's kernels."""
    return cache / f"compiled-{__version__}"


def compile_kernels(mark: Path) -> None:
    """Fill the cache of kernels, so that no request waits for the compiler, and leave a mark that it is done."""
    for name in kernel_modules():
        load_kernels(name).load()
    with suppress(OSError):
        mark.touch()
