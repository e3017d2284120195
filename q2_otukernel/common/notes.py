"""Notes: what an action dropped, turned, cut or ignored, and what it doubts.

``warn`` is the one way to make a note. It goes to the log, and into the notebook that
``noted_actions`` opens for each action. Bundles and pages are written from that notebook.
"""

import contextlib
import contextvars
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from q2_otukernel.common.framework import log


@dataclass(frozen=True)
class Note:
    """``step`` is the action that made it, and ``ids`` are all that it is about.

    A ``minor`` note stays out of the log.
    """

    step: str
    text: str
    ids: tuple[str, ...] = ()
    minor: bool = False


@dataclass(frozen=True, eq=False)
class _Notebook:
    step: str
    notes: list[Note] = field(default_factory=list)
    # A pipeline shares this with its steps, which often find the same thing.
    logged: set[str] = field(default_factory=set)


# Each thread has its own, so actions that run side by side keep their notes apart.
_OPEN = contextvars.ContextVar[_Notebook | None]("notebook", default=None)


@contextlib.contextmanager
def notebook(step: str) -> Iterator[None]:
    """Keep the notes of one run of an action."""
    pipeline = _OPEN.get()
    token = _OPEN.set(_Notebook(step, logged=pipeline.logged if pipeline else set()))
    try:
        yield
    finally:
        _OPEN.reset(token)


def warn(text: str, ids: Iterable[object] = (), *, minor: bool = False) -> None:
    """Make a note. Call this on the action's own thread, not within ``map_blocks``."""
    note = Note(_notebook().step, text, tuple(map(str, ids)), minor)
    keep([note])
    announce([note])


def warn_ignored(options: Mapping[str, object], reason: str) -> None:
    """Name each option that the user set, and that the chosen method has no use for."""
    for name, value in options.items():
        warn(f"{name}={value} was ignored: {reason}.")


def keep(notes: Iterable[Note]) -> None:
    """Add notes to those of the running action, without logging them."""
    kept = _notebook().notes
    kept.extend(note for note in notes if note not in kept)


def announce(notes: Iterable[Note]) -> None:
    """Log the notes that this run has not logged yet."""
    logged = _notebook().logged
    for note in notes:
        if not note.minor and note.text not in logged:
            logged.add(note.text)
            log(note.step, note.text)


def current() -> list[Note]:
    """Return the notes of the running action's inputs, and then its own."""
    return list(_notebook().notes)


def _notebook() -> _Notebook:
    # An import is no action: its notes are logged, and not kept.
    return _OPEN.get() or _Notebook("q2-otukernel")
