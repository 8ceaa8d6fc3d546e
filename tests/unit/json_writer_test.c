/* The JSON writer's commas and escapes. */
#include "base/json_writer.h"
#include <stdarg.h>

#include <cmocka.h>

static void commas_survive_a_drained_buffer(void **state) {
    (void)state;
    pdb_pool *pool = pdb_pool_new(NULL);
    pdb_buffer out = pdb_buffer_new(pool);
    pdb_json_writer json = {.out = &out};
    pdb_json_begin_object(&json, NULL);
    pdb_json_put_strings(&json, "none", NULL, 0);
    pdb_json_begin_array(&json, "some");
    assert_string_equal(out.data, "{\"none\":[],\"some\":[");
    pdb_buffer_set_size(&out, 0);
    pdb_json_put_integer(&json, NULL, INT64_MIN);
    assert_string_equal(out.data, "-9223372036854775808");
    pdb_buffer_set_size(&out, 0);
    pdb_json_new_line(&json);
    pdb_json_put_string(&json, NULL, NULL);
    pdb_json_end_array(&json);
    pdb_json_put_boolean(&json, "a\"b", true);
    pdb_json_end_object(&json);
    assert_string_equal(out.data, ",\nnull],\"a\\\"b\":true}");
    pdb_pool_free(pool);
}

static void unsafe_characters_are_escaped_unless_the_text_is_stored(void **state) {
    (void)state;
    const char *text = "é\n\\\x7f\xc2\x9b\xff\xed\xa0\x80";
    pdb_pool *pool = pdb_pool_new(NULL);
    pdb_buffer shown = pdb_buffer_new(pool), stored = pdb_buffer_new(pool);
    pdb_json_put_string(&(pdb_json_writer){.out = &shown}, NULL, text);
    pdb_json_put_string(&(pdb_json_writer){.out = &stored, .minimal_escapes = true}, NULL, text);
    assert_string_equal(shown.data, "\"é\\u000a\\\\\\u007f\\u009b\\\\xff\\\\xed\\\\xa0\\\\x80\"");
    assert_string_equal(stored.data, "\"é\\u000a\\\\\x7f\xc2\x9b\\\\xff\\\\xed\\\\xa0\\\\x80\"");
    pdb_pool_free(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commas_survive_a_drained_buffer),
        cmocka_unit_test(unsafe_characters_are_escaped_unless_the_text_is_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
