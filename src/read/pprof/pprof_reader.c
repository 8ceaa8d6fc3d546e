/* pprof's protobuf format. Strings, mappings, functions and locations are decoded once, when a sample first needs
 * them. */
#include "base/clock.h"
#include "base/regex.h"
#include "read/pprof/message.h"

/* The fields of each message, from 0, as pdb_pprof_numbers gives them. */
enum { TYPE_NAME, TYPE_UNIT, TYPE_FIELDS };
enum { LABEL_KEY, LABEL_TEXT, LABEL_NUMBER, LABEL_UNIT, LABEL_FIELDS };
enum { MAPPING_START = 1, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_BUILD_ID, MAPPING_FIELDS };
enum { LINE_FUNCTION, LINE_NUMBER, LINE_FIELDS };
enum { FUNCTION_NAME = 1, FUNCTION_SYSTEM_NAME, FUNCTION_FILE, FUNCTION_START_LINE, FUNCTION_FIELDS };
/* The field numbers of the messages that have lists. */
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LOCATION_MAPPING = 2, LOCATION_ADDRESS, LOCATION_LINE };

/* The sample types of Go's heap profile. */
enum { ALLOC_OBJECTS, ALLOC_SPACE, INUSE_OBJECTS, INUSE_SPACE };
static const char *const go_heap_types[] = {"alloc_objects", "alloc_space", "inuse_objects", "inuse_space"};

/* Inlining lets one byte of a file stand for many frames. Real files have less than one frame per byte. */
enum { MAX_FRAMES_PER_BYTE = 64, SPARE_FRAMES = 1 << 24, MAX_LABELS = 65536 };

typedef struct mapping {
    bool decoded;
    pdb_string_index path, base_name, build_id;
    uint32_t flags;
    uint64_t start, offset;
} mapping;

typedef struct function {
    bool decoded, dropped;
    pdb_string_index name, system_name, file;
    int64_t start_line;
} function;

typedef enum pruning { KEEP, DROP_CALLEES, DROP_ALL } pruning;

typedef struct location {
    uint32_t first, count; /* in `frames`, innermost first; a count of 0 is not yet decoded */
    pruning pruning;
    pdb_stack_index last_caller, last_stack; /* a cache of its latest use, which the next sample usually repeats */
} location;

typedef PDB_ARRAY(uint64_t) integers;

typedef struct decoder {
    pdb_pprof_file file;
    pdb_recording *recording;
    pdb_pool *scratch;
    pdb_string_index *strings;
    mapping *mappings;
    function *functions;
    location *locations;
    pdb_indexes frames;
    int64_t frames_left;
    pdb_regex *drop, *keep;

    pdb_interner encoded_labels;
    pdb_indexes label_sets; /* by encoded_labels */
    PDB_ARRAY(pdb_label) labels;
    pdb_wires lines;
    integers location_ids, values;
    pdb_wire last_list;      /* the previous sample's locations, if they were one packed list */
    pdb_indexes last_stacks; /* its stack after each of them, from the root */
    bool names_default, go_heap, holds_more_than_allocated;
} decoder;

/* `from` is the message that refers to the string. */
static pdb_string_index string_at(decoder *self, uint64_t index, pdb_wire from) {
    if (index >= self->file.strings.count)
        pdb_pprof_fail(&self->file, from.at, "string %lld is referred to, but the table has only %zu", (long long)index,
                       self->file.strings.count);
    if (!self->strings[index])
        self->strings[index] = pdb_recording_string(self->recording, pdb_wire_slice(self->file.strings.items[index]));
    return self->strings[index];
}

static const char *text_at(decoder *self, uint64_t index, pdb_wire from) {
    return pdb_recording_string_at(self->recording, string_at(self, index, from));
}

static int64_t line_number(uint64_t encoded) {
    return (int64_t)encoded > 0 ? (int64_t)encoded : 0;
}

static const mapping *mapping_for(decoder *self, uint64_t id) {
    static const mapping none;
    uint32_t position = pdb_pprof_find(&self->file.mappings, id);
    if (position == PDB_NONE)
        return &none;
    mapping *found = &self->mappings[position];
    if (!found->decoded) {
        pdb_wire message = self->file.mappings.messages.items[position];
        uint64_t fields[MAPPING_FIELDS];
        pdb_pprof_numbers(&self->file, message, fields, MAPPING_FIELDS);
        const char *path = text_at(self, fields[MAPPING_FILE], message);
        *found = (mapping){.decoded = true,
                           .path = string_at(self, fields[MAPPING_FILE], message),
                           .base_name = pdb_recording_text(self->recording, pdb_base_name(path)),
                           .build_id = string_at(self, fields[MAPPING_BUILD_ID], message),
                           .flags = pdb_starts(path, "[kernel") ? PDB_FRAME_KERNEL : 0,
                           .start = fields[MAPPING_START],
                           .offset = fields[MAPPING_OFFSET]};
    }
    return found;
}

/* drop_frames matches a name without a leading dot (PowerPC) and without its arguments. */
static bool is_dropped(const decoder *self, const char *name) {
    const char *start = name + (*name == '.'), *end = start;
    while (*end && (*end != '(' || pdb_starts(end, "(anonymous namespace)")))
        end += pdb_starts(end, "operator()") ? strlen("operator()") : 1;
    pdb_slice bare = pdb_slice_between(start, end);
    return *name && pdb_regex_matches(self->drop, bare) && !(self->keep && pdb_regex_matches(self->keep, bare));
}

static const function *function_for(decoder *self, uint64_t id, pdb_wire line) {
    uint32_t position = pdb_pprof_find(&self->file.functions, id);
    if (position == PDB_NONE)
        pdb_pprof_fail(&self->file, line.at, "a location refers to function %llu, which the profile lacks",
                       (unsigned long long)id);
    function *found = &self->functions[position];
    if (!found->decoded) {
        pdb_wire message = self->file.functions.messages.items[position];
        uint64_t fields[FUNCTION_FIELDS];
        pdb_pprof_numbers(&self->file, message, fields, FUNCTION_FIELDS);
        *found = (function){.decoded = true,
                            .dropped = self->drop && is_dropped(self, text_at(self, fields[FUNCTION_NAME], message)),
                            .name = string_at(self, fields[FUNCTION_NAME], message),
                            .system_name = string_at(self, fields[FUNCTION_SYSTEM_NAME], message),
                            .file = string_at(self, fields[FUNCTION_FILE], message),
                            .start_line = line_number(fields[FUNCTION_START_LINE])};
    }
    return found;
}

static void add_line(decoder *self, location *loc, const mapping *mapped, uint64_t address, bool inlined,
                     pdb_wire line) {
    uint64_t fields[LINE_FIELDS];
    pdb_pprof_numbers(&self->file, line, fields, LINE_FIELDS);
    const function *called = function_for(self, fields[LINE_FUNCTION], line);
    pdb_frame frame = {.name = called->name,
                       .system_name = called->system_name,
                       .file = called->file,
                       .module = called->name ? mapped->base_name : mapped->path,
                       .build_id = mapped->build_id,
                       .flags = mapped->flags | (inlined ? PDB_FRAME_INLINED : 0),
                       .line = line_number(fields[LINE_NUMBER]),
                       .start_line = called->start_line,
                       .address = address};
    PDB_PUSH(self->scratch, self->frames, pdb_recording_frame_from(self->recording, &frame));
    if (called->dropped)
        loc->pruning = inlined ? DROP_CALLEES : DROP_ALL;
    if (called->dropped && loc->pruning == DROP_CALLEES)
        self->frames.count = loc->first;
}

static void decode_location(decoder *self, location *loc, pdb_wire message) {
    uint64_t mapping_id = 0, address = 0;
    self->lines.count = 0;
    for (pdb_wire_field field; pdb_pprof_next(&self->file, &message, &field);) {
        if (field.number == LOCATION_LINE) {
            pdb_pprof_expect(&self->file, &field, PDB_WIRE_BYTES);
            if (self->lines.count == (size_t)self->recording->limits.depth)
                pdb_recording_fail_depth(self->recording);
            PDB_PUSH(self->scratch, self->lines, field.body);
        } else if (field.number == LOCATION_MAPPING || field.number == LOCATION_ADDRESS) {
            pdb_pprof_expect(&self->file, &field, PDB_WIRE_VARINT);
            *(field.number == LOCATION_MAPPING ? &mapping_id : &address) = field.value;
        }
    }
    const mapping *mapped = mapping_for(self, mapping_id);
    address = address >= mapped->start ? address - mapped->start + mapped->offset : address;
    loc->first = (uint32_t)self->frames.count;
    if (!self->lines.count) {
        pdb_frame frame = {
            .module = mapped->path, .build_id = mapped->build_id, .flags = mapped->flags, .address = address};
        PDB_PUSH(self->scratch, self->frames, pdb_recording_frame_from(self->recording, &frame));
    }
    for (size_t at = 0; at < self->lines.count; at++)
        add_line(self, loc, mapped, address, at + 1 < self->lines.count, self->lines.items[at]);
    loc->count = (uint32_t)self->frames.count - loc->first;
}

static inline __attribute__((always_inline)) location *location_for(decoder *self, uint64_t id) {
    uint32_t position = pdb_pprof_find(&self->file.locations, id);
    if (position == PDB_NONE)
        pdb_fail(PROFDB_BAD_INPUT, "it refers to location %llu, which the profile lacks", (unsigned long long)id);
    location *found = &self->locations[position];
    if (!found->count)
        decode_location(self, found, self->file.locations.messages.items[position]);
    return found;
}

static inline __attribute__((always_inline)) pdb_stack_index call_location(decoder *self, pdb_stack_index caller,
                                                                           location *loc) {
    if (loc->last_caller == caller && loc->last_stack)
        return loc->last_stack;
    if ((self->frames_left -= loc->count) < 0)
        pdb_fail(PROFDB_LIMIT, "its stacks come to more than %d frames for each byte of the file", MAX_FRAMES_PER_BYTE);
    pdb_stack_index stack = caller;
    for (uint32_t at = loc->first + loc->count; at-- > loc->first;)
        stack = pdb_recording_call(self->recording, stack, self->frames.items[at]);
    loc->last_caller = caller;
    return loc->last_stack = stack;
}

/* Cuts off the locations at the root that the previous sample had too, and returns their number. */
static size_t cut_shared_root(pdb_wire *list, pdb_wire last) {
    const uint8_t *own = list->end, *other = last.end;
    size_t count = 0;
    for (; own > list->at && other > last.at && own[-1] == other[-1]; own--, other--)
        count += own[-1] < 0x80;
    if (count && ((own > list->at && own[-1] >= 0x80) || (other > last.at && other[-1] >= 0x80))) {
        while (*own++ >= 0x80) /* only the ends of these two ids are the same */
            continue;
        count--;
    }
    list->end = own;
    return count;
}

/* `shared` is how many locations were cut off. */
static pdb_stack_index decode_whole_stack(decoder *self, size_t shared) {
    self->last_stacks.count = shared;
    PDB_RESERVE(self->scratch, self->last_stacks, self->location_ids.count);
    pdb_stack_index *stacks = self->last_stacks.items, stack = shared ? stacks[shared - 1] : 0;
    const uint64_t *ids = self->location_ids.items;
    for (size_t at = self->location_ids.count; at--;)
        stacks[shared++] = stack = call_location(self, stack, location_for(self, ids[at]));
    return stack;
}

/* As in pprof, drop_frames does not apply to the frames at the root, so that it never empties a stack. */
static pdb_stack_index decode_pruned_stack(decoder *self) {
    pdb_stack_index stack = 0;
    bool past_root = false;
    for (size_t at = self->location_ids.count; at--;) {
        location *loc = location_for(self, self->location_ids.items[at]);
        if (loc->pruning != KEEP && past_root)
            return loc->pruning == DROP_ALL ? stack : call_location(self, stack, loc);
        past_root |= loc->pruning == KEEP;
        stack = call_location(self, stack, loc);
    }
    return stack;
}

static void decode_label(decoder *self, pdb_wire message) {
    uint64_t fields[LABEL_FIELDS];
    pdb_pprof_numbers(&self->file, message, fields, LABEL_FIELDS);
    pdb_label label = {.key = string_at(self, fields[LABEL_KEY], message),
                       .text = string_at(self, fields[LABEL_TEXT], message)};
    if (!fields[LABEL_TEXT]) {
        const char *key = pdb_recording_string_at(self->recording, label.key);
        label.number = (int64_t)fields[LABEL_NUMBER];
        label.unit = string_at(self, fields[LABEL_UNIT], message);
        if (label.number && !label.unit && (pdb_same(key, "request") || pdb_same(key, "alignment")))
            label.unit = pdb_recording_text(self->recording, "bytes");
    }
    if (self->labels.count == MAX_LABELS)
        pdb_fail(PROFDB_LIMIT, "it has more than the limit of %d labels", MAX_LABELS);
    if (label.key && (label.text || label.number || label.unit))
        PDB_PUSH(self->scratch, self->labels, label);
}

/* `fields` runs from a sample's first label to its last. */
static pdb_labels_index decode_labels(decoder *self, pdb_wire fields) {
    uint32_t seen = pdb_intern(&self->encoded_labels, fields.at, pdb_wire_slice(fields).size);
    if (seen == self->label_sets.count) {
        self->labels.count = 0;
        for (pdb_wire_field field; pdb_pprof_next(&self->file, &fields, &field);)
            if (field.number == SAMPLE_LABEL)
                decode_label(self, field.body);
        PDB_PUSH(self->scratch, self->label_sets,
                 pdb_recording_labels(self->recording, self->labels.items, self->labels.count));
    }
    return self->label_sets.items[seen];
}

static inline __attribute__((always_inline)) uint64_t next_integer(const decoder *self, pdb_wire *packed) {
    uint64_t value;
    if (pdb_wire_varint(packed, &value) != PDB_WIRE_FIELD)
        pdb_pprof_fail(&self->file, packed->at, "the profile is damaged: a list of integers ends within one");
    return value;
}

/* Stops soon after `limit`, for the caller to refuse. */
static void append_integers(decoder *self, integers *list, const pdb_wire_field *field, size_t limit) {
    if (field->type != PDB_WIRE_VARINT)
        pdb_pprof_expect(&self->file, field, PDB_WIRE_BYTES);
    pdb_wire packed = field->body;
    size_t size = pdb_wire_slice(packed).size, count = list->count;
    PDB_RESERVE(self->scratch, *list, size <= limit ? size : limit + 1);
    for (uint64_t *items = list->items; items && packed.at < packed.end && count <= limit;)
        items[count++] = next_integer(self, &packed);
    list->count = count;
}

static void decode_sample(decoder *self, pdb_profile *profile, pdb_wire message) {
    const size_t metrics = self->recording->metrics.count, max_depth = (size_t)self->recording->limits.depth;
    pdb_wire labels = {0};
    pdb_wire_field field, locations = {.type = PDB_WIRE_BYTES, .body = {message.at, message.at}};
    size_t location_fields = 0;
    self->location_ids.count = self->values.count = 0;
    for (const uint8_t *start = message.at; pdb_pprof_next(&self->file, &message, &field); start = message.at) {
        if (field.number == SAMPLE_LOCATIONS) {
            if (location_fields++)
                append_integers(self, &self->location_ids, &locations, max_depth);
            locations = field;
        } else if (field.number == SAMPLE_VALUES) {
            append_integers(self, &self->values, &field, PDB_MAX_METRICS);
        } else if (field.number == SAMPLE_LABEL) {
            pdb_pprof_expect(&self->file, &field, PDB_WIRE_BYTES);
            labels = (pdb_wire){labels.at ? labels.at : start, message.at};
        }
    }
    pdb_wire list =
        location_fields == 1 && locations.type == PDB_WIRE_BYTES && !self->drop ? locations.body : (pdb_wire){0};
    size_t shared = list.at && self->last_list.at ? cut_shared_root(&locations.body, self->last_list) : 0;
    self->last_list = list;
    append_integers(self, &self->location_ids, &locations, max_depth);
    if (shared + self->location_ids.count > max_depth)
        pdb_recording_fail_depth(self->recording);
    if (self->values.count != metrics)
        pdb_fail(PROFDB_BAD_INPUT, "it has %zu value%s, but the profile has %zu sample type%s", self->values.count,
                 pdb_plural((int64_t)self->values.count), metrics, pdb_plural((int64_t)metrics));
    if (self->go_heap) {
        /* Each value is scaled and rounded by itself, hence the margin of 1%. */
        int64_t allocated = (int64_t)self->values.items[ALLOC_SPACE], held = (int64_t)self->values.items[INUSE_SPACE];
        self->holds_more_than_allocated |= held > 0 && held - held / 100 > allocated;
    }
    pdb_stack_index stack = self->drop ? decode_pruned_stack(self) : decode_whole_stack(self, shared);
    pdb_labels_index label_set = labels.at ? decode_labels(self, labels) : 0;
    for (uint32_t metric = 0; metric < metrics; metric++)
        pdb_recording_add(self->recording, profile, metric, stack, label_set, (int64_t)self->values.items[metric]);
}

static void decode_samples(decoder *self) {
    pdb_reading *reading = self->file.reading;
    pdb_profile *profile = pdb_recording_profile(self->recording, 0, 0);
    pdb_wire rest = self->file.samples;
    size_t locations = self->file.locations.messages.count;
    pdb_recording_expect(self->recording, self->file.strings.count, locations + locations / 4,
                         locations + 2 * self->file.sample_count);
    pdb_recording_expect_samples(self->recording, profile, self->file.sample_count);
    reading->place = "sample";
    for (pdb_wire_field field; pdb_pprof_next(&self->file, &rest, &field);)
        if (field.number == PDB_PPROF_SAMPLE) {
            reading->position++;
            decode_sample(self, profile, field.body);
        }
    reading->place = NULL;
}

/* Our exports say what their metrics are: `profdb.type=TYPE` and `profdb.temporality=SAMPLE_TYPE=KIND`. */
static void apply_comment(pdb_recording *recording, const char *comment) {
    static const char type[] = "profdb.type=", temporality[] = "profdb.temporality=";
    const char *last = strrchr(comment, '=');
    PDB_EACH (metric, recording->metrics) {
        if (pdb_starts(comment, type) && comment[strlen(type)] && !strchr(comment, ':'))
            metric->type = comment + strlen(type);
        if (pdb_starts(comment, temporality) && last >= comment + strlen(temporality) &&
            pdb_slice_is(pdb_slice_between(comment + strlen(temporality), last), metric->sample))
            metric->temporality = PDB_DELTA + pdb_index_of(last + 1, pdb_temporality_names);
    }
}

static void decode_metrics(decoder *self) {
    pdb_recording *recording = self->recording;
    const char *preferred = text_at(self, self->file.numbers[PDB_PPROF_DEFAULT_TYPE], self->file.whole);
    uint64_t fields[TYPE_FIELDS];
    bool found = false;
    PDB_EACH (message, self->file.sample_types) {
        pdb_pprof_numbers(&self->file, *message, fields, TYPE_FIELDS);
        const char *name = text_at(self, fields[TYPE_NAME], *message);
        uint32_t metric = pdb_recording_metric(recording, NULL, name, text_at(self, fields[TYPE_UNIT], *message));
        if (metric != (size_t)(message - self->file.sample_types.items))
            pdb_pprof_fail(&self->file, message->at,
                           "the sample type '%.80s' comes twice; if this is several profiles joined together, ingest "
                           "each by itself",
                           name);
        if (!found)
            recording->default_metric = metric;
        found |= *preferred && pdb_same(name, preferred);
    }
    /* fgprof's first versions wrote these two sample types, and no period type. */
    if (recording->metrics.count == 2 && pdb_same(recording->metrics.items[0].sample, "samples") &&
        pdb_same(recording->metrics.items[1].sample, "time"))
        recording->likely_type = "wall";
    self->names_default = found;
    self->go_heap = recording->metrics.count == PDB_COUNT(go_heap_types);
    for (size_t at = 0; self->go_heap && at < PDB_COUNT(go_heap_types); at++)
        self->go_heap = pdb_same(recording->metrics.items[at].sample, go_heap_types[at]);
    pdb_pprof_numbers(&self->file, self->file.period_type, fields, TYPE_FIELDS);
    recording->period_type = text_at(self, fields[TYPE_NAME], self->file.period_type);
    PDB_EACH (list, self->file.comments)
        for (pdb_wire packed = *list; packed.at < packed.end;)
            apply_comment(recording, text_at(self, next_integer(self, &packed), *list));
}

static void suggest_temporality(pdb_metric *metric, pdb_temporality temporality) {
    metric->temporality = metric->temporality ? metric->temporality : temporality;
}

/* pprof has no field for temporality, but the shapes of Go's profiles tell it. With `?seconds=N`, Go subtracts one
 * profile from another and gives the result a duration, so that even its gauges become deltas. */
static void recognise_go_profile(const decoder *self) {
    static const char *const counted[] = {"goroutine", "goroutineleak", "threadcreate", NULL};
    pdb_recording *recording = self->recording;
    pdb_metric *metrics = recording->metrics.items;
    if (self->holds_more_than_allocated) {
        /* More in use than allocated shows that only the allocations are deltas, as godeltaprof and Datadog write them.
         */
        suggest_temporality(&metrics[ALLOC_OBJECTS], PDB_DELTA);
        suggest_temporality(&metrics[ALLOC_SPACE], PDB_DELTA);
    } else if (self->go_heap && recording->duration_ns > 0) {
        suggest_temporality(&metrics[INUSE_OBJECTS], PDB_DELTA);
        suggest_temporality(&metrics[INUSE_SPACE], PDB_DELTA);
    } else if (recording->metrics.count == 1 && pdb_same(metrics->sample, recording->period_type) &&
               pdb_same(metrics->unit, "count") && self->file.numbers[PDB_PPROF_PERIOD] == 1 && !self->names_default) {
        /* Go counts live things in this shape, also for a program's own pprof.NewProfile. Only its runtime writes the
         * period's type first. */
        if (recording->duration_ns > 0 && pdb_index_of(metrics->sample, counted) >= 0)
            suggest_temporality(metrics, PDB_DELTA);
        else if (!recording->duration_ns && *self->file.whole.at >> 3 == PDB_PPROF_PERIOD_TYPE)
            suggest_temporality(metrics, PDB_GAUGE);
    }
}

static pdb_regex *pattern_in(decoder *self, size_t field, const char *what) {
    const char *pattern = text_at(self, self->file.numbers[field], self->file.whole);
    return *pattern ? pdb_regex_new(self->scratch, pattern, true, PROFDB_BAD_INPUT, what) : NULL;
}

static void read_pprof(pdb_reading *reading) {
    pdb_pool *scratch = reading->scratch;
    pdb_recording *recording = reading->recording;
    recording->symbol_advice = PDB_SYMBOLS_ADVICE;
    pdb_pprof_file file = pdb_pprof_index(reading);
    decoder self = {
        .file = file,
        .recording = recording,
        .scratch = scratch,
        .strings = PDB_NEW(scratch, pdb_string_index, file.strings.count),
        .mappings = PDB_NEW(scratch, mapping, file.mappings.messages.count),
        .functions = PDB_NEW(scratch, function, file.functions.messages.count),
        .locations = PDB_NEW(scratch, location, file.locations.messages.count),
        .frames_left = (file.whole.end - file.whole.at) * MAX_FRAMES_PER_BYTE + SPARE_FRAMES,
        .encoded_labels = {.pool = scratch},
    };
    self.drop = pattern_in(&self, PDB_PPROF_DROP_FRAMES, "its drop_frames");
    self.keep = self.drop ? pattern_in(&self, PDB_PPROF_KEEP_FRAMES, "its keep_frames") : NULL;
    int64_t time_ns = (int64_t)file.numbers[PDB_PPROF_TIME];
    recording->time_ns = pdb_time_is_plausible(time_ns) ? time_ns : 0;
    recording->duration_ns = (int64_t)file.numbers[PDB_PPROF_DURATION];
    recording->go_counters = recording->has_synonyms = true;
    decode_metrics(&self);
    decode_samples(&self);
    recognise_go_profile(&self);
}

const pdb_reader pdb_reader_pprof = {
    .name = "pprof",
    .summary = "pprof protobuf, from Go and many other profilers",
    .detect = pdb_pprof_detect,
    .read = read_pprof,
};
