"""A 16-wide vector type for Numba kernels.

LLVM's auto-vectoriser gives up on short loops that carry a minimum and its index. These values are LLVM vectors
from the start, so they stay in registers on AVX2, AVX-512 and NEON alike. Arithmetic is never fused or reordered,
which keeps results equal across machines.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), WIDTH))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    element = builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])
    return builder.bitcast(element, context.get_value_type(Lanes(array_type.dtype)).as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), order))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The 16 values from flat position `offset` of a C-contiguous array."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=1)

    return types.void(array, types.intp, Lanes(array.dtype)), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        return _shuffle(builder, builder.insert_element(empty, values[0], ir.IntType(32)(0)), [0] * WIDTH)

    return Lanes(value)(value), emit


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return chosen(mask, chosen, chosen), lambda _, builder, __, values: builder.select(*values)


@intrinsic
def as_float32(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fptrunc(values[0], context.get_value_type(signature.return_type))

    return Lanes(types.float32)(lanes), emit


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(WIDTH)), context.get_value_type(types.intp))

    return types.intp(mask), emit


def _compare(comparison: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        compare = builder.icmp_signed if isinstance(a.type.element, ir.IntType) else builder.fcmp_ordered
        return compare(comparison, a, b)

    return emit


def _extreme(comparison: str) -> tuple[Any, Any]:
    """The lane-by-lane and the across-the-lanes form of a minimum or maximum."""

    def pick(builder: Any, a: Any, b: Any) -> Any:
        return builder.select(_compare(comparison)(builder, a, b), a, b)

    def fold(_: Any, builder: Any, __: Any, values: Any) -> Any:
        vector = values[0]
        for step in (8, 4, 2, 1):
            vector = pick(builder, vector, _shuffle(builder, vector, [lane ^ step for lane in range(WIDTH)]))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return (
        intrinsic(lambda _, a, b: (a(a, a), lambda _, builder, __, values: pick(builder, *values))),
        intrinsic(lambda _, a: (a.dtype(a), fold)),
    )


minimum, lowest = _extreme("<")
maximum, highest = _extreme(">")


def _define(symbol: Callable[..., Any], emit: Callable[..., Any], gives_mask: bool = False) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        result = Lanes(types.boolean) if gives_mask else a
        return result(a, a), lambda _, builder, __, values: emit(builder, *values)

    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Lanes) and a == b else None)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.lt, _compare("<"), gives_mask=True)
_define(operator.le, _compare("<="), gives_mask=True)
_define(operator.eq, _compare("=="), gives_mask=True)
