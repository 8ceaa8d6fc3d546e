/* Taking members and exact numbers from JSON trees. */
#include "read/json/cursor.h"

const pdb_json_value pdb_json_missing = {PDB_JSON_NONE};

static const char *const kind_names[] = {"missing",  "null",     "a boolean", "a number",
                                         "a string", "an array", "an object"};

const pdb_json_value *pdb_json_get(const pdb_json_value *object, const char *key) {
    size_t size = strlen(key);
    for (size_t index = object->kind == PDB_JSON_OBJECT ? object->size : 0; index--;) {
        const pdb_json_value *member = &object->items[2 * index];
        if (member->size == size && memcmp(member->text, key, size) == 0)
            return member + 1;
    }
    return &pdb_json_missing;
}

bool pdb_json_key_like(pdb_slice key, const char *word) {
    for (size_t at = 0; at < key.size; at++) {
        word += *word == '_';
        if (key.data[at] != '_' && (!*word || (key.data[at] | 0x20) != (*word++ | 0x20)))
            return false;
    }
    return !*word;
}

const pdb_json_value *pdb_json_get_like(const pdb_json_value *object, const char *word) {
    for (size_t index = object->kind == PDB_JSON_OBJECT ? object->size : 0; index--;)
        if (pdb_json_key_like(pdb_json_key(object, index), word))
            return pdb_json_at(object, index);
    return &pdb_json_missing;
}

const pdb_json_value *pdb_json_required(const pdb_json_value *value, pdb_json_kind kind, const char *what) {
    if (value->kind != kind)
        pdb_fail(PROFDB_BAD_INPUT, "%s is %s; it must be %s", what, kind_names[value->kind], kind_names[kind]);
    return value;
}

const pdb_json_value *pdb_json_optional(const pdb_json_value *value, pdb_json_kind kind, const char *what) {
    return pdb_json_given(value) ? pdb_json_required(value, kind, what) : value;
}

static _Noreturn void fail_number(const pdb_json_value *value, const char *what, const char *wanted) {
    if (value->kind != PDB_JSON_STRING)
        pdb_json_required(value, PDB_JSON_NUMBER, what);
    pdb_fail(PROFDB_BAD_INPUT, "%s is '%.*s'; it must be %s", what, PDB_SHOW(pdb_json_text(value)), wanted);
}

pdb_decimal pdb_json_decimal(const pdb_json_value *value, int shift, const char *what) {
    pdb_decimal number;
    if (!pdb_parse_decimal(pdb_slice_trim(pdb_json_text(value)), shift, &number))
        fail_number(value, what, "a number of at most 28 digits");
    return number;
}

int64_t pdb_json_int(const pdb_json_value *value, const char *what) {
    int64_t plain;
    pdb_decimal number;
    if (pdb_parse_int(pdb_json_text(value), &plain))
        return plain;
    if (!pdb_parse_decimal(pdb_slice_trim(pdb_json_text(value)), 0, &number) || number.decimals || number.rounded ||
        !pdb_fits_int64(number.units))
        fail_number(value, what, "a whole number that fits 64 bits");
    return (int64_t)number.units;
}

int64_t pdb_json_int_or(const pdb_json_value *value, const char *what, int64_t if_not_given) {
    return pdb_json_given(value) ? pdb_json_int(value, what) : if_not_given;
}

int64_t pdb_json_natural(const pdb_json_value *value, const char *what) {
    int64_t count = pdb_json_int_or(value, what, 0);
    if (count < 0)
        pdb_fail(PROFDB_BAD_INPUT, "%s is negative", what);
    return count;
}

int64_t pdb_json_nanoseconds(const pdb_json_value *value, int shift, const char *what) {
    pdb_decimal number = pdb_json_decimal(value, shift, what);
    if (number.decimals)
        number.units = pdb_divide_rounded(number.units, pdb_power_of_ten(number.decimals));
    if (pdb_abs(number.units) >= INT64_MAX / 2)
        fail_number(value, what, "a time of less than 146 years; is it in another unit?");
    return (int64_t)number.units;
}

int64_t pdb_json_nanoseconds_or(const pdb_json_value *value, int shift, const char *what, int64_t if_not_given) {
    return pdb_json_given(value) ? pdb_json_nanoseconds(value, shift, what) : if_not_given;
}
