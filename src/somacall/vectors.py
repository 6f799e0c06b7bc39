"""Eight 64-bit words that a kernel treats as one number, with `& | ^ ~ + -` and shifts by a plain integer.

LLVM turns each operation into the widest instructions that the processor has. It does so for plain loops too, but
not for those that carry several values from one step to the next. As in formats.memory, no index is checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
_VECTOR = ir.VectorType(ir.IntType(64), WIDTH)


class _VectorType(types.Type):
    pass


_TYPE = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _spread(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _TYPE:
        return value
    word = context.cast(builder, value, kind, types.uint64)
    first = builder.insert_element(_VECTOR(None), word, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _define(operation: Any, instruction: str, *others: Any) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = (_spread(context, builder, *operand) for operand in zip(signature.args, values, strict=True))
        return getattr(builder, instruction)(*operands)

    type_callable(operation)(lambda _: lambda one, other=None: _TYPE if one == _TYPE else None)
    for kinds in [(other,) for other in others] or [()]:
        lower_builtin(operation, _VectorType, *kinds)(generate)


_define(operator.invert, "not_")
for _name, _instruction in {
    "and_": "and_", "or_": "or_", "xor": "xor", "add": "add", "sub": "sub", "lshift": "shl", "rshift": "lshr",
}.items():  # fmt: skip
    _define(getattr(operator, _name), _instruction, _VectorType, types.Integer)


def _row(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """`array[row * WIDTH : (row + 1) * WIDTH]`, of 64-bit numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row(context, builder, signature.args[0], *values), align=8)

    return _TYPE(array, types.int64), generate


@intrinsic
def store(_: Any, array: Any, row: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row(context, builder, signature.args[0], *values[:2]), align=8)

    return types.void(array, types.int64, _TYPE), generate


@intrinsic
def lesser(_: Any, one: Any, other: Any) -> Any:
    """The minimum, word by word."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.icmp_signed("<", *values), *values)

    return _TYPE(_TYPE, _TYPE), generate
