"""Exact PCA and PCoA: as a library, a command, and a REST service.

>>> model = lowdim.pca("iris.csv", scale=True)
>>> model.explained_variance, model.coordinates, model.transform([[6.1, 2.9, 4.7, 1.4]])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lowdim.library import Error, Model, Table, load, pca, pcoa, permanova, permdisp, read_table

__version__ = "2.0.0"
__all__ = ["Error", "Model", "Table", "load", "pca", "pcoa", "permanova", "permdisp", "read_table"]


def __getattr__(name: str) -> Any:
    """Load NumPy and the rest at the first use, so that a server can set up its process before they start."""
    if name not in __all__:
        raise AttributeError(f"module 'lowdim' has no attribute {name!r}")
    return getattr(import_module("lowdim.library"), name)


def __dir__() -> list[str]:
    return __all__
