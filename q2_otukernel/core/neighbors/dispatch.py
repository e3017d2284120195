"""Spare numba the work of typing the same named tuple at every call.

numba 0.59 garbles the keys of its own cache for named tuples, and then takes half a
millisecond over each, which is longer than many a block of work. Nothing here stops it from
mistaking two such tuples, so a class's fields must have the same types at every call.
"""

from typing import Any, TypeVar

import numpy as np
from numba.extending import typeof_impl

Kind = TypeVar("Kind", bound=type)


def typed_once(kind: Kind) -> Kind:
    """Decorate a ``NamedTuple`` that is passed to loops many times."""
    known: dict[tuple[Any, ...], Any] = {}

    def typeof(value: tuple[Any, ...], context: Any) -> Any:
        key = tuple(
            (field.dtype, field.ndim, field.flags.num)
            if isinstance(field, np.ndarray)
            else typeof_impl(field, context)
            for field in value
        )
        if key not in known:
            known[key] = typeof_impl.dispatch(tuple)(value, context)
        return known[key]

    typeof_impl.register(kind, typeof)
    return kind
