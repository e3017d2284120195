"""Spare numba the work of typing the same named tuple at every call.

numba 0.59 garbles the keys of its own cache for named tuples, and then takes half a
millisecond over each, which is longer than many a block of work. Nothing here stops it from
mistaking two such tuples, so a class's fields must have the same types at every call.
"""

from typing import Any, TypeVar, cast

import numpy as np
from numba.extending import typeof_impl

Kind = TypeVar("Kind", bound=type)


def typed_once(kind: Kind) -> Kind:
    """Decorate a ``NamedTuple`` that is passed to loops many times."""
    known: dict[tuple[Any, ...], Any] = {}

    def typeof(value: Any, context: Any) -> Any:
        if not vars(value):
            key = tuple(
                (field.dtype, field.ndim, field.flags.num)
                if isinstance(field, np.ndarray)
                else id(typeof_impl(field, context))  # types are slow to hash
                for field in value
            )
            if key not in known:
                known[key] = typeof_impl.dispatch(tuple)(value, context)
            value.numba_type = known[key]
        return value.numba_type

    # Unlike a named tuple itself, one of a subclass can remember its type.
    names = {"__module__": kind.__module__, "__doc__": kind.__doc__}
    remembering = type(kind.__name__, (kind,), names)
    typeof_impl.register(remembering, typeof)
    return cast(Kind, remembering)
