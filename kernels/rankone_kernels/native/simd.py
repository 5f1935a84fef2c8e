"""A pack: eight doubles as one value. LLVM maps each operation to the widest registers there are.

Numba's own vectoriser needs long loops, and a table's runs are often five or twenty entries. An
operation that takes a `count` touches only that many elements and reads the others as zero.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.extending import models, register_model

from rankone_kernels.native.intrinsics import address, instruction

PACK_SIZE = 8
_INT = ir.IntType(32)
_DOUBLES = ir.VectorType(ir.DoubleType(), PACK_SIZE)


class Pack(types.Type):
    """The Numba type of eight doubles."""


pack = Pack("Pack")
register_model(Pack)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _call(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    signature = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _repeat(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, PACK_SIZE)(ir.Undefined)
    first = builder.insert_element(vector, value, _INT(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(_INT, PACK_SIZE)(None))


def _mask(builder: Any, count: Any) -> Any:
    elements = ir.VectorType(count.type, PACK_SIZE)(list(range(PACK_SIZE)))
    return builder.icmp_signed("<", elements, _repeat(builder, count))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: Any) -> Any:
    if config.BOUNDSCHECK:
        size = context.make_array(kind)(context, builder, array).nitems
        elements = builder.select(
            builder.icmp_signed("<", count, count.type(PACK_SIZE)), count, count.type(PACK_SIZE)
        )
        for end in (index, builder.add(index, builder.sub(elements, count.type(1)))):
            cgutils.do_boundscheck(context, builder, end, size)
    return builder.bitcast(address(context, builder, kind, array, index), _DOUBLES.as_pointer())


@instruction
def splat(_: Any, value: Any) -> Any:
    return pack(types.float64), lambda _c, builder, _s, args: _repeat(builder, args[0])


@instruction
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, mask = _pointer(context, builder, array, *args), _mask(builder, args[2])
        name = "llvm.masked.load.v8f64.p0"
        return _call(builder, name, _DOUBLES, pointer, _INT(8), mask, _DOUBLES(None))

    return pack(array, types.int64, types.int64), generate


@instruction
def store(_: Any, array: Any, index: Any, count: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, mask = _pointer(context, builder, array, *args[:3]), _mask(builder, args[2])
        name = "llvm.masked.store.v8f64.p0"
        _call(builder, name, ir.VoidType(), args[3], pointer, _INT(8), mask)

    return types.none(array, types.int64, types.int64, pack), generate


@instruction
def gather(_: Any, array: Any, index: Any, offsets: Any, first: Any, count: Any) -> Any:
    """Reads `array[index + offsets[first + element]]`. Lanes past `count` read offset 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result, long = _DOUBLES(None), args[1].type
        for element in range(PACK_SIZE):
            place = builder.add(args[3], long(element))
            offset = builder.load(address(context, builder, offsets, args[2], place))
            offset = builder.select(
                builder.icmp_signed(">", args[4], long(element)), offset, long(0)
            )
            pointer = _pointer(
                context, builder, array, args[0], builder.add(args[1], offset), long(1)
            )
            value = builder.load(builder.bitcast(pointer, _DOUBLES.element.as_pointer()))
            result = builder.insert_element(result, value, _INT(element))
        return builder.select(_mask(builder, args[4]), result, _DOUBLES(None))

    return pack(array, types.int64, offsets, types.int64, types.int64), generate


@instruction
def multiply_add(_: Any, total: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.fmuladd.v8f64", _DOUBLES, args[1], args[2], args[0])

    return pack(pack, pack, pack), generate


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@instruction
def multiply_max(_: Any, best: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _larger(builder, builder.fmul(args[1], args[2]), args[0])

    return pack(pack, pack, pack), generate


@instruction
def divide(_: Any, left: Any, right: Any) -> Any:
    return pack(pack, pack), lambda _c, builder, _s, args: builder.fdiv(*args)


@instruction
def where_either(
    _: Any, array: Any, index: Any, count: Any, one: Any, other: Any, value: Any
) -> Any:
    """`value` where the int32s from `array[index]` on equal `one` or `other`, and 0 elsewhere."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ints = ir.VectorType(_INT, PACK_SIZE)
        pointer = builder.bitcast(_pointer(context, builder, array, *args[:3]), ints.as_pointer())
        first, second = (_repeat(builder, builder.trunc(arg, _INT)) for arg in args[3:5])
        mask = _mask(builder, args[2])
        found = _call(builder, "llvm.masked.load.v8i32.p0", ints, pointer, _INT(4), mask, first)
        matches = [builder.icmp_signed("==", found, each) for each in (first, second)]
        return builder.select(builder.or_(*matches), args[5], _DOUBLES(None))

    return pack(array, types.int64, types.int64, types.int64, types.int64, pack), generate


@instruction
def non_zero(_: Any, value: Any) -> Any:
    """A bit for each element."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        elements = builder.fcmp_ordered("!=", args[0], _DOUBLES(None))
        return builder.zext(builder.bitcast(elements, ir.IntType(PACK_SIZE)), ir.IntType(64))

    return types.int64(pack), generate


@instruction
def element(_: Any, value: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return types.float64(pack, types.int64), generate


def _fold(builder: Any, value: Any, operation: Any) -> Any:
    for span in (4, 2, 1):
        partners = ir.VectorType(_INT, PACK_SIZE)([element ^ span for element in range(PACK_SIZE)])
        value = operation(builder, value, builder.shuffle_vector(value, value, partners))
    return builder.extract_element(value, _INT(0))


@instruction
def total(_: Any, value: Any) -> Any:
    add = ir.IRBuilder.fadd
    return types.float64(pack), lambda _c, builder, _s, args: _fold(builder, args[0], add)


@instruction
def largest(_: Any, value: Any) -> Any:
    return types.float64(pack), lambda _c, builder, _s, args: _fold(builder, args[0], _larger)
