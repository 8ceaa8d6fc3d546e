# Warehouses in ClickHouse. The build needs only libcurl's headers, since the library is loaded on first use.
# `make test-cluster` tries them on Debian's ClickHouse and on a current one; `make cluster` runs two shards to try.

BUILD_PACKAGES += libcurl4-openssl-dev
CLUSTER_PACKAGES := clickhouse-server zookeeper openssl

.PHONY: test-cluster cluster
test-cluster: tests/cluster/node_modules/chdb
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(CLUSTER_PACKAGES)
	@$(MAKE) $(QUIETLY) -j$(JOBS) all
	@PROFDB_BUILD=$(abspath $(BUILD)) PROFDB_SANITIZER=$(SANITIZER) $(PYTEST) tests/cluster $(PYTEST_FLAGS)

cluster:
	@scripts/install-packages python3 clickhouse-server
	@python3 scripts/local_cluster.py $(BUILD)/cluster

# chdb pins its engine, which is a package for each platform. A lock file would hold only one of them.
tests/cluster/node_modules/chdb: tests/cluster/package.json
	@scripts/install-packages $(NODE_PACKAGES)
	cd tests/cluster && npm install --no-package-lock --no-audit --no-fund --ignore-scripts
	touch $@
