import pytest
from hypothesis import settings

from tests.support.shared import shared

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def miniature():
    return shared("reference/miniature")


@pytest.fixture(scope="session")
def starter():
    from matsmith import Engine

    return Engine("starter", device="cpu")
