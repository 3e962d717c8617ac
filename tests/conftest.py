from functools import cache

import pytest
from hypothesis import HealthCheck, Phase, settings

from pyfw_wdro.bridge import runtime
from pyfw_wdro.errors import BridgeError

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],  # most examples are seeds, which do not shrink
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--require-julia", action="store_true", help="fail, not skip, where Julia does not load")


@cache
def julia_failure():
    try:
        runtime.start()
    except BridgeError as error:
        return str(error)
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("julia") and julia_failure():
        (pytest.fail if item.config.getoption("--require-julia") else pytest.skip)(julia_failure())


@pytest.fixture(params=["embedded", pytest.param("julia", marks=pytest.mark.julia)])
def engine(request):
    return request.param
