"""Vector instructions for the kernels, which LLVM would otherwise leave scalar.

A *lane vector* is one amplitude of `LANES` wave functions, side by side. LLVM maps it to whatever
registers the processor has. A *tile* is a tuple of lane vectors, which stays in registers.
Arrays are C-contiguous float32, and nothing here checks bounds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from bayes_sd.arrays import Floats

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_CACHE_LINE = 64

# Unused wrappers would take much of the compile time. Numba's type stubs lack those options.
_compile: Any = njit
kernel = _compile(cache=True, nogil=True, no_cfunc_wrapper=True)
"""Compiles a function that Python calls."""
in_place = _compile(cache=True, nogil=True, no_cfunc_wrapper=True, _nrt=False)
"""The same for one that makes no array. It saves counting the references to every view."""
in_any_order = _compile(
    cache=True,
    nogil=True,
    no_cfunc_wrapper=True,
    _nrt=False,
    fastmath={"reassoc", "contract"},
    error_model="numpy",
)
"""The same again, for plain loops whose sums LLVM may reorder, and so turn into vector code."""
inlined = _compile(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""Compiles a function that only kernels call."""


def empty_lanes(rows: int) -> Floats:
    """An array of shape (rows, LANES) whose rows do not straddle cache lines."""
    buffer = np.empty(rows * LANES + _CACHE_LINE // 4, np.float32)
    skip = -buffer.ctypes.data % _CACHE_LINE // 4
    return buffer[skip : skip + rows * LANES].reshape(rows, LANES)


class LaneVector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="LaneVector")


@register_model(LaneVector)
class _LaneVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, _VECTOR)


def _tile(like: Any) -> Any:
    return types.UniTuple(LaneVector(), len(like))


def _pointers(context: Any, builder: Any, signature: Any, arguments: Any, element: Any) -> Any:
    """Pointers to element `offset + k`, for each k, given arguments (array, places, offset)."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    offset = context.cast(builder, arguments[2], signature.args[2], types.intp)
    start = builder.gep(builder.bitcast(data, element.as_pointer()), [offset])
    return [
        builder.gep(start, [context.cast(builder, place, signature.args[1].dtype, types.intp)])
        for place in cgutils.unpack_tuple(builder, arguments[1])
    ]


@intrinsic
def zeros(typing: Any, places: Any) -> Any:
    """A tile of zeros, one for each of `places`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.pack_array(builder, [ir.Constant(_VECTOR, None)] * len(places))

    return _tile(places)(places), build


@intrinsic
def load(typing: Any, array: Any, places: Any, offset: Any) -> Any:
    """The tile of array[offset + k] for k in places, from an array of shape (rows, LANES)."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = _pointers(context, builder, signature, arguments, _VECTOR)
        return cgutils.pack_array(builder, [builder.load(p, align=4) for p in pointers])

    return _tile(places)(array, places, offset), build


@intrinsic
def broadcast(typing: Any, array: Any, places: Any, offset: Any) -> Any:
    """The tile of the numbers array[offset + k] for k in places, each in all lanes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blank, first = ir.Constant(_VECTOR, ir.Undefined), ir.Constant(ir.IntType(32), 0)
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        tile = [
            builder.shuffle_vector(
                builder.insert_element(blank, builder.load(p), first), blank, everywhere
            )
            for p in _pointers(context, builder, signature, arguments, ir.FloatType())
        ]
        return cgutils.pack_array(builder, tile)

    return _tile(places)(array, places, offset), build


@intrinsic
def store(typing: Any, array: Any, places: Any, offset: Any, tile: Any) -> Any:
    """The reverse of `load`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = _pointers(context, builder, signature, arguments, _VECTOR)
        for pointer, value in zip(
            pointers, cgutils.unpack_tuple(builder, arguments[3]), strict=True
        ):
            builder.store(value, pointer, align=4)
        return context.get_dummy_value()

    return types.void(array, places, offset, tile), build


@intrinsic
def accumulate(typing: Any, array: Any, places: Any, offset: Any, tile: Any) -> Any:
    """Add the tile to where `store` would put it, in a float64 array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.VectorType(ir.DoubleType(), LANES)
        pointers = _pointers(context, builder, signature, arguments, wide)
        terms = cgutils.unpack_tuple(builder, arguments[3])
        for pointer, term in zip(pointers, terms, strict=True):
            total = builder.fadd(builder.load(pointer, align=8), builder.fpext(term, wide))
            builder.store(total, pointer, align=8)
        return context.get_dummy_value()

    return types.void(array, places, offset, tile), build


@intrinsic
def multiply_add(typing: Any, total: Any, tile: Any, factor: Any) -> Any:
    """total + tile × factor, where `factor` is a tile of one lane vector."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, terms, (scale,) = (cgutils.unpack_tuple(builder, a) for a in arguments)
        fused = ("contract",)
        results = [
            builder.fadd(s, builder.fmul(t, scale, flags=fused), flags=fused)
            for s, t in zip(sums, terms, strict=True)
        ]
        return cgutils.pack_array(builder, results)

    return total(total, tile, factor), build


@intrinsic
def prefetch(typing: Any, array: Any, places: Any, offset: Any) -> Any:
    """Ask for what `load` would read to be brought into the cache. It may lie out of bounds."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        read, keep_close, data = (ir.Constant(ir.IntType(32), flag) for flag in (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[read.type] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        for pointer in _pointers(context, builder, signature, arguments, _VECTOR):
            builder.call(
                hint, [builder.bitcast(pointer, cgutils.voidptr_t), read, keep_close, data]
            )
        return context.get_dummy_value()

    return types.void(array, places, offset), build
