/* The maps that bpftrace prints, where a stack is part of the key:
 *
 *     @[
 *         work+4
 *         main+24
 *     , shop]: 30
 */
#include "read/tracers/entry.h"

typedef struct map {
    bool has_stacks;
    pdb_printed_table table;
    PDB_ARRAY(pdb_sample) samples;
} map;

typedef struct parser {
    pdb_reading *reading;
    pdb_traced_entry entry;
    pdb_interner names;
    PDB_ARRAY(map) maps;
    uint32_t open; /* the map whose entry is being read, or PDB_NONE */
} parser;

/* Takes `@name[` off the line. */
static bool cut_opening(pdb_slice *line, pdb_slice *name) {
    if (!pdb_slice_starts(*line, "@"))
        return false;
    *name = (pdb_slice){line->data + 1, 0};
    for (char byte; name->size + 1 < line->size && (byte = name->data[name->size]) != '['; name->size++)
        if (!pdb_is_digit(byte) && byte != '_' && !((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'))
            return false;
    if (name->size + 1 == line->size)
        return false;
    *line = pdb_slice_after(*line, name->size + 2);
    return true;
}

/* Takes `]: value` off the line. */
static bool cut_closing(pdb_slice *line, pdb_slice *value) {
    for (size_t end = line->size; end > 1; end--)
        if (line->data[end - 2] == ']' && line->data[end - 1] == ':' &&
            (end == line->size || pdb_is_space(line->data[end]))) {
            *value = pdb_slice_trim(pdb_slice_after(*line, end));
            line->size = end - 2;
            return true;
        }
    return false;
}

static pdb_certainty detect(const pdb_head *head) {
    pdb_certainty certainty = PDB_NO;
    bool attached = false, open = false;
    for (pdb_slice rest = head->text, line, name, value; pdb_slice_cut(&rest, '\n', &line);) {
        line = pdb_slice_trim(line);
        attached |= pdb_slice_starts(line, "Attach") && memmem(line.data, line.size, " probe", strlen(" probe"));
        if (cut_opening(&line, &name)) {
            open = !line.size || pdb_slice_ends(line, ",");
            certainty = attached ? PDB_LIKELY : certainty;
        } else if (open && (pdb_slice_starts(line, "]") || pdb_slice_starts(line, ",")) && cut_closing(&line, &value)) {
            return PDB_CERTAIN;
        }
    }
    return certainty;
}

static void open_entry(parser *self, pdb_slice name) {
    self->open = pdb_intern(&self->names, name.data, name.size);
    if (self->open == PDB_MAX_METRICS)
        pdb_fail(PROFDB_LIMIT, "there are more than %d maps", PDB_MAX_METRICS);
    if (self->open == self->maps.count)
        PDB_PUSH(self->reading->scratch, self->maps, (map){0});
    pdb_traced_clear(&self->entry);
}

/* A line of keys between stacks, which may end the entry. */
static void read_keys(parser *self, pdb_slice line) {
    pdb_slice keys = line, value, key;
    bool closes = cut_closing(&keys, &value);
    pdb_traced_next_stack(&self->entry);
    while (pdb_slice_cut(&keys, ',', &key))
        pdb_traced_key(&self->entry, key);
    if (!closes)
        return;
    map *into = &self->maps.items[self->open];
    self->open = PDB_NONE;
    int64_t number;
    if (pdb_parse_int(value, &number)) {
        pdb_traced_check_repeats(&self->entry, &into->table, number);
        pdb_sample sample = pdb_traced_take(&self->entry);
        sample.value = number;
        into->has_stacks |= sample.stack != 0;
        PDB_PUSH(self->reading->scratch, into->samples, sample);
    } else if (self->entry.frames.count) {
        pdb_reading_bad_line(self->reading, line, "a stack's value must be one number, as from count() or sum()");
    }
}

static void read_line(parser *self, pdb_slice line) {
    pdb_slice rest = line, name;
    if (cut_opening(&rest, &name)) {
        if (self->open != PDB_NONE)
            pdb_reading_bad_line(self->reading, line, "the entry before it has no value");
        open_entry(self, name);
        read_keys(self, rest);
    } else if (self->open == PDB_NONE) {
        if (pdb_slice_starts(line, "]:"))
            pdb_reading_bad_line(self->reading, line, "this value belongs to no map");
    } else if (line.data[0] == ',' || line.data[0] == ']') {
        read_keys(self, line);
    } else {
        pdb_traced_frame(&self->entry, line);
    }
}

/* The options can describe only one map. */
static pdb_counter counter_for(parser *self, const char *name, bool alone) {
    pdb_reading *reading = self->reading;
    const profdb_ingest_options *options = reading->options;
    if (alone)
        return pdb_counter_new(reading, (pdb_counted){.sample = name});
    if (options->sample_type || options->unit || options->rate_hz > 0)
        pdb_recording_warn(reading->recording, "unused_option",
                           "it has several maps of stacks, so --sample-type, --unit and --rate are unused");
    return (pdb_counter){reading->recording, pdb_recording_metric(reading->recording, NULL, name, "count")};
}

static void read_maps(pdb_reading *reading) {
    parser self = {.reading = reading, .entry = {reading}, .names = {.pool = reading->scratch}, .open = PDB_NONE};
    for (pdb_slice line; pdb_input_line(reading->input, &line);)
        if ((line = pdb_slice_trim(pdb_without_marks(line))).size)
            read_line(&self, line);
    reading->input->line = 0;
    if (self.open != PDB_NONE)
        pdb_warn_of_truncation(reading, "its last stack has no value");
    size_t count = 0;
    PDB_EACH (each, self.maps)
        count += each->has_stacks;
    if (!count)
        pdb_fail(PROFDB_BAD_INPUT, "no map has a stack as its key and a number as its value; record with "
                                   "@[kstack, ustack] = count()");
    PDB_EACH (each, self.maps) {
        if (!each->has_stacks)
            continue;
        pdb_counter counter = counter_for(&self, self.names.keys.items[each - self.maps.items].data, count == 1);
        PDB_EACH (sample, each->samples)
            pdb_counter_add(&counter, sample->stack, sample->labels, (pdb_decimal){.units = sample->value});
    }
}

const pdb_reader pdb_reader_bpftrace = {
    .name = "bpftrace",
    .summary = "bpftrace's maps of stacks",
    .text = true,
    .detect = detect,
    .read = read_maps,
};
