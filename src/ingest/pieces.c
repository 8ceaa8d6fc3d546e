#include "ingest/pieces.h"

#include "read/perf/lines.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

pdb_input *pdb_form_input(pdb_pool *pool, const pdb_form *form, pdb_slice text) {
    pdb_input *input = pdb_input_from_memory(pool, text, INT64_MAX);
    input->line_end = form->line_end;
    return input;
}

int64_t pdb_form_count_lines(const pdb_form *form, pdb_slice text) {
    int64_t count = 0;
    for (const char *at = text.data, *end = at + text.size; (at = memchr(at, form->line_end, (size_t)(end - at))); at++)
        count++;
    return count;
}

static pdb_slice whole_lines(const pdb_form *form, pdb_slice text) {
    const char *end = memrchr(text.data, form->line_end, text.size);
    return pdb_slice_between(text.data, end ? end + 1 : text.data);
}

static int try_reader(const pdb_reader *reader, pdb_reading *reading, profdb_error *error) {
    PDB_TRY(trap, error);
    reader->read(reading);
    return pdb_trap_leave(&trap);
}

static pdb_reading start_reading(pdb_pool *pool, const pdb_form *form, pdb_slice piece, int64_t slice_ns) {
    pdb_buffer text = pdb_buffer_new(pool);
    pdb_put(&text, form->preamble.data, form->preamble.size);
    pdb_put(&text, piece.data, piece.size);
    pdb_reading reading = {
        .recording = pdb_recording_new(pool, (pdb_limits){form->options.max_depth, form->options.max_name}, slice_ns),
        .input = pdb_input_text(pdb_form_input(pool, form, (pdb_slice){text.data, text.size})),
        .options = &form->options,
        .scratch = pool,
        .bad_lines = -form->decoys};
    reading.input->line_end = form->line_end;
    reading.recording->has_start_clock = true;
    return reading;
}

static bool took_two_counts(const pdb_recording *recording) {
    return recording->warnings.texts.count &&
           pdb_starts(recording->warnings.texts.items[0], "every line ends in two numbers");
}

static bool has_samples(const pdb_recording *recording) {
    return recording->stacks.count > 1;
}

pdb_reading pdb_form_read(pdb_pool *pool, const pdb_form *form, pdb_slice piece, int64_t lines_before,
                          int64_t slice_ns) {
    pdb_reading reading = start_reading(pool, form, piece, slice_ns);
    reading.input->line = lines_before - pdb_form_count_lines(form, pdb_slice_of(form->preamble.data));
    profdb_error error = {0};
    if (try_reader(form->reader, &reading, &error) < 0) {
        int64_t line = reading.place ? reading.position : reading.input->line;
        /* Having read everything, a reader objects to a file with too little in it. A piece may be like that. */
        bool too_little = error.status == PROFDB_BAD_INPUT && !pdb_input_peek(reading.input, 1).size &&
                          (form->syntax == PDB_PERF ? !reading.recording->metrics.count : !line);
        if (!too_little)
            pdb_fail(error.status, "%s%s", line > 0 ? pdb_format(pool, "line %lld: ", (long long)line) : "",
                     error.message);
    }
    if (form->guessed_two_counts && has_samples(reading.recording) && !took_two_counts(reading.recording))
        pdb_fail(PROFDB_BAD_INPUT, "a line ends in one number, but the first lines in two; say which is the count with "
                                   "--counts one or --counts after");
    return reading;
}

/* The lines before the first that is neither blank nor a comment; that one is then `first`. */
static pdb_slice leading_comments(const pdb_form *form, pdb_slice lines, pdb_slice *first) {
    for (pdb_slice rest = lines; pdb_slice_cut(&rest, form->line_end, first);) {
        size_t mark = pdb_slice_starts(*first, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        pdb_slice line = pdb_slice_trim((pdb_slice){first->data + mark, first->size - mark});
        bool remark = pdb_slice_is(line, "#") || pdb_slice_starts(line, "# ") || pdb_slice_starts(line, "// ");
        if (line.size && !remark)
            return pdb_slice_between(lines.data, first->data);
    }
    pdb_fail(PROFDB_BAD_INPUT, "it holds no samples");
}

static void take_heading(pdb_form *form, pdb_slice heading) {
    pdb_put(&form->preamble, heading.data, heading.size);
    form->heading_size += heading.size;
}

/* Only a heading such as `samples/count cpu/nanoseconds` has no count and yet is no fault. */
static bool is_heading(pdb_pool *pool, const pdb_form *form, pdb_slice line) {
    pdb_reading reading = start_reading(pool, form, line, 0);
    return try_reader(form->reader, &reading, NULL) < 0 && !reading.bad_lines && !has_samples(reading.recording) &&
           memchr(line.data, '/', line.size) && !strchr("#/", line.data[0]);
}

static void learn_counts(pdb_pool *pool, pdb_form *form, pdb_slice body, pdb_slice first) {
    if (is_heading(pool, form, first)) {
        take_heading(form, (pdb_slice){first.data, first.size + (first.size < body.size)});
        return;
    }
    pdb_reading reading = pdb_form_read(pool, form, body, 0, 0);
    if (!has_samples(reading.recording))
        pdb_fail(PROFDB_BAD_INPUT, "no line ends in a count (for stacks without counts, add --counts none)");
    form->guessed_two_counts = took_two_counts(reading.recording);
    if (!form->guessed_two_counts)
        form->options.counts = "one";
}

/* The reader has the best words for what is wrong. */
static void learn_events(pdb_pool *pool, pdb_form *form, pdb_slice lines) {
    profdb_error error = {0};
    pdb_reading reading = start_reading(pool, form, lines, 0);
    int status = try_reader(form->reader, &reading, &error);
    if (status == PROFDB_USAGE)
        pdb_check(status, &error);
    if (!form->options.frames || !pdb_learn_events(form, lines))
        pdb_fail(PROFDB_BAD_INPUT, "%s",
                 status < 0 ? error.message : "only JSON with one record a line can be followed");
    if (status < 0 && form->syntax == PDB_JSON_LINES && !reading.input->line)
        form->warning = pdb_format(form->pool, "in its first records: %s", error.message);
}

static void refuse_unless_plain(pdb_pool *pool, pdb_slice start) {
    pdb_slice head = {start.data, start.size < 8 ? start.size : 8};
    pdb_input *input = pdb_input_from_memory(pool, head, INT64_MAX);
    if (pdb_slice_starts(head, "\x1f\x8b") || pdb_input_decompressed(input) != input)
        pdb_fail(PROFDB_USAGE, "compressed data cannot be followed; decompress it on the way, or leave out --follow");
    if (head.size >= 4 && (!head.data[2] != !head.data[3]))
        pdb_fail(PROFDB_USAGE,
                 "UTF-16 and binary data cannot be followed; pass text through iconv, or leave out --follow");
}

pdb_form *pdb_form_of(pdb_pool *pool, pdb_slice start, bool closed, const profdb_ingest_options *options) {
    static const char *const followed[] = {"collapsed", "perf", "events", NULL};
    pdb_pool *scratch = pdb_scratch();
    refuse_unless_plain(scratch, start);
    pdb_form *form = PDB_NEW(pool, pdb_form, 1);
    bool returns = start.size && !memchr(start.data, '\n', start.size) && memchr(start.data, '\r', start.size - 1);
    *form = (pdb_form){pool, .options = *options, .line_end = returns ? '\r' : '\n', .preamble = pdb_buffer_new(pool)};
    form->options.strict = false;
    pdb_slice lines = closed ? start : whole_lines(form, start), first;
    if (!lines.size)
        pdb_fail(PROFDB_BAD_INPUT, "it holds no whole line");
    pdb_certainty certainty;
    form->reader = pdb_choose_reader(pdb_form_input(scratch, form, lines), options, &certainty);
    int syntax = form->reader->name ? pdb_index_of(form->reader->name, followed) : -1;
    if (syntax < 0)
        pdb_fail(
            certainty == PDB_MAYBE ? PROFDB_BAD_INPUT : PROFDB_USAGE,
            "only collapsed stacks, `perf script` text and events (with --frames) can be followed, and this is %s; "
            "leave out --follow, or follow a folder of such files",
            form->reader->name ? form->reader->name : "none of them");
    if ((form->syntax = (pdb_syntax)syntax) == PDB_TABLE) {
        learn_events(scratch, form, lines);
    } else {
        take_heading(form, leading_comments(form, lines, &first));
        if (form->syntax == PDB_COLLAPSED && !options->counts)
            learn_counts(scratch, form, pdb_slice_between(first.data, lines.data + lines.size), first);
    }
    pdb_pool_free(scratch);
    return form;
}

static bool has_continuations(const pdb_form *form, pdb_slice lines) {
    pdb_perf_source source;
    for (pdb_slice rest = {lines.data, lines.size - 1}, line; pdb_slice_cut(&rest, form->line_end, &line);)
        if (!pdb_slice_trim(line).size || line.data[0] == '\t' || pdb_perf_parse_source(line, &source))
            return true;
    return false;
}

/* A sample is complete at a blank line or at the next one's header, or at once if all take one line. */
static size_t cut_perf(pdb_form *form, pdb_slice lines) {
    form->several_lines = form->several_lines || has_continuations(form, lines);
    while (lines.size) {
        pdb_slice before = whole_lines(form, (pdb_slice){lines.data, lines.size - 1});
        pdb_slice line = {lines.data + before.size, lines.size - before.size - 1};
        line.size -= pdb_slice_ends(line, "\r");
        if (!pdb_slice_trim(line).size)
            return lines.size;
        pdb_perf_header header = line.data[0] == '\t' ? (pdb_perf_header){0} : pdb_perf_parse_header(line);
        if (!form->several_lines)
            return header.frame.size ? lines.size : before.size;
        if (header.anchor == PDB_PERF_TIME)
            return before.size;
        lines = before;
    }
    return 0;
}

size_t pdb_form_cut(pdb_form *form, pdb_slice text, bool closed) {
    pdb_slice lines = closed ? text : whole_lines(form, text);
    if (lines.size && form->syntax >= PDB_TABLE)
        return pdb_cut_events(form, lines, closed);
    return lines.size && form->syntax == PDB_PERF && !closed ? cut_perf(form, lines) : lines.size;
}
