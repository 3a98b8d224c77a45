"""Vectors whose lanes come from scattered places.

They are plain loads and shuffles: NEON has no gather, and microcode makes it slow on many x86s.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from sdsm_ros.backends.cpu.simd import FLOATS, INTS, LANES, floats, intrinsic, shuffle

_FOUR = ir.VectorType(ir.FloatType(), 4)
_WORD, _INDEX = ir.IntType(32), ir.IntType(64)


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _lanes(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_WORD, len(lanes))(lanes))


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Transpose the 4×4 blocks that the four quarters of four vectors make."""

    def mix(first: Any, second: Any, pattern: tuple[int, ...]) -> Any:
        lanes = (quarter + lane for quarter in range(0, LANES, 4) for lane in pattern)
        return shuffle(builder, first, second, lanes)

    halves = [
        mix(rows[at], rows[at + 1], pattern)
        for pattern in ((0, 16, 1, 17), (2, 18, 3, 19))
        for at in (0, 2)
    ]
    return [
        mix(halves[at], halves[at + 1], pattern)
        for at in (0, 2)
        for pattern in ((0, 1, 16, 17), (2, 3, 18, 19))
    ]


def _four_floats(builder: Any, data: Any, row: Any, size: int, field: Any) -> Any:
    """A pointer into a table whose rows are `size` floats."""
    start = builder.gep(data, [builder.add(builder.mul(row, _INDEX(size)), field)])
    return builder.bitcast(start, _FOUR.as_pointer())


def _gather(builder: Any, data: Any, rows: list[Any], size: int, field: Any) -> list[Any]:
    def record(lane: int) -> Any:
        row = builder.zext(rows[lane], _INDEX)
        return builder.load(_four_floats(builder, data, row, size, field), align=4)

    def joined(lane: int) -> Any:
        low = _lanes(builder, record(lane), record(lane + 4), range(8))
        high = _lanes(builder, record(lane + 8), record(lane + 12), range(8))
        return _lanes(builder, low, high, range(LANES))

    return _transposed(builder, [joined(lane) for lane in range(4)])


def _scatter(size: int) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = _data(context, builder, signature.args[0], values[0])
        fields = [builder.extract_value(values[3], index) for index in range(4)]
        for lane, records in enumerate(_transposed(builder, fields)):
            for quarter in range(0, LANES, 4):
                row = builder.add(values[1], _INDEX(quarter + lane))
                record = _lanes(builder, records, records, range(quarter, quarter + 4))
                builder.store(record, _four_floats(builder, data, row, size, values[2]), align=4)
        return context.get_dummy_value()

    return generate


@intrinsic
def load_fields(_: Any, table: Any, rows: Any, at: Any, field: Any) -> Any:
    """Four vectors: the fields from `field` on of the rows that `rows` names from flat `at` on."""
    result = types.UniTuple(floats, 4)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        names = builder.gep(_data(context, builder, rows, values[1]), [values[2]])
        named = [builder.load(builder.gep(names, [_INDEX(lane)])) for lane in range(LANES)]
        fields = _gather(
            builder, _data(context, builder, table, values[0]), named, LANES, values[3]
        )
        return context.make_tuple(builder, result, fields)

    return result(table, rows, types.int64, types.int64), generate


@intrinsic
def store_fields(_: Any, table: Any, first: Any, field: Any, vectors: Any) -> Any:
    """The reverse of `load_fields`, for the LANES rows from `first` on."""
    return types.none(table, types.int64, types.int64, vectors), _scatter(LANES)


@intrinsic
def store_colours(_: Any, colours: Any, first: Any, field: Any, vectors: Any) -> Any:
    """The same for a table with rows of four."""
    return types.none(colours, types.int64, types.int64, vectors), _scatter(4)


@intrinsic
def load_colours(_: Any, colours: Any, width: Any, rows: Any, cols: Any) -> Any:
    """From an H×W×4 image, at rows and columns that are rounded down."""
    result = types.UniTuple(floats, 3)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        one = builder.insert_element(INTS(ir.Undefined), builder.trunc(values[1], _WORD), _WORD(0))
        starts = builder.mul(
            builder.fptosi(values[2], INTS), shuffle(builder, one, one, [0] * LANES)
        )
        # Through memory, as a load is cheaper than taking a lane out of a register.
        places = cgutils.alloca_once(builder, INTS)
        builder.store(builder.add(starts, builder.fptosi(values[3], INTS)), places)
        words = builder.bitcast(places, _WORD.as_pointer())
        pixels = [
            builder.load_atomic(builder.gep(words, [_INDEX(lane)]), "monotonic", 4)
            for lane in range(LANES)
        ]
        fields = _gather(builder, _data(context, builder, colours, values[0]), pixels, 4, _INDEX(0))
        return context.make_tuple(builder, result, fields[:3])

    return result(colours, types.int64, rows, cols), generate


@intrinsic
def load_rgb(_: Any, pixels: Any, at: Any) -> Any:
    """The red, green and blue of LANES pixels, whose bytes start at flat `at`."""
    result = types.UniTuple(floats, 3)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        start = builder.gep(_data(context, builder, pixels, values[0]), [values[1]])
        kind = ir.VectorType(ir.IntType(8), 3 * LANES)
        mixed = builder.load(builder.bitcast(start, kind.as_pointer()), align=1)
        channels = (_lanes(builder, mixed, mixed, range(first, 3 * LANES, 3)) for first in range(3))
        levels = [builder.sitofp(builder.zext(channel, INTS), FLOATS) for channel in channels]
        return context.make_tuple(builder, result, levels)

    return result(pixels, types.int64), generate
