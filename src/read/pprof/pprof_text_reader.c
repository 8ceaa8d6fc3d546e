/* pprof's text formats: Go's `debug=1` profiles, and the heap and contention profiles of gperftools, which Go's copy.
 * After a header, each sample is a line of numbers, `@` and addresses; Go names the frames in comments below it. */
#include "read/pprof/go_text.h"
#include "read/pprof/legacy.h"

typedef enum kind { UNKNOWN, COUNTS, HEAP, CONTENTION } kind;

/* The numbers of a heap line: what is live, and all that was ever allocated. */
enum { OBJECTS, BYTES, ALL_OBJECTS, ALL_BYTES };

typedef struct parser {
    pdb_reading *reading;
    pdb_legacy legacy;
    kind kind;
    int64_t rate; /* bytes or events for each sample */
    int64_t stated_total, cycles_per_second;
    bool allocations, go_heap, go_mutex, java;
    bool in_sample; /* comments describe the last sample */
    pdb_indexes frames;
    pdb_go_labels labels;
} parser;

static bool is_blank_or_comment(pdb_slice line) {
    return !line.size || line.data[0] == '#';
}

/* `goroutine profile: total 6` */
static bool is_count_header(pdb_slice line, pdb_slice *name, int64_t *total) {
    return pdb_slice_cut(&line, ' ', name) && line.size && pdb_legacy_scan(&line, "profile: total #", total) &&
           !line.size;
}

static kind kind_of(pdb_slice header) {
    pdb_slice name;
    int64_t numbers[4];
    if (is_count_header(header, &name, numbers))
        return COUNTS;
    if (pdb_legacy_scan(&header, "heap profile: #: # [#: #] @", numbers))
        return HEAP;
    bool contention = pdb_slice_is(header, "--- mutex:") || pdb_slice_is(header, "--- contention:") ||
                      pdb_slice_starts(header, "--- contentionz ");
    return contention ? CONTENTION : UNKNOWN;
}

static pdb_certainty detect(const pdb_head *head) {
    for (pdb_slice rest = head->text, line; pdb_slice_cut(&rest, '\n', &line);)
        if (!is_blank_or_comment(line = pdb_slice_trim(line)))
            return kind_of(line) ? PDB_CERTAIN : PDB_NO;
    return PDB_NO;
}

static void read_heap_header(parser *self, pdb_slice header) {
    pdb_recording *recording = self->reading->recording;
    int64_t totals[4] = {0};
    pdb_legacy_scan(&header, "heap profile: #: # [#: #] @", totals);
    bool growth = pdb_slice_starts(header, "growth"), fragmentation = pdb_slice_starts(header, "fragmentation");
    if (pdb_legacy_scan(&header, "heap/#", &self->rate)) {
        self->rate /= 2; /* Go writes twice its rate */
        self->allocations = self->go_heap = true;
    } else if (pdb_slice_is(header, "heapprofile") || pdb_slice_is(header, "heap")) {
        self->allocations = true;
    } else if (pdb_legacy_scan(&header, "heap_v2/#", &self->rate) ||
               pdb_legacy_scan(&header, "heapz_v2/#", &self->rate)) {
        /* tcmalloc's samples repeat the live numbers in the place of the allocated ones. */
        self->allocations = totals[ALL_BYTES] && totals[ALL_BYTES] != totals[BYTES];
    } else if (!growth && !fragmentation) {
        pdb_fail(PROFDB_BAD_INPUT, "the heap was sampled by an unknown method, '%.*s'", PDB_SHOW(header));
    }
    const char *type = growth ? "growth" : fragmentation ? "fragmentation" : "heap";
    if (self->allocations) {
        pdb_recording_metric(recording, type, "alloc_objects", "count");
        pdb_recording_metric(recording, type, "alloc_space", "bytes");
    }
    pdb_recording_metric(recording, type, "inuse_objects", "count");
    pdb_recording_metric(recording, type, "inuse_space", "bytes");
}

static void read_header(parser *self, pdb_slice header) {
    pdb_recording *recording = self->reading->recording;
    pdb_slice name;
    self->kind = kind_of(header);
    if (is_count_header(header, &name, &self->stated_total)) {
        pdb_recording_metric(recording, NULL, pdb_valid_copy(self->reading->scratch, name), "count");
        recording->metrics.items[0].temporality = PDB_GAUGE;
    } else if (self->kind == HEAP) {
        read_heap_header(self, header);
    } else if (self->kind == CONTENTION) {
        self->go_mutex = pdb_slice_is(header, "--- mutex:");
        const char *type = self->go_mutex ? "mutex" : pdb_slice_is(header, "--- contention:") ? "block" : "lock";
        pdb_recording_metric(recording, type, "contentions", "count");
        pdb_recording_metric(recording, type, "delay", "nanoseconds");
    } else {
        pdb_fail(PROFDB_BAD_INPUT, "'%.*s' is not the header of a text profile", PDB_SHOW(header));
    }
    recording->default_metric = (uint32_t)recording->metrics.count - 1;
    recording->go_counters = true;
}

/* The settings between a contention profile's header and its samples. */
static bool read_setting(parser *self, pdb_slice line) {
    int64_t number;
    if (pdb_legacy_scan(&line, "ms since reset = #", &number) && number > 0 && number < INT64_MAX / 1000000)
        self->reading->recording->duration_ns = number * 1000000;
    else if (pdb_legacy_scan(&line, "format = java", NULL))
        self->java = true;
    else if (pdb_legacy_scan(&line, "resolution = microseconds", NULL))
        self->cycles_per_second = 1000000;
    else
        return pdb_legacy_scan(&line, "cycles/second = #", &self->cycles_per_second) ||
               pdb_legacy_scan(&line, "sampling period = #", &self->rate) ||
               pdb_legacy_scan(&line, "discarded samples = #", &number);
    return true;
}

/* Only Go lists each size of object apart. A mean size would change with each dump, and split a stack's history. */
static void set_heap_values(parser *self, const int64_t *numbers) {
    if (self->allocations)
        pdb_legacy_set_heap_values(&self->legacy, 0, numbers[ALL_OBJECTS], numbers[ALL_BYTES], self->rate);
    pdb_legacy_set_heap_values(&self->legacy, self->allocations ? 2 : 0, numbers[OBJECTS], numbers[BYTES], self->rate);
    if (self->go_heap && numbers[ALL_OBJECTS] > 0)
        PDB_PUSH(self->reading->scratch, self->labels,
                 (pdb_label){.key = pdb_recording_text(self->reading->recording, "bytes"),
                             .number = numbers[ALL_BYTES] / numbers[ALL_OBJECTS]});
}

static bool read_sample(parser *self, pdb_slice line) {
    static const char *const patterns[] = {[COUNTS] = "# @", [HEAP] = "#: # [#: #] @", [CONTENTION] = "# # @"};
    int64_t numbers[4] = {0};
    if (!pdb_legacy_scan(&line, patterns[self->kind], numbers))
        return false;
    pdb_legacy_sample *sample = pdb_legacy_begin(&self->legacy);
    if (self->kind == HEAP) {
        set_heap_values(self, numbers);
    } else {
        sample->values[0] = numbers[self->kind == CONTENTION];
        sample->values[1] = numbers[0];
    }
    pdb_legacy_add_addresses(&self->legacy, line, !self->java);
    return self->in_sample = true;
}

/* `# 0x4a1b2c main.work+0x2c /src/main.go:12`, with only the address if it has no symbol. */
static void read_comment(parser *self, pdb_slice line) {
    pdb_recording *recording = self->reading->recording;
    pdb_slice rest = pdb_slice_trim(pdb_slice_after(line, 1)), word = pdb_take_word(&rest);
    pdb_frame frame = {0};
    if (pdb_slice_is(word, "labels:"))
        pdb_go_parse_labels(self->reading, rest, &self->labels);
    if (!pdb_parse_0x(word, &frame.address))
        return;
    const char *offset = pdb_slice_find(rest, "+0x");
    if (offset) {
        frame.name = pdb_recording_string(recording, pdb_slice_between(rest.data, offset));
        rest = pdb_tail(rest, offset);
        pdb_take_word(&rest);
        pdb_go_position(recording, rest, &frame);
    }
    pdb_push_frame(recording, self->reading->scratch, &self->frames, pdb_recording_frame(recording, frame));
}

static void end_sample(parser *self) {
    if (!self->in_sample)
        return;
    pdb_legacy_sample *sample = pdb_legacy_last(&self->legacy);
    sample->stack = pdb_recording_pop_stack(self->reading->recording, &self->frames);
    if (self->labels.count)
        sample->labels = pdb_recording_labels(self->reading->recording, self->labels.items, self->labels.count);
    self->labels.count = 0;
    self->in_sample = false;
}

/* Java's addresses are numbers, explained after the samples: `0x2a com.example.Shop.pay (Shop.java:12)`. */
static bool read_java_symbol(parser *self, pdb_slice line) {
    pdb_recording *recording = self->reading->recording;
    uint64_t address;
    if (!pdb_parse_0x(pdb_take_word(&line), &address))
        return false;
    pdb_frame frame = {0};
    const char *open = pdb_slice_ends(line, ")") ? pdb_slice_find(line, " (") : NULL;
    if (open)
        pdb_go_position(recording, pdb_slice_between(open + 2, pdb_end_of(line) - 1), &frame);
    frame.name = pdb_recording_string(recording, open ? pdb_slice_between(line.data, open) : line);
    pdb_map_add(&self->legacy.frames, address, pdb_recording_frame(recording, frame) + 1);
    return true;
}

/* Since 1.20, Go multiplies by the sampling period as it records, and still writes the period. */
static bool is_scaled_already(const parser *self) {
    PDB_EACH (sample, self->legacy.samples)
        if (sample->values[0] % self->rate)
            return false;
    return self->go_mutex && self->rate > 1 && self->legacy.samples.count;
}

static void scale_contention(parser *self) {
    if (self->rate > 0 && is_scaled_already(self)) {
        pdb_recording_warn(self->reading->recording, "already_scaled",
                           "all its counts are multiples of the sampling period, so they were taken as already scaled, "
                           "as from Go 1.20 on; the protobuf form (no debug=1) leaves no doubt");
        self->rate = 1;
    }
    int64_t period = self->rate > 0 ? self->rate : 1;
    if (self->cycles_per_second <= 0 && self->legacy.samples.count)
        pdb_fail(PROFDB_BAD_INPUT, "it does not say what its delays are in: `cycles/second=` is missing");
    PDB_EACH (sample, self->legacy.samples) {
        double delay = (double)sample->values[1] * (double)period / ((double)self->cycles_per_second / 1e9);
        if (__builtin_mul_overflow(sample->values[0], period, &sample->values[0]) ||
            !(delay < 0x1p63 && delay > -0x1p63))
            pdb_fail(PROFDB_LIMIT, "scaled by its sampling period, a sample exceeds 64 bits");
        sample->values[1] = (int64_t)delay;
    }
}

static void check_total(const parser *self) {
    pdb_int128 total = 0;
    PDB_EACH (sample, self->legacy.samples)
        total += sample->values[0];
    if (total != self->stated_total)
        pdb_recording_warn(self->reading->recording, "header_mismatch",
                           "its header says %lld in all, but it lists %lld: is it cut short?",
                           (long long)self->stated_total, (long long)total);
}

static void read_line(parser *self, pdb_slice line) {
    if (line.size && line.data[0] == '#' && self->in_sample)
        read_comment(self, line);
    if (is_blank_or_comment(line))
        return;
    end_sample(self);
    if (!self->kind)
        read_header(self, line);
    else if (kind_of(line))
        pdb_fail(PROFDB_BAD_INPUT, "a second profile starts here; ingest each by itself");
    else if (!read_sample(self, line) && !(self->kind == CONTENTION && read_setting(self, line)) &&
             !(self->java && read_java_symbol(self, line)))
        pdb_reading_bad_line(self->reading, line, "it is no sample");
}

static void read_text(pdb_reading *reading) {
    parser self = {.reading = reading, .legacy = pdb_legacy_new(reading)};
    for (pdb_slice line; pdb_input_line(reading->input, &line) && !pdb_legacy_starts_map(line);)
        read_line(&self, pdb_slice_trim(line));
    end_sample(&self);
    if (self.kind == COUNTS)
        check_total(&self);
    if (self.kind == CONTENTION)
        scale_contention(&self);
    pdb_legacy_finish(&self.legacy);
}

const pdb_reader pdb_reader_pprof_text = {
    .name = "pprof-text",
    .summary = "Go's debug=1 profiles; gperftools' heap and contention profiles",
    .text = true,
    .detect = detect,
    .read = read_text,
};
