"""Results that several steps of one pipeline need, computed once.

They are kept only while the pipeline runs, and only for steps in its own thread. Steps
that run elsewhere compute the same thing again.
"""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from q2_otukernel.core.partitions import fingerprint

Result = TypeVar("Result")

_KEPT = contextvars.ContextVar[dict[str, Any] | None]("kept", default=None)


@contextlib.contextmanager
def remembering(kept: dict[str, Any]) -> Iterator[None]:
    token = _KEPT.set(kept)
    try:
        yield
    finally:
        _KEPT.reset(token)


def remembered(compute: Callable[[], Result], *inputs: object) -> Result:
    """``inputs`` name the work, and hold all that it depends on. Do not edit the result."""
    if (kept := _KEPT.get()) is None:
        return compute()
    if (key := fingerprint(*inputs)) not in kept:
        kept[key] = compute()
    return kept[key]
