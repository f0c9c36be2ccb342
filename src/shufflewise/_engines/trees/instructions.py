"""Single instructions for the walk kernel, which LLVM builds from what a processor has.

Numba's cache does not notice a change to this file, so touch the kernel's file after one.
"""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import boolean, uint32, uint64, uintp, void

from shufflewise._utils.arrays import Array
from shufflewise._utils.compiling import intrinsic

Ir: TypeAlias = Any
"""An object of Numba's or LLVM's, while code is being emitted."""


def as_vectors(values: Array) -> Array:
    """View the last axis as one item, so that the kernel is compiled for its number of lanes."""
    return values.view([("lanes", values.dtype, values.shape[-1])])[..., 0]


def _pointer(context: Ir, builder: Ir, vector: Ir, kind: Ir) -> Ir:
    lanes = kind.typeof("lanes")
    in_llvm = ir.VectorType(context.get_value_type(lanes.dtype), lanes.shape[0])
    return builder.bitcast(vector, in_llvm.as_pointer())


def _repeated(builder: Ir, number: Ir, like: Ir) -> Ir:
    first = builder.insert_element(like.type(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(
        first, first, ir.VectorType(ir.IntType(32), like.type.count)(None)
    )


@intrinsic
def above(_: Ir, vector: Ir, threshold: Ir, takes_nan: Ir) -> Ir:
    """Return a bit for each lane that is above the threshold."""

    def emit(context: Ir, builder: Ir, signature: Ir, arguments: Ir) -> Ir:
        lanes = builder.load(_pointer(context, builder, arguments[0], vector), align=1)
        edge = _repeated(builder, arguments[1], lanes)
        with_nan = builder.fcmp_unordered(">", lanes, edge)
        is_above = builder.select(arguments[2], with_nan, builder.fcmp_ordered(">", lanes, edge))
        return builder.zext(builder.bitcast(is_above, ir.IntType(lanes.type.count)), ir.IntType(64))

    return uint64(vector, threshold, boolean), emit


@intrinsic
def add_where(_: Ir, vector: Ir, amount: Ir, bits: Ir) -> Ir:
    """Add to each lane whose bit is set."""

    def emit(context: Ir, builder: Ir, signature: Ir, arguments: Ir) -> None:
        pointer = _pointer(context, builder, arguments[0], vector)
        before = builder.load(pointer, align=1)
        after = builder.fadd(before, _repeated(builder, arguments[1], before))
        used = builder.trunc(arguments[2], ir.IntType(before.type.count))
        is_set = builder.bitcast(used, ir.VectorType(ir.IntType(1), before.type.count))
        builder.store(builder.select(is_set, after, before), pointer, align=1)

    return void(vector, vector.typeof("lanes").dtype, uint64), emit


@intrinsic
def choose(_: Ir, condition: Ir, if_true: Ir, if_false: Ir) -> Ir:
    """Choose without a branch, which the processor could not predict."""

    def emit(context: Ir, builder: Ir, signature: Ir, arguments: Ir) -> Ir:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return uint32(boolean, uint32, uint32), emit


@intrinsic
def touch(_: Ir, items: Ir, place: Ir) -> Ir:
    """Bring an item of an array's memory into the cache.

    Processors drop most of a long run of prefetch hints, so this really reads a byte. The read is
    atomic only so that LLVM keeps it.
    """

    def emit(context: Ir, builder: Ir, signature: Ir, arguments: Ir) -> None:
        data = context.make_array(items)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        builder.load_atomic(address, "monotonic", align=1)

    return void(items, uintp), emit
