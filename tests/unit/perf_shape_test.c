/* A header read by its shape must equal the same header parsed in full. */
#include "read/perf/shape.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

static const char *const headers[] = {
    "cc1  6255 12404.476814:    1003009 cpu-clock: ",
    "a 1 1.5: 7 some-long-event:",
    "         swapper     0 [003] 1767621600.123456789: 1234567890123456 cycles:ppp:  ffffffff8133f516 idle+0xa6 (k)",
    "tmux: server 12/34 99.000001:          1 sched:sched_switch: prev_comm=a prev_pid=12",
    "java 7 [000] 12345678.12345678: cpu_core/cycles/P: ",
    "9999999999.999999999: 99999999999999999999 page-faults: ",
};

static void assert_same_slice(pdb_slice a, pdb_slice b) {
    assert_int_equal(a.size, b.size);
    assert_true(!a.size || a.data == b.data);
}

static void shapes_change_no_header(void **state) {
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    pdb_perf_shape shape = {0};
    for (size_t round = 0; round < 120000; round++) {
        const char *model = headers[round / 50 % PDB_COUNT(headers)];
        size_t cut = nrand48(seed) % 4 ? 0 : (size_t)nrand48(seed) % strlen(model), from = nrand48(seed) % 2 ? cut : 0;
        size_t size = strlen(model) - cut;
        char *line = malloc(size); /* with no room around it, so that a sanitizer sees any stray read */
        for (size_t at = 0; at < size; at++)
            line[at] = (char)(pdb_is_digit(model[from + at]) ? '0' + nrand48(seed) % 10 : model[from + at]);
        if (nrand48(seed) % 4 == 0)
            line[(size_t)nrand48(seed) % size] = " \t:./0a#"[nrand48(seed) % 8];
        pdb_perf_header read, parsed = pdb_perf_parse_header((pdb_slice){line, size});
        pdb_perf_read_header(&shape, (pdb_slice){line, size}, &read);
        assert_int_equal(read.anchor, parsed.anchor);
        assert_int_equal(read.time_ns, parsed.time_ns);
        assert_int_equal(read.period, parsed.period);
        assert_same_slice(read.task, parsed.task);
        assert_same_slice(read.event, parsed.event);
        assert_same_slice(read.frame, parsed.frame);
        assert_same_slice(read.record, parsed.record);
        free(line);
    }
    assert_int_not_equal(shape.size, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(shapes_change_no_header)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
