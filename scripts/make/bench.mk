# `make bench` measures profdb beside its peers; SECTIONS='queries growth' runs only those. DuckDB comes from PATH,
# else from conda-forge through micromamba. Release 1.0 is built from its commit, unless RELEASE names its program.

BENCH_FOLDER ?= $(BUILD)/bench
DUCKDB ?= $(or $(shell command -v duckdb),$(BENCH_FOLDER)/duckdb/bin/duckdb)
RELEASE_COMMIT := f9f43df
RELEASE ?= $(BENCH_FOLDER)/release/build/profdb

.PHONY: bench
bench: $(DUCKDB) $(RELEASE) browser-deps
	@scripts/install-packages $(BUILD_PACKAGES) python3 sqlite3 time clickhouse-server $(if $(shell command -v go),,golang-go)
	@$(MAKE) $(QUIETLY) -j$(JOBS) all
	@python3 scripts/bench/run.py --duckdb $(DUCKDB) --release $(RELEASE) $(BUILD)/profdb $(BENCH_FOLDER) $(SECTIONS)

$(BENCH_FOLDER)/duckdb/bin/duckdb:
	@command -v micromamba >/dev/null || { echo "Put duckdb on PATH, or micromamba, which can install it." >&2; exit 1; }
	micromamba create -q -y -p $(abspath $(BENCH_FOLDER))/duckdb -c conda-forge duckdb-cli

$(BENCH_FOLDER)/release/build/profdb:
	@scripts/install-packages $(BUILD_PACKAGES) git
	mkdir -p $(BENCH_FOLDER)/release
	git archive -o $(BENCH_FOLDER)/release.tar $(RELEASE_COMMIT)
	tar -xf $(BENCH_FOLDER)/release.tar -C $(BENCH_FOLDER)/release
	@$(MAKE) $(QUIETLY) -j$(JOBS) -C $(BENCH_FOLDER)/release BUILD=build build/profdb
