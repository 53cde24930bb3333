import os
import threading

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import minirc
from minirc.autograd.support.modes import fusing
from minirc.reader import word_reader
from minirc.reader.parallel import map_on_cores
from tests.support.readers import QUESTIONS, tiny_reader


def blas_threads():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


@pytest.fixture
def two_threads():
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("this BLAS does not say how many threads it has")
        yield
        assert blas_threads() == {2}


def test_two_items_run_at_once_in_the_callers_modes_and_come_back_in_order(two_threads):
    both = threading.Barrier(2, timeout=30)

    def work(item):
        both.wait()
        return item, fusing.get() is None, blas_threads()

    with minirc.fast():
        assert list(map_on_cores(work, range(4))) == [(item, False, {1}) for item in range(4)]


@pytest.mark.parametrize(("limit", "threads"), [("", 3), ("2", 2)])
def test_a_blas_that_cannot_be_seen_still_leaves_all_cores_to_work(monkeypatch, limit, threads):
    monkeypatch.setattr(ThreadpoolController, "info", lambda _: [])
    monkeypatch.setattr(os, "cpu_count", lambda: 3)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(3), raising=False)
    monkeypatch.setattr(os, "environ", {"VECLIB_MAXIMUM_THREADS": limit})
    together = threading.Barrier(threads, timeout=30)

    def work(_):
        together.wait()
        return threading.get_ident()

    assert len(set(map_on_cores(work, range(6)))) == threads


def test_an_error_reaches_the_caller(two_threads):
    with pytest.raises(ZeroDivisionError):
        list(map_on_cores(lambda x: 1 / x, [1, 0, 2]))


def test_many_small_batches_give_the_logits_of_one(monkeypatch, two_threads):
    reader, pairs = tiny_reader(), [(q.context, q.question) for q in QUESTIONS] * 5
    whole = dict(reader.read(pairs))
    monkeypatch.setattr(word_reader, "BATCH_TOKENS", 1)
    split = dict(reader.read(pairs))
    for index in range(len(pairs)):
        np.testing.assert_allclose(split[index].logits, whole[index].logits, atol=1e-5)
