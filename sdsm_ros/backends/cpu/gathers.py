"""Vectors whose lanes come from scattered places.

They are plain loads and shuffles: NEON has no gather, and microcode makes it slow on many x86s.
"""

from typing import Any

from llvmlite import ir
from numba import types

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


def _four_floats(context: Any, builder: Any, kind: Any, table: Any, row: Any, field: Any) -> Any:
    """A pointer into a table whose rows are LANES floats."""
    at = builder.add(builder.mul(row, _INDEX(LANES)), field)
    start = builder.gep(_data(context, builder, kind, table), [at])
    return builder.bitcast(start, _FOUR.as_pointer())


@intrinsic
def load_fields(_: Any, table: Any, rows: Any, at: Any, field: Any) -> Any:
    """Four vectors: the fields from `field` on of the rows that `rows` names from flat `at` on."""
    result = types.UniTuple(floats, 4)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        names = builder.gep(_data(context, builder, rows, values[1]), [values[2]])

        def record(lane: int) -> Any:
            row = builder.zext(builder.load(builder.gep(names, [_INDEX(lane)])), _INDEX)
            place = _four_floats(context, builder, table, values[0], row, values[3])
            return builder.load(place, align=4)

        def joined(lane: int) -> Any:
            low = _lanes(builder, record(lane), record(lane + 4), range(8))
            high = _lanes(builder, record(lane + 8), record(lane + 12), range(8))
            return _lanes(builder, low, high, range(LANES))

        fields = _transposed(builder, [joined(lane) for lane in range(4)])
        return context.make_tuple(builder, result, fields)

    return result(table, rows, types.int64, types.int64), generate


@intrinsic
def store_fields(_: Any, table: Any, first: Any, field: Any, vectors: Any) -> Any:
    """The reverse of `load_fields`, for the LANES rows from `first` on."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        fields = [builder.extract_value(values[3], index) for index in range(4)]
        for lane, records in enumerate(_transposed(builder, fields)):
            for quarter in range(0, LANES, 4):
                row = builder.add(values[1], _INDEX(quarter + lane))
                place = _four_floats(context, builder, table, values[0], row, values[2])
                record = _lanes(builder, records, records, range(quarter, quarter + 4))
                builder.store(record, place, align=4)
        return context.get_dummy_value()

    return types.none(table, types.int64, types.int64, vectors), generate


@intrinsic
def load_colours(_: Any, guide: Any, stride: Any, rows: Any, cols: Any) -> Any:
    """The three planes of the guide at rows and columns that are rounded down."""
    result = types.UniTuple(floats, 3)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data, step = _data(context, builder, guide, values[0]), values[1]
        row_step = builder.trunc(builder.mul(step, _INDEX(3)), _WORD)
        spread = builder.insert_element(INTS(ir.Undefined), row_step, _WORD(0))
        places = builder.add(
            builder.mul(
                builder.fptosi(values[2], INTS), shuffle(builder, spread, spread, [0] * LANES)
            ),
            builder.fptosi(values[3], INTS),
        )
        starts = [builder.gep(data, [builder.mul(step, _INDEX(plane))]) for plane in range(3)]
        planes = [FLOATS(ir.Undefined)] * 3
        for lane in map(_WORD, range(LANES)):
            at = builder.zext(builder.extract_element(places, lane), _INDEX)
            planes = [
                builder.insert_element(plane, builder.load(builder.gep(start, [at])), lane)
                for plane, start in zip(planes, starts, strict=True)
            ]
        return context.make_tuple(builder, result, planes)

    return result(guide, types.int64, rows, cols), generate
