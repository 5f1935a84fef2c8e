"""The kinds of number that a kernel runs on. The type of its `store` array chooses one.

| Store | Number | For |
| --- | --- | --- |
| float64[n] | a double | the default |
| float64[n, 8] | a pack of eight doubles | the cases of a batch side by side |
| complex128[n] | a complex double | roots of unity |
| WIDE[n] | a mantissa and an exponent of its own | a second try after doubles lost range |
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba.core import types
from numba.core.types.containers import BaseTuple
from numba.extending import overload

from rankone_kernels.native import simd
from rankone_kernels.native.jit import INLINE, Array, Floats, Ints, Records, inline, record, routine
from rankone_kernels.native.simd import PACK_SIZE

# A wide number is mantissa · 2^(WIDE_BITS · exponent). It is never negative.
WIDE = record(mantissa=np.float64, exponent=np.int64)
WIDE_BITS = 256
CACHE_LINE = 64  # bytes
_UP, _DOWN = 2.0**WIDE_BITS, 2.0**-WIDE_BITS
_HIGH, _LOW = 2.0 ** (WIDE_BITS // 2), 2.0 ** -(WIDE_BITS // 2)
_DRIFT = 2.0**80  # how far from 1 a table may wander before it is rescaled


def by_type(choose: Callable[..., Any]) -> Callable[..., Any]:
    """Declares a compiled function whose body `choose` picks from the types of its arguments."""

    def declared(*_: Any) -> None:
        raise TypeError(f"{choose.__name__} exists only in compiled code")

    overload(declared, jit_options=INLINE, strict=False)(choose)
    return cast(Callable[..., Any], declared)


def _is_wide(store: Any) -> bool:
    return isinstance(store.dtype, types.Record)


@by_type
def constant(store: Any, value: Any) -> Any:
    if _is_wide(store):
        return lambda store, value: (value, 0)
    if store.ndim == 2:
        return lambda store, value: simd.splat(value)
    return lambda store, value: store.dtype.type(value)


@by_type
def get(store: Any, index: Any) -> Any:
    if _is_wide(store):
        return lambda store, index: (store[index].mantissa, store[index].exponent)
    if store.ndim == 2:
        return lambda store, index: simd.load(store, np.int64(index) * PACK_SIZE, PACK_SIZE)
    return lambda store, index: store[np.uint64(index)]


@by_type
def put(store: Any, index: Any, value: Any) -> Any:
    def wide(store: Any, index: Any, value: Any) -> None:
        store[index].mantissa, store[index].exponent = value

    def packed(store: Any, index: Any, value: Any) -> None:
        simd.store(store, np.int64(index) * PACK_SIZE, PACK_SIZE, value)

    def plain(store: Any, index: Any, value: Any) -> None:
        store[np.uint64(index)] = value

    return wide if _is_wide(store) else packed if store.ndim == 2 else plain


@inline
def _normal(mantissa: float, exponent: int) -> tuple[float, int]:
    if mantissa > _HIGH:
        return mantissa * _DOWN, exponent + 1
    if mantissa < _LOW:
        return mantissa * _UP, exponent - 1
    return mantissa, exponent


def _wide_multiply_add(total: Any, left: Any, right: Any) -> Any:
    if left[0] == 0 or right[0] == 0:
        return total
    term = _normal(left[0] * right[0], left[1] + right[1])
    if total[0] == 0:
        return term
    if term[1] > total[1]:
        total, term = term, total
    if term[1] + 1 < total[1]:
        return total
    return _normal(total[0] + term[0] * (1.0 if term[1] == total[1] else _DOWN), total[1])


@by_type
def multiply_add(total: Any, left: Any, right: Any) -> Any:
    if isinstance(total, BaseTuple):
        return _wide_multiply_add
    if total == simd.pack:
        return lambda total, left, right: simd.multiply_add(total, left, right)
    return lambda total, left, right: total + left * right


def _wide_multiply_max(best: Any, left: Any, right: Any) -> Any:
    if left[0] == 0 or right[0] == 0:
        return best
    term = _normal(left[0] * right[0], left[1] + right[1])
    is_larger = term[1] > best[1] or (term[1] == best[1] and term[0] > best[0])
    return term if is_larger or best[0] == 0 else best


@by_type
def _multiply_max(best: Any, left: Any, right: Any) -> Any:
    if isinstance(best, BaseTuple):
        return _wide_multiply_max
    if best == simd.pack:
        return lambda best, left, right: simd.multiply_max(best, left, right)
    return lambda best, left, right: left * right if (left * right).real > best.real else best


@inline
def combine(total: Any, left: Any, right: Any, maximise: bool) -> Any:
    """Adds a product to a sum, or else keeps the larger of the two."""
    return _multiply_max(total, left, right) if maximise else multiply_add(total, left, right)


@by_type
def _magnitude(store: Any, index: Any) -> Any:
    if _is_wide(store):
        return lambda store, index: 0.5  # it is never shifted
    if store.ndim == 2:
        return lambda store, index: simd.total(get(store, index))
    return lambda store, index: abs(store[index].real) + abs(store[index].imag)


@inline
def accumulate(store: Array, index: int, left: Any, right: Any, maximise: bool) -> None:
    put(store, index, combine(get(store, index), left, right, maximise))


@inline
def product(store: Array, left: Any, right: Any) -> Any:
    return multiply_add(constant(store, 0.0), left, right)


@inline
def clear(store: Array, first: int, end: int) -> None:
    for index in range(first, end):
        put(store, index, constant(store, 0.0))


@routine
def weigh(values: Array, gradients: Array, count: int) -> None:
    """Turns the first so many gradients into their values' parts in the sum."""
    for index in range(count):
        put(gradients, index, product(values, get(values, index), get(gradients, index)))


@routine
def shift_by(store: Array, first: int, end: int, shift: int) -> None:
    """Divides a table by 2^shift, which is exact."""
    factor = constant(store, math.ldexp(1.0, -shift))
    for index in range(first, end):
        put(store, index, product(store, get(store, index), factor))


@inline
def drift(store: Array, first: int, end: int, is_root: bool) -> int:
    """The shift that brings a table near 1; or 0, at once, if any entry is near enough.

    The root is always brought to 1, so that its parts have the whole range of doubles below it.
    """
    largest = 0.0
    for index in range(first, end):
        magnitude = _magnitude(store, index)
        if 1 / _DRIFT < magnitude < _DRIFT and not is_root:
            return 0
        largest = max(largest, magnitude)
    return max(-1000, min(1000, math.frexp(largest)[1]))


def widen(values: Floats, powers: Ints) -> Records:
    mantissas, bits = np.frexp(values)
    bits = bits + powers if len(powers) else bits.astype(np.int64)
    wide = np.empty(len(values), WIDE)
    wide["exponent"] = (bits + WIDE_BITS // 2) // WIDE_BITS
    wide["mantissa"] = np.ldexp(mantissas, bits - WIDE_BITS * wide["exponent"])
    return wide


def aligned(count: int, dtype: np.dtype[np.generic]) -> Array:
    """An empty array that starts on a cache line."""
    raw = np.empty(count * dtype.itemsize + CACHE_LINE, np.uint8)
    first = -raw.__array_interface__["data"][0] % CACHE_LINE
    return raw[first : first + count * dtype.itemsize].view(dtype)
