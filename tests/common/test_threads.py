import signal
import threading

import pytest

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


def test_only_long_labelled_work_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(threads, "_QUIET_SECONDS", 3600)
    map_blocks(abs, range(3), "Short")
    assert not capsys.readouterr().err
    monkeypatch.setattr(threads, "_QUIET_SECONDS", 0)
    map_blocks(abs, range(3), "Long")
    assert "Long: 100%" in capsys.readouterr().err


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
