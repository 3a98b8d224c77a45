"""A vector of 16 floats for Numba, with arithmetic operators.

The loops here gather, scatter and overlap in ways that an auto-vectoriser gives up on. These are
LLVM's generic vectors, which it maps to one AVX-512 register, two of AVX2 or four of NEON.
Numbers mix freely with vectors. Nothing checks bounds: buffers are padded for it.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import extending, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature

from sdsm_ros import arrays

LANES = 16
Array = arrays.Array
Vector = arrays.Vector
FLOATS, INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)

Emit = Callable[..., Value | None]  # takes the builder and the operands, and writes LLVM code
Operand = Callable[[BaseContext, IRBuilder, types.Type, Value], Value]  # converts an argument
Generate = Callable[[BaseContext, IRBuilder, Signature, list[Value]], Value]


class _Lanes(types.Type):
    pass


floats, _flags = _Lanes("float32x16"), _Lanes("boolx16")


@extending.register_model(_Lanes)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: object, kind: _Lanes) -> None:
        super().__init__(manager, kind, FLOATS if kind == floats else _FLAGS)


def shuffle(builder: IRBuilder, first: Value, second: Value, lanes: Iterable[int]) -> Value:
    """The given lanes of two vectors, which are numbered as if they were one."""
    picked = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(picked))(picked))


def repeated(builder: IRBuilder, number: Value) -> Value:
    blank = ir.VectorType(number.type, LANES)(ir.Undefined)
    one = builder.insert_element(blank, number, ir.IntType(32)(0))
    return shuffle(builder, one, one, [0] * LANES)


def as_lanes(context: BaseContext, builder: IRBuilder, kind: types.Type, value: Value) -> Value:
    """A number becomes a vector. Vectors, and tuples of them, stay as they are."""
    if not isinstance(kind, types.Number):
        return value
    return repeated(builder, context.cast(builder, value, kind, types.float32))


def as_integer(context: BaseContext, builder: IRBuilder, kind: types.Type, value: Value) -> Value:
    return context.cast(builder, value, kind, types.int64)


def as_pointer(context: BaseContext, builder: IRBuilder, kind: types.Type, value: Value) -> Value:
    return context.make_array(kind)(context, builder, value).data


def _generator(emit: Emit, operands: tuple[Operand, ...] = ()) -> Generate:
    def generate(context: BaseContext, b: IRBuilder, call: Signature, values: list[Value]) -> Value:
        given = zip(operands or [as_lanes] * len(values), call.args, values, strict=True)
        result = emit(b, *(convert(context, b, kind, value) for convert, kind, value in given))
        return context.get_dummy_value() if result is None else result

    return generate


def intrinsic(result: types.Type, *operands: Operand) -> Callable[[Emit], Callable[..., Any]]:
    """Make a function for kernels out of one that emits LLVM code. Kernels pass no builder.

    `operands` convert the arguments, one each. Without them, all arguments become vectors.
    """

    def define(emit: Emit) -> Callable[..., Any]:
        @functools.wraps(emit)  # Numba counts the arguments by the signature
        def typed(_: object, *kinds: types.Type) -> tuple[Signature, Generate]:
            return result(*kinds), _generator(emit, operands)

        return extending.intrinsic(typed)

    return define


def _overload(result: _Lanes, emit: Emit, *operators: Callable[..., object]) -> None:
    def result_type(left: types.Type, right: types.Type) -> _Lanes | None:
        return result if isinstance(left, _Lanes) or isinstance(right, _Lanes) else None

    for function in operators:
        extending.type_callable(function)(lambda _: result_type)
        for kinds in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
            extending.lower_builtin(function, *kinds)(_generator(emit))


_FUSED = ("contract",)  # a product and a sum may become one instruction
_ORDERED = ("nnan", "nsz")  # with these, min and max are one instruction on every processor
_overload(floats, lambda b, x, y: b.fadd(x, y, flags=_FUSED), operator.add, operator.iadd)
_overload(floats, lambda b, x, y: b.fsub(x, y, flags=_FUSED), operator.sub, operator.isub)
_overload(floats, lambda b, x, y: b.fmul(x, y, flags=_FUSED), operator.mul, operator.imul)
_overload(floats, lambda b, x, y: b.fdiv(x, y, flags=_FUSED), operator.truediv)
_overload(_flags, lambda b, x, y: b.fcmp_ordered("<", x, y), operator.lt)
_overload(_flags, lambda b, x, y: b.fcmp_ordered("<=", x, y), operator.le)
_overload(_flags, lambda b, x, y: b.fcmp_ordered(">", x, y), operator.gt)
_overload(_flags, lambda b, x, y: b.fcmp_ordered(">=", x, y), operator.ge)
_overload(_flags, IRBuilder.and_, operator.and_)
_overload(_flags, IRBuilder.or_, operator.or_)

splat = intrinsic(floats)(lambda b, number: number)
where = intrinsic(floats)(lambda b, condition, x, y: b.select(condition, x, y))
maximum = intrinsic(floats)(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y, "", _ORDERED), x, y))
minimum = intrinsic(floats)(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y, "", _ORDERED), x, y))
# The even lanes of two vectors, and the reverse: their low or their high lanes in turn.
every_other = intrinsic(floats)(lambda b, low, high: shuffle(b, low, high, range(0, 2 * LANES, 2)))
_ZIPPED = [lane // 2 + LANES * (lane % 2) for lane in range(2 * LANES)]
zip_low = intrinsic(floats)(lambda b, even, odd: shuffle(b, even, odd, _ZIPPED[:LANES]))
zip_high = intrinsic(floats)(lambda b, even, odd: shuffle(b, even, odd, _ZIPPED[LANES:]))
# Each float's bits as a number, which is nearly 2²³(log₂ x + 127), and the reverse.
bit_pattern = intrinsic(floats)(lambda b, x: b.sitofp(b.bitcast(x, INTS), FLOATS))
from_bit_pattern = intrinsic(floats)(lambda b, x: b.bitcast(b.fptosi(x, INTS), FLOATS))
lowest_bit = intrinsic(types.int64, as_integer)(lambda b, bits: b.cttz(bits, cgutils.true_bit))
bit_count = intrinsic(types.int64, as_integer)(lambda b, bits: b.ctpop(bits))


def _vector_at(builder: IRBuilder, array: Value, index: Value) -> Value:
    if array.type != ir.FloatType().as_pointer():
        raise TypeError(f"vectors are loaded from and stored to float32, not {array.type}")
    return builder.bitcast(builder.gep(array, [index]), FLOATS.as_pointer())


def _call(builder: IRBuilder, name: str, result: ir.Type, *arguments: Value) -> Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic(floats, as_pointer, as_integer)
def load(builder: IRBuilder, array: Value, index: Value) -> Value:
    """The 16 floats from a flat index on."""
    return builder.load(_vector_at(builder, array, index), align=4)


@intrinsic(floats, as_pointer, as_integer)
def spread(builder: IRBuilder, array: Value, index: Value) -> Value:
    """The float at a flat index, in every lane."""
    return repeated(builder, builder.load(builder.gep(array, [index])))


@intrinsic(types.none, as_pointer, as_integer, as_lanes)
def store(builder: IRBuilder, array: Value, index: Value, vector: Value) -> None:
    builder.store(vector, _vector_at(builder, array, index), align=4)


@intrinsic(types.none, as_pointer, as_integer)
def prefetch(builder: IRBuilder, array: Value, index: Value) -> None:
    """Start to fetch the line at a flat index into the second-level cache. It cannot fault."""
    address = builder.bitcast(builder.gep(array, [index]), cgutils.voidptr_t)
    _call(builder, "llvm.prefetch", ir.VoidType(), address, *map(cgutils.int32_t, (0, 2, 1)))


@intrinsic(floats)
def quick_divide(builder: IRBuilder, top: Value, bottom: Value) -> Value:
    """A division that may be off in the last bit. `bottom` must be finite and not 0."""
    return builder.fdiv(top, bottom, flags=(*_FUSED, "arcp", "afn", "ninf", "reassoc"))


@intrinsic(types.float32)
def total(builder: IRBuilder, sums: Value) -> Value:
    for step in 8, 4, 2, 1:
        sums = builder.fadd(sums, shuffle(builder, sums, sums, (i ^ step for i in range(LANES))))
    return builder.extract_element(sums, ir.IntType(32)(0))


@intrinsic(types.int64)
def lane_bits(builder: IRBuilder, flags: Value) -> Value:
    """An integer whose bit i is set where lane i is true."""
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


@intrinsic(floats)
def square_root(builder: IRBuilder, vector: Value) -> Value:
    return _call(builder, f"llvm.sqrt.v{LANES}f32", FLOATS, vector)


@intrinsic(floats)
def magnitude(builder: IRBuilder, vector: Value) -> Value:
    bits = builder.and_(builder.bitcast(vector, INTS), INTS([0x7FFFFFFF] * LANES))
    return builder.bitcast(bits, FLOATS)
