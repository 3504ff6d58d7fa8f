"""Hints to the compiler and the processor, for the innermost loops. None changes a result."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from mdpkit._jit import jitable


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_context: Any, array: Any, index: Any) -> Any:
    """In a kernel, start loading `array[index]` into the processor's cache. Any index is harmless.

    The array may also be an address, with the index in bytes.
    """

    def emit(context: Any, builder: Any, _signature: Any, operands: Any) -> None:
        if isinstance(array, numba.types.Integer):
            data = builder.inttoptr(operands[0], cgutils.voidptr_t)
        else:
            data = context.make_array(array)(context, builder, operands[0]).data
        entry = builder.gep(data, [context.cast(builder, operands[1], index, numba.int64)])
        arguments = [builder.bitcast(entry, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))]
        shape = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0"), arguments)

    return numba.void(array, index), emit


@intrinsic  # type: ignore[untyped-decorator]
def after(_context: Any, index: Any) -> Any:
    """index + 1, hidden from the compiler so that it does not unroll a loop that runs only a few times."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        kind = operands[0].type
        return builder.asm(
            ir.FunctionType(kind, [kind]), "", "=r,0", [builder.add(operands[0], kind(1))], False
        )

    return index(index), emit


@jitable()
def least(known: float, new: float) -> float:
    """`min` in one instruction. A new NaN is passed over."""
    return new if new < known else known


@jitable()
def greatest(known: float, new: float) -> float:
    return new if new > known else known
