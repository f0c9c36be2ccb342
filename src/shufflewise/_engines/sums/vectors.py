"""A vector of doubles for kernels, which LLVM lays out in the registers that a processor has.

Its operators work lane by lane, and take a number for a vector full of it. Numba's cache does not
notice a change to this file, so touch the kernels' files after one.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from shufflewise._engines.trees.shared import on_cache_lines
from shufflewise._utils.arrays import Array
from shufflewise._utils.compiling import intrinsic

Ir: TypeAlias = Any
"""An object of Numba's or LLVM's, while code is being emitted."""
Vector: TypeAlias = Any

WIDTH = 32
"""Four of the widest registers, so that four steps are under way while each waits for its last."""
DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
WORDS = ir.VectorType(ir.IntType(64), WIDTH)
FRACTION_BITS = 52

_numba: Ir = extending
VectorType: Ir = type("VectorType", (types.Type,), {"__module__": __name__})
VECTOR = VectorType("Vector")
_numba.register_model(VectorType)(
    lambda manager, kind: _numba.models.PrimitiveModel(manager, kind, DOUBLES)
)


def _spread(context: Ir, builder: Ir, signature: Ir, args: Ir) -> list[Ir]:
    """Return the arguments as vectors."""
    vectors = []
    for kind, value in zip(signature.args, args, strict=True):
        if kind == VECTOR:
            vectors.append(value)
            continue
        number = context.cast(builder, value, kind, types.float64)
        first = builder.insert_element(DOUBLES(None), number, ir.IntType(32)(0))
        everywhere = ir.VectorType(ir.IntType(32), WIDTH)(None)
        vectors.append(builder.shuffle_vector(first, first, everywhere))
    return vectors


def _lanewise(emit: Callable[..., Ir]) -> Ir:
    return lambda context, builder, *call: emit(builder, *_spread(context, builder, *call))


def _of_one(emit: Callable[..., Ir]) -> Any:
    return intrinsic(lambda _, a: (VECTOR(a), _lanewise(emit)))


def _of_two(emit: Callable[..., Ir], result: Ir = VECTOR) -> Any:
    return intrinsic(lambda _, a, b: (result(a, b), _lanewise(emit)))


def _call(builder: Ir, name: str, *vectors: Ir) -> Ir:
    kind = ir.FunctionType(DOUBLES, [DOUBLES] * len(vectors))
    declare: Ir = cgutils.get_or_insert_function
    return builder.call(declare(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), vectors)


def _if_below(builder: Ir, a: Ir, b: Ir, then: Ir, otherwise: Ir) -> Ir:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _bits_below(builder: Ir, a: Ir, b: Ir) -> Ir:
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH))
    return builder.zext(bits, ir.IntType(64))


def _into_exponent(builder: Ir, a: Ir) -> Ir:
    shifted = builder.shl(builder.bitcast(a, WORDS), WORDS([FRACTION_BITS] * WIDTH))
    return builder.bitcast(shifted, DOUBLES)


full = _of_one(lambda builder, a: a)
magnitude = _of_one(lambda builder, a: _call(builder, "fabs", a))
into_exponent = _of_one(_into_exponent)
"""Return the doubles whose exponent fields are the lowest bits of these."""
least = _of_two(lambda builder, a, b: _if_below(builder, a, b, a, b))
greatest = _of_two(lambda builder, a, b: _if_below(builder, b, a, a, b))
bits_below = _of_two(_bits_below, types.int64)
"""Return a bit for each lane, set where a < b."""


@intrinsic
def if_below(_: Ir, a: Ir, b: Ir, then: Ir, otherwise: Ir) -> Ir:
    return VECTOR(a, b, then, otherwise), _lanewise(_if_below)


@intrinsic
def times_plus(_: Ir, a: Ir, b: Ir, c: Ir) -> Ir:
    """Return a * b + c, in one step where the processor has one."""
    return VECTOR(a, b, c), _lanewise(lambda builder, *abc: _call(builder, "fmuladd", *abc))


@intrinsic
def lowest_bit(_: Ir, bits: Ir) -> Ir:
    def emit(context: Ir, builder: Ir, signature: Ir, args: Ir) -> Ir:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


def _address(context: Ir, builder: Ir, signature: Ir, args: Ir) -> Ir:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    locate: Ir = cgutils.get_item_pointer
    return builder.bitcast(locate(context, builder, kind, array, args[1:3]), DOUBLES.as_pointer())


@intrinsic
def load(_: Ir, matrix: Ir, row: Ir, first: Ir) -> Ir:
    """Return `matrix[row, first : first + WIDTH]`."""

    def emit(context: Ir, builder: Ir, *call: Ir) -> Ir:
        return builder.load(_address(context, builder, *call), align=8)

    return VECTOR(matrix, types.intp, types.intp), emit


@intrinsic
def store(_: Ir, matrix: Ir, row: Ir, first: Ir, vector: Ir) -> Ir:
    def emit(context: Ir, builder: Ir, signature: Ir, args: Ir) -> None:
        builder.store(args[3], _address(context, builder, signature, args), align=8)

    return types.void(matrix, types.intp, types.intp, VECTOR), emit


def _define(operation: Callable[..., Any], instruction: str) -> None:
    apply = _of_two(lambda builder, a, b: getattr(builder, instruction)(a, b))
    _numba.overload(operation, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if VECTOR in (a, b) else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def aligned(n_rows: int, n_values: int = WIDTH) -> Array:
    """Return zeros in rows of whole vectors. The kernels work on the spare lanes too."""
    room = on_cache_lines((n_rows, -(-n_values // WIDTH) * WIDTH), np.dtype(np.float64))
    room.fill(0)
    return room
