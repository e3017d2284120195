"""Hold BLAS to one thread while any action runs, and give its threads back after.

Some builds of BLAS keep one limit for the process, and others one for each thread. The
process's limit is held from the start of the first action to the end of the last. A
thread of its own holds it, as threadpoolctl lets only the thread that set it lift it.
"""

import contextlib
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController


class _Keeper(threading.Thread):
    def __init__(self, libraries: ThreadpoolController) -> None:
        super().__init__(daemon=True)
        self.libraries = libraries
        self.actions = 0
        self.holding, self.released = threading.Event(), threading.Event()

    def run(self) -> None:
        with self.libraries.limit(limits=1):
            self.holding.set()
            self.released.wait()


_lock = threading.Lock()
_keeper: _Keeper | None = None


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS for the length of an action, which others may overlap."""
    global _keeper
    libraries = ThreadpoolController()
    with _lock:
        if _keeper is None:
            _keeper = _Keeper(libraries)
            _keeper.start()
        keeper = _keeper
        keeper.actions += 1
    try:
        keeper.holding.wait()
        with libraries.limit(limits=1):
            yield
    finally:
        with _lock:
            keeper.actions -= 1
            if not keeper.actions:
                _keeper = None
                keeper.released.set()
                keeper.join()


def limit_worker() -> None:
    """Limit BLAS for the life of a thread that works for a running action."""
    with _lock:
        if _keeper is not None:
            _keeper.libraries.limit(limits=1)
