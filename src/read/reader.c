#include "read/reader.h"

#include "base/future.h"
#include "base/units.h"
#include "read/json/cursor.h"

#define FORMAT(name) extern const pdb_reader pdb_reader_##name;
#include "formats.inc"
#undef FORMAT

static const pdb_reader *const readers[] = {
#define FORMAT(name) &pdb_reader_##name,
#include "formats.inc"
#undef FORMAT
    NULL,
};

#define WHOLE_FILE_LIMIT (INT64_C(1) << 30)
#define STREAM_LIMIT (INT64_C(64) << 30)
#define MAX_EXPANSION 200
#define DEFAULT_DEPTH 65536
#define DEFAULT_NAME (1 << 20)

const char *profdb_input_format(size_t index, const char **summary) {
    for (const pdb_reader *const *reader = readers; *reader; reader++)
        if ((*reader)->name && !index--) {
            if (summary)
                *summary = (*reader)->summary;
            return (*reader)->name;
        }
    return NULL;
}

static const char *const *format_names(pdb_pool *pool) {
    pdb_strings names = {0};
    for (const char *name; (name = profdb_input_format(names.count, NULL));)
        PDB_PUSH(pool, names, name);
    return pdb_strings_list(pool, &names);
}

static const pdb_reader *reader_named(pdb_pool *pool, const char *name) {
    for (const pdb_reader *const *reader = readers; *reader; reader++)
        if ((*reader)->name && pdb_same((*reader)->name, name))
            return *reader;
    pdb_fail_unknown(pool, PROFDB_USAGE, "input format", name, format_names(pool));
}

const char *const pdb_counts_choices[] = {"one", "before", "after", "diff", "none", NULL};

void pdb_check_reading_options(pdb_pool *pool, profdb_ingest_options *options) {
    if (options->input_format)
        reader_named(pool, options->input_format);
    if (options->encoding)
        pdb_decoder_new(pool, pdb_slice_of(""), options->encoding);
    if (options->counts && pdb_index_of(options->counts, pdb_counts_choices) < 0)
        pdb_fail_unknown(pool, PROFDB_USAGE, "--counts", options->counts, pdb_counts_choices);
    if (options->type && (!*options->type || strchr(options->type, ':')))
        pdb_fail(PROFDB_USAGE, "--type '%s' must be one word with no colon, such as cpu, heap or mutex", options->type);
    for (const char *const *each = options->temporalities; each && *each; each++) {
        const char *kind = strrchr(*each, '=');
        if (!kind || kind == *each)
            pdb_fail(PROFDB_USAGE, "--temporality '%s' must be SAMPLE_TYPE=KIND, as in alloc_space=delta", *each);
        if (pdb_index_of(kind + 1, pdb_temporality_names) < 0)
            pdb_fail_unknown(pool, PROFDB_USAGE, "temporality", kind + 1, pdb_temporality_names);
    }
    if (options->slice_ns < 0 || options->duration_ns < 0 || !(options->rate_hz >= 0 && options->rate_hz <= 1e9) ||
        !(options->work >= 0 && options->work < 1e300) || options->max_bytes < 0 || options->max_depth < 0 ||
        options->max_name < 0)
        pdb_fail(PROFDB_USAGE, "--slice, --duration, --rate, --work and the limits must be positive");
    if (options->rate_hz > 0 && options->rate_hz < 1e-6)
        pdb_fail(PROFDB_USAGE, "--rate is in samples a second, such as 100");
    if (options->rate_hz > 0 && !pdb_same(pdb_unit_from(options->unit).name, "count"))
        pdb_fail(PROFDB_USAGE, "--rate turns counts of samples into time, so it does not go with --unit %s",
                 options->unit);
    if (!options->max_depth)
        options->max_depth = DEFAULT_DEPTH;
    if (!options->max_name)
        options->max_name = DEFAULT_NAME;
}

static pdb_slice text_of(const pdb_head *head, pdb_decoder *decoder) {
    pdb_buffer text = pdb_buffer_new(head->scratch);
    pdb_decode(decoder, head->bytes, head->whole, &text);
    if (!memchr(text.data, '\n', text.size))
        for (size_t at = 0; at < text.size; at++)
            text.data[at] = text.data[at] == '\r' ? '\n' : text.data[at];
    return pdb_buffer_slice(&text);
}

const pdb_reader *pdb_json_reader_for(const pdb_json_outline *outline) {
    const pdb_reader *const *reader = readers;
    while (*reader && !pdb_json_has(outline, (*reader)->json_paths))
        reader++;
    return *reader;
}

/* With --frames, a JSON format yields to the reader of event logs. */
static pdb_certainty detect(const pdb_reader *reader, const pdb_head *head) {
    if (reader->detect)
        return reader->detect(head);
    return !pdb_json_has(head->outline, reader->json_paths) ? PDB_NO : head->options->frames ? PDB_LIKELY : PDB_CERTAIN;
}

const pdb_reader *pdb_choose_reader(pdb_input *input, const profdb_ingest_options *options, pdb_certainty *certainty) {
    pdb_slice bytes = pdb_input_peek(input, PDB_HEAD_SIZE + 1);
    if (!bytes.size)
        pdb_fail(PROFDB_BAD_INPUT, "it is empty");
    *certainty = PDB_CERTAIN;
    if (options->input_format)
        return reader_named(input->pool, options->input_format);
    pdb_head head = {.whole = bytes.size <= PDB_HEAD_SIZE, .options = options, .scratch = pdb_pool_new(input->pool)};
    head.bytes.size = head.whole ? bytes.size : PDB_HEAD_SIZE;
    head.bytes.data = pdb_strndup(head.scratch, bytes.data, head.bytes.size);
    head.text = pdb_slice_of("");
    pdb_decoder *decoder = pdb_decoder_new(head.scratch, head.bytes, options->encoding);
    const pdb_reader *best = NULL;
    *certainty = PDB_NO;
    /* Binary formats go first, since decoding a binary file as text is slow and tells nothing. */
    for (int text = 0; text <= 1 && *certainty != PDB_CERTAIN; text++) {
        if (text) {
            head.text = text_of(&head, decoder);
            head.outline = pdb_json_outline_of(head.scratch, head.text);
        }
        for (const pdb_reader *const *reader = readers; *reader; reader++) {
            pdb_certainty claim = (*reader)->text == text ? detect(*reader, &head) : PDB_NO;
            if (claim > *certainty)
                best = *reader, *certainty = claim;
        }
    }
    if (!best) {
        pdb_decoder_check(decoder);
        pdb_buffer known = pdb_buffer_new(head.scratch);
        pdb_put_choices(&known, format_names(head.scratch), SIZE_MAX);
        pdb_fail(PROFDB_BAD_INPUT,
                 "byte 0: it starts like none of the formats that profdb reads (%s); if it is one, name it with "
                 "--input-format, or its text's encoding with --encoding",
                 known.data);
    }
    pdb_pool_free(head.scratch);
    return best;
}

void pdb_reading_bad_line(pdb_reading *reading, pdb_slice line, const char *cause) {
    if (reading->options->strict)
        pdb_fail(PROFDB_BAD_INPUT, "%s: '%.*s'", cause, PDB_SHOW(line));
    reading->bad_lines++;
    if (!reading->first_bad_line)
        reading->first_bad_line = pdb_format(reading->scratch, "line %lld: %s: '%.*s'", (long long)reading->input->line,
                                             cause, PDB_SHOW(line));
}

bool pdb_reading_skips_future(pdb_reading *reading, pdb_slice line, int64_t clock_ns) {
    if (!reading->followed || reading->options->time || !reading->recording->clock_is_epoch ||
        clock_ns <= pdb_latest_credible_ns())
        return false;
    pdb_reading_bad_line(reading, line, PDB_REWORD("its time lies in the future (correct its clock, or give --time)"));
    return true;
}

void pdb_warn_of_truncation(pdb_reading *reading, const char *sign) {
    if (reading->options->strict)
        pdb_fail(PROFDB_BAD_INPUT, "it is cut short: %s", sign);
    pdb_recording_warn(reading->recording, "truncated", "it is cut short, so its values are low: %s", sign);
}

void pdb_warn_of_incomplete_chunk(pdb_reading *reading) {
    if (reading->position == 1 || reading->options->strict)
        pdb_fail(PROFDB_BAD_INPUT, "it is incomplete: the file was cut short, or is still being written");
    pdb_recording_warn(reading->recording, "incomplete_chunk",
                       "%s %lld is incomplete and was left out (--strict refuses such files)", reading->place,
                       (long long)reading->position);
}

void pdb_warn_of_bad_lines(pdb_reading *reading, int64_t count) {
    if (count)
        pdb_recording_warn(reading->recording, "unreadable_lines",
                           "%lld line%s could not be read (--strict %s); the first is %s", (long long)count,
                           pdb_plural(count), reading->followed ? "stops there" : "refuses such files",
                           reading->first_bad_line);
}

static int try_step(pdb_reading *reading, void (*step)(pdb_reading *), profdb_error *error) {
    PDB_TRY(trap, error);
    step(reading);
    return pdb_trap_leave(&trap);
}

int pdb_reading_try(pdb_reading *reading, void (*step)(pdb_reading *), profdb_error *error) {
    PDB_TRY(trap, error);
    const pdb_decoder *decoder = reading->decoder ? reading->decoder : &(pdb_decoder){.first_invalid = -1};
    profdb_error cause = {0};
    if (try_step(reading, step, &cause) < 0) {
        pdb_decoder_check(decoder);
        const char *place = reading->place ? reading->place : "line", *format = reading->reader->name;
        int64_t position = reading->place ? reading->position : reading->input->line;
        bool misread = cause.status == PROFDB_BAD_INPUT && format;
        pdb_fail(cause.status, "%s%s%s%s",
                 reading->place || position ? pdb_format(trap.pool, "%s %lld: ", place, (long long)position) : "",
                 cause.message,
                 misread && reading->guessed
                     ? pdb_format(trap.pool, PDB_REWORD(" (it was taken for %s; see --input-format)"), format)
                     : "",
                 misread && (decoder->first_invalid >= 0 || decoder->has_nul)
                     ? PDB_REWORD(" (it is not UTF-8 text; see --encoding)")
                     : "");
    }
    if (decoder->first_invalid >= 0)
        pdb_recording_warn(reading->recording, "invalid_utf8",
                           "byte %lld is not UTF-8, and such bytes are kept as \\xNN; %sname the encoding with "
                           "--encoding, as in --encoding windows-1252",
                           (long long)decoder->first_invalid,
                           decoder->bom_size ? "remove the byte order mark, which says UTF-8, and " : "");
    return pdb_trap_leave(&trap);
}

static void read_in_one_batch(pdb_reading *reading) {
    reading->reader->open(reading);
    reading->reader->feed(reading);
    reading->reader->finish(reading);
}

pdb_recording *pdb_read(pdb_pool *pool, pdb_input *input, const char *name, const profdb_ingest_options *options,
                        pdb_digest *content) {
    pdb_input_set_limit(input, options->max_bytes ? options->max_bytes : STREAM_LIMIT);
    input = pdb_input_decompressed(input);
    pdb_input_start_digest(input);
    pdb_certainty certainty;
    const pdb_reader *reader = pdb_choose_reader(input, options, &certainty);
    if (!reader->streams && !options->max_bytes) {
        input->max_expansion = MAX_EXPANSION;
        pdb_input_set_limit(input, WHOLE_FILE_LIMIT);
    }
    pdb_decoder *decoder =
        reader->text ? pdb_decoder_new(input->pool, pdb_input_peek(input, 4), options->encoding) : NULL;
    pdb_reading reading = {
        .reader = reader,
        .decoder = decoder,
        .recording = pdb_recording_new(pool, pdb_limits_of(options), options->slice_ns),
        .input = decoder ? pdb_input_text(input, decoder) : input,
        .options = options,
        .scratch = pdb_pool_new(pool),
        .guessed = certainty == PDB_MAYBE,
    };
    reading.recording->one_service = options->service;
    profdb_error error;
    pdb_check(pdb_reading_try(&reading, reader->read ? reader->read : read_in_one_batch, &error), &error);
    pdb_warn_of_bad_lines(&reading, reading.bad_lines);
    *content = pdb_input_digest(input);
    pdb_pool_free(reading.scratch);
    pdb_recording_finish(reading.recording);
    pdb_classify_metrics(reading.recording, name, options);
    return reading.recording;
}
