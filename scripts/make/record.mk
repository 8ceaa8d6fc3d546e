# `profdb record` and `profdb compare`, which run profilers. The tests use the real ones.

CLI_FOLDERS += src/record
TEST_PACKAGES += linux-perf valgrind git
