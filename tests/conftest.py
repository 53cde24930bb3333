import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import minirc
from minirc.autograd.support import device as devices
from minirc.fused import comparison
from minirc.fused.gpu.checking import kernel_twins
from tests.support import host_kernels, strict_cupy

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=500, derandomize=False
)
settings.load_profile("quick")


def pytest_sessionstart(session):
    """A warning fails a test. Set any earlier, this would let another plugin's stop the suite."""
    session.config.getini("filterwarnings").insert(0, "error")


@pytest.fixture(scope="session")
def real_data():
    """The folder with real SQuAD, GloVe and published predictions."""
    if not os.environ.get("MINIRC_TEST_DATA"):
        pytest.skip("set MINIRC_TEST_DATA to a folder of real data")
    return Path(os.environ["MINIRC_TEST_DATA"]).resolve()


@pytest.fixture(autouse=True)
def _afresh():
    minirc.seed(0)
    comparison.announced.clear()


@pytest.fixture
def stand_in(monkeypatch):
    """Make "cuda" mean the strict stand-in for CuPy."""
    monkeypatch.setitem(sys.modules, "cupy", strict_cupy)
    for twin in [] if host_kernels.AVAILABLE else kernel_twins:
        monkeypatch.setattr(twin, "suits", lambda *arrays, **options: False)
    devices._cupy.cache_clear()
    yield strict_cupy
    devices._cupy.cache_clear()


@pytest.fixture
def device_named(request):
    """Makes "cpu", "stand-in" or "gpu" ready, and gives minirc's name for it."""

    def ready(name):
        if name == "stand-in":
            request.getfixturevalue("stand_in")
        elif name == "gpu":
            try:
                devices._cupy()
            except minirc.InputError:
                pytest.skip("CuPy finds no device")
        return "cpu" if name == "cpu" else "cuda"

    return ready


@pytest.fixture(params=["cpu", "stand-in", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request, device_named):
    """Run a test on the CPU, on the stand-in, and on a real GPU where there is one."""
    return device_named(request.param)
