"""A vector of 16 floats for Numba, with arithmetic operators.

The loops here gather, scatter and overlap in ways that an auto-vectoriser gives up on. These are
LLVM's generic vectors, which it maps to one AVX-512 register, two of AVX2 or four of NEON.
Numbers mix freely with vectors. Nothing checks bounds: buffers are padded for it.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
Vector = Any  # in annotations
Array = Any

# Each takes a typing context that its callers do not pass, which mypy cannot follow.
intrinsic: Any = extending.intrinsic

FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTS = ir.VectorType(ir.IntType(32), LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)


class _Lanes(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name)


floats, _flags = _Lanes("float32x16"), _Lanes("boolx16")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, FLOATS if kind == floats else _FLAGS)


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(INTS, list(lanes)))


def _broadcast(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, _Lanes):
        return value
    number = context.cast(builder, value, kind, types.float32)
    one = builder.insert_element(ir.Constant(FLOATS, ir.Undefined), number, ir.IntType(32)(0))
    return shuffle(builder, one, one, [0] * LANES)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair) for pair in pairs))

    return generate


def _define(function: Any, result: _Lanes, emit: Callable[..., Any]) -> None:
    def result_type(left: Any, right: Any) -> _Lanes | None:
        return result if isinstance(left, _Lanes) or isinstance(right, _Lanes) else None

    type_callable(function)(lambda _: result_type)
    for kinds in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
        lower_builtin(function, *kinds)(_lanewise(emit))


def _arithmetic(instruction: str, *flags: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract", *flags))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _functions, _result, _emit in [
    ((operator.add, operator.iadd), floats, _arithmetic("fadd")),
    ((operator.sub, operator.isub), floats, _arithmetic("fsub")),
    ((operator.mul, operator.imul), floats, _arithmetic("fmul")),
    ((operator.truediv,), floats, _arithmetic("fdiv")),
    ((operator.lt,), _flags, _comparison("<")),
    ((operator.le,), _flags, _comparison("<=")),
    ((operator.gt,), _flags, _comparison(">")),
    ((operator.ge,), _flags, _comparison(">=")),
    ((operator.and_,), _flags, lambda builder, a, b: builder.and_(a, b)),
    ((operator.or_,), _flags, lambda builder, a, b: builder.or_(a, b)),
]:
    for _function in _functions:
        _define(_function, _result, _emit)


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The 16 floats from a flat index on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values), align=4)

    return (floats(array, index), generate) if array.dtype == types.float32 else None


@intrinsic
def spread(_: Any, array: Any, index: Any) -> Any:
    """The float at a flat index, in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = builder.bitcast(
            _pointer(context, builder, signature, values), ir.FloatType().as_pointer()
        )
        return _broadcast(context, builder, types.float32, builder.load(place))

    return floats(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = _broadcast(context, builder, signature.args[2], values[2])
        builder.store(stored, _pointer(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return (types.none(array, index, vector), generate) if array.dtype == types.float32 else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch the line at a flat index into the second-level cache. It cannot fault."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_pointer(context, builder, signature, values), cgutils.voidptr_t)
        arguments = [address, *map(cgutils.int32_t, (0, 2, 1))]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch"), arguments
        )
        return context.get_dummy_value()

    return types.none(array, index), generate


@intrinsic
def splat(_: Any, number: Any) -> Any:
    return floats(number), _lanewise(lambda _, vector: vector)


@intrinsic
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    return floats(condition, chosen, otherwise), _lanewise(lambda b, *rest: b.select(*rest))


def _extreme(symbol: str) -> Callable[..., Any]:
    flags = ("nnan", "nsz")  # one instruction on every processor
    return _lanewise(lambda b, x, y: b.select(b.fcmp_ordered(symbol, x, y, flags=flags), x, y))


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    return floats(first, second), _extreme(">")


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    return floats(first, second), _extreme("<")


@intrinsic
def quick_divide(_: Any, top: Any, bottom: Any) -> Any:
    """A division that may be off in the last bit. `bottom` must be finite and not 0."""
    return floats(top, bottom), _lanewise(_arithmetic("fdiv", "arcp", "afn", "ninf", "reassoc"))


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def emit(builder: Any, sums: Any) -> Any:
        for step in 8, 4, 2, 1:
            sums = builder.fadd(sums, shuffle(builder, sums, sums, (i ^ step for i in range(16))))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(vector), _lanewise(emit)


@intrinsic
def lane_bits(_: Any, flags: Any) -> Any:
    """An integer whose bit i is set where lane i is true."""

    def emit(builder: Any, lanes: Any) -> Any:
        return builder.zext(builder.bitcast(lanes, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(flags), _lanewise(emit)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), generate


@intrinsic
def every_other(_: Any, low: Any, high: Any) -> Any:
    """The even lanes of 32."""
    return floats(low, high), _lanewise(lambda b, x, y: shuffle(b, x, y, range(0, 32, 2)))


def _zip_from(start: int) -> Callable[..., Any]:
    lanes = [start + lane // 2 + LANES * (lane % 2) for lane in range(LANES)]
    return _lanewise(lambda builder, even, odd: shuffle(builder, even, odd, lanes))


@intrinsic
def zip_low(_: Any, even: Any, odd: Any) -> Any:
    return floats(even, odd), _zip_from(0)


@intrinsic
def zip_high(_: Any, even: Any, odd: Any) -> Any:
    return floats(even, odd), _zip_from(LANES // 2)


@intrinsic
def bit_pattern(_: Any, vector: Any) -> Any:
    """Each float's bits, read as an integer and rounded to a float: nearly 2²³(log₂ x + 127)."""
    return floats(vector), _lanewise(lambda b, x: b.sitofp(b.bitcast(x, INTS), FLOATS))


@intrinsic
def from_bit_pattern(_: Any, vector: Any) -> Any:
    return floats(vector), _lanewise(lambda b, x: b.bitcast(b.fptosi(x, INTS), FLOATS))


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    def emit(builder: Any, squares: Any) -> Any:
        kind = ir.FunctionType(FLOATS, [FLOATS])
        root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
        return builder.call(root, [squares])

    return floats(vector), _lanewise(emit)


@intrinsic
def magnitude(_: Any, vector: Any) -> Any:
    def emit(builder: Any, signed: Any) -> Any:
        bits = builder.and_(builder.bitcast(signed, INTS), INTS([0x7FFFFFFF] * LANES))
        return builder.bitcast(bits, FLOATS)

    return floats(vector), _lanewise(emit)


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, values: builder.ctpop(values[0])
