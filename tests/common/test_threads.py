import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy  # noqa: F401 (loads BLAS)
import pytest
from threadpoolctl import ThreadpoolController

from q2_otukernel.core import threads
from q2_otukernel.core.threads import interruptible, map_blocks, spans, use_threads


def test_spans_cover_the_range():
    assert spans(7, 3) == [(0, 3), (3, 6), (6, 7)]
    assert spans(0, 3) == []


def test_blocks_run_side_by_side_and_return_in_order():
    together = threading.Barrier(2, timeout=30)

    def work(block):
        together.wait()
        return map_blocks(lambda inner: (block, inner, threading.get_ident()), [0, 1])

    with use_threads(2):
        results = map_blocks(work, range(20))
    assert [first[0] for first, _ in results] == list(range(20))
    assert all(first[2] == second[2] for first, second in results), "a pool was nested"


def test_a_failure_stops_the_later_blocks():
    started = []

    def work(block):
        started.append(block)
        return 1 / block

    with use_threads(2), pytest.raises(ZeroDivisionError):
        map_blocks(work, range(1000))
    assert len(started) < 20


def test_a_failure_stops_the_steps_within_a_running_block():
    begun, failed, ended = (threading.Event() for _ in range(3))
    steps = []

    def step(number):
        steps.append(number)
        begun.set()
        failed.wait(30)

    def work(block):
        if block == 0:
            begun.wait(30)
            raise KeyboardInterrupt
        try:
            map_blocks(step, range(5))
        finally:
            ended.set()

    with use_threads(2), pytest.raises(KeyboardInterrupt):
        map_blocks(work, range(2))
    failed.set()
    assert ended.wait(30)
    assert steps == [0]


@pytest.mark.parametrize(
    ("terminal", "quiet_seconds", "shown"),
    [(True, 0, True), (True, 3600, False), (False, 0, False)],
)
def test_only_long_work_on_a_terminal_shows_progress(
    monkeypatch, capsys, terminal, quiet_seconds, shown
):
    monkeypatch.setattr(threads, "_QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    map_blocks(abs, range(3), "Work")
    printed = capsys.readouterr().err
    assert "Work: 100%" in printed if shown else not printed


@pytest.mark.parametrize(
    ("variables", "asked", "given"),
    [
        ({}, 0, 8),
        ({}, 1, 1),
        ({"SLURM_CPUS_PER_TASK": "3"}, 0, 3),
        ({"SLURM_CPUS_PER_TASK": "3"}, "auto", 3),
        ({"SLURM_CPUS_PER_TASK": "3"}, 1, 1),
        ({"SLURM_CPUS_PER_TASK": "3"}, 5, 5),
        ({"SLURM_CPUS_PER_TASK": "64"}, 0, 8),
        ({"SLURM_CPUS_PER_TASK": ""}, 0, 8),
        ({"GALAXY_SLOTS": "4"}, 1, 4),
        ({"GALAXY_SLOTS": "4"}, 2, 2),
        ({"GALAXY_SLOTS": "1"}, 0, 1),
    ],
)
def test_a_job_keeps_to_its_schedulers_cores(monkeypatch, variables, asked, given):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    for name in ("GALAXY_SLOTS", "SLURM_CPUS_PER_TASK"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with use_threads(asked):
        assert threads._THREADS.get() == given


def test_blas_is_limited_until_the_last_of_two_actions_ends():
    libraries = ThreadpoolController().select(user_api="blas")

    def blas_threads(_=None):
        return {library["num_threads"] for library in libraries.info()}

    first, second = use_threads(1), use_threads(2)
    before = libraries.info()
    # A thread that has ended leaves the limit free for others to change.
    with ThreadPoolExecutor(1) as setter:
        setter.submit(libraries.limit, limits=3).result()
    with ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b:
        a.submit(first.__enter__).result()
        b.submit(second.__enter__).result()
        a.submit(first.__exit__, None, None, None).result()
        during = b.submit(map_blocks, blas_threads, [0, 1]).result()
        b.submit(second.__exit__, None, None, None).result()
        after = blas_threads()
    with ThreadPoolExecutor(1) as setter:
        setter.submit(libraries.limit, limits=before).result()
    assert during == [{1}, {1}]
    assert after == {3}


def test_an_interruptible_step_returns_and_raises_as_it_would():
    assert interruptible(sorted)([1, 2], reverse=True) == [2, 1]
    with pytest.raises(ZeroDivisionError):
        interruptible(divmod)(1, 0)


def test_ctrl_c_does_not_wait_for_an_interruptible_step():
    released, finished = threading.Event(), threading.Event()

    def step():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait(30)
        finished.set()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        interruptible(step)()
    signal.signal(signal.SIGINT, previous)
    assert not finished.is_set()
    released.set()
    assert finished.wait(30)
