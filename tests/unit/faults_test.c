/* Fails each allocation and each file operation in turn, once and for good, in each of tests/faults/scenarios.c.
 * PROFDB_FAULT_POINTS is how many points of each kind to try, or `all`; an argument picks scenarios by a glob.
 * With PROFDB_FAULT_SHARE=2/3, it is the second of three processes that share the points. */
#include "../faults/injector.h"
#include "../faults/scenarios.h"
#include <setjmp.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include <cmocka.h>

static const char *const fault_names[] = {"no fault", "own memory", "SQLite's memory", "full disk", "read",
                                          "write",    "sync",       "truncate",        "open"};

typedef struct text {
    char *data;
    size_t size;
} text;

typedef struct trial {
    const scenario *scene;
    text before, after, answer, pages_before, pages_after; /* of an undisturbed run */
    fault kind;
    long point;
    bool lasting;
    int faults_found;
} trial;

static char folder[PATH_MAX / 2], path[PATH_MAX];
static long most_points = 4, share = 1, shares = 1, tried[FAULT_OPEN + 1], runs, refused;

/* The C library's own allocations are not wrapped, and so never fail. */
static bool append(void *stream, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, stream) == size;
}

static int capture(int (*run)(call *), call *work, text *printed) {
    FILE *stream = open_memstream(&printed->data, &printed->size);
    work->answer = (profdb_output){append, stream};
    int status = run(work);
    fclose(stream);
    return status;
}

static bool same(text a, text b) {
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static int open_at(const char *where, profdb_access access, call *work) {
    work->db = NULL;
    return profdb_open(where, &PROFDB_OPTIONS(profdb_open_options, .access = access, .wait_ms = 1000), &work->db,
                       &work->error);
}

static void remove_warehouse(const char *where) {
    for (const char *const *suffix = (const char *[]){"", "-wal", "-shm", "-journal", NULL}; *suffix; suffix++) {
        char name[PATH_MAX + 16];
        snprintf(name, sizeof name, "%s%s", where, *suffix);
        unlink(name);
    }
}

static void unpack_warehouse(const char *packed) {
    gzFile from = gzopen(packed, "rb");
    FILE *to = fopen(path, "wb");
    assert_true(from && to);
    char bytes[1 << 14];
    for (int size; (size = gzread(from, bytes, sizeof bytes)) > 0;)
        assert_true(append(to, bytes, (size_t)size));
    assert_true(gzclose(from) == Z_OK && fclose(to) == 0);
}

static void start_over(const trial *test) {
    const scenario *scene = test->scene;
    remove_warehouse(output_path);
    if (scene->access == PROFDB_READ && access(path, F_OK) == 0)
        return;
    remove_warehouse(path);
    if (scene->start)
        unpack_warehouse(scene->start);
    if (scene->start || scene->access == PROFDB_CREATE)
        return;
    FILE *file = fopen(path, "wb");
    assert_true(file && append(file, test->pages_before.data, test->pages_before.size) && fclose(file) == 0);
}

static void expect(trial *test, bool holds, const char *otherwise, const char *detail) {
    if (!holds && test->faults_found++ < 6)
        print_error("%s, %s at %ld%s: %s: %.160s\n", test->scene->name, fault_names[test->kind], test->point,
                    test->lasting ? " and after" : "", otherwise, detail);
}

static bool has_line(text lines, const char *line, size_t size) {
    return memmem(lines.data, lines.size, line, size);
}

/* Each profile is as it was before or as it will be after, and none that is in both is missing. */
static void expect_whole_profiles(trial *test, text now) {
    for (const char *line = now.data; *line && *line != '\n'; line = strchr(line, '\n') + 1) {
        size_t size = strcspn(line, "\n") + 1;
        expect(test, has_line(test->before, line, size) || has_line(test->after, line, size), "a torn profile", line);
    }
    for (const char *line = test->before.data; *line != '\n'; line = strchr(line, '\n') + 1) {
        size_t size = strcspn(line, "\n") + 1;
        expect(test, has_line(now, line, size) || !has_line(test->after, line, size), "a lost profile", line);
    }
}

static text describe(trial *test, call *work) {
    text checked, now;
    expect(test, !capture(check_warehouse, work, &checked), "check failed", work->error.message);
    free(checked.data);
    expect(test, !capture(describe_warehouse, work, &now), "it cannot be read", work->error.message);
    return now;
}

/* All of the warehouse's pages, with those in its log. */
static text pages_of(call *work) {
    sqlite3_int64 size = 0;
    char *data = (char *)sqlite3_serialize(profdb_connection(work->db), "main", &size, 0);
    assert_non_null(data);
    return (text){data, (size_t)size};
}

/* A state that is one of the undisturbed run's, byte for byte, has been checked already. */
static bool has_pages(call *work, text known) {
    text now = pages_of(work);
    bool equal = same(now, known);
    sqlite3_free(now.data);
    return equal;
}

/* Runs the scenario under the trial's fault, and leaves the warehouse open. Returns the number of points. */
static long run_disturbed(trial *test, call *work, int *status, text *answer) {
    const scenario *scene = test->scene;
    start_over(test);
    *work = (call){.words = scene->words};
    *answer = (text){0};
    if (!scene->with_opening)
        assert_int_equal(open_at(path, scene->access, work), PROFDB_OK);
    injector_arm(test->kind, test->point, test->lasting);
    *status = scene->with_opening ? open_at(path, scene->access, work) : PROFDB_OK;
    if (!*status)
        *status = capture(scene->run, work, answer);
    if (scene->with_opening)
        profdb_close(work->db);
    long points = injector_disarm();
    bool for_memory = test->kind == FAULT_OWN_MEMORY || test->kind == FAULT_SQLITE_MEMORY;
    expect(test, !*status || (test->point && *status == (for_memory ? PROFDB_NO_MEMORY : PROFDB_IO)),
           "the wrong status", work->error.message);
    expect(test, !*status || (work->error.status == *status && strstr(work->error.message, for_memory ? "memory" : "")),
           "an unclear error", work->error.message);
    if (scene->with_opening && open_at(path, scene->access, work) < 0)
        fail_msg("%s at %ld: %s", fault_names[test->kind], test->point, work->error.message);
    return points;
}

/* Returns whether any point came after the one that failed. */
static bool try_point(trial *test) {
    call work;
    int status;
    text answer;
    bool writes = test->scene->access != PROFDB_READ;
    long points = run_disturbed(test, &work, &status, &answer);
    tried[test->kind] += !test->lasting;
    runs++;
    refused += status < 0;
    if (status < 0 && writes && !has_pages(&work, test->pages_before)) {
        text now = describe(test, &work);
        expect_whole_profiles(test, now);
        free(now.data);
    }
    if (status < 0) {
        free(answer.data);
        expect(test, !capture(test->scene->run, &work, &answer), "the second run failed", work.error.message);
    }
    expect(test, same(answer, test->answer), "another answer", answer.data);
    free(answer.data);
    if (writes && !has_pages(&work, test->pages_after)) {
        text now = describe(test, &work);
        expect(test, same(now, test->after), "the job was not finished", now.data);
        free(now.data);
    }
    profdb_close(work.db);
    return points > test->point;
}

static long count_points(trial *test) {
    call work;
    int status;
    text answer;
    test->point = 0;
    long points = run_disturbed(test, &work, &status, &answer);
    free(answer.data);
    profdb_close(work.db);
    return points;
}

static void make_warehouse(const char *where, bool other, int (*prepare)(call *)) {
    call work;
    if (open_at(where, PROFDB_CREATE, &work) < 0 || fill_warehouse(&work, other) < 0 || (prepare && prepare(&work) < 0))
        fail_msg("%s", work.error.message);
    profdb_close(work.db);
}

static void run_undisturbed(trial *test) {
    call work = {.words = test->scene->words};
    remove_warehouse(path);
    if (test->scene->start)
        unpack_warehouse(test->scene->start);
    else if (test->scene->access != PROFDB_CREATE)
        make_warehouse(path, false, test->scene->prepare);
    remove_warehouse(output_path);
    assert_int_equal(open_at(path, test->scene->access, &work), PROFDB_OK);
    test->before = describe(test, &work);
    test->pages_before = pages_of(&work);
    if (capture(test->scene->run, &work, &test->answer) < 0)
        fail_msg("%s", work.error.message);
    test->after = describe(test, &work);
    test->pages_after = pages_of(&work);
    profdb_close(work.db);
}

static void survives_each_fault(void **state) {
    trial test = {*state};
    run_undisturbed(&test);
    for (test.kind = FAULT_OWN_MEMORY; test.kind <= FAULT_OPEN; test.kind++) {
        long points = count_points(&test), stride = (points + most_points - 1) / most_points;
        assert_true(points || test.kind > FAULT_SQLITE_MEMORY);
        for (test.point = points - (share - 1) * stride; test.point > 0; test.point -= shares * stride) {
            test.lasting = false;
            /* If nothing is tried after the fault, it makes no difference whether it lasts. */
            if ((test.lasting = try_point(&test)))
                try_point(&test);
        }
    }
    free(test.before.data);
    free(test.after.data);
    free(test.answer.data);
    sqlite3_free(test.pages_before.data);
    sqlite3_free(test.pages_after.data);
    assert_int_equal(test.faults_found, 0);
}

static int set_up(void **state) {
    (void)state;
    snprintf(folder, sizeof folder, "%s/profdb-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir);
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/profiles.db", folder);
    snprintf(other_path, sizeof other_path, "%s/other.db", folder);
    snprintf(output_path, sizeof output_path, "%s/output", folder);
    make_warehouse(other_path, true, NULL);
    return 0;
}

/* The folder is empty unless a failure has left a stray file. */
static int tear_down(void **state) {
    (void)state;
    for (fault kind = FAULT_OWN_MEMORY; kind <= FAULT_OPEN; kind++)
        print_message("%s: %ld, ", fault_names[kind], tried[kind]);
    print_message("in %ld runs, of which %ld ended in an error\n", runs, refused);
    remove_warehouse(path);
    remove_warehouse(other_path);
    remove_warehouse(output_path);
    return rmdir(folder);
}

int main(int count, char **arguments) {
    const char *points = getenv("PROFDB_FAULT_POINTS");
    if (points)
        most_points = atol(points) > 0 ? atol(points) : INT32_MAX;
    char *part = getenv("PROFDB_FAULT_SHARE");
    if (part && ((share = strtol(part, &part, 10)) < 1 || *part != '/' || (shares = atol(part + 1)) < share))
        return 2;
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    injector_install();
    struct CMUnitTest tests[64];
    size_t test_count = 0;
    for (const scenario *scene = scenarios; scene->name; scene++)
        tests[test_count++] = (struct CMUnitTest){scene->name, survives_each_fault, .initial_state = (void *)scene};
    return _cmocka_run_group_tests("faults", tests, test_count, set_up, tear_down);
}
