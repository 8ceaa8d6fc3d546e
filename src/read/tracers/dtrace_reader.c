/* The aggregations that DTrace prints, where a stack is part of the key:
 *
 *       shop
 *                   shop`work+0x4
 *                   shop`main+0x18
 *                    30
 */
#include "read/tracers/entry.h"

enum { FRAME_INDENT = 14 };

typedef struct parser {
    pdb_reading *reading;
    pdb_traced_entry entry;
    pdb_counter counter;
    pdb_map hashes; /* of the entries so far */
    bool rose, fell, repeated;
    int64_t last;
    bool has_stacks;
    /* A line that ends in a number and follows no frame. If frames follow at once, it is their keys. */
    pdb_buffer undecided;
} parser;

/* Helpers for ustack(), as for Java and Node, give frames with no module. */
static bool is_frame(pdb_slice line) {
    pdb_slice text = pdb_slice_trim(line);
    return memchr(text.data, '`', text.size) || pdb_slice_starts(text, "0x") || text.data - line.data == FRAME_INDENT;
}

/* Takes the value off the line, where it stands alone or in a column of its own. */
static bool cut_value(pdb_slice *text, int64_t *value) {
    pdb_slice rest = *text, word;
    bool follows = pdb_cut_last_word(&rest, &word);
    if (!pdb_parse_int(word, value) || (follows && !pdb_slice_ends(rest, "  ") && !pdb_slice_ends(rest, "\t")))
        return false;
    *text = follows ? pdb_slice_trim(rest) : pdb_slice_of("");
    return true;
}

static bool is_heading(pdb_slice text) {
    pdb_slice probe;
    int64_t id;
    if (pdb_slice_starts(text, "dtrace:") || pdb_slice_ends(text, "FUNCTION:NAME") || pdb_slice_is(text, "^C"))
        return true;
    return pdb_cut_last_word(&text, &probe) && memchr(probe.data, ':', probe.size) &&
           pdb_cut_last_word(&text, &probe) && pdb_parse_int(probe, &id) && pdb_parse_int(pdb_slice_trim(text), &id);
}

static pdb_certainty detect(const pdb_head *head) {
    bool headed = false, after_frame = false;
    int64_t value;
    for (pdb_slice rest = head->text, line; pdb_slice_cut(&rest, '\n', &line);) {
        pdb_slice text = pdb_slice_trim(line);
        if (!text.size)
            continue;
        headed |= pdb_slice_starts(text, "dtrace: ") || pdb_slice_ends(text, "FUNCTION:NAME");
        bool valued = cut_value(&text, &value), collapsed = memchr(text.data, ';', text.size);
        if (collapsed && !pdb_is_space(line.data[0]) && memchr(text.data, '`', text.size))
            return PDB_NO;
        bool has_module = text.size && text.data[0] != '`' && memchr(text.data, '`', text.size) && !collapsed;
        if (valued && (has_module ? headed : after_frame))
            return PDB_LIKELY;
        after_frame = !valued && ((has_module && pdb_is_space(line.data[0])) || (headed && is_frame(line)));
    }
    return PDB_NO;
}

/* Columns have at least two spaces between them. */
static void read_keys(parser *self, pdb_slice text) {
    while ((text = pdb_slice_trim(text)).size) {
        pdb_slice key = pdb_before(text, "  ");
        if (memchr(key.data, '`', key.size))
            pdb_traced_frame(&self->entry, key);
        else
            pdb_traced_key(&self->entry, key);
        text = pdb_slice_after(text, key.size);
    }
}

/* Warns if the file seems to hold several tables: one table is sorted by value, up or down, so a repeated stack in
 * unsorted values shows a second. */
static void check_repeats(parser *self, int64_t value) {
    if (!self->entry.frames.count || (self->rose && self->fell && self->repeated))
        return;
    uint32_t fresh = (uint32_t)self->hashes.used + 1;
    self->repeated |= pdb_map_add(&self->hashes, self->entry.hash, fresh) != fresh;
    self->rose |= fresh > 1 && value > self->last;
    self->fell |= fresh > 1 && value < self->last;
    self->last = value;
    if (self->rose && self->fell && self->repeated)
        pdb_recording_warn(
            self->reading->recording, "several_tables",
            "it lists the same stacks again, as when a table is printed several times; all were added "
            "up, which is right only if they count the same thing and it was cleared after each printing");
}

static void end_entry(parser *self, int64_t value) {
    check_repeats(self, value);
    pdb_sample sample = pdb_traced_take(&self->entry);
    pdb_traced_count(&self->counter, sample, value);
    self->has_stacks |= sample.stack != 0;
}

/* Resolves `undecided`. If no frames follow, a lone number is an empty stack's value, and any other row is from a table
 * without stacks.
 */
static void decide(parser *self, bool frames_follow) {
    pdb_slice text = {self->undecided.data, self->undecided.size};
    int64_t value;
    if (frames_follow)
        read_keys(self, text);
    else if (pdb_parse_int(text, &value))
        end_entry(self, value);
    else if (text.size)
        pdb_traced_clear(&self->entry);
    pdb_buffer_set_size(&self->undecided, 0);
}

static void read_line(parser *self, pdb_slice line) {
    pdb_slice text = pdb_slice_trim(line), keys = text;
    int64_t value;
    bool valued = cut_value(&keys, &value), frame = text.size && !valued && is_frame(line);
    decide(self, frame);
    if (!text.size) {
        pdb_traced_next_stack(&self->entry);
    } else if (is_heading(text)) {
        return;
    } else if (pdb_slice_find(text, "- Distribution -")) {
        if (self->entry.frames.count)
            pdb_reading_bad_line(self->reading, line, "a stack's value must be one number, as from count() or sum()");
        pdb_traced_clear(&self->entry);
    } else if (frame) {
        pdb_traced_frame(&self->entry, text);
    } else if (valued && (self->entry.frames.count || memchr(keys.data, '`', keys.size))) {
        read_keys(self, keys);
        end_entry(self, value);
    } else if (valued || pdb_slice_find(text, " |")) {
        pdb_put(&self->undecided, text.data, text.size);
    } else if (pdb_is_space(line.data[0])) {
        self->entry.labels.count = self->entry.frames.count ? self->entry.labels.count : 0;
        read_keys(self, text);
    }
}

static void read_dtrace(pdb_reading *reading) {
    parser self = {.reading = reading,
                   .entry = {reading},
                   .hashes = {.pool = reading->scratch},
                   .counter = pdb_counter_new(reading, (pdb_count_meaning){0}),
                   .undecided = pdb_buffer_new(reading->scratch)};
    for (pdb_slice line; pdb_input_line(reading->input, &line);)
        read_line(&self, pdb_without_bom(line));
    decide(&self, false);
    if (!self.has_stacks)
        pdb_fail(PROFDB_BAD_INPUT, "the file ends with no stack and count found; record with @[ustack()] = count()");
    if (self.entry.frames.count)
        pdb_warn_of_truncation(reading, "its last stack has no count");
}

const pdb_reader pdb_reader_dtrace = {
    .name = "dtrace",
    .summary = "DTrace's aggregations of stacks",
    .text = true,
    .streams = true,
    .detect = detect,
    .read = read_dtrace,
};
