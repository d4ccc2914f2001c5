"""The one way in which array kernels are compiled, and the arithmetic that several need."""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Compile with numba: serial, cached on disk and free of the GIL, so dask's threads scale.

    Division follows NumPy, since Python's check for zero would stop loops from vectorising.
    """
    # No kernel is called through a C pointer, and the wrapper for that takes time to compile.
    settings = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}

    def compiler(function: F) -> Any:
        try:
            return numba.njit(**{"cache": True, **settings})(function)
        except RuntimeError:
            # Neither the package nor the home folder is writable, so there is no cache.
            return numba.njit(**settings)(function)

    return cast(F, compiler if function is None else compiler(function))


# Adding this rounds a float64 to a whole number and leaves that in its low bits. AVX2 can do so
# for four at once, which it cannot with a cast.
_SHIFT, _SHIFT_BITS = 1.5 * 2.0**52, 0x4338000000000000


@kernel(forceinline=True)
def whole(value: float | np.floating) -> np.int64:
    """The nearest whole number, which must be under 2^51."""
    return np.float64(value + _SHIFT).view(np.int64) - _SHIFT_BITS


@kernel(forceinline=True)
def as_float(number: int | np.int64) -> float:
    """Of a whole number under 2^51."""
    return np.int64(number + _SHIFT_BITS).view(np.float64) - _SHIFT
