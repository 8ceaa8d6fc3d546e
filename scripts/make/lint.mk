# `make lint` checks everything; `make lint-c FILES=...` only those C files. `make format` rewrites C files.

LINT_PACKAGES += clang-format clang-tidy shellcheck flake8 mypy
# These take seconds, so they run before clang-tidy, which takes minutes.
LINTERS += lint-layers lint-format lint-shell lint-python
FILES ?= $(shell find include src tests -name node_modules -prune -o -name '*.[ch]' -print)
scripts_for = $(shell grep -rlIE '^.!.*\b($(1))\b' --exclude-dir=node_modules --exclude='*.md' .ci fixtures scripts tests)
PYTHON_SOURCES = $(sort $(filter-out tests/%,$(call scripts_for,python3)) $(shell find scripts fixtures -name '*.py'))
MYPY = MYPYPATH=tests/helpers mypy --strict --follow-imports=silent --cache-dir $(BUILD)/mypy

.PHONY: lint run-lint lint-c lint-layers lint-format lint-tidy lint-shell lint-python format
lint:
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES)
	@$(MAKE) $(QUIETLY) run-lint

run-lint:
	@$(MAKE) $(QUIETLY) -j$(JOBS) --output-sync=target --keep-going $(LINTERS)
	@$(MAKE) $(QUIETLY) lint-tidy

lint-c: lint-format lint-tidy

lint-layers:
	scripts/lint-layers

lint-format:
	clang-format --dry-run --Werror $(FILES)

# The largest files go first, so that no core is left waiting for one of them at the end.
lint-tidy: $(HEADERS_MADE) $(FILES)
	printf '%s\n' $(filter %.c,$(FILES)) | xargs -r ls -S | \
	    xargs -r -P$(JOBS) -I{} clang-tidy --quiet {} -- $(PREPROCESS) $(WARNINGS) -fno-caret-diagnostics

lint-shell:
	shellcheck $(call scripts_for,sh|bash)

# To mypy, scripts without an ending have one name, as do some fixtures, so each of those needs a run of its own.
lint-python:
	flake8 $(PYTHON_SOURCES) tests
	$(MYPY) $(filter scripts/%.py,$(PYTHON_SOURCES))
	printf '%s\n' $(filter-out scripts/%.py,$(PYTHON_SOURCES)) | xargs -n1 env $(MYPY) --no-error-summary

format:
	clang-format -i $(FILES)
