# Unit tests (tests/unit/*_test.c, cmocka) and tests of the built program (tests/cli, pytest).

TEST_PACKAGES += git libcmocka-dev python3 python3-pytest python3-pytest-xdist sqlite3 zstd lz4
# Debian's pytest belongs to the system's Python, which need not be the first on PATH.
PYTHON ?= $(shell for python in /usr/bin/python3 python3; do $$python -c 'import pytest' 2>/dev/null && break; done; echo $$python)
PYTEST = $(PYTHON) -m pytest -n $(JOBS)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
UNIT_SUPPORT := $(call objects,$(filter-out %_test.c,$(wildcard tests/unit/*.c)))
SANITIZE := -O1 -g -fno-omit-frame-pointer -fno-sanitize-recover=all
QUIETLY := --no-print-directory -s

.PHONY: deps test test-deps ci-deps test-programs run-tests test-asan test-tsan
deps:
	@scripts/install-packages $(BUILD_PACKAGES)

test-deps:
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)

# All that .ci/run needs, in one call of apt. The corpus has its own packages, since few machines have it.
ci-deps:
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES) $(NODE_PACKAGES) $(BROWSER_PACKAGES)

# The steps run in a second make, which sees the packages that the first installed.
test: test-deps
	@$(MAKE) $(QUIETLY) -j$(JOBS) test-programs
	@$(MAKE) $(QUIETLY) run-tests

test-programs: all $(UNIT_TESTS)

# The unit tests use one core, so they run beside pytest, and their output is shown after its own.
run-tests:
	@(for test in $(UNIT_TESTS); do $$test || exit 1; done) >$(BUILD)/unit-tests.log 2>&1 & units=$$!; \
	    PROFDB_BUILD=$(abspath $(BUILD)) PROFDB_SANITIZER=$(SANITIZER) $(PYTEST) tests/cli $(PYTEST_FLAGS); status=$$?; \
	    wait $$units || { status=1; echo "A unit test failed." >>$(BUILD)/unit-tests.log; }; \
	    cat $(BUILD)/unit-tests.log; exit $$status

test-asan:
	@$(MAKE) $(QUIETLY) test BUILD=$(BUILD)/asan SANITIZER=address CFLAGS='$(SANITIZE) -fsanitize=address,undefined'

test-tsan:
	@$(MAKE) $(QUIETLY) test BUILD=$(BUILD)/tsan SANITIZER=thread CFLAGS='$(SANITIZE) -fsanitize=thread' PYTEST_FLAGS='-m threads'

$(BUILD)/tests/unit/%_test: $(BUILD)/tests/unit/%_test.o $(UNIT_SUPPORT) $(BUILD)/libprofdb.a
	$(LINK) -o $@ $^ $(LIBS) -lcmocka
