"""Lanes to and from arrays. A view must not outlive its array, which it does not hold on to."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model
from numpy.typing import NDArray

from kpiwatch.detectors.lanes.arithmetic import FLOATS, LANES, WIDTH, WORDS, builtin, call, repeat
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.compiling import compiled_in_place

_HALF_WORDS = ir.VectorType(ir.IntType(16), WIDTH)
_BYTE = ir.IntType(32)(1)  # the alignment that is promised
_BLOCK = 256
_SIZE = 4 * WIDTH  # in bytes


def new_lanes(*shape: int) -> Floats:
    """Zeros with a last axis of WIDTH, placed so that no lanes lie across two cache lines."""
    spare = np.zeros((math.prod(shape) + 1) * WIDTH, np.float32)
    return spare[-spare.ctypes.data % _SIZE // 4 :][: len(spare) - WIDTH].reshape(*shape, WIDTH)


@compiled_in_place
def to_lanes(rows: NDArray[Any], lanes: Floats) -> None:
    """Up to WIDTH rows become the lanes of the first items. NumPy's transposing is much slower."""
    for at in range(rows.shape[1]):
        if len(rows) == WIDTH:  # a loop of known length is unrolled
            for lane in range(WIDTH):
                lanes[at, lane] = rows[lane, at]
        else:
            for lane in range(len(rows)):
                lanes[at, lane] = rows[lane, at]


@compiled_in_place
def from_lanes(lanes: Floats, rows: NDArray[Any]) -> None:
    """The inverse of `to_lanes`."""
    for first in range(0, rows.shape[1], _BLOCK):
        for lane in range(len(rows)):
            given, taken = lanes[first:, lane], rows[lane, first : first + _BLOCK]
            for at in range(len(taken)):
                taken[at] = given[at]


@builtin
def as_lanes(_: Any, array: Any) -> Any:
    """A view of C-ordered float32 values whose last axis is WIDTH long, without that axis."""
    result = types.Array(LANES, array.ndim - 1, "C", aligned=False)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        given = context.make_array(array)(context, builder, arguments[0])
        shape, strides = (
            cgutils.unpack_tuple(builder, a)[:-1] for a in (given.shape, given.strides)
        )
        view = context.make_array(result)(context, builder)
        data, size = builder.bitcast(given.data, FLOATS.as_pointer()), cgutils.intp_t(_SIZE)
        context.populate_array(
            view, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
        )
        return view._getvalue()

    return (
        (result(array), generate) if (array.dtype, array.layout) == (types.float32, "C") else None
    )


class _LanesRecord(types.Record):
    @property
    def dtype(self) -> np.dtype[np.void]:
        """NumPy knows nothing of lanes."""
        return np.dtype((np.void, self.size))


register_model(_LanesRecord)(models.RecordModel)


def record_of(names: Sequence[str]) -> Callable[..., Any]:
    """A function that views [name, WIDTH] values as one record, whose attributes are lanes."""
    fields: Any = [(name, {"type": LANES, "offset": _SIZE * at}) for at, name in enumerate(names)]
    record = _LanesRecord(fields, _SIZE * len(names), aligned=False)

    def typed(_: Any, array: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            data = context.make_array(array)(context, builder, arguments[0]).data
            return builder.bitcast(data, context.get_value_type(record))

        return record(array), generate

    return builtin(typed)


@builtin
def load(_: Any, array: Any, index: Any) -> Any:
    """From `index` on along the last axis of a C-ordered array. Lanes past its end are 0."""
    stored = _HALF_WORDS if array.dtype == types.int16 else FLOATS

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointer, inside = _locate(context, builder, array, *arguments)
        value = _masked(builder, "load", stored, pointer, _BYTE, inside, stored(None))
        if stored is FLOATS:
            return value
        return builder.bitcast(builder.shl(builder.zext(value, WORDS), WORDS(16)), FLOATS)

    return (LANES(array, index), generate) if array.layout == "C" else None


@builtin
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The inverse of `load`. It rounds to the nearest bfloat16 where the array holds those."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        pointer, inside = _locate(context, builder, array, *arguments[:2])
        value = arguments[2]
        if array.dtype == types.int16:
            rounded = builder.add(builder.bitcast(value, WORDS), WORDS(1 << 15))
            value = builder.trunc(builder.lshr(rounded, WORDS(16)), _HALF_WORDS)
        _masked(builder, "store", ir.VoidType(), value, pointer, _BYTE, inside)

    return (types.void(array, index, lanes), generate) if array.layout == "C" else None


def _locate(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> tuple[Any, Any]:
    """The address of an item, and which of the lanes from there on lie inside its row."""
    array = context.make_array(kind)(context, builder, array)
    shape, index = (cgutils.unpack_tuple(builder, each) for each in (array.shape, index))
    left = builder.trunc(builder.sub(shape[-1], index[-1]), ir.IntType(32))
    inside = builder.icmp_signed("<", WORDS(list(range(WIDTH))), repeat(builder, left))
    return cgutils.get_item_pointer(context, builder, kind, array, index), inside


def _masked(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    lane = "i16" if any(each.type == _HALF_WORDS for each in arguments) else "f32"
    return call(builder, f"llvm.masked.{name}.v{WIDTH}{lane}.p0", returns, *arguments)
