import pytest

from tests.support.sites import Site


@pytest.fixture
def site():
    """Listed in the allowed hosts."""
    with Site() as site:
        yield site


@pytest.fixture
def unlisted():
    with Site("intranet.test") as site:
        yield site
