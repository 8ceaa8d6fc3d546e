# `make corpus CORPUS=FOLDER` holds the readers to other tools' results on a folder of real profiles, one subfolder a
# format. Each tests/corpus/check_*.py checks some formats.

CORPUS ?= ../shared/corpus
CORPUS_PACKAGES += golang-go

.PHONY: corpus run-corpus
corpus:
	@test -d '$(CORPUS)' || { echo "There is no folder '$(CORPUS)': name one with CORPUS=FOLDER." >&2; exit 1; }
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(CORPUS_PACKAGES)
	@$(MAKE) $(QUIETLY) -j$(JOBS) all
	@$(MAKE) $(QUIETLY) run-corpus

run-corpus:
	@PROFDB_BUILD=$(abspath $(BUILD)) PROFDB_CORPUS='$(abspath $(CORPUS))' $(PYTEST) --dist loadgroup tests/corpus $(PYTEST_FLAGS)
