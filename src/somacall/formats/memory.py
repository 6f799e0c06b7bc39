"""Machine-level reads and copies for kernels. Numba checks none of them: callers keep them in bounds."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

SLACK = 16  # bytes that a buffer keeps after its content, so that `word_at` may start at any byte of it


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def word_at(_: Any, array: Any, index: Any) -> Any:
    """Eight bytes from `array[index]` on, the first of them in the highest bits."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature.args[0], *values)
        return builder.bswap(builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1))

    return types.uint64(array, types.int64), generate


@intrinsic
def leading_zeros(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctlz(values[0], ir.Constant(ir.IntType(1), 0))

    return word(word), generate


@intrinsic
def copy_bytes(_: Any, target: Any, to: Any, source: Any, start: Any, size: Any) -> Any:
    """`target[to : to + size] = source[start : start + size]`; the two may overlap."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        into = _address(context, builder, signature.args[0], values[0], values[1])
        out_of = _address(context, builder, signature.args[2], values[2], values[3])
        cgutils.raw_memmove(builder, into, out_of, values[4], 1)

    return types.void(target, types.int64, source, types.int64, types.int64), generate


@intrinsic
def pointer(_: Any, address: Any) -> Any:
    """An address that C handed over, as the pointer that `numba.carray` takes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), generate
