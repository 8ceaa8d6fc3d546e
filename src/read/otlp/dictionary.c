/* A message's dictionary as the recording's strings, stacks and labels. Each entry is converted once, when it is first
 * needed. Any index may be given: one that is beyond its table fails. */
#include "read/otlp/otlp.h"

#include <math.h>

enum { MAX_ITEMS_PER_BYTE = 16, SPARE_ITEMS = 1 << 22 };

/* From the most widely known. The last is the eBPF profiler's own hash, which every file has. */
static const char *const build_id_keys[] = {"process.executable.build_id.gnu", "process.executable.build_id.go",
                                            "process.executable.build_id.htlhash", NULL};

/* Runtimes whose functions' names are unique only within their files. */
static const char *const unqualified_kinds[] = {"cpython", "ruby", "v8js", "luajit", NULL};

typedef struct pdb_otlp_mapping {
    bool converted;
    pdb_string_index path, base_name, build_id;
} mapping;

typedef struct pdb_otlp_location {
    uint32_t first, count; /* in `frames`, outermost first; a count of 0 is not yet converted */
} location;

void pdb_otlp_charge(pdb_otlp_budget *budget, size_t items) {
    int64_t bytes = budget->input->produced + budget->expanded;
    if ((budget->spent += (int64_t)items) > bytes * MAX_ITEMS_PER_BYTE + SPARE_ITEMS)
        pdb_fail(PROFDB_LIMIT, "its samples come to more than %d frames and labels for each byte of the file",
                 MAX_ITEMS_PER_BYTE);
}

pdb_otlp_dictionary *pdb_otlp_dictionary_new(pdb_pool *pool, pdb_recording *recording, const Otlp__Dictionary *tables,
                                             pdb_otlp_budget *budget) {
    pdb_otlp_dictionary *self = PDB_NEW(pool, pdb_otlp_dictionary, 1);
    *self = (pdb_otlp_dictionary){.pool = pool, .recording = recording, .tables = tables, .budget = budget};
    self->strings = PDB_NEW(pool, pdb_string_index, tables->n_string_table);
    self->stacks = PDB_NEW(pool, pdb_stack_index, tables->n_stack_table);
    self->attributes = PDB_NEW(pool, pdb_label, tables->n_attribute_table);
    self->mappings = PDB_NEW(pool, mapping, tables->n_mapping_table);
    self->locations = PDB_NEW(pool, location, tables->n_location_table + 1);
    return self;
}

/* Entry 0 means none, so a writer may leave out a table that would have no other. */
static bool has_entry(int64_t index, size_t count, const char *what) {
    if (index && (uint64_t)index >= count)
        pdb_fail(PROFDB_BAD_INPUT, "%s %lld is referred to, but the dictionary has only %zu", what, (long long)index,
                 count);
    return count > 0;
}

pdb_string_index pdb_otlp_string(pdb_otlp_dictionary *self, int32_t index) {
    if (!has_entry(index, self->tables->n_string_table, "string") || !index)
        return 0;
    if (!self->strings[index])
        self->strings[index] = pdb_recording_text(self->recording, self->tables->string_table[index]);
    return self->strings[index];
}

static pdb_label label_of(pdb_otlp_dictionary *self, pdb_string_index key, const Otlp__AnyValue *value) {
    pdb_string_index text = 0;
    switch (value ? value->kind_case : OTLP__ANY_VALUE__KIND__NOT_SET) {
    case OTLP__ANY_VALUE__KIND_INT_VALUE:
        return (pdb_label){key, .number = value->int_value};
    case OTLP__ANY_VALUE__KIND_STRING_VALUE:
        text = pdb_recording_text(self->recording, value->string_value);
        break;
    case OTLP__ANY_VALUE__KIND_STRING_VALUE_STRINDEX:
        text = pdb_otlp_string(self, value->string_value_strindex);
        break;
    case OTLP__ANY_VALUE__KIND_BOOL_VALUE:
        text = pdb_recording_text(self->recording, value->bool_value ? "true" : "false");
        break;
    case OTLP__ANY_VALUE__KIND_DOUBLE_VALUE:
        if (isfinite(value->double_value))
            text =
                pdb_recording_text(self->recording, pdb_format_double(value->double_value, (char[PDB_NUMBER_SIZE]){0}));
        break;
    default:
        break;
    }
    return (pdb_label){text ? key : 0, text};
}

pdb_label pdb_otlp_attribute(pdb_otlp_dictionary *self, int64_t index) {
    if (!has_entry(index, self->tables->n_attribute_table, "attribute"))
        return (pdb_label){0};
    const Otlp__Attribute *attribute = self->tables->attribute_table[index];
    pdb_label *label = &self->attributes[index];
    if (!label->key && attribute->key_strindex && pdb_otlp_string(self, attribute->key_strindex)) {
        *label = label_of(self, pdb_otlp_string(self, attribute->key_strindex), attribute->value);
        label->unit = label->text ? 0 : pdb_otlp_string(self, attribute->unit_strindex);
    }
    return *label;
}

pdb_label pdb_otlp_resource_attribute(pdb_otlp_dictionary *self, const Otlp__KeyValue *attribute) {
    return label_of(self,
                    *attribute->key ? pdb_recording_text(self->recording, attribute->key)
                                    : pdb_otlp_string(self, attribute->key_strindex),
                    attribute->value);
}

static pdb_string_index text_of(pdb_otlp_dictionary *self, const int32_t *attributes, size_t count, const char *key) {
    for (size_t at = 0; at < count; at++) {
        pdb_label label = pdb_otlp_attribute(self, attributes[at]);
        if (pdb_same(pdb_recording_string_at(self->recording, label.key), key))
            return label.text;
    }
    return 0;
}

static const mapping *mapping_at(pdb_otlp_dictionary *self, int32_t index) {
    const Otlp__Mapping *given = self->tables->mapping_table[index];
    mapping *found = &self->mappings[index];
    if (found->converted)
        return found;
    *found = (mapping){.converted = true, .path = pdb_otlp_string(self, given->filename_strindex)};
    const char *path = pdb_recording_string_at(self->recording, found->path);
    pdb_otlp_charge(self->budget, strlen(path) / 64);
    found->base_name = pdb_recording_text(self->recording, pdb_base_name(path));
    for (const char *const *key = build_id_keys; *key && !found->build_id; key++)
        found->build_id = text_of(self, given->attribute_indices, given->n_attribute_indices, *key);
    return found;
}

static void add_frame(pdb_otlp_dictionary *self, pdb_frame frame) {
    uint32_t index = pdb_recording_frame(self->recording, frame);
    PDB_PUSH(self->pool, self->frames, index);
}

static void add_frames(pdb_otlp_dictionary *self, const Otlp__Location *given) {
    const Otlp__Dictionary *tables = self->tables;
    const char *kind = pdb_recording_string_at(
        self->recording, text_of(self, given->attribute_indices, given->n_attribute_indices, "profile.frame.type"));
    pdb_frame place = {.flags = pdb_same(kind, "kernel") ? PDB_FRAME_KERNEL : 0, .address = given->address};
    pdb_string_index base_name = 0;
    if (has_entry(given->mapping_index, tables->n_mapping_table, "mapping")) {
        const Otlp__Mapping *range = tables->mapping_table[given->mapping_index];
        const mapping *mapped = mapping_at(self, given->mapping_index);
        place.module = mapped->path;
        place.build_id = mapped->build_id;
        base_name = mapped->base_name;
        if (place.address >= range->memory_start)
            place.address = place.address - range->memory_start + range->file_offset;
    }
    if (!given->n_lines)
        add_frame(self, place);
    for (size_t at = given->n_lines; at--;) {
        const Otlp__Line *line = given->lines[at];
        pdb_frame frame = place;
        if (has_entry(line->function_index, tables->n_function_table, "function")) {
            const Otlp__Function *function = tables->function_table[line->function_index];
            frame.name = pdb_otlp_string(self, function->name_strindex);
            frame.system_name = pdb_otlp_string(self, function->system_name_strindex);
            frame.file = pdb_otlp_string(self, function->filename_strindex);
            frame.start_line = function->start_line > 0 ? function->start_line : 0;
        }
        frame.line = line->line > 0 ? line->line : 0;
        frame.module = frame.name ? base_name : frame.module;
        frame.flags |= at + 1 < given->n_lines ? PDB_FRAME_INLINED : 0;
        frame.flags |= frame.file && pdb_index_of(kind, unqualified_kinds) >= 0 ? PDB_FRAME_UNQUALIFIED : 0;
        add_frame(self, frame);
    }
}

static location location_at(pdb_otlp_dictionary *self, int32_t index) {
    static const Otlp__Location none = OTLP__LOCATION__INIT;
    bool is_given = has_entry(index, self->tables->n_location_table, "location");
    location *found = &self->locations[index];
    if (!found->count) {
        found->first = (uint32_t)self->frames.count;
        add_frames(self, is_given ? self->tables->location_table[index] : &none);
        found->count = (uint32_t)self->frames.count - found->first;
    }
    return *found;
}

pdb_stack_index pdb_otlp_stack(pdb_otlp_dictionary *self, int32_t index) {
    if (!has_entry(index, self->tables->n_stack_table, "stack"))
        return 0;
    const Otlp__Stack *given = self->tables->stack_table[index];
    pdb_stack_index *stack = &self->stacks[index];
    for (size_t at = *stack ? 0 : given->n_location_indices; at--;) {
        location found = location_at(self, given->location_indices[at]);
        pdb_otlp_charge(self->budget, found.count);
        for (uint32_t frame = found.first; frame < found.first + found.count; frame++)
            *stack = pdb_recording_call(self->recording, *stack, self->frames.items[frame]);
    }
    return *stack;
}
