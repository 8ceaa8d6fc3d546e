# `profdb serve`. Only the program links libmicrohttpd. `make test-clients` tries it with real agents and Go's tools.

CLI_FOLDERS += src/serve
BUILD_PACKAGES += libmicrohttpd-dev
CLI_LIBS += $(shell $(PKG_CONFIG) --libs libmicrohttpd 2>/dev/null)

.PHONY: test-clients
test-clients: tests/clients/node_modules/.package-lock.json
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(if $(shell command -v go),,golang-go) curl
	@$(MAKE) $(QUIETLY) -j$(JOBS) all
	@PROFDB_BUILD=$(abspath $(BUILD)) $(PYTEST) -rs tests/clients $(PYTEST_FLAGS)

tests/clients/node_modules/.package-lock.json: tests/clients/package-lock.json
	@scripts/install-packages $(NODE_PACKAGES)
	cd tests/clients && npm ci --no-audit --no-fund --ignore-scripts
