"""Sixteen float32 values as one, for Numba.

Left to itself the compiler vectorises only long loops, and a network's are often 13 or 24 long.
Arithmetic on lanes becomes whatever vector instructions the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

WIDTH = 16
Lanes = Any  # they exist only inside compiled code

_intrinsic: Callable[..., Callable[..., Lanes]] = intrinsic  # it hides the first argument
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(32), WIDTH)
_HALF_WORDS = ir.VectorType(ir.IntType(16), WIDTH)
_BYTE = ir.IntType(32)(1)  # the alignment that is promised


def as_array(tensor: torch.Tensor) -> NDArray[Any]:
    """The same memory, for `load` and `store`. NumPy has no bfloat16, so int16 holds its bits."""
    tensor = tensor.detach()
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _lanewise(instruction: Callable[..., Any]) -> Any:
    """A function of a tuple of lanes. A number among them stands in every lane."""

    def typed(_: Any, operands: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            values = [
                value
                if kind == _LANES
                else _repeat(builder, context.cast(builder, value, kind, types.float32))
                for value, kind in zip(
                    cgutils.unpack_tuple(builder, arguments[0]), operands, strict=True
                )
            ]
            return instruction(builder, *values)

        return _LANES(operands), generate

    return intrinsic(typed)


def _repeat(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, WIDTH)(None)
    first = builder.insert_element(vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, vector, _WORDS(None))


def _define_operator(symbol: Any, instruction: str) -> None:
    apply = _lanewise(lambda ops, a, b: getattr(ops, instruction)(a, b, flags=["contract"]))
    overload(symbol)(lambda a, b: (lambda a, b: apply((a, b))) if _LANES in (a, b) else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")

# spread((x,)) is x in every lane; if_above((a, b, x, y)) is x where a > b, and y elsewhere.
spread = _lanewise(lambda _, x: x)
if_above = _lanewise(lambda ops, a, b, x, y: ops.select(ops.fcmp_ordered(">", a, b), x, y))
# shifted((x,)) moves the low bits of x into the exponent.
shifted = _lanewise(
    lambda ops, x: ops.bitcast(ops.shl(ops.bitcast(x, _WORDS), _WORDS(23)), _FLOATS)
)


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """From `index` on along the last axis of a C-ordered array. Lanes past its end are 0."""
    stored = _HALF_WORDS if array.dtype == types.int16 else _FLOATS

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointer, inside = _locate(context, builder, array, *arguments)
        value = _call(builder, "llvm.masked.load", stored, pointer, _BYTE, inside, stored(None))
        if stored is _FLOATS:
            return value
        return builder.bitcast(builder.shl(builder.zext(value, _WORDS), _WORDS(16)), _FLOATS)

    return (_LANES(array, index), generate) if array.layout == "C" else None


@_intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The inverse of `load`. It rounds to the nearest bfloat16 where the array holds those."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        pointer, inside = _locate(context, builder, array, *arguments[:2])
        value = arguments[2]
        if array.dtype == types.int16:
            rounded = builder.add(builder.bitcast(value, _WORDS), _WORDS(1 << 15))
            value = builder.trunc(builder.lshr(rounded, _WORDS(16)), _HALF_WORDS)
        _call(builder, "llvm.masked.store", ir.VoidType(), value, pointer, _BYTE, inside)

    return (types.void(array, index, lanes), generate) if array.layout == "C" else None


@_intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, as a number."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        value = arguments[0]
        for half in (8, 4, 2, 1):
            other = _WORDS([lane ^ half for lane in range(WIDTH)])
            value = builder.fadd(value, builder.shuffle_vector(value, value, other))
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float32(lanes), generate


def _locate(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> tuple[Any, Any]:
    """The address of an item, and which of the lanes from there on lie inside its row."""
    array = context.make_array(kind)(context, builder, array)
    shape, index = (cgutils.unpack_tuple(builder, each) for each in (array.shape, index))
    left = builder.trunc(builder.sub(shape[-1], index[-1]), ir.IntType(32))
    inside = builder.icmp_signed("<", _WORDS(list(range(WIDTH))), _repeat(builder, left))
    return cgutils.get_item_pointer(context, builder, kind, array, index), inside


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kinds = [argument.type for argument in arguments]
    lane = "i16" if _HALF_WORDS in kinds else "f32"
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(returns, kinds), f"{name}.v{WIDTH}{lane}.p0"
    )
    return builder.call(function, arguments)
