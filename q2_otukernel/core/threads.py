"""The one thread pool.

Work is cut into blocks that do not depend on the thread count, and BLAS runs
on one thread inside each, so neither does any result. numba's ``prange`` is
not used: QIIME 2 both forks and threads, and each of numba's threading layers
breaks under one or the other.
"""

import contextlib
import contextvars
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from tqdm import tqdm

from q2_otukernel.core import blas

Block = TypeVar("Block")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

# A pool's workers start from the default, so pools never nest.
_THREADS = contextvars.ContextVar("threads", default=1)
# In a pool's worker: an event that is set once nobody waits for the pool.
_ABANDONED = contextvars.ContextVar[threading.Event | None]("abandoned", default=None)
_QUIET_SECONDS = 2.0
_SCHEDULERS_CORES = ("GALAXY_SLOTS", "SLURM_CPUS_PER_TASK")


@contextlib.contextmanager
def use_threads(threads: int | str) -> Iterator[None]:
    """Give ``map_blocks`` this many threads; 0 and "auto" mean every permitted core.

    So does 1 in a Galaxy job, since Galaxy hides the parameter and leaves it at that.
    """
    left_to_galaxy = threads == 1 and "GALAXY_SLOTS" in os.environ
    every_core = threads in (0, "auto") or left_to_galaxy
    token = _THREADS.set(permitted_cores() if every_core else int(threads))
    try:
        with blas.one_thread():
            yield
    finally:
        _THREADS.reset(token)


def thread_count() -> int:
    """Count the blocks that may be in work at once, each with its own memory."""
    return _THREADS.get()


def permitted_cores() -> int:
    """Count the cores that affinity, a container's quota and a scheduler leave us."""
    from joblib import cpu_count  # slow to import

    allotted = [os.environ.get(name, "") for name in _SCHEDULERS_CORES]
    return max(1, min([cpu_count(), *(int(text) for text in allotted if text.isdecimal())]))


def spans(count: int, size: int) -> list[tuple[int, int]]:
    """Cut ``range(count)`` into (start, stop) pairs of at most ``size``."""
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def progress(items: Iterable[Block], label: str | None, total: int) -> Iterable[Block]:
    """Show a bar on a terminal, and never in a log, once labelled work has lasted."""
    if label is None:
        return items
    return tqdm(items, desc=label, total=total, delay=_QUIET_SECONDS, disable=None)


def map_blocks(
    work: Callable[[Block], Result], blocks: Sequence[Block], label: str | None = None
) -> list[Result]:
    """Return ``work(block)`` for each block, in order.

    Ctrl-C takes effect between blocks, and between those of a call within a block: keep
    the innermost under about a second.
    """
    return list(stream_blocks(work, blocks, label))


def map_jobs(
    work: Callable[[Block], Result],
    jobs: Sequence[Block],
    label: str | None,
    *,
    small: bool,
) -> list[Result]:
    """Small jobs share the threads. Large ones take turns, and each uses all threads."""
    if small:
        return map_blocks(work, jobs, label)
    return [work(job) for job in progress(jobs, label, len(jobs))]


def stream_blocks(
    work: Callable[[Block], Result], blocks: Sequence[Block], label: str | None = None
) -> Iterable[Result]:
    """As ``map_blocks``, but hold only a few results at a time."""
    threads = min(_THREADS.get(), len(blocks))
    results = _pooled(work, blocks, threads) if threads > 1 else _serial(work, blocks)
    return progress(results, label, len(blocks))


def interruptible(step: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let Ctrl-C through while numpy does work that cannot be cut into blocks.

    The step runs on a thread that is then abandoned, so it must change nothing shared.
    """

    @functools.wraps(step)
    def waiting(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                blas.limit_worker()
                outcome.set_result(step(*arguments, **options))
            except Exception as error:
                outcome.set_exception(error)

        # A pool's threads would hold up the process's exit.
        threading.Thread(target=run, daemon=True).start()
        return outcome.result()

    return waiting


def _serial(work: Callable[[Block], Result], blocks: Sequence[Block]) -> Iterator[Result]:
    abandoned = _ABANDONED.get()
    for block in blocks:
        if abandoned and abandoned.is_set():
            raise CancelledError
        yield work(block)


def _pooled(
    work: Callable[[Block], Result], blocks: Sequence[Block], threads: int
) -> Iterator[Result]:
    abandoned = threading.Event()

    def start_worker() -> None:
        _ABANDONED.set(abandoned)
        blas.limit_worker()

    pool = ThreadPoolExecutor(threads, initializer=start_worker)
    pending: deque[Future[Result]] = deque()
    try:
        for block in blocks:
            pending.append(pool.submit(work, block))
            if len(pending) >= 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)
