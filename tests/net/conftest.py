import pytest

from tests.support.sites import Site


@pytest.fixture
def unlisted():
    with Site("intranet.test") as site:
        yield site
