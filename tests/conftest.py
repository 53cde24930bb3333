import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=500, derandomize=False
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder with real SQuAD, GloVe and published predictions."""
    if not os.environ.get("MINIRC_TEST_DATA"):
        pytest.skip("set MINIRC_TEST_DATA to a folder of real data")
    return Path(os.environ["MINIRC_TEST_DATA"]).resolve()
