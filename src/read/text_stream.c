#include "read/text_stream.h"

static pdb_slice whole_lines(const pdb_text_stream *stream, pdb_slice bytes, bool closed) {
    const char *end = memrchr(bytes.data, stream->line_end, bytes.size);
    return closed ? bytes : pdb_slice_between(bytes.data, end ? end + 1 : bytes.data);
}

static pdb_slice decode(pdb_text_stream *stream, pdb_pool *pool, pdb_slice bytes) {
    pdb_buffer text = pdb_buffer_new(pool);
    stream->reading.decoder->offset = stream->offset;
    pdb_decode(stream->reading.decoder, bytes, true, &text);
    pdb_decoder_check(stream->reading.decoder);
    return pdb_buffer_slice(&text);
}

static void set_input(pdb_text_stream *stream, pdb_pool *pool, pdb_slice text) {
    pdb_reading *reading = &stream->reading;
    reading->scratch = pool;
    reading->input = pdb_input_from_memory(pool, text, INT64_MAX);
    reading->input->line_end = stream->line_end;
    reading->input->line = stream->lines;
}

static void begin_batch(pdb_text_stream *stream, pdb_pool *pool, pdb_slice text) {
    pdb_reading *reading = &stream->reading;
    set_input(stream, pool, text);
    reading->recording = pdb_recording_new(pool, pdb_limits_of(reading->options), stream->slice_ns);
    reading->recording->has_start_clock = true;
    reading->place = reading->first_bad_line = NULL;
}

/* Decoding changes sizes but not lines, so the batch consumes as many lines of `bytes` as `text` has. */
static pdb_text_batch end_batch(pdb_text_stream *stream, pdb_slice bytes, pdb_slice text) {
    pdb_slice rest = bytes, line;
    size_t size = 0;
    while (text.size && pdb_slice_cut(&text, stream->line_end, &line) &&
           pdb_slice_cut(&rest, stream->line_end, &line)) {
        bool ended = size + line.size < bytes.size;
        size += line.size + ended;
        stream->lines += ended;
    }
    stream->offset += (int64_t)size;
    return (pdb_text_batch){.size = size, .recording = stream->reading.recording};
}

static void refuse_unless_lines(pdb_pool *pool, pdb_slice bytes, const profdb_ingest_options *options) {
    if (pdb_is_compressed(bytes))
        pdb_fail(PROFDB_USAGE, "compressed data cannot be followed; decompress it on the way, or leave out --follow");
    pdb_decoder *decoder = pdb_decoder_new(pool, bytes, options->encoding);
    pdb_buffer line_feed = pdb_buffer_new(pool);
    pdb_decode(decoder, pdb_slice_of("\n"), true, &line_feed);
    if (!pdb_same(line_feed.data, "\n"))
        pdb_fail(PROFDB_USAGE, "%s cannot be followed; pass it through iconv, or leave out --follow",
                 decoder->encoding);
}

pdb_text_batch pdb_text_stream_open(pdb_text_stream *stream, pdb_pool *pool, pdb_slice bytes, bool closed,
                                    const profdb_ingest_options *options, int64_t slice_ns) {
    refuse_unless_lines(pool, bytes, options);
    /* A carriage return at the very end may yet get its line feed. */
    bool returns = bytes.size && !memchr(bytes.data, '\n', bytes.size) && memchr(bytes.data, '\r', bytes.size - 1);
    *stream = (pdb_text_stream){
        .reading = {.options = options, .followed = true, .decoder = pdb_decoder_new(pool, bytes, options->encoding)},
        .slice_ns = slice_ns,
        .line_end = returns ? '\r' : '\n',
        .pool = pool};
    pdb_reading *reading = &stream->reading;
    if (!(bytes = whole_lines(stream, bytes, closed)).size)
        pdb_fail(PROFDB_BAD_INPUT, "it holds no whole line");
    pdb_certainty certainty;
    reading->reader = pdb_choose_reader(pdb_input_from_memory(pool, bytes, INT64_MAX), options, &certainty);
    if (!reading->reader->open)
        pdb_fail(
            certainty == PDB_MAYBE ? PROFDB_BAD_INPUT : PROFDB_USAGE,
            "only collapsed stacks, `perf script` text and events (with --frames) can be followed, and this is %s; "
            "leave out --follow, or follow a folder of such files",
            reading->reader->name ? reading->reader->name : "none of them");
    pdb_slice text = decode(stream, pool, bytes);
    begin_batch(stream, pool, text);
    profdb_error error;
    pdb_check(pdb_reading_try(reading, reading->reader->open, &error), &error);
    return end_batch(stream, bytes, (pdb_slice){text.data, (size_t)pdb_input_offset(reading->input)});
}

pdb_text_batch pdb_text_stream_feed(pdb_text_stream *stream, pdb_pool *pool, pdb_slice bytes, bool closed,
                                    bool stored) {
    pdb_reading *reading = &stream->reading;
    bytes = whole_lines(stream, bytes, closed);
    pdb_slice text = decode(stream, pool, bytes);
    if (text.size && reading->reader->whole_records) {
        set_input(stream, pool, text);
        text.size = reading->reader->whole_records(reading, closed);
    }
    if (!text.size)
        return (pdb_text_batch){0};
    begin_batch(stream, pool, text);
    int64_t bad_before = reading->bad_lines;
    profdb_error error;
    int status = pdb_reading_try(reading, reading->reader->feed, &error);
    if (!stored || status == PROFDB_NO_MEMORY)
        pdb_check(status, &error);
    pdb_warn_of_bad_lines(reading, reading->bad_lines - bad_before);
    if (!stream->first_bad_line)
        stream->first_bad_line = pdb_strdup(stream->pool, reading->first_bad_line);
    return end_batch(stream, bytes, text);
}

void pdb_text_stream_finish(pdb_text_stream *stream, pdb_pool *pool) {
    begin_batch(stream, pool, pdb_slice_of(""));
    stream->reading.first_bad_line = stream->first_bad_line;
    stream->reading.reader->finish(&stream->reading);
}
