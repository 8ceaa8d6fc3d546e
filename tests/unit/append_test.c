/* The append API: exact totals from many threads, whole samples in every snapshot, and nothing lost on failure. */
#include "profdb.h"
#include "scratch.h"
#include <pthread.h>
#include <setjmp.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
enum { WRITERS = 8, READERS = 2, SAMPLES = 4000 };

typedef struct fixture {
    char path[SCRATCH_PATH_SIZE];
    profdb_appender *appender;
    atomic_int next_writer, faults;
    atomic_bool done;
} fixture;

static int set_up(void **state) {
    fixture *own = *state = calloc(1, sizeof *own);
    return scratch_make(own->path);
}

static int tear_down(void **state) {
    fixture *own = *state;
    int status = scratch_remove(own->path);
    free(own);
    return status;
}

/* -1 if there is none. */
static int64_t total_of(profdb *db, const char *metric, const char *condition) {
    profdb_selection selection = PROFDB_OPTIONS(profdb_selection, .metric = metric, .where = LIST(condition));
    profdb_result *top;
    if (profdb_top(db, &selection, NULL, &top, NULL) < 0)
        return -1;
    int64_t total = strtoll(profdb_result_field(top, "total").digits, NULL, 10);
    profdb_result_free(top);
    return total;
}

static int64_t stored(const fixture *own, const char *metric, const char *condition) {
    profdb *db;
    if (profdb_open(own->path, NULL, &db, NULL) < 0)
        return -1;
    int64_t total = total_of(db, metric, condition);
    profdb_close(db);
    return total;
}

static int append(const fixture *own, const char *leaf, const char *label, int64_t first, int64_t second) {
    const profdb_frame frames[] = {{"main", "main.c", 3}, {leaf}};
    return profdb_append(own->appender,
                         &PROFDB_OPTIONS(profdb_sample, .frames = frames, .depth = 2,
                                         .values = (int64_t[]){first, second}, .labels = LIST(label)),
                         NULL);
}

static void open_appender(fixture *own, profdb_appender_options options) {
    options.metrics = options.metrics ? options.metrics : LIST("job:calls:count", "job:busy:us");
    assert_int_equal(profdb_appender_open(own->path, &options, &own->appender, NULL), PROFDB_OK);
}

static void *write_samples(void *context) {
    fixture *own = context;
    char label[32], leaf[32];
    snprintf(label, sizeof label, "writer=%d", own->next_writer++);
    for (int at = 1; at <= SAMPLES; at++) {
        snprintf(leaf, sizeof leaf, "f%d", at % 37);
        own->faults += append(own, leaf, label, 1, 3) != PROFDB_OK;
        if (at % 1000 == 0)
            own->faults += profdb_appender_commit(own->appender, NULL) < 0 || stored(own, "calls", label) != at;
    }
    return NULL;
}

static void *take_snapshots(void *context) {
    fixture *own = context;
    profdb *db = NULL;
    own->faults += profdb_open(own->path, NULL, &db, NULL) < 0;
    for (int64_t before = 0; db && !own->done; usleep(1000)) {
        own->faults += profdb_snapshot_begin(db, NULL) < 0;
        int64_t calls = total_of(db, "calls", NULL);
        own->faults += calls < before || total_of(db, "busy", NULL) != 3000 * calls;
        profdb_snapshot_end(db);
        before = calls;
    }
    profdb_close(db);
    return NULL;
}

static void many_threads_append_while_others_take_snapshots(void **state) {
    fixture *own = *state;
    open_appender(own, PROFDB_OPTIONS(profdb_appender_options, .interval_ns = 5000000, .labels = LIST("zone=b")));
    assert_int_equal(append(own, "first", NULL, 1, 3), PROFDB_OK);
    for (int tries = 0; tries < 30000 && stored(own, "calls", NULL) != 1; tries++)
        usleep(1000);
    assert_int_equal(stored(own, "calls", NULL), 1);

    pthread_t threads[WRITERS + READERS];
    for (int at = 0; at < WRITERS + READERS; at++)
        assert_int_equal(pthread_create(&threads[at], NULL, at < WRITERS ? write_samples : take_snapshots, own), 0);
    for (int at = 0; at < WRITERS + READERS; at++) {
        own->done = at >= WRITERS;
        pthread_join(threads[at], NULL);
    }
    assert_int_equal(append(own, "last", NULL, 1, 3), PROFDB_OK);
    assert_int_equal(profdb_appender_close(own->appender, NULL), PROFDB_OK);
    assert_int_equal(own->faults, 0);
    assert_int_equal(stored(own, "calls", "zone=b"), WRITERS * SAMPLES + 2);
    assert_int_equal(stored(own, "busy", "writer=5"), SAMPLES * 3000);
}

static void a_failed_commit_keeps_its_samples(void **state) {
    fixture *own = *state;
    open_appender(own, PROFDB_OPTIONS(profdb_appender_options, .manual = true, .wait_ms = 1));
    sqlite3 *other;
    assert_int_equal(sqlite3_open(own->path, &other), SQLITE_OK);
    assert_int_equal(sqlite3_exec(other, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    for (int times = 0; times < 3; times++) {
        assert_int_equal(append(own, "f", NULL, 5, 0), PROFDB_OK);
        assert_int_equal(profdb_appender_commit(own->appender, NULL), PROFDB_BUSY);
    }
    sqlite3_close(other);
    assert_int_equal(profdb_appender_close(own->appender, NULL), PROFDB_OK);
    assert_int_equal(stored(own, "calls", NULL), 15);
}

static void a_bad_sample_adds_nothing_and_sums_never_wrap(void **state) {
    fixture *own = *state;
    open_appender(own, PROFDB_OPTIONS(profdb_appender_options, .interval_ns = INT64_C(3600000000000)));
    assert_int_equal(append(own, NULL, NULL, 1, 1), PROFDB_USAGE);
    assert_int_equal(append(own, "f", "no value", 1, 1), PROFDB_USAGE);
    assert_int_equal(append(own, "f", NULL, 1, INT64_MAX), PROFDB_LIMIT);
    assert_int_equal(profdb_append(own->appender, NULL, NULL), PROFDB_USAGE);
    assert_int_equal(append(own, "f", "part=1", INT64_MAX, 2), PROFDB_OK);
    assert_int_equal(append(own, "f", "part=2", INT64_MAX, 2), PROFDB_OK);
    assert_int_equal(profdb_appender_close(own->appender, NULL), PROFDB_OK);
    assert_int_equal(stored(own, "calls", "part=2"), INT64_MAX);
    assert_int_equal(stored(own, "busy", NULL), 4000);
}

static void gauges_are_whole_snapshots(void **state) {
    fixture *own = *state;
    profdb_appender_options options =
        PROFDB_OPTIONS(profdb_appender_options, .metrics = LIST("heap:inuse_space:bytes", "heap:inuse_objects:count"));
    assert_int_equal(profdb_appender_open(own->path, &options, &own->appender, NULL), PROFDB_USAGE);
    assert_int_equal(profdb_appender_open(own->path, NULL, &own->appender, NULL), PROFDB_USAGE);
    assert_int_not_equal(access(own->path, F_OK), 0);
    options.manual = true;
    open_appender(own, options);
    for (int64_t bytes = 100; bytes <= 300; bytes += 200) {
        assert_int_equal(append(own, "f", NULL, bytes, 1), PROFDB_OK);
        assert_int_equal(profdb_appender_commit(own->appender, NULL), PROFDB_OK);
    }
    assert_int_equal(profdb_appender_close(own->appender, NULL), PROFDB_OK);
    assert_int_equal(stored(own, "inuse_space", NULL), 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(many_threads_append_while_others_take_snapshots, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_failed_commit_keeps_its_samples, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_bad_sample_adds_nothing_and_sums_never_wrap, set_up, tear_down),
        cmocka_unit_test_setup_teardown(gauges_are_whole_snapshots, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
