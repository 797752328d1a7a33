"""How the inner loops are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba


def compiled[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile a loop once per installation, and let threads run it side by side."""
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    return cast(Function, jit(function))


def compiled_in_place[Function: Callable[..., Any]](function: Function) -> Function:
    """For a loop that neither allocates nor returns arrays, and so need not count references."""
    return compiled(function, _nrt=False)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """For what a loop runs at every step. It may return arrays only to one that is in place."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", forceinline=True, **options)(function))
