import pytest

from tests.support.servers import Standalone


@pytest.fixture(scope="session")
def cluster(private_cache, tmp_path_factory):
    with Standalone(tmp_path_factory.mktemp("cluster"), cores=2) as standalone:
        yield standalone
