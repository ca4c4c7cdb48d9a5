"""An idle worker loads every kernel ahead, and dies if it cannot."""

import pytest

from lowdim.numerics.compiled import kernel_modules, load_kernels


@pytest.mark.parametrize("name", kernel_modules())
def test_each_module_of_kernels_can_be_loaded_ahead(name):
    assert next(load_kernels(name).load()) is None
