/* Goroutine dumps, from `debug=2`, a panic or SIGQUIT. Other text may surround the goroutines, as in a log:
 *
 *     goroutine 7 [chan receive, 5 minutes]:
 *     main.wait(0xc000010000)
 *         /src/main.go:12 +0x2c
 *     created by main.main in goroutine 1
 *         /src/main.go:30 +0x1b
 */
#include "read/pprof/go_text.h"

typedef struct parser {
    pdb_reading *reading;
    bool in_goroutine, interrupted;
    pdb_frame call; /* the function whose position is on the next line, if it has a name */
    pdb_indexes frames;
    pdb_go_labels labels;
    pdb_map ids;
    int64_t repeated;
} parser;

/* `details` is the text in square brackets. */
static bool is_header(pdb_slice line, int64_t *id, pdb_slice *details) {
    pdb_slice word;
    if (!pdb_slice_take(&line, "goroutine ") || !pdb_slice_ends(line, ":"))
        return false;
    pdb_slice_cut(&line, ' ', &word);
    const char *open = line.size ? memchr(line.data, '[', line.size) : NULL;
    if (open)
        *details = pdb_tail(line, open + 1);
    return open && memchr(details->data, ']', details->size) && pdb_parse_int(word, id);
}

static bool resembles_header(pdb_slice line) {
    return pdb_slice_find(line, "goroutine") && pdb_slice_find(line, "]:") && line.data[0] != '[';
}

static pdb_certainty detect(const pdb_head *head) {
    bool after_header = false;
    for (pdb_slice rest = head->text, line, details; pdb_slice_cut(&rest, '\n', &line);) {
        int64_t id;
        if (after_header && pdb_slice_ends(pdb_slice_trim(line), ")"))
            return PDB_LIKELY;
        after_header = is_header(pdb_slice_trim(line), &id, &details);
    }
    return PDB_NO;
}

static void add_label(parser *self, const char *key, pdb_slice text) {
    pdb_recording *recording = self->reading->recording;
    pdb_label label = {.key = pdb_recording_text(recording, key), .text = pdb_recording_string(recording, text)};
    if (label.text)
        PDB_PUSH(self->reading->scratch, self->labels, label);
}

static void end_goroutine(parser *self) {
    pdb_recording *recording = self->reading->recording;
    if (self->in_goroutine)
        pdb_recording_add(recording, pdb_recording_profile(recording, 0, 0), 0,
                          pdb_recording_pop_stack(recording, &self->frames),
                          pdb_recording_labels(recording, self->labels.items, self->labels.count), 1);
    self->in_goroutine = self->interrupted = false;
    self->labels.count = 0;
    self->call.name = 0;
}

/* Goroutine 0 is a thread's own stack, which no profile counts. */
static void begin_goroutine(parser *self, int64_t id, pdb_slice details) {
    uint32_t fresh = (uint32_t)self->ids.used + 1;
    end_goroutine(self);
    if (!id)
        return;
    if (pdb_map_add(&self->ids, (uint64_t)id, fresh) != fresh) {
        self->repeated++;
        return;
    }
    self->in_goroutine = true;
    size_t size = 0;
    while (details.data[size] != ',' && details.data[size] != ']' &&
           !pdb_slice_starts(pdb_slice_after(details, size), " labels:"))
        size++;
    add_label(self, "state", (pdb_slice){details.data, size});
    pdb_go_parse_labels(self->reading, details, &self->labels);
}

static bool read_position(parser *self, pdb_slice line) {
    pdb_recording *recording = self->reading->recording;
    if (!self->call.name || !pdb_go_position(recording, pdb_before(pdb_before(line, " +0x"), " fp=0x"), &self->call))
        return false;
    if (self->interrupted)
        pdb_reading_bad_line(self->reading, line, "other text comes before it, within a goroutine");
    if (!pdb_same(pdb_recording_string_at(recording, self->call.name), "runtime.goexit"))
        pdb_push_frame(recording, self->reading->scratch, &self->frames, pdb_recording_frame(recording, self->call));
    self->call.name = 0;
    self->interrupted = false;
    return true;
}

/* Other text within a goroutine is a bad line only if more frames follow it. */
static void read_line(parser *self, pdb_slice line) {
    const char *arguments = pdb_slice_ends(line, ")") ? memrchr(line.data, '(', line.size) : NULL;
    if (pdb_slice_take(&line, "created by ")) {
        add_label(self, "created_by", pdb_before(line, " in "));
        end_goroutine(self);
    } else if (!line.size || pdb_slice_starts(line, "[originating from")) {
        end_goroutine(self);
    } else if (arguments) {
        self->interrupted |= self->call.name != 0;
        self->call =
            (pdb_frame){.name = pdb_recording_string(self->reading->recording, pdb_slice_between(line.data, arguments)),
                        .flags = pdb_slice_ends(line, "(...)") ? PDB_FRAME_INLINED : 0};
    } else if (!read_position(self, line) && !pdb_slice_ends(line, "elided...")) {
        self->interrupted = true;
    }
}

static void read_dump(pdb_reading *reading) {
    parser self = {.reading = reading, .ids = {.pool = reading->scratch}};
    pdb_recording_metric(reading->recording, "goroutine", "goroutine", "count");
    for (pdb_slice line, details; pdb_input_line(reading->input, &line);) {
        int64_t id;
        if (is_header(line = pdb_slice_trim(line), &id, &details))
            begin_goroutine(&self, id, details);
        else if (self.in_goroutine)
            read_line(&self, line);
        else if (resembles_header(line))
            pdb_reading_bad_line(reading, line, "it looks like a goroutine's header, but is none");
    }
    end_goroutine(&self);
    if (!self.ids.used)
        pdb_fail(PROFDB_BAD_INPUT, "the file ends with no goroutine found");
    if (self.repeated)
        pdb_recording_warn(reading->recording, "repeated_goroutines",
                           "goroutines were listed again %lld time%s, and counted only the first time; if the file "
                           "holds several dumps, ingest each by itself",
                           (long long)self.repeated, pdb_plural(self.repeated));
}

const pdb_reader pdb_reader_goroutines = {
    .name = "goroutines",
    .summary = "goroutine dumps, from debug=2, a panic or SIGQUIT",
    .text = true,
    .streams = true,
    .detect = detect,
    .read = read_dump,
};
