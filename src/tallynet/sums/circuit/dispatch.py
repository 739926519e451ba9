"""Call the convolution that a mode needs, which is compiled apart from the kernels that use it."""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from tallynet.base.arrays import Floats
from tallynet.base.jit import callback, helper
from tallynet.sums.circuit.flat import convolve
from tallynet.sums.circuit.maximum import max_convolve
from tallynet.sums.circuit.structure import MAX

_ROWS = 8
BYTES_PER_COLUMN = 8 * _ROWS
_DONE, _NOT_DONE = 1, 2
_SIGNATURE = numba.int64(numba.types.CPointer(numba.float64), *[numba.int64] * 6, numba.float64)


def new_flat(length: int) -> Floats:
    """Allocate the rows that `flat` and `maximum` work in. A row holds whole complex numbers."""
    return np.empty((_ROWS, length + length % 2))


def _sums(
    data: Any, length: int, left: int, right: int, low: int, high: int, mode: int, limit: float
) -> int:
    flat = numba.carray(data, (_ROWS, length))
    return _DONE if convolve(flat, left, right, low, high, mode, limit) else _NOT_DONE


def _maxima(
    data: Any, length: int, left: int, right: int, low: int, high: int, mode: int, limit: float
) -> int:
    flat = numba.carray(data, (_ROWS, length))
    return _DONE if max_convolve(flat, left, right, low, high, limit) else _NOT_DONE


@cache
def _compiled(maximum: bool) -> Any:
    return callback(_maxima if maximum else _sums, _SIGNATURE)


def address_for(mode: int) -> int:
    """Return the address of a mode's convolution, for `convolve_at`."""
    return int(_compiled(mode == MAX).address)


@intrinsic  # type: ignore[untyped-decorator]
def _call(typing: Any, address: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.get_function_pointer_type(
            numba.types.ExternalFunctionPointer(_SIGNATURE, None)
        )
        given = numba.core.cgutils.unpack_tuple(builder, values[1])
        given[0] = builder.inttoptr(given[0], pointer.pointee.args[0])
        return builder.call(builder.inttoptr(values[0], pointer), given)

    return numba.int64(address, arguments), generate


@helper
def convolve_at(
    address: int, flat: Floats, left: int, right: int, low: int, high: int, mode: int, limit: float
) -> bool:
    """Write outputs `low` to `high`, if that takes under `limit` nanoseconds. Tell if so."""
    status = _call(address, (flat.ctypes.data, flat.shape[1], left, right, low, high, mode, limit))
    if not status:
        raise MemoryError("The FFT could not get its working space.")
    return bool(status == _DONE)
