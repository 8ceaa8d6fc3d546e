/* The maps that bpftrace prints, where a stack is part of the key:
 *
 *     @[
 *         work+4
 *         main+24
 *     , shop]: 30
 */
#include "read/tracers/entry.h"

/* If this many keys come again and no value is lower, the map is taken to be cumulative: it was not cleared. */
enum { MIN_REPEATS = 8 };

/* The values of one key in the previous printing and in this one. */
typedef struct history {
    pdb_int128 before, now;
    size_t printing; /* the latest that had the key, from 1 */
} history;

typedef struct map {
    bool has_stacks;
    PDB_ARRAY(pdb_sample) samples;

    pdb_map keys; /* an entry's hash, to its index in `histories` plus 1 */
    PDB_ARRAY(history) histories;
    size_t printings, latest; /* how many have ended, and where the latest starts in `samples` */
    size_t repeats;           /* keys that came again in a later printing */
    bool paused, cleared;     /* a blank line followed its latest entry; a value fell or vanished */
} map;

typedef struct parser {
    pdb_reading *reading;
    pdb_traced_entry entry;
    pdb_interner names;
    PDB_ARRAY(map) maps;
    pdb_count_meaning stated;
    uint32_t latest; /* the map of the latest entry, or PDB_NONE */
    uint32_t open;   /* the map whose entry is being read, or PDB_NONE */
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
        attached |= pdb_slice_starts(line, "Attach") && pdb_slice_find(line, " probe");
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

static void end_printing(map *it) {
    it->printings++;
    for (size_t at = 0; !it->cleared && at < it->histories.count; at++) {
        history *key = &it->histories.items[at];
        it->cleared = key->printing != it->printings || key->now < key->before;
        key->before = key->now;
        key->now = 0;
    }
}

/* A printing lists its entries by rising value, with no blank line between them. */
static void add_entry(parser *self, map *into, int64_t value) {
    pdb_pool *pool = into->keys.pool = self->reading->scratch;
    if (into->samples.count && (into->paused || value < into->samples.items[into->samples.count - 1].value)) {
        end_printing(into);
        into->latest = into->samples.count;
    }
    into->paused = false;
    history *key = PDB_FIND_OR_PUSH(pool, into->histories, &into->keys, self->entry.hash, (history){0});
    into->repeats += key->printing && key->printing <= into->printings;
    key->printing = into->printings + 1;
    key->now += value;
    pdb_sample sample = pdb_traced_take(&self->entry);
    sample.value = value;
    into->has_stacks |= sample.stack != 0;
    PDB_PUSH(pool, into->samples, sample);
}

/* The first sample that counts. bpftrace prints each map once more as it exits, so without clear() it comes twice. */
static size_t first_counted(parser *self, map *it) {
    end_printing(it);
    bool cumulative = !it->cleared && it->repeats >= MIN_REPEATS;
    if (it->repeats)
        pdb_recording_warn(self->reading->recording, "several_tables", "a map is printed several times; %s",
                           cumulative ? "its values only grow, so it was not cleared, and the last printing was taken"
                                      : "all were added up, which is right only if it was cleared after each printing");
    return cumulative ? it->latest : 0;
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
    self->latest = self->open;
    self->open = PDB_NONE;
    int64_t number;
    if (pdb_parse_int(value, &number))
        add_entry(self, into, number);
    else if (self->entry.frames.count)
        pdb_reading_bad_line(self->reading, line, "a stack's value must be one number, as from count() or sum()");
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
        else if (pdb_slice_starts(line, "Tracing nanosecond time in off-CPU stacks")) /* offcputime.bt */
            self->stated = (pdb_count_meaning){"offcpu", "offcpu", "ns"};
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
        return pdb_counter_new(reading, self->stated.unit ? self->stated : (pdb_count_meaning){.sample = name});
    if (options->sample_type || options->unit || options->rate_hz > 0)
        pdb_recording_warn(reading->recording, "unused_option",
                           "it has several maps of stacks, so --sample-type, --unit and --rate are unused");
    return (pdb_counter){reading->recording, pdb_recording_metric(reading->recording, NULL, name, "count"),
                         .samples_cpu = !*name};
}

static void read_maps(pdb_reading *reading) {
    parser self = {.reading = reading,
                   .entry = {reading},
                   .names = {.pool = reading->scratch},
                   .latest = PDB_NONE,
                   .open = PDB_NONE};
    for (pdb_slice line; pdb_input_line(reading->input, &line);)
        if ((line = pdb_slice_trim(pdb_without_bom(line))).size)
            read_line(&self, line);
        else if (self.open == PDB_NONE && self.latest != PDB_NONE)
            self.maps.items[self.latest].paused = true;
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
        for (size_t at = first_counted(&self, each); at < each->samples.count; at++)
            pdb_traced_count(&counter, each->samples.items[at], each->samples.items[at].value);
    }
}

const pdb_reader pdb_reader_bpftrace = {
    .name = "bpftrace",
    .summary = "bpftrace's maps of stacks",
    .text = true,
    .detect = detect,
    .read = read_maps,
};
