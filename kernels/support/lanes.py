"""A 16-wide vector type for Numba kernels.

LLVM's auto-vectoriser gives up on short loops that carry a minimum and its index. These values are LLVM vectors
from the start, so they stay in registers on AVX2, AVX-512 and NEON alike. Arithmetic is never fused or reordered,
which keeps results equal across machines.

A Numba intrinsic is called with its arguments' types. It returns its signature, and a function that emits its LLVM
instructions from the arguments' values.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16

_FIRST_LANE = ir.IntType(32)(0)


class Lanes(types.Type):
    """The Numba type of 16 values of one `dtype`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element_type = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element_type, WIDTH))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector_type = context.get_value_type(Lanes(array_type.dtype))
    return builder.bitcast(builder.gep(data, [offset]), vector_type.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), order))


@intrinsic
def load(typing_context: Any, array: Any, offset: Any) -> Any:
    """Read the 16 values from flat position `offset` of a C-contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing_context: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write `lanes` from flat position `offset` of a C-contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        *location, vector = values
        builder.store(vector, _address(context, builder, array, *location), align=1)

    return types.void(array, types.intp, Lanes(array.dtype)), emit


@intrinsic
def splat(typing_context: Any, value: Any) -> Any:
    """Put one value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        return _shuffle(builder, builder.insert_element(empty, values[0], _FIRST_LANE), [0] * WIDTH)

    return Lanes(value)(value), emit


@intrinsic
def where(typing_context: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Take `chosen` in the lanes where `mask` is true, and `other` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*values)

    return chosen(mask, chosen, chosen), emit


@intrinsic
def as_float32(typing_context: Any, lanes: Any) -> Any:
    """Round each lane to float32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fptrunc(values[0], context.get_value_type(signature.return_type))

    return Lanes(types.float32)(lanes), emit


@intrinsic
def bits(typing_context: Any, mask: Any) -> Any:
    """Turn a mask into an integer, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        packed = builder.bitcast(values[0], ir.IntType(WIDTH))
        return builder.zext(packed, context.get_value_type(types.intp))

    return types.intp(mask), emit


def _lane_by_lane(operation: Callable[..., Any], gives_mask: bool = False) -> Any:
    """Make an intrinsic of two vectors from `operation(builder, a, b)`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return operation(builder, *values)

    @intrinsic
    def apply(typing_context: Any, a: Any, b: Any) -> Any:
        result_type = Lanes(types.boolean) if gives_mask else a
        return result_type(a, a), emit

    return apply


def _across_lanes(operation: Callable[..., Any]) -> Any:
    """Make an intrinsic that reduces a vector to one value with `operation(builder, a, b)`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        for step in (8, 4, 2, 1):
            partners = _shuffle(builder, vector, [lane ^ step for lane in range(WIDTH)])
            vector = operation(builder, vector, partners)
        return builder.extract_element(vector, _FIRST_LANE)

    @intrinsic
    def reduce(typing_context: Any, lanes: Any) -> Any:
        return lanes.dtype(lanes), emit

    return reduce


def _comparison(symbol: str) -> Callable[..., Any]:
    def compare(builder: Any, a: Any, b: Any) -> Any:
        if isinstance(a.type.element, ir.IntType):
            return builder.icmp_signed(symbol, a, b)
        return builder.fcmp_ordered(symbol, a, b)

    return compare


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_comparison("<")(builder, a, b), a, b)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_comparison(">")(builder, a, b), a, b)


# These give their second argument if either is NaN.
minimum = _lane_by_lane(_smaller)
maximum = _lane_by_lane(_larger)

lowest = _across_lanes(_smaller)
highest = _across_lanes(_larger)


def _define_operator(symbol: Callable[..., Any], operation: Callable[..., Any], gives_mask: bool = False) -> None:
    apply = _lane_by_lane(operation, gives_mask)

    def implementation(a: Any, b: Any) -> Any:
        return apply(a, b)

    @overload(symbol)
    def choose_implementation(a: Any, b: Any) -> Any:
        return implementation if isinstance(a, Lanes) and a == b else None


@intrinsic
def _negated(typing_context: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fneg(values[0])

    return lanes(lanes), emit


@overload(operator.neg)
def _choose_negation(a: Any) -> Any:
    def implementation(a: Any) -> Any:
        return _negated(a)

    return implementation if isinstance(a, Lanes) else None


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)
_define_operator(operator.lt, _comparison("<"), gives_mask=True)
_define_operator(operator.le, _comparison("<="), gives_mask=True)
_define_operator(operator.eq, _comparison("=="), gives_mask=True)
