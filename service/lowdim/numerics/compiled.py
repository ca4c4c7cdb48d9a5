"""The one way to the Numba kernels."""

from importlib import import_module
from types import ModuleType

from lowdim.resources import leave_event_loop


def load_kernels() -> ModuleType:
    """Give the module `kernels`, away from the event loop: importing Numba would stall every other request."""
    leave_event_loop()
    return import_module("lowdim.numerics.kernels")
