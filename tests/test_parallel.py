import subprocess
import sys
import threading

import joblib
import pytest
from threadpoolctl import ThreadpoolController

from bayescycle import parallel


@pytest.fixture(autouse=True)
def eight_cores_and_no_blas(monkeypatch):
    monkeypatch.setattr(parallel, "_blas", lambda: ThreadpoolController().select(user_api=[]))
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


def test_a_blas_that_loads_after_the_first_limit_is_held_too():
    code = """
import numpy, threadpoolctl
from bayescycle.parallel import one_blas_thread
with one_blas_thread():
    pass
import scipy.linalg
with threadpoolctl.threadpool_limits(2), one_blas_thread():
    assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} <= {1}
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_without_a_visible_blas_all_cores_work_at_once():
    together = threading.Barrier(8, timeout=10)
    assert sorted(parallel.map_chunks(lambda _: together.wait(), 8, 1)) == list(range(8))


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"])
@pytest.mark.parametrize(
    ("setting", "threads"), [("3", 3), ("2,1", 2), ("64", 8), ("0", 8), ("", 8), ("many", 8)]
)
def test_without_a_visible_blas_the_users_limit_holds(monkeypatch, name, setting, threads):
    monkeypatch.setenv(name, setting)
    assert parallel.allowed_threads() == threads
