# The profilers, linkers and server that the tests of perf.data and of symbols run.
TEST_PACKAGES += linux-perf binutils g++ libgoogle-perftools4 libjemalloc2 debuginfod
