"""Each test runs on two shards of Debian's ClickHouse, and on a current release."""

import pytest
from local_cluster import Cluster

pytest.register_assert_rewrite("clusters")
from clusters import CurrentCluster, Database  # noqa: E402


@pytest.fixture(scope="session")
def two_shards(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("shards")) as running:
        yield running


@pytest.fixture(scope="session")
def current(tmp_path_factory):
    with CurrentCluster(tmp_path_factory.mktemp("current")) as running:
        yield running


@pytest.fixture(scope="session", params=["two_shards", "current"])
def cluster(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def database(cluster, tmp_path):
    return Database(cluster, tmp_path)
