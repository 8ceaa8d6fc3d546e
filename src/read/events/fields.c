/* The fields of an event log that the options name, and how headers are matched to them. */
#include "base/units.h"
#include "read/events/log.h"

#include <strings.h>

enum { MAX_FIELDS = 256 };

static bool is_separator(char byte) {
    return pdb_is_space(byte) || byte == '_' || byte == '-' || byte == '#';
}

static bool same_but_for_separators(pdb_slice a, pdb_slice b) {
    for (size_t at = 0, other = 0;; at++, other++) {
        while (at < a.size && is_separator(a.data[at]))
            at++;
        while (other < b.size && is_separator(b.data[other]))
            other++;
        if (at == a.size || other == b.size)
            return at == a.size && other == b.size;
        if (strncasecmp(a.data + at, b.data + other, 1) != 0)
            return false;
    }
}

/* Takes `(ms)` or `[ms]` off the end of a header, and returns what it holds. */
static pdb_slice take_bracketed(pdb_slice *header) {
    const char *open = pdb_slice_ends(*header, ")")   ? memrchr(header->data, '(', header->size)
                       : pdb_slice_ends(*header, "]") ? memrchr(header->data, '[', header->size)
                                                      : NULL;
    if (!open)
        return pdb_slice_of("");
    pdb_slice bracketed = pdb_slice_between(open + 1, header->data + header->size - 1);
    *header = pdb_slice_between(header->data, open);
    return pdb_slice_trim(bracketed);
}

int pdb_event_name_score(pdb_slice header, const char *name) {
    if (pdb_slice_is(header, name))
        return 3;
    if (header.size && same_but_for_separators(header, pdb_slice_of(name)))
        return 2;
    return take_bracketed(&header).size && same_but_for_separators(header, pdb_slice_of(name));
}

/* Takes the last word off the text, with the separators before it. */
static pdb_slice take_word(pdb_slice *text) {
    const char *end = text->data + text->size;
    while (text->size && !is_separator(text->data[text->size - 1]) && text->data[text->size - 1] != '.')
        text->size--;
    pdb_slice word = pdb_slice_between(text->data + text->size, end);
    while (text->size && (is_separator(text->data[text->size - 1]) || text->data[text->size - 1] == '.'))
        text->size--;
    return word;
}

/* Whether a unit after this word is that of a ratio, as in `bytes_per_s`, `kb_s` and `ops_sec`. */
static bool starts_ratio(pdb_pool *pool, pdb_slice word) {
    const char *text = pdb_strndup(pool, word.data, word.size);
    return strcasecmp(text, "per") == 0 || strcasecmp(text, "ops") == 0 ||
           (word.size > 1 && pdb_same(pdb_unit_from(text).name, "bytes"));
}

const char *pdb_event_unit_in(pdb_pool *pool, pdb_slice header) {
    pdb_slice word = take_bracketed(&header);
    if (!word.size) {
        word = take_word(&header);
        if (starts_ratio(pool, take_word(&header)))
            return NULL;
        /* As the end of a name these more often mean something else: `lat_min`, `side_b`. */
        if (word.size == 3 ? strncasecmp(word.data, "min", 3) == 0 : word.size == 1 && (*word.data | 0x20) == 'b')
            return NULL;
    }
    const char *text = pdb_strndup(pool, word.data, word.size), *measure = pdb_unit_from(text).name;
    return pdb_same(measure, "nanoseconds") || pdb_same(measure, "bytes") ? text : NULL;
}

/* Takes a last part such as `:decimal-comma` off the specification. */
static bool take_hint(char *specification, pdb_event_field *field) {
    enum { COMMA, POINT, DMY, MDY };
    static const char *const hints[] = {"decimal-comma", "decimal-point", "dmy", "mdy", NULL};
    char *colon = strrchr(specification, ':');
    int hint = colon ? pdb_index_of(colon + 1, hints) : -1;
    if (hint < 0)
        return false;
    if (hint == COMMA || hint == POINT)
        field->decimal_mark = hint == COMMA ? ',' : '.';
    else
        field->day_order = hint == DMY ? PDB_DAY_FIRST : PDB_MONTH_FIRST;
    *colon = '\0';
    return true;
}

static pdb_event_field parse_field(pdb_pool *pool, const char *specification, pdb_event_role role) {
    char *name = pdb_strdup(pool, specification);
    pdb_event_field field = {.name = name, .role = role};
    if (role != PDB_AS_VALUE && role != PDB_AS_TIME)
        return field;
    take_hint(name, &field);
    char *colon = strrchr(name, ':');
    if (colon) {
        *colon = '\0';
        field.unit = colon[1] ? colon + 1 : NULL;
    }
    if (role == PDB_AS_TIME && field.unit && !pdb_same(pdb_unit_from(field.unit).name, "nanoseconds"))
        pdb_fail(PROFDB_USAGE, "--time-field '%s' must end in a unit of time (s, ms, us, ns), or in dmy or mdy",
                 specification);
    return field;
}

pdb_event_fields pdb_event_fields_from(pdb_pool *pool, const profdb_ingest_options *options) {
    static const char *const flags[] = {"--frames", "--values", "--label-fields", "--time-field"};
    const char *const lists[] = {options->frames, options->values, options->label_fields, options->time_field};
    pdb_event_fields fields = {0};
    for (pdb_event_role role = PDB_AS_FRAME; role <= PDB_AS_TIME; role++) {
        pdb_strings specifications = pdb_split(pool, lists[role], ',');
        if (specifications.count > (role == PDB_AS_TIME ? 1 : MAX_FIELDS))
            pdb_fail(PROFDB_USAGE, "%s names too many fields", PDB_REWORD(flags[role]));
        PDB_EACH (specification, specifications) {
            pdb_event_field field = parse_field(pool, *specification, role);
            if (!*field.name)
                pdb_fail(PROFDB_USAGE, "%s '%s' has an empty field name", PDB_REWORD(flags[role]), lists[role]);
            PDB_EACH (other, fields)
                if (other->role == role && pdb_same(other->name, field.name))
                    pdb_fail(PROFDB_USAGE, "%s names '%s' twice", PDB_REWORD(flags[role]), field.name);
            PDB_PUSH(pool, fields, field);
        }
    }
    return fields;
}
