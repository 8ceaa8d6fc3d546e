/* Collapsed stacks: `root;caller;leaf 12`, one stack a line. */
#include "model/estimates.h"
#include "model/names.h"
#include "read/counter.h"

/* How much of a file decides whether it has two counts a line. */
enum { LOOKAHEAD = 4 << 20, MAX_COLUMNS = 16 };

/* The first five are in the order of pdb_counts_choices. */
typedef enum counting { ONE, BEFORE, AFTER, DIFF, NONE, HEADED, AUSTIN_FULL } counting;

typedef struct parser {
    pdb_reading *reading;
    counting counting;
    bool guessed_two_counts, austin, has_stacks;
    const struct austin_mode *mode;                        /* if Austin's header gives one */
    size_t columns;                                        /* the numbers that end each line */
    const char *samples[MAX_COLUMNS], *units[MAX_COLUMNS]; /* from the heading */

    /* Of the batch. */
    pdb_profile *profile;
    pdb_counter counter;
    pdb_labels_index labels;
    pdb_interner texts;
    pdb_indexes frames; /* by texts */
} parser;

/* Austin's numbers are no counts. In its memory mode, each is the change in the process's resident size. */
static const struct austin_mode {
    const char *line;
    pdb_count_meaning counted;
} austin_modes[] = {
    {"# mode: wall", {"wall", "wall", "us"}},
    {"# mode: cpu", {"cpu", "cpu", "us"}},
    {"# mode: memory", {"heap", "growth", "bytes"}},
};

static bool cut_count(pdb_slice *line, pdb_decimal *count) {
    pdb_slice word;
    return pdb_cut_last_word(line, &word) && pdb_parse_decimal(word, 0, count);
}

/* Ruby's `#<Class:A>` and Bazel's `//pkg:target` are frames. */
static bool is_blank_or_comment(pdb_slice line) {
    line = pdb_slice_trim(line);
    if (pdb_slice_starts(line, "//")) {
        pdb_decimal count;
        return line.size == 2 || pdb_is_space(line.data[2]) || !cut_count(&line, &count);
    }
    return !line.size || (line.data[0] == '#' && !pdb_slice_starts(line, "#<"));
}

/* The next line of a file's start, leaving out one that may be cut short. */
static bool next_whole_line(pdb_slice *rest, bool whole, pdb_slice *line) {
    while (rest->size) {
        size_t size = 0;
        while (size < rest->size && rest->data[size] != '\n' && rest->data[size] != '\r')
            size++;
        bool ended = size < rest->size;
        *line = pdb_without_bom((pdb_slice){rest->data, size});
        *rest = pdb_slice_after(*rest, size + ended);
        if ((ended || whole) && !is_blank_or_comment(*line))
            return true;
    }
    return false;
}

/* One word or py-spy's `f (file)`, but not the `key:` of a report or a row of numbers. */
static bool is_lone_frame(pdb_slice text) {
    pdb_slice word, rest = text;
    pdb_decimal count;
    if (cut_count(&rest, &count) && pdb_slice_trim(rest).size)
        text = rest;
    text = pdb_slice_trim(text);
    if (!text.size || strchr(":,=\"", text.data[text.size - 1]) || pdb_parse_decimal(text, 0, &count))
        return false;
    return pdb_slice_ends(text, ")") || pdb_slice_ends(text, ";") || !pdb_cut_last_word(&text, &word);
}

/* In prose and code a space follows a semicolon, and several words come between two. */
static bool has_calls(pdb_slice text) {
    for (size_t at = 1; at + 1 < text.size; at++)
        if (text.data[at] == ';' && !pdb_is_space(text.data[at + 1]))
            return true;
    size_t parts = 0, frames = 0;
    for (pdb_slice part; pdb_slice_cut(&text, ';', &part); parts++)
        frames += is_lone_frame(part);
    return frames > 1 && frames * 2 > parts;
}

static bool is_binary(pdb_slice text) {
    size_t size = text.size < 512 ? text.size : 512, controls = 0;
    for (size_t at = 0; at < size; at++)
        controls += (unsigned char)text.data[at] < ' ' && !pdb_is_space(text.data[at]);
    return controls > 1 + size / 32;
}

static pdb_certainty detect(const pdb_head *head) {
    if (is_binary(head->text))
        return PDB_NO;
    if (head->options->counts || pdb_slice_starts(pdb_slice_trim(head->text), "# austin:"))
        return PDB_MAYBE;
    size_t lines = 0, counted = 0, stacks = 0, lone = 0;
    for (pdb_slice rest = head->text, line, word; next_whole_line(&rest, head->whole, &line); lines++) {
        pdb_decimal count;
        if (!pdb_cut_last_word(&line, &word))
            continue;
        bool number = pdb_parse_decimal(word, 0, &count);
        bool calls = has_calls(line) && !memchr(word.data, ';', word.size) && !memmem(line.data, line.size, "\":", 2);
        counted += number;
        stacks += (calls && (number || (word.size && pdb_is_digit(word.data[word.size - 1]))));
        lone += !calls && number && is_lone_frame(line);
    }
    if (!lines)
        return !head->whole && has_calls(head->text) && !strchr("{<", head->text.data[0]) ? PDB_MAYBE : PDB_NO;
    bool fits = stacks * 4 >= lines || (counted * 2 >= lines && (stacks + lone) * 2 >= counted);
    return fits ? PDB_MAYBE : PDB_NO;
}

/* A word such as `cpu/nanoseconds`. */
static bool is_sample_type(pdb_slice word, pdb_slice *name, pdb_slice *unit) {
    for (size_t at = 0; at < word.size; at++)
        if (pdb_is_digit(word.data[at]) || strchr(";.:(", word.data[at]))
            return false;
    *unit = word;
    return pdb_slice_cut(unit, '/', name) && name->size && unit->size && !memchr(unit->data, '/', unit->size);
}

/* pprofutils can start a file with `samples/count cpu/nanoseconds`, and then writes a number for each. */
static bool read_heading(parser *self, pdb_slice line) {
    pdb_slice names[MAX_COLUMNS], units[MAX_COLUMNS], word;
    size_t count = 0;
    for (pdb_slice rest = pdb_slice_trim(line); pdb_slice_cut(&rest, ' ', &word); count++)
        if (count == MAX_COLUMNS || !is_sample_type(word, &names[count], &units[count]))
            return false;
    for (size_t at = 0; at < count; at++) {
        self->samples[at] = pdb_valid_copy(self->reading->scratch, names[at]);
        self->units[at] = pdb_valid_copy(self->reading->scratch, units[at]);
    }
    self->counting = HEADED;
    self->columns = count;
    return true;
}

/* How many counts end every line that has any, up to two. `thread 123 45` is one count after a frame that ends in a
 * number, unless every line is like it. */
static int counts_per_line(pdb_slice start, bool whole) {
    int counts = 0;
    for (pdb_slice line; counts != 1 && next_whole_line(&start, whole, &line);) {
        pdb_decimal count;
        if (cut_count(&line, &count))
            counts = 1 + cut_count(&line, &count);
    }
    return counts;
}

/* Returns whether the mode is `full`, which has all three metrics. */
static bool read_austin_header(parser *self, pdb_slice start) {
    char end = memchr(start.data, '\n', start.size) ? '\n' : '\r';
    for (pdb_slice line; pdb_slice_cut(&start, end, &line) && is_blank_or_comment(line = pdb_slice_trim(line));) {
        self->austin |= pdb_slice_starts(line, "# austin:");
        for (size_t at = 0; self->austin && at < PDB_COUNT(austin_modes); at++)
            if (pdb_slice_is(line, austin_modes[at].line))
                self->mode = &austin_modes[at];
        if (self->austin && pdb_slice_is(line, "# mode: full"))
            return true;
    }
    return false;
}

static void open_collapsed(pdb_reading *reading) {
    parser *self = reading->state = PDB_NEW(reading->scratch, parser, 1);
    self->reading = reading;
    int counts;
    pdb_slice start = pdb_input_peek(reading->input, LOOKAHEAD), rest = start, line;
    bool full = read_austin_header(self, start);
    if (full) {
        self->counting = AUSTIN_FULL;
    } else if (reading->options->counts) {
        self->counting = (counting)pdb_index_of(reading->options->counts, pdb_counts_choices);
    } else if (next_whole_line(&rest, reading->input->ended, &line) && read_heading(self, line)) {
        while (pdb_input_line(reading->input, &line) && is_blank_or_comment(line))
            continue;
        return;
    } else if ((counts = counts_per_line(start, reading->input->ended)) == 2) {
        self->counting = AFTER;
        self->guessed_two_counts = true;
        pdb_recording_warn(reading->recording, "two_counts",
                           "every line ends in two numbers, so it was read as a diff and the second was taken; choose "
                           "with --counts before, after or diff, or --counts one if the first is part of a name");
    } else if (!counts && reading->followed) {
        pdb_fail(PROFDB_BAD_INPUT, "no line ends in a count (for stacks without counts, add --counts none)");
    }
    self->columns = self->counting == NONE ? 0 : self->counting == ONE ? 1 : 2;
}

static void add_metrics(parser *self) {
    const profdb_ingest_options *options = self->reading->options;
    pdb_recording *recording = self->reading->recording;
    if (self->counting == HEADED) {
        for (size_t at = 0; at < self->columns; at++)
            if ((recording->default_metric =
                     pdb_recording_metric(recording, NULL, self->samples[at], self->units[at])) != at)
                pdb_fail(PROFDB_BAD_INPUT, "the heading names '%.120s' twice", self->samples[at]);
    } else if (self->counting == AUSTIN_FULL) {
        for (const struct austin_mode *mode = austin_modes; mode < austin_modes + PDB_COUNT(austin_modes); mode++)
            pdb_recording_metric(recording, mode->counted.type, mode->counted.sample, mode->counted.unit);
    } else {
        self->counter = pdb_counter_new(self->reading, self->mode ? self->mode->counted : (pdb_count_meaning){0});
    }
    if (self->counting >= HEADED && (options->sample_type || options->unit || options->rate_hz > 0))
        pdb_recording_warn(recording, "unused_option",
                           "its heading names its metrics, so --sample-type, --unit and --rate are unused");
    if (self->austin && !self->mode && self->counting != AUSTIN_FULL && !options->unit)
        pdb_recording_warn(recording, "not_counts",
                           "Austin's numbers are not counts: add --sample-type wall (or cpu) --unit us, or "
                           "for its memory mode --sample-type alloc_space --unit bytes");
}

static bool has_any(pdb_slice text, const char *bytes) {
    for (; *bytes; bytes++)
        if (memchr(text.data, *bytes, text.size))
            return true;
    return false;
}

static bool starts_upper(pdb_slice text) {
    return text.size && text.data[0] >= 'A' && text.data[0] <= 'Z';
}

/* What follows the last dot or slash. */
static pdb_slice last_part(pdb_slice name) {
    size_t start = name.size;
    while (start && name.data[start - 1] != '.' && name.data[start - 1] != '/')
        start--;
    return pdb_slice_after(name, start);
}

static bool is_java_class(pdb_slice name) {
    pdb_slice last = last_part(name);
    return pdb_slice_ends(name, "[]") || (last.size < name.size && starts_upper(last));
}

static bool is_java_method(pdb_slice name) {
    pdb_slice method = last_part(name);
    return method.size && method.size < name.size && method.data[-1] == '.' && !has_any(name, " :") &&
           starts_upper(last_part((pdb_slice){name.data, name.size - method.size - 1}));
}

/* Takes `_[k]` and its kin off the text. On an allocated class, async-profiler's `_[k]` means outside a TLAB. */
static uint32_t cut_suffix(pdb_slice *text) {
    static const struct {
        const char *suffix;
        uint32_t flags;
    } kinds[] = {{"_[k]", PDB_FRAME_KERNEL},  {"_[j]", PDB_FRAME_JIT},         {"_[1]", PDB_FRAME_JIT},
                 {"_[i]", PDB_FRAME_INLINED}, {"_[0]", PDB_FRAME_INTERPRETED}, {"_[w]", PDB_FRAME_WAKER}};
    for (size_t index = 0; index < PDB_COUNT(kinds); index++)
        if (pdb_slice_ends(*text, kinds[index].suffix) && text->size > strlen(kinds[index].suffix)) {
            text->size -= strlen(kinds[index].suffix);
            return kinds[index].flags == PDB_FRAME_KERNEL && is_java_class(*text) ? 0 : kinds[index].flags;
        }
    return 0;
}

typedef struct source {
    pdb_slice name, file;
    int64_t line;
} source;

static bool closes_a_bracket_first(pdb_slice text) {
    const char *close = memchr(text.data, ')', text.size);
    return close && !memchr(text.data, '(', (size_t)(close - text.data));
}

/* `function (file:12)` or `function (file)`, and not `thread (7): a.b (run)` or the copy `function (.cold)` */
static bool as_py_spy(pdb_slice text, source *found) {
    const char *open = pdb_slice_ends(text, ")") ? pdb_slice_find(text, " (") : NULL;
    if (!open)
        return false;
    *found = (source){pdb_slice_between(text.data, open), pdb_slice_between(open + 2, pdb_end_of(text) - 1)};
    bool located = pdb_cut_line_number(&found->file, &found->line);
    if (closes_a_bracket_first(found->file) ||
        (!located && pdb_slice_starts(found->file, ".") && !has_any(found->file, "/\\")))
        return false;
    return has_any(found->file, "./\\") || pdb_slice_starts(found->file, "<") ||
           (located && !pdb_is_digit(found->file.data[0]));
}

/* `function - file.rb:12` */
static bool as_rbspy(pdb_slice text, source *found) {
    const char *dash = pdb_slice_find(text, " - ");
    if (!dash)
        return false;
    *found = (source){pdb_slice_between(text.data, dash), pdb_tail(text, dash + 3)};
    return pdb_cut_line_number(&found->file, &found->line) && pdb_slice_ends(found->file, ".rb");
}

/* `file:function:12` */
static bool as_austin(pdb_slice text, source *found) {
    const char *colon = pdb_cut_line_number(&text, &found->line) ? memrchr(text.data, ':', text.size) : NULL;
    if (!colon)
        return false;
    found->file = pdb_slice_between(text.data, colon);
    found->name = pdb_tail(text, colon + 1);
    return found->name.size > 0;
}

/* `Class.method:12`, and not `kworker/0:1` or `example.com:443` */
static bool as_java(pdb_slice text, source *found) {
    *found = (source){.name = text};
    return pdb_cut_line_number(&found->name, &found->line) && is_java_method(found->name);
}

/* Austin's `file:function:line` is read only in a file that says it is Austin's. */
static uint32_t read_frame(pdb_recording *recording, pdb_slice text, bool austin) {
    pdb_frame frame = {.flags = cut_suffix(&text)};
    source found;
    if (as_py_spy(text, &found) || as_rbspy(text, &found) || (austin && as_austin(text, &found)))
        frame.flags |= PDB_FRAME_UNQUALIFIED;
    else if (!as_java(text, &found))
        found = (source){.name = text};
    frame.name = pdb_recording_string(recording, found.name);
    frame.file = pdb_recording_string(recording, found.file);
    frame.line = found.line;
    /* Our own exports name an anonymous function by its start line. */
    if (pdb_slice_is(found.name, "(anonymous)"))
        frame.start_line = found.line;
    return pdb_recording_frame(recording, frame);
}

static pdb_stack_index read_stack(parser *self, pdb_slice text) {
    pdb_recording *recording = self->reading->recording;
    pdb_stack_index stack = 0;
    for (pdb_slice frame; pdb_slice_cut(&text, ';', &frame);) {
        if (!(frame = pdb_slice_trim(frame)).size)
            continue;
        uint32_t seen = pdb_intern(&self->texts, frame.data, frame.size);
        if (seen == self->frames.count)
            PDB_PUSH(self->reading->scratch, self->frames, read_frame(recording, frame, self->austin));
        stack = pdb_recording_call(recording, stack, self->frames.items[seen]);
    }
    return stack;
}

static const char *why_unreadable(const parser *self, pdb_slice line) {
    pdb_slice word;
    pdb_decimal count;
    if (pdb_cut_last_word(&line, &word) && pdb_parse_decimal(word, 0, &count)) {
        if (self->guessed_two_counts)
            pdb_fail(PROFDB_BAD_INPUT, "it ends in one number, but all earlier lines in two; say which is the count "
                                       "with --counts one or --counts after");
        return "it ends in too few numbers";
    }
    bool grouped = word.size && pdb_is_digit(word.data[0]) && memchr(word.data, ',', word.size);
    return grouped ? "its count has a comma, which may mark decimals or thousands" : "it does not end in a count";
}

/* It ends in `microseconds,idle,bytes`, where idle is 0 or 1. */
static bool read_full_austin_line(parser *self, pdb_slice line) {
    pdb_slice frames = line, numbers, part;
    int64_t values[3];
    bool readable = pdb_cut_last_word(&frames, &numbers);
    for (size_t at = 0; readable && at < PDB_COUNT(values); at++)
        readable = pdb_slice_cut(&numbers, ',', &part) && pdb_parse_int(part, &values[at]);
    if (!readable || numbers.size) {
        pdb_reading_bad_line(self->reading, line, "it does not end in time,idle,memory");
        return false;
    }
    values[1] = values[1] ? 0 : values[0];
    pdb_stack_index stack = read_stack(self, frames);
    for (uint32_t metric = 0; metric < PDB_COUNT(values); metric++)
        pdb_recording_add(self->reading->recording, self->profile, metric, stack, 0, values[metric]);
    return true;
}

static bool read_line(parser *self, pdb_slice line) {
    if (self->counting == AUSTIN_FULL)
        return read_full_austin_line(self, line);
    pdb_decimal counts[MAX_COLUMNS];
    pdb_slice frames = line;
    counts[0] = counts[1] = (pdb_decimal){.units = 1};
    for (size_t column = self->columns; column--;)
        if (!cut_count(&frames, &counts[column])) {
            pdb_reading_bad_line(self->reading, line, why_unreadable(self, line));
            return false;
        }
    pdb_stack_index stack = read_stack(self, frames);
    if (self->counting == HEADED) {
        for (uint32_t column = 0; column < self->columns; column++)
            pdb_recording_add_decimal(self->reading->recording, self->profile, column, stack, 0, counts[column]);
    } else if (self->counting == DIFF) {
        counts[0].units = -counts[0].units;
        pdb_counter_add(&self->counter, stack, self->labels, counts[0]);
        pdb_counter_add(&self->counter, stack, self->labels, counts[1]);
    } else {
        pdb_counter_add(&self->counter, stack, self->labels, counts[self->counting == AFTER]);
    }
    return true;
}

static void read_austin_duration(pdb_recording *recording, pdb_slice comment) {
    int64_t microseconds;
    if (pdb_slice_take(&comment, "# duration:") && pdb_parse_int(pdb_slice_trim(comment), &microseconds) &&
        microseconds > 0 && microseconds < INT64_MAX / 1000)
        recording->duration_ns = microseconds * 1000;
}

static void feed_collapsed(pdb_reading *reading) {
    parser *self = reading->state;
    self->profile = pdb_recording_profile(reading->recording, 0, 0);
    self->texts = (pdb_interner){.pool = reading->scratch};
    self->frames = (pdb_indexes){0};
    self->labels = 0;
    add_metrics(self);
    for (pdb_slice line; pdb_input_line(reading->input, &line);)
        if (!is_blank_or_comment(line = pdb_without_bom(line)))
            self->has_stacks |= read_line(self, line);
        else if (pdb_slice_is(pdb_slice_trim(line), "# " PDB_ESTIMATED_NOTE))
            self->labels = pdb_estimated_labels(reading->recording);
        else if (self->austin && !reading->followed)
            read_austin_duration(reading->recording, line);
}

static void finish_collapsed(pdb_reading *reading) {
    const parser *self = reading->state;
    if (self->has_stacks)
        return;
    reading->input->line = 0;
    if (!reading->bad_lines)
        pdb_fail(PROFDB_BAD_INPUT, "it holds no stacks");
    pdb_fail(PROFDB_BAD_INPUT, "%s; no other line can be read either (for stacks without counts, add --counts none)",
             reading->first_bad_line);
}

const pdb_reader pdb_reader_collapsed = {
    .name = "collapsed",
    .summary = "collapsed (folded) stacks, from py-spy, async-profiler, bcc and stackcollapse scripts",
    .text = true,
    .streams = true,
    .detect = detect,
    .open = open_collapsed,
    .feed = feed_collapsed,
    .finish = finish_collapsed,
};
