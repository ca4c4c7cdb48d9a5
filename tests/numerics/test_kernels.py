"""A server compiles every kernel ahead."""

from numba.core.dispatcher import Dispatcher

from lowdim.numerics.compiled import kernel_modules, load_kernels
from lowdim.server.tasks.warmup import compile_kernels


def test_each_module_of_kernels_is_compiled_ahead(tmp_path):
    compile_kernels(tmp_path / "mark")
    assert (tmp_path / "mark").exists()
    for module in map(load_kernels, kernel_modules()):
        assert any(isinstance(value, Dispatcher) and value.signatures for value in vars(module).values())
