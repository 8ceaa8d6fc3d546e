#include "read/pprof/message.h"

/* An entry costs several times its size in the file, so the file's size alone does not bound memory. */
enum { MAX_ENTRIES = 10000000 };

static const char joined_advice[] = "if this is several profiles joined together, ingest each by itself";

void pdb_pprof_set_place(const pdb_pprof_file *file, const uint8_t *at) {
    file->reading->place = "byte";
    file->reading->position = at - file->whole.at;
}

void pdb_pprof_fail_wire(const pdb_pprof_file *file, pdb_wire rest, pdb_wire_status status) {
    pdb_pprof_fail(file, rest.at, "%s",
                   status == PDB_WIRE_INVALID    ? "the profile is damaged: this is no protobuf field"
                   : rest.end == file->whole.end ? "the profile is cut short within this field"
                                                 : "the profile is damaged: this field runs past its message");
}

void pdb_pprof_numbers(const pdb_pprof_file *file, pdb_wire message, uint64_t *numbers, size_t count) {
    memset(numbers, 0, count * sizeof *numbers);
    for (pdb_wire_field field; pdb_pprof_next(file, &message, &field);)
        if (field.number <= count) {
            pdb_pprof_expect(file, &field, PDB_WIRE_VARINT);
            numbers[field.number - 1] = field.value;
        }
}

static void add_entry(pdb_pprof_file *file, pdb_wires *entries, pdb_wire body, const char *what) {
    if (entries->count == MAX_ENTRIES)
        pdb_fail(PROFDB_LIMIT, "it has more than the limit of %d %ss", MAX_ENTRIES, what);
    PDB_PUSH(file->reading->scratch, *entries, body);
}

static uint64_t id_of(const pdb_pprof_file *file, pdb_wire message) {
    for (pdb_wire_field field; pdb_pprof_next(file, &message, &field);)
        if (field.number == 1) {
            pdb_pprof_expect(file, &field, PDB_WIRE_VARINT);
            return field.value;
        }
    return 0;
}

static void index_by_id(pdb_pprof_file *file, pdb_pprof_table *table, const char *what) {
    size_t count = table->messages.count, in_order = 0;
    while (in_order < count && id_of(file, table->messages.items[in_order]) == in_order + 1)
        in_order++;
    table->positions.pool = file->reading->scratch;
    for (uint32_t position = 1; in_order < count && position <= count; position++) {
        pdb_wire body = table->messages.items[position - 1];
        uint64_t id = id_of(file, body);
        if (!id && table != &file->functions)
            pdb_pprof_fail(file, body.at, "a %s has no id", what);
        if (pdb_map_add(&table->positions, id, position) != position)
            pdb_pprof_fail(file, body.at, "a second %s has the id %llu; %s", what, (unsigned long long)id,
                           joined_advice);
    }
}

/* pprof refuses a function with id 0, but it is clear what is meant: Pyroscope's .NET agent gave no function an id,
 * and referred to them by position. */
static void index_functions(pdb_pprof_file *file) {
    pdb_pprof_table *table = &file->functions;
    size_t count = table->messages.count, unnumbered = 0;
    while (unnumbered < count && !id_of(file, table->messages.items[unnumbered]))
        unnumbered++;
    if (unnumbered < count || count == 1)
        index_by_id(file, table, "function");
    if (unnumbered == 1 && count == 1)
        pdb_map_add(&table->positions, 1, 1);
}

static bool holds_bytes(uint64_t number) {
    return number <= PDB_PPROF_STRING || number == PDB_PPROF_PERIOD_TYPE;
}

static void index_field(pdb_pprof_file *file, const uint8_t *start, const pdb_wire_field *field) {
    bool packed = field->number == PDB_PPROF_COMMENT && field->type == PDB_WIRE_BYTES;
    pdb_pprof_expect(file, field, packed || holds_bytes(field->number) ? PDB_WIRE_BYTES : PDB_WIRE_VARINT);
    switch (field->number) {
    case PDB_PPROF_SAMPLE_TYPE:
        add_entry(file, &file->sample_types, field->body, "sample type");
        break;
    case PDB_PPROF_SAMPLE:
        file->samples = (pdb_wire){file->sample_count++ ? file->samples.at : start, field->body.end};
        break;
    case PDB_PPROF_MAPPING:
        add_entry(file, &file->mappings.messages, field->body, "mapping");
        break;
    case PDB_PPROF_LOCATION:
        add_entry(file, &file->locations.messages, field->body, "location");
        break;
    case PDB_PPROF_FUNCTION:
        add_entry(file, &file->functions.messages, field->body, "function");
        break;
    case PDB_PPROF_STRING:
        if (!file->strings.count && field->body.at != field->body.end)
            pdb_pprof_fail(file, start, "the string table does not start with the empty string");
        add_entry(file, &file->strings, field->body, "string");
        break;
    case PDB_PPROF_COMMENT:
        add_entry(file, &file->comments, field->body, "comment");
        break;
    case PDB_PPROF_PERIOD_TYPE:
        file->period_type = field->body;
        break;
    default:
        if (field->number == PDB_PPROF_TIME && file->numbers[PDB_PPROF_TIME])
            pdb_pprof_fail(file, start, "it has a second time; %s", joined_advice);
        file->numbers[field->number] = field->value;
    }
}

pdb_pprof_file pdb_pprof_index(pdb_reading *reading) {
    pdb_pprof_file file = {.reading = reading, .whole = pdb_wire_of(pdb_input_rest(reading->input))};
    pdb_wire rest = file.whole;
    pdb_wire_field field;
    for (const uint8_t *start = rest.at; pdb_pprof_next(&file, &rest, &field); start = rest.at)
        if (field.number < PDB_PPROF_FIELDS)
            index_field(&file, start, &field);
    if (!file.strings.count)
        pdb_pprof_fail(&file, rest.at, "the profile ends with no string table, so it is probably cut short");
    index_by_id(&file, &file.mappings, "mapping");
    index_by_id(&file, &file.locations, "location");
    index_functions(&file);
    return file;
}

/* Whether a field's message is not empty and starts as pprof's do. */
static bool has_pprof_shape(const pdb_wire_field *outer) {
    pdb_wire message = outer->body;
    pdb_wire_field field;
    pdb_wire_status status;
    bool any = false;
    while ((status = pdb_wire_next(&message, &field)) == PDB_WIRE_FIELD) {
        bool nested = outer->number == PDB_PPROF_SAMPLE ? field.number <= 3
                                                        : outer->number == PDB_PPROF_LOCATION && field.number == 4;
        bool fits = field.type == PDB_WIRE_VARINT || (nested && field.type == PDB_WIRE_BYTES);
        if (!any && (!fits || field.number > 3))
            return false;
        any = true;
    }
    return any && status == PDB_WIRE_END;
}

/* Protobuf has no magic number, so the evidence is messages of the right shape, and the empty first string. */
pdb_certainty pdb_pprof_detect(const pdb_head *head) {
    enum { MIN_SIGNS = 8 };
    pdb_wire rest = pdb_wire_of(head->bytes);
    pdb_wire_field field;
    pdb_wire_status status;
    size_t signs = 0, strings = 0;
    while ((status = pdb_wire_next(&rest, &field)) == PDB_WIRE_FIELD) {
        if (!holds_bytes(field.number))
            continue;
        if (field.type != PDB_WIRE_BYTES)
            return signs >= 2 ? PDB_MAYBE : PDB_NO;
        if (field.number == PDB_PPROF_STRING)
            signs += !strings++ && field.body.at == field.body.end;
        else
            signs += has_pprof_shape(&field);
        if (signs == MIN_SIGNS)
            return PDB_CERTAIN;
    }
    if (status == PDB_WIRE_INVALID)
        return signs >= 2 ? PDB_MAYBE : PDB_NO;
    return signs >= 2 || (signs && strings > MIN_SIGNS) ? PDB_LIKELY : signs ? PDB_MAYBE : PDB_NO;
}
