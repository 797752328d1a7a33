"""Python's operators on lanes, and `abs`, `min`, `max`, `np.sqrt`, `np.log` and `any`.

A number among the operands stands in every lane. A condition is 1 where it holds and 0 elsewhere,
and conditions combine with `&`, `|` and `~`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from kpiwatch.panel.compiling import inlined

WIDTH = 16
type Lanes = Any  # they exist only inside compiled code

builtin: Callable[..., Callable[..., Lanes]] = intrinsic  # it hides the first argument
FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
WORDS = ir.VectorType(ir.IntType(32), WIDTH)
_LN2 = 0.6931471805599453
# Adding this rounds to a whole number, and leaves that plus the exponent's bias in the low bits.
_ROUNDER = 1.5 * 2**23 + 127


class _LanesType(types.Type):
    pass


LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def repeat(ops: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, WIDTH)(None)
    first = ops.insert_element(vector, value, ir.IntType(32)(0))
    return ops.shuffle_vector(first, vector, WORDS(None))


def call(ops: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return ops.call(cgutils.get_or_insert_function(ops.module, kind, name), arguments)


def _lanewise(instruction: Callable[..., Any], returns: Any = LANES) -> Any:
    """A function of a tuple of operands."""

    def typed(_: Any, operands: Any) -> Any:
        def generate(context: Any, ops: Any, _: Any, arguments: Any) -> Any:
            values = [
                value
                if kind == LANES
                else repeat(ops, context.cast(ops, value, kind, types.float32))
                for value, kind in zip(
                    cgutils.unpack_tuple(ops, arguments[0]), operands, strict=True
                )
            ]
            return instruction(ops, *values)

        return returns(operands), generate

    return intrinsic(typed)


def _unary(function: Any, instruction: Callable[..., Any], returns: Any = LANES) -> None:
    apply = _lanewise(instruction, returns)
    overload(function)(lambda a: (lambda a: apply((a,))) if a == LANES else None)


def _binary(function: Any, instruction: Callable[..., Any]) -> None:
    apply = _lanewise(instruction)
    overload(function)(lambda a, b: (lambda a, b: apply((a, b))) if LANES in (a, b) else None)


def _holds(ops: Any, condition: Any) -> Any:
    return ops.fcmp_unordered("!=", condition, FLOATS(None))


def _condition(ops: Any, bits: Any) -> Any:
    """The compiler cancels this against `_holds`."""
    return ops.select(bits, FLOATS([1.0] * WIDTH), FLOATS(None))


def _define_operators() -> None:
    def arithmetic(name: str) -> Callable[..., Any]:
        return lambda ops, a, b: getattr(ops, name)(a, b, flags=["contract"])

    def comparison(sign: str) -> Callable[..., Any]:
        return lambda ops, a, b: _condition(ops, ops.fcmp_ordered(sign, a, b))

    def logic(name: str) -> Callable[..., Any]:
        return lambda ops, *both: _condition(
            ops, getattr(ops, name)(*(_holds(ops, each) for each in both))
        )

    def extreme(sign: str) -> Callable[..., Any]:
        return lambda ops, a, b: ops.select(ops.fcmp_ordered(sign, a, b), a, b)

    def of_llvm(name: str) -> Callable[..., Any]:
        return lambda ops, a: call(ops, f"llvm.{name}.v{WIDTH}f32", FLOATS, a)

    def anywhere(ops: Any, condition: Any) -> Any:
        bits = ops.bitcast(_holds(ops, condition), ir.IntType(WIDTH))
        return ops.icmp_unsigned("!=", bits, bits.type(0))

    for name, instruction in {
        "add": "fadd",
        "sub": "fsub",
        "mul": "fmul",
        "truediv": "fdiv",
    }.items():
        for function in (name, f"i{name}"):
            _binary(getattr(operator, function), arithmetic(instruction))
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        _binary(getattr(operator, name), comparison(sign))
    for name in ("and_", "or_"):
        _binary(getattr(operator, name), logic(name))
    _binary(min, extreme("<"))
    _binary(max, extreme(">"))
    _unary(abs, of_llvm("fabs"))
    _unary(np.sqrt, of_llvm("sqrt"))
    _unary(np.log, of_llvm("log"))
    _unary(operator.neg, lambda ops, a: ops.fneg(a))
    _unary(operator.invert, lambda ops, a: _condition(ops, ops.not_(_holds(ops, a))))
    _unary(any, anywhere, types.boolean)


def _sum(ops: Any, value: Any) -> Any:
    for half in (8, 4, 2, 1):
        other = WORDS([lane ^ half for lane in range(WIDTH)])
        value = ops.fadd(value, ops.shuffle_vector(value, value, other))
    return ops.extract_element(value, ir.IntType(32)(0))


_define_operators()
_spread, _total = _lanewise(lambda _, x: x), _lanewise(_sum, types.float32)
_select = _lanewise(lambda ops, condition, x, y: ops.select(_holds(ops, condition), x, y))
_into_exponent = _lanewise(
    lambda ops, x: ops.bitcast(ops.shl(ops.bitcast(x, WORDS), WORDS(23)), FLOATS)
)


@builtin
def numbered(_: Any) -> Any:
    """Each lane's own number."""
    return LANES(), lambda *_: FLOATS([float(lane) for lane in range(WIDTH)])


@inlined
def spread(number: float) -> Lanes:
    return _spread((number,))


@inlined
def total(lanes: Lanes) -> Any:
    return _total((lanes,))


@inlined
def where(condition: Lanes, chosen: Lanes, otherwise: Lanes) -> Lanes:
    return _select((condition, chosen, otherwise))


@inlined
def exp(x: Lanes) -> Lanes:
    """To float32's accuracy from -40 to 40: a power of two times a short series in what is left."""
    x = min(40, max(-40, x))
    power = _ROUNDER + x * (1 / _LN2)
    left = (_ROUNDER - power) * _LN2 + x
    series = 1 / 24 + left * (1 / 120 + left * (1 / 720))
    series = 1 + left * (1 + left * (1 / 2 + left * (1 / 6 + left * series)))
    return series * _into_exponent((power,))


@inlined
def sigmoid(x: Lanes) -> Lanes:
    return 1 / (1 + exp(-x))
