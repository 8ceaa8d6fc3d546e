/* The reports' C interface, where it differs from the command line: zeroed options, and values out of range. */
#include "profdb.h"
#include "profdb/reports.h"
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct scratch {
    char path[32];
    profdb *db;
} scratch;

static int load(void **state) {
    static const char stacks[] = "a (f.py:1) 4\na (f.py:2) 3\na (f.py:3) 2\na (f.py:4) 1\n";
    static scratch made = {"/tmp/profdb-test-XXXXXX"};
    *state = &made;
    close(mkstemp(made.path));
    profdb_ingest_item item = PROFDB_OPTIONS(profdb_ingest_item, .data = stacks, .length = strlen(stacks));
    return profdb_open(made.path, &PROFDB_OPTIONS(profdb_open_options, .access = PROFDB_CREATE), &made.db, NULL) ||
           profdb_ingest_memory(made.db, (const profdb_ingest_item *[]){&item, NULL}, NULL, NULL, NULL);
}

static int unload(void **state) {
    scratch *made = *state;
    profdb_close(made->db);
    return unlink(made->path);
}

static void zeroed_options_mean_a_threshold_of_a_half(void **state) {
    static const int64_t levels[] = {5, 3, 0, 0};
    const profdb_heatmap_options *choices[] = {NULL, &(profdb_heatmap_options){0}};
    for (size_t choice = 0; choice < 2; choice++) {
        profdb_result *result = NULL;
        assert_int_equal(profdb_heatmap(((scratch *)*state)->db, NULL, choices[choice], &result, NULL), PROFDB_OK);
        assert_int_equal(profdb_result_rows(result), 4);
        for (size_t row = 0; row < 4; row++)
            assert_int_equal(profdb_result_value(result, row, profdb_result_column(result, "level")).integer,
                             levels[row]);
        profdb_result_free(result);
    }
}

static void values_out_of_range_are_refused(void **state) {
    profdb *db = ((scratch *)*state)->db;
    profdb_result *result = NULL;
    const profdb_heatmap_options heatmaps[] = {
        PROFDB_OPTIONS(profdb_heatmap_options, .threshold = NAN),
        PROFDB_OPTIONS(profdb_heatmap_options, .threshold = -1),
        PROFDB_OPTIONS(profdb_heatmap_options, .list = (profdb_heat_rows)3),
        PROFDB_OPTIONS(profdb_heatmap_options, .limit = -1),
    };
    for (size_t i = 0; i < sizeof heatmaps / sizeof *heatmaps; i++)
        assert_int_equal(profdb_heatmap(db, NULL, &heatmaps[i], &result, NULL), PROFDB_USAGE);
    assert_int_equal(profdb_timeline(db, &PROFDB_OPTIONS(profdb_selection, .step_ns = -1), NULL, &result, NULL),
                     PROFDB_USAGE);
    assert_int_equal(profdb_rule_add(db, "mine", (profdb_rule_scope)3, "f", NULL), PROFDB_USAGE);
    assert_int_equal(profdb_rule_add(db, NULL, PROFDB_RULE_LEAF, NULL, NULL), PROFDB_USAGE);
    assert_null(result);
}

static bool discard(void *context, const void *bytes, size_t size) {
    (void)context, (void)bytes, (void)size;
    return true;
}

static void an_export_needs_no_options(void **state) {
    profdb_output output = {.write = discard};
    assert_int_equal(profdb_export(((scratch *)*state)->db, NULL, NULL, &output, NULL, NULL), PROFDB_OK);
}

static void a_base_may_be_a_selection(void **state) {
    profdb *db = ((scratch *)*state)->db;
    const int64_t first[] = {1, 0}, absent[] = {2, 0};
    profdb_selection target = PROFDB_OPTIONS(profdb_selection, .profiles = first), base = target;
    profdb_diff_options diff = PROFDB_OPTIONS(profdb_diff_options, .base_selection = &base);
    profdb_result *result = NULL;
    assert_int_equal(profdb_diff(db, &target, &diff, &result, NULL), PROFDB_OK);
    assert_int_equal(profdb_result_field(result, "base_total").integer, 10);
    profdb_result_free(result);

    base.profiles = absent;
    profdb_output output = {.write = discard};
    profdb_export_options export = PROFDB_OPTIONS(profdb_export_options, .base_selection = &base);
    profdb_flame_options flame = PROFDB_OPTIONS(profdb_flame_options, .base_selection = &base);
    assert_int_equal(profdb_export(db, &target, &export, &output, NULL, NULL), PROFDB_NOT_FOUND);
    assert_int_equal(profdb_flame_write(db, &target, &flame, PROFDB_FLAME_DATA, &output, NULL, NULL), PROFDB_NOT_FOUND);

    base.focus = "a";
    assert_int_equal(profdb_diff(db, &target, &diff, &result, NULL), PROFDB_USAGE);
    base.focus = NULL;
    diff.base.profiles = first;
    assert_int_equal(profdb_diff(db, &target, &diff, &result, NULL), PROFDB_USAGE);
}

static void a_request_lists_and_sets_options_by_name(void **state) {
    profdb_request *request;
    profdb_result *result;
    assert_string_equal(profdb_report_named("top")->table_function, "hotspots");
    assert_int_equal(profdb_request_new(profdb_report_named("top"), &request, NULL), PROFDB_OK);
    const profdb_parameter *parameter = profdb_request_parameter(request, 0);
    for (size_t at = 1; strcmp(parameter->name, "granularity") != 0; at++)
        parameter = profdb_request_parameter(request, at);
    assert_int_equal(parameter->kind, PROFDB_KIND_CHOICE);
    assert_int_equal(profdb_request_set(request, parameter->name, parameter->choices[PROFDB_BY_LINE], NULL), PROFDB_OK);
    assert_int_equal(profdb_request_run(((scratch *)*state)->db, request, &result, NULL), PROFDB_OK);
    assert_int_equal(profdb_result_rows(result), 4);
    profdb_result_free(result);
    profdb_request_free(request);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zeroed_options_mean_a_threshold_of_a_half),
        cmocka_unit_test(values_out_of_range_are_refused),
        cmocka_unit_test(an_export_needs_no_options),
        cmocka_unit_test(a_base_may_be_a_selection),
        cmocka_unit_test(a_request_lists_and_sets_options_by_name),
    };
    return cmocka_run_group_tests(tests, load, unload);
}
