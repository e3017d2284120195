"""The one wrapper around numba."""

import functools
from collections.abc import Callable
from typing import Any

import numba

from q2_otukernel.core.compiler.cache import Cache
from q2_otukernel.core.compiler.pipeline import Compiler

_jit = functools.partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)


def njit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a loop at its first call, free of the GIL and cached on disk.

    Division by zero follows numpy. ``options`` go to numba.
    """
    if function is None:
        return functools.partial(njit, **options)
    loop = _jit(function, nogil=True, pipeline_class=Compiler, **options)
    loop._cache = Cache(function)
    return loop


def inline(function: Callable[..., Any]) -> Any:
    """Mark a small step that only loops call, and that is compiled into them."""
    return _step(function)


def inline_no_refcount(function: Callable[..., Any]) -> Any:
    """As ``inline``, for a step so hot that counting its arrays' references would show.

    It must not make or return an array, nor call anything that does.
    """
    return _step(function, _nrt=False)


def _step(function: Callable[..., Any], **options: Any) -> Any:
    step = _jit(function, forceinline=True, no_cpython_wrapper=True, **options)
    # numba would compile it anew for each constant that it is given, such as a first 0.
    typed = step.get_call_template
    step.get_call_template = lambda given, named: typed(
        tuple(map(numba.types.unliteral, given)), named
    )
    return step
