"""Vectors whose lanes come from scattered places.

They are plain loads and shuffles: NEON has no gather, and microcode makes it slow on many x86s.
"""

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils

from sdsm_ros.backends.cpu import simd
from sdsm_ros.backends.cpu.simd import INTS, LANES, as_integer, as_lanes, as_pointer, shuffle

_FOUR = ir.VectorType(ir.FloatType(), 4)
_WORD, _INDEX = ir.IntType(32), ir.IntType(64)


def _transposed(builder: IRBuilder, rows: list[Value]) -> list[Value]:
    """Transpose the 4×4 blocks that the four quarters of four vectors make."""

    def mix(first: Value, second: Value, pattern: tuple[int, ...]) -> Value:
        lanes = (quarter + lane for quarter in range(0, LANES, 4) for lane in pattern)
        return shuffle(builder, first, second, lanes)

    singles, pairs = ((0, 16, 1, 17), (2, 18, 3, 19)), ((0, 1, 16, 17), (2, 3, 18, 19))
    halves = [mix(rows[at], rows[at + 1], pattern) for pattern in singles for at in (0, 2)]
    return [mix(halves[at], halves[at + 1], pattern) for at in (0, 2) for pattern in pairs]


def _four_floats(builder: IRBuilder, table: Value, row: Value, size: int, field: Value) -> Value:
    """A pointer into a table whose rows are `size` floats."""
    start = builder.gep(table, [builder.add(builder.mul(row, _INDEX(size)), field)])
    return builder.bitcast(start, _FOUR.as_pointer())


def _gather(b: IRBuilder, table: Value, rows: list[Value], size: int, field: Value) -> list[Value]:
    def record(lane: int) -> Value:
        return b.load(_four_floats(b, table, b.zext(rows[lane], _INDEX), size, field), align=4)

    def joined(lane: int) -> Value:
        low = shuffle(b, record(lane), record(lane + 4), range(8))
        high = shuffle(b, record(lane + 8), record(lane + 12), range(8))
        return shuffle(b, low, high, range(LANES))

    return _transposed(b, [joined(lane) for lane in range(4)])


def _scatter(size: int) -> simd.Emit:
    def emit(builder: IRBuilder, table: Value, first: Value, field: Value, vectors: Value) -> None:
        fields = cgutils.unpack_tuple(builder, vectors, 4)
        for lane, records in enumerate(_transposed(builder, fields)):
            for quarter in range(0, LANES, 4):
                row = builder.add(first, _INDEX(quarter + lane))
                record = shuffle(builder, records, records, range(quarter, quarter + 4))
                builder.store(record, _four_floats(builder, table, row, size, field), align=4)

    return emit


# The reverse of `load_fields`, for the LANES rows from `first` on. A row of colours is four floats.
_storing = simd.intrinsic(types.none, as_pointer, as_integer, as_integer, as_lanes)
store_fields, store_colours = _storing(_scatter(LANES)), _storing(_scatter(4))


@simd.intrinsic(types.UniTuple(simd.floats, 4), as_pointer, as_pointer, as_integer, as_integer)
def load_fields(builder: IRBuilder, table: Value, rows: Value, at: Value, field: Value) -> Value:
    """Four vectors: the fields from `field` on of the rows that `rows` names from flat `at` on."""
    names = builder.gep(rows, [at])
    named = [builder.load(builder.gep(names, [_INDEX(lane)])) for lane in range(LANES)]
    return cgutils.pack_array(builder, _gather(builder, table, named, LANES, field))


@simd.intrinsic(types.UniTuple(simd.floats, 3), as_pointer, as_integer, as_lanes, as_lanes)
def load_colours(b: IRBuilder, colours: Value, width: Value, rows: Value, cols: Value) -> Value:
    """From an H×W×4 image, at rows and columns that are rounded down."""
    starts = b.mul(b.fptosi(rows, INTS), simd.repeated(b, b.trunc(width, _WORD)))
    # Through memory, as a load is cheaper than taking a lane out of a register.
    places = cgutils.alloca_once(b, INTS)
    b.store(b.add(starts, b.fptosi(cols, INTS)), places)
    words = b.bitcast(places, _WORD.as_pointer())
    pixels = [b.load_atomic(b.gep(words, [_INDEX(lane)]), "monotonic", 4) for lane in range(LANES)]
    return cgutils.pack_array(b, _gather(b, colours, pixels, 4, _INDEX(0))[:3])


@simd.intrinsic(types.UniTuple(simd.floats, 3), as_pointer, as_integer)
def load_rgb(builder: IRBuilder, pixels: Value, at: Value) -> Value:
    """The red, green and blue of LANES pixels, whose bytes start at flat `at`."""
    kind = ir.VectorType(ir.IntType(8), 3 * LANES)
    mixed = builder.load(builder.bitcast(builder.gep(pixels, [at]), kind.as_pointer()), align=1)
    channels = (shuffle(builder, mixed, mixed, range(first, 3 * LANES, 3)) for first in range(3))
    levels = [builder.sitofp(builder.zext(channel, INTS), simd.FLOATS) for channel in channels]
    return cgutils.pack_array(builder, levels)
