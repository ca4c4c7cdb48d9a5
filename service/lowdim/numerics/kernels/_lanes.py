"""Eight float64 as one LLVM vector. Numba does not vectorise so short a loop, which then takes twice as long."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

WIDTH = 8

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _Lanes(types.Type):  # type: ignore[misc]
    """Numba's name for the vector."""


LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Give the place of a row in a C-ordered array of rows × `WIDTH`, which are the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [row])


def _zeros(_: Any) -> Any:
    return LANES(), lambda *_: ir.Constant(_VECTOR, [0.0] * WIDTH)


def _load(_: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return LANES(array, row), generate


def _store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, row, lanes), generate


def _multiply_add(_: Any, factor: Any, lanes: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scalar = context.cast(builder, arguments[0], signature.args[0], types.float64)
        first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), scalar, ir.IntType(32)(0))
        spread = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [0] * WIDTH))
        return builder.fadd(builder.fmul(spread, arguments[1], flags=["contract"]), arguments[2], flags=["contract"])

    return LANES(factor, lanes, addend), generate


zeros, load_row, store_row, multiply_add = map(intrinsic, (_zeros, _load, _store, _multiply_add))
