/* What bcc's profile, offcputime, offwaketime, wakeuptime and stackcount print without -f:
 *
 *     Sampling at 49 Hertz of all threads by user + kernel stack for 5 secs.
 *
 *         work
 *         main
 *         -                shop (9036)
 *             30
 */
#include "base/clock.h"
#include "read/tracers/entry.h"

typedef struct parser {
    pdb_reading *reading;
    pdb_traced_entry entry;
    pdb_counter counter; /* its recording is NULL until there is one */
    bool has_stacks;
} parser;

/* The tool's first line says what it counts. */
static bool is_banner(pdb_slice line, pdb_count_meaning *stated) {
    pdb_slice word;
    int64_t rate;
    if (pdb_slice_take(&line, "Sampling at ") && pdb_slice_find(line, " stack")) {
        *stated = (pdb_count_meaning){.type = "cpu"};
        if (pdb_slice_cut(&line, ' ', &word) && pdb_parse_int(word, &rate) && rate <= PDB_SECOND &&
            pdb_slice_starts(line, "Hertz"))
            stated->rate_hz = (double)rate;
    } else if (pdb_slice_starts(line, "Tracing blocked time (us)") && !pdb_slice_find(line, "off-CPU")) {
        *stated = (pdb_count_meaning){"offcpu", "wakeup", "us"};
    } else if (pdb_slice_starts(line, "Tracing off-CPU time (us)") ||
               pdb_slice_starts(line, "Tracing blocked time (us)")) {
        *stated = (pdb_count_meaning){"offcpu", "offcpu", "us"};
    } else if (pdb_slice_starts(line, "Tracing ") && pdb_slice_find(line, " functions for \"")) {
        *stated = (pdb_count_meaning){"other", "calls", "count"};
    } else {
        return false;
    }
    return true;
}

/* Takes `(12)` or `[12]` off the end of the text. */
static bool cut_pid(pdb_slice *text, const char brackets[2], pdb_slice *pid) {
    pdb_slice rest = *text, word;
    int64_t number;
    if (!pdb_cut_last_word(&rest, &word) || word.size < 3 || word.data[0] != brackets[0] ||
        word.data[word.size - 1] != brackets[1] ||
        !pdb_parse_int(*pid = (pdb_slice){word.data + 1, word.size - 2}, &number))
        return false;
    *text = rest;
    return true;
}

/* `-    shop (12)`, or stackcount's `shop [12]` */
static bool is_process(pdb_slice line, pdb_slice *comm, pdb_slice *pid) {
    *comm = line;
    bool dashed = pdb_slice_take(comm, "- ") || pdb_slice_take(comm, "-\t");
    return cut_pid(comm, dashed ? "()" : "[]", pid);
}

static pdb_certainty detect(const pdb_head *head) {
    bool after_process = false;
    pdb_count_meaning stated;
    int64_t count;
    for (pdb_slice rest = head->text, line, comm, pid; pdb_slice_cut(&rest, '\n', &line);) {
        line = pdb_slice_trim(line);
        if (after_process && pdb_parse_int(line, &count))
            return PDB_LIKELY;
        /* The banner may also have been saved along with collapsed stacks. */
        if (is_banner(line, &stated) && (strstr(line.data, "\n  ") || strstr(line.data, "\n\t")))
            return PDB_LIKELY;
        after_process = is_process(line, &comm, &pid);
    }
    return PDB_NO;
}

static void read_banner(parser *self, pdb_slice line, pdb_count_meaning stated) {
    pdb_recording *recording = self->reading->recording;
    self->counter = pdb_counter_new(self->reading, stated);
    pdb_slice word;
    int64_t seconds;
    if (pdb_slice_ends(line, " secs.") && pdb_cut_last_word(&line, &word) && pdb_cut_last_word(&line, &word) &&
        pdb_parse_int(word, &seconds) && seconds > 0 && seconds < (INT64_MAX - recording->duration_ns) / PDB_SECOND)
        recording->duration_ns += seconds * PDB_SECOND;
}

static void end_entry(parser *self, int64_t value) {
    const profdb_ingest_options *options = self->reading->options;
    if (!self->counter.recording) {
        self->counter = pdb_counter_new(self->reading, (pdb_count_meaning){0});
        if (!options->sample_type && !options->unit && !(options->rate_hz > 0))
            pdb_recording_warn(self->reading->recording, "not_counts",
                               "it lacks the tool's first line, so its numbers were taken for samples; for offcputime, "
                               "add --type offcpu --sample-type offcpu --unit us");
    }
    pdb_traced_count(&self->counter, pdb_traced_take(&self->entry), value);
    self->has_stacks = true;
}

/* `waker:   shop 12`, where only offwaketime gives the id. */
static void read_task(parser *self, const char *key, pdb_slice text) {
    pdb_slice name = pdb_slice_trim(text), word;
    int64_t id;
    pdb_traced_label(&self->entry, key, pdb_cut_last_word(&name, &word) && pdb_parse_int(word, &id) ? name : text);
}

static void read_indented_line(parser *self, pdb_slice line) {
    pdb_traced_entry *entry = &self->entry;
    pdb_slice comm, pid;
    int64_t value;
    if (pdb_parse_int(line, &value)) {
        end_entry(self, value);
    } else if (is_process(line, &comm, &pid)) {
        pdb_traced_label(entry, "comm", comm);
        pdb_traced_label(entry, "pid", pid);
    } else if (pdb_slice_take(&line, "target:")) {
        read_task(self, "comm", line);
    } else if (pdb_slice_take(&line, "waker:")) {
        read_task(self, "waker", line);
    } else if (pdb_slice_is(line, "--")) {
        pdb_traced_next_stack(entry);
    } else if (line.data[0] != '-' || !pdb_slice_ends(line, "-")) {
        pdb_traced_frame(entry,
                         pdb_slice_starts(line, "[Missed User Stack]") ? pdb_slice_of("[Missed User Stack]") : line);
    } else if (line.size > 1) { /* two sets of dashes end the waker's stack */
        PDB_EACH (frame, entry->frames)
            frame->flags |= PDB_FRAME_WAKER;
    }
}

static void read_bcc(pdb_reading *reading) {
    parser self = {.reading = reading, .entry = {reading}};
    pdb_count_meaning stated;
    for (pdb_slice line; pdb_input_line(reading->input, &line);) {
        pdb_slice text = pdb_slice_trim(line = pdb_without_bom(line));
        bool banner = is_banner(text, &stated);
        /* wakeuptime starts with its target. Its Python version, which indents with spaces, prints the root first. */
        if (pdb_slice_starts(text, "target:") && !self.entry.labels.count && !self.entry.frames.count)
            self.entry.root_first = line.data[0] == ' ';
        if (text.size && pdb_is_space(line.data[0]) && !banner) {
            read_indented_line(&self, text);
            continue;
        }
        /* Before the first stack, indented text may be the compiler's warnings. */
        if (self.has_stacks && (self.entry.frames.count || self.entry.labels.count))
            pdb_reading_bad_line(reading, line, "the stack before it has no count");
        pdb_traced_clear(&self.entry);
        if (banner)
            read_banner(&self, text, stated);
    }
    if (!self.has_stacks)
        pdb_fail(PROFDB_BAD_INPUT, "the file ends with no indented stack and count found");
    if (self.entry.frames.count)
        pdb_warn_of_truncation(reading, "its last stack has no count");
}

const pdb_reader pdb_reader_bcc = {
    .name = "bcc",
    .summary = "the stacks that bcc's profile, offcputime and stackcount print",
    .text = true,
    .streams = true,
    .detect = detect,
    .read = read_bcc,
};
