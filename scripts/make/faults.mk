# Injected faults (tests/faults). `make test` tries a few points of each kind; the two targets here are the long runs.

KILLS ?= 240
FAULT_POINTS ?= all
INJECTOR := $(call objects,tests/faults/injector.c)
WRAPPED := -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=mmap64,--wrap=pread64

.PHONY: test-kills test-faults
test-kills: test-deps
	@$(MAKE) $(QUIETLY) -j$(JOBS) all $(BUILD)/tests/faults/doomed
	@PROFDB_BUILD=$(abspath $(BUILD)) PROFDB_KILLS=$(KILLS) $(PYTHON) -m pytest -s tests/cli/store/test_kills.py

test-faults: test-deps
	@$(MAKE) $(QUIETLY) -j$(JOBS) $(BUILD)/tests/unit/faults_test
	@seq $(JOBS) | xargs -P $(JOBS) -I {} env PROFDB_FAULT_POINTS=$(FAULT_POINTS) PROFDB_FAULT_SHARE={}/$(JOBS) \
	    $(BUILD)/tests/unit/faults_test

test-programs: $(BUILD)/tests/faults/doomed

$(BUILD)/tests/unit/faults_test: $(call objects,tests/unit/faults_test.c tests/faults/scenarios.c) $(INJECTOR) $(BUILD)/libprofdb.a
	$(LINK) $(WRAPPED) -o $@ $^ $(LIBS) -lcmocka

.SECONDEXPANSION:
$(BUILD)/tests/faults/doomed: $$(call objects,tests/faults/doomed.c $$(call sources,$$(CLI_FOLDERS))) $(INJECTOR) $(BUILD)/libprofdb.a
	$(LINK) $(WRAPPED),--wrap=pdb_monotonic_ns -o $@ $^ $(CLI_LIBS) $(LIBS)
