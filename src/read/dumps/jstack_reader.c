/* A JVM's thread dumps, from jstack, jcmd or SIGQUIT. Other text may surround the threads, as in a log:
 *
 *     "main" #1 prio=5 os_prio=0 tid=0x00007f8470017eb0 nid=0x371f waiting on condition
 *        java.lang.Thread.State: WAITING (parking)
 *             at jdk.internal.misc.Unsafe.park(java.base@17.0.15/Native Method)
 *             at Shop.main(Shop.java:37)
 */
#include "model/names.h"
#include "read/counter.h"

typedef struct parser {
    pdb_reading *reading;
    pdb_counter counter;
    bool in_thread, interrupted, has_stacks;
    int64_t unfinished; /* dumps that began, less those that ended */
    pdb_string_index thread, state;
    pdb_indexes frames;
    pdb_stack_index carrier; /* of a virtual thread, whose frames follow */
    pdb_buffer path;
} parser;

/* The report of a deadlock repeats its threads, each under `"name":`. */
static bool is_header(pdb_slice line, pdb_slice *name, pdb_slice *details) {
    const char *close = pdb_slice_starts(line, "\"") ? memrchr(line.data + 1, '"', line.size - 1) : NULL;
    if (!close)
        return false;
    *name = pdb_slice_between(line.data + 1, close);
    *details = pdb_tail(line, close + 1);
    return !details->size || details->data[0] == ' ';
}

static bool is_frame(pdb_slice line) {
    return pdb_slice_starts(line, "at ") && memchr(line.data, '(', line.size) && memchr(line.data, ')', line.size);
}

static bool cut_state(pdb_slice *line) {
    return pdb_slice_take(line, "java.lang.Thread.State: ");
}

static pdb_certainty detect(const pdb_head *head) {
    bool after_header = false;
    for (pdb_slice rest = head->text, line, name, details; pdb_slice_cut(&rest, '\n', &line);) {
        line = pdb_slice_trim(line);
        if (pdb_slice_starts(line, "Full thread dump ") || (after_header && (cut_state(&line) || is_frame(line))))
            return PDB_LIKELY;
        after_header = is_header(line, &name, &details);
    }
    return PDB_NO;
}

static void end_thread(parser *self) {
    pdb_recording *recording = self->reading->recording;
    pdb_stack_index stack = self->carrier;
    while (self->frames.count)
        stack = pdb_recording_call(recording, stack, self->frames.items[--self->frames.count]);
    if (stack)
        pdb_counter_add(&self->counter, stack,
                        PDB_TEXT_LABELS(recording, {"thread", self->thread}, {"state", self->state}),
                        (pdb_decimal){.units = 1});
    self->has_stacks |= stack != 0;
    self->in_thread = self->interrupted = false;
    self->carrier = self->thread = self->state = 0;
}

/* The state is a word by itself, also in the header that ThreadMXBean writes. */
static void find_state(parser *self, pdb_slice text) {
    static const char *const states[] = {"NEW", "RUNNABLE", "BLOCKED", "WAITING", "TIMED_WAITING", "TERMINATED"};
    for (pdb_slice word; pdb_slice_cut(&text, ' ', &word);)
        for (size_t at = 0; at < PDB_COUNT(states); at++)
            if (pdb_slice_is(word, states[at]))
                self->state = pdb_recording_text(self->reading->recording, states[at]);
}

/* A slash follows a loader or a module, as in `java.base@17/java.lang.Thread.run`, or comes before a lambda's number.
 */
static pdb_slice without_module(pdb_slice text) {
    for (size_t at = text.size; at-- > 1;)
        if (text.data[at - 1] == '/' && !pdb_is_digit(text.data[at]))
            return pdb_slice_after(text, at);
    return text;
}

/* The file goes under its package's folder, as it does for JFR. */
static pdb_string_index source_path(parser *self, pdb_slice method, pdb_slice file) {
    for (int part = 0; part < 2; part++) {
        const char *dot = memrchr(method.data, '.', method.size);
        method.size = dot ? (size_t)(dot - method.data) : 0;
    }
    pdb_buffer_set_size(&self->path, 0);
    for (size_t at = 0; at < method.size; at++)
        pdb_putc(&self->path, method.data[at] == '.' ? '/' : method.data[at]);
    pdb_puts(&self->path, method.size ? "/" : "");
    pdb_put(&self->path, file.data, file.size);
    return pdb_recording_string(self->reading->recording, pdb_buffer_slice(&self->path));
}

static void read_frame(parser *self, pdb_slice line) {
    pdb_recording *recording = self->reading->recording;
    if (self->interrupted)
        pdb_reading_bad_line(self->reading, line, "other text comes before it, within a thread");
    self->interrupted = false;
    const char *open = memrchr(line.data, '(', line.size);
    pdb_slice method = without_module(pdb_slice_trim(pdb_slice_between(line.data + strlen("at "), open))), source,
              rest = pdb_tail(line, open + 1);
    pdb_frame frame = {.name = pdb_recording_string(recording, method)};
    if (pdb_slice_cut(&rest, ')', &source)) {
        source = without_module(source);
        pdb_cut_line_number(&source, &frame.line);
        frame.file = memchr(source.data, '.', source.size) ? source_path(self, method, source) : 0;
    }
    pdb_push_frame(recording, self->reading->scratch, &self->frames, pdb_recording_frame(recording, frame));
}

/* Other text within a thread is a bad line only if more frames follow it. */
static void read_thread_line(parser *self, pdb_slice line) {
    if (!line.size)
        end_thread(self);
    else if (is_frame(line))
        read_frame(self, line);
    else if (cut_state(&line))
        find_state(self, line);
    else if (pdb_slice_starts(line, "Mounted virtual thread"))
        self->carrier = pdb_recording_pop_stack(self->reading->recording, &self->frames);
    else if (!pdb_slice_starts(line, "- ") && !pdb_slice_starts(line, "Carrying virtual thread"))
        self->interrupted = true;
}

static void read_dumps(pdb_reading *reading) {
    parser self = {.reading = reading,
                   .counter = pdb_counter_new(reading, (pdb_count_meaning){.type = "wall"}),
                   .path = pdb_buffer_new(reading->scratch)};
    for (pdb_slice line, name, details; pdb_input_line(reading->input, &line);) {
        line = pdb_slice_trim(pdb_without_bom(line));
        bool begins = pdb_slice_starts(line, "Full thread dump ");
        self.unfinished += (begins && pdb_slice_ends(line, "):")) - pdb_slice_starts(line, "JNI global ref");
        if (begins) {
            end_thread(&self);
        } else if (is_header(line, &name, &details)) {
            end_thread(&self);
            self.in_thread = true;
            self.thread = pdb_recording_string(reading->recording, name);
            find_state(&self, details);
        } else if (self.in_thread) {
            read_thread_line(&self, line);
        } else if (self.unfinished > 0 && is_frame(line)) {
            pdb_reading_bad_line(reading, line, "this frame belongs to no thread");
        }
    }
    end_thread(&self);
    if (!self.has_stacks)
        pdb_fail(PROFDB_BAD_INPUT, "the file ends with no thread's stack found");
    if (self.unfinished > 0)
        pdb_warn_of_truncation(reading, "a dump lacks its last line, `JNI global refs`");
}

const pdb_reader pdb_reader_jstack = {
    .name = "jstack",
    .summary = "a JVM's thread dumps, from jstack, jcmd or SIGQUIT",
    .text = true,
    .streams = true,
    .detect = detect,
    .read = read_dumps,
};
