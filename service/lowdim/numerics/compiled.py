"""The one way to the Numba kernels."""

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType

from lowdim.resources import leave_event_loop


def load_kernels(name: str) -> ModuleType:
    """Give a module of `kernels`, away from the event loop: importing Numba would stall every other request."""
    leave_event_loop()
    return import_module(f"lowdim.numerics.kernels.{name}")


def kernel_modules() -> list[str]:
    """Name every module of `kernels`, without importing any."""
    modules = iter_modules([Path(__file__).with_name("kernels")])
    return [module.name for module in modules if not module.name.startswith("_")]
