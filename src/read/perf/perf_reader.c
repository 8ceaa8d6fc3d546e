/* The text of `perf script`: for each sample a header line, then its frames from the leaf up, then a blank line.
 *
 * Most of the text repeats. A sample's frames are looked up as one block of lines, by its digest; failing
 * that, its leaf is read, and its callers are looked up. */
#include "base/clock.h"
#include "base/simd.h"
#include "read/perf/events.h"
#include "read/perf/frames.h"
#include "read/perf/shape.h"
#include "read/reader.h"

enum {
    INDENTED_ADDRESS = 18, /* an address that ends past this column had a tab before it */
    LINES_TO_DETECT = 64,
};

/* A block is a sample's lines from some frame to its end. This one is added to the cache once it has been read.
 */
typedef struct uncached_block {
    pdb_digest digest;
    int64_t line_before; /* 0 if there is no such block */
    size_t frames_before;
} uncached_block;

typedef struct open_sample {
    bool open;
    bool chained;     /* it has frames on lines of their own */
    bool unconfirmed; /* its header may be any text, unless frames follow */
    bool bare_task;   /* its header is just `comm pid` */
    bool is_future;
    bool timed;
    pdb_perf_anchor anchor;
    int64_t time_ns, period;
    uint32_t event;
    pdb_labels_index labels;
    size_t unlocated;        /* the position, from 1, of the frame that a source line would describe */
    pdb_stack_index callers; /* the stack that calls the chain */
    int64_t block_end;       /* the offset after its last line, or 0 */
    uncached_block whole, after_leaf;
} open_sample;

typedef struct perf_reader {
    pdb_reading *reading;
    pdb_perf_events events;
    pdb_perf_shape shape;
    int64_t clock_offset;
    bool has_samples, has_headers;
    bool has_long_samples;  /* a sample may take several lines */
    pdb_perf_anchor layout; /* of the samples so far */

    /* Of the batch. */
    pdb_recording *recording;
    pdb_input *input;
    pdb_perf_frames frames;
    pdb_perf_cache tasks;  /* their labels */
    pdb_perf_cache blocks; /* their stacks, and how many lines they take */
    int64_t searched_to;   /* keeps the search for blocks linear */
    int64_t losses;
    bool warned_of_untimed;
    open_sample sample;
    pdb_buffer unconfirmed_line;
    int64_t unconfirmed_line_number;
} perf_reader;

static pdb_labels_index task_labels(perf_reader *reader, const pdb_perf_header *header) {
    pdb_digest digest = pdb_digest_of(header->task.data, header->task.size);
    pdb_perf_cached known = pdb_perf_cache_get(&reader->tasks, digest);
    if (known.lines)
        return known.value;
    const pdb_perf_task task = pdb_perf_parse_task(header->task);
    pdb_recording *recording = reader->recording;
    pdb_labels_index labels = PDB_TEXT_LABELS(recording, {"comm", pdb_recording_string(recording, task.comm)},
                                              {"pid", pdb_recording_string(recording, task.pid)},
                                              {"tid", pdb_recording_string(recording, task.tid)});
    pdb_perf_cache_put(&reader->tasks, digest, (pdb_perf_cached){labels, 1});
    return labels;
}

static pdb_stack_index call_chain(perf_reader *reader, pdb_stack_index stack, size_t from, size_t to) {
    while (from > to)
        stack = pdb_recording_call(reader->recording, stack, reader->frames.chain.items[--from]);
    return stack;
}

/* The line feed before the first empty line, or NULL. memmem is several times slower for so short a needle. */
static const char *find_blank_line(pdb_slice text) {
    size_t at = 0;
    for (; at + 64 < text.size; at += 64) {
        uint64_t found = 0;
#pragma GCC unroll 4
        for (size_t part = 0; part < 64; part += sizeof(pdb_simd)) {
            pdb_simd here = pdb_simd_at(text.data + at + part), next = pdb_simd_at(text.data + at + part + 1);
            found |= (uint64_t)pdb_simd_bits((pdb_simd)((here == '\n') & ((next == '\n') | (next == '\r')))) << part;
        }
        if (found)
            return text.data + at + __builtin_ctzll(found);
    }
    for (; at + 1 < text.size; at++)
        if (text.data[at] == '\n' && (text.data[at + 1] == '\n' || text.data[at + 1] == '\r'))
            return text.data + at;
    return NULL;
}

/* Finds where the frames that start at the next line end, unless that text has been searched already. */
static bool find_block(perf_reader *reader) {
    const pdb_input *input = reader->input;
    int64_t offset = pdb_input_offset(input);
    pdb_slice ahead = {input->window.data + input->at, input->window.size - input->at};
    if (!(pdb_slice_starts(ahead, "\t") || pdb_slice_starts(ahead, "    ")))
        return false;
    if (offset < reader->searched_to)
        return offset < reader->sample.block_end;
    const char *feed = find_blank_line(ahead);
    reader->searched_to = offset + (feed ? feed + 1 - ahead.data : (int64_t)ahead.size);
    reader->sample.block_end = feed ? reader->searched_to : 0;
    return feed;
}

/* Passes over the rest of the sample's lines if they are known, and otherwise prepares to remember them. */
static void look_up_block(perf_reader *reader, uncached_block *block) {
    if (!find_block(reader))
        return;
    pdb_input *input = reader->input;
    size_t size = (size_t)(reader->sample.block_end - pdb_input_offset(input));
    pdb_digest digest = pdb_digest_of(input->window.data + input->at, size);
    pdb_perf_cached known = pdb_perf_cache_get(&reader->blocks, digest);
    if (!known.lines) {
        *block =
            (uncached_block){.digest = digest, .line_before = input->line, .frames_before = reader->frames.chain.count};
        return;
    }
    reader->sample.callers = known.value;
    reader->sample.chained = true;
    input->line += known.lines;
    pdb_input_skip(input, size);
}

/* Turns the block's frames into a stack. */
static void cache_block(perf_reader *reader, uncached_block *block) {
    if (!block->line_before)
        return;
    open_sample *sample = &reader->sample;
    pdb_indexes *chain = &reader->frames.chain;
    sample->callers = call_chain(reader, sample->callers, chain->count, block->frames_before);
    sample->unlocated = 0;
    chain->count = block->frames_before;
    uint32_t lines = (uint32_t)(reader->input->line - block->line_before);
    pdb_perf_cache_put(&reader->blocks, block->digest, (pdb_perf_cached){sample->callers, lines});
    block->line_before = 0;
}

/* Called after each line of a call chain. A block that holds any other line is never remembered. */
static void continue_chain(perf_reader *reader) {
    open_sample *sample = &reader->sample;
    if (sample->chained && !sample->callers && !sample->after_leaf.line_before)
        look_up_block(reader, &sample->after_leaf);
    if (pdb_input_offset(reader->input) == sample->block_end) {
        cache_block(reader, &sample->after_leaf);
        cache_block(reader, &sample->whole);
    }
}

static void reject_unconfirmed_line(perf_reader *reader) {
    int64_t current = reader->input->line;
    reader->input->line = reader->unconfirmed_line_number;
    pdb_reading_bad_line(reader->reading, pdb_buffer_slice(&reader->unconfirmed_line),
                         "it is neither a sample nor a frame");
    reader->input->line = current;
}

/* Off-CPU sums follow all other samples. */
static pdb_profile *untimed_profile(perf_reader *reader) {
    pdb_recording *recording = reader->recording;
    pdb_profile *latest = recording->latest_profile;
    if (latest && latest->clocked && recording->slice_ns && !reader->warned_of_untimed) {
        pdb_recording_warn(recording, "no_sample_times",
                           "samples with no time, such as perf's off-CPU sums, are all in the last slice");
        reader->warned_of_untimed = true;
    }
    return latest ? latest : pdb_recording_profile(recording, 0, 0);
}

static void close_sample(perf_reader *reader) {
    open_sample *sample = &reader->sample;
    if (!sample->open)
        return;
    if (sample->unconfirmed && !reader->frames.chain.count) {
        reject_unconfirmed_line(reader);
    } else if (!sample->is_future) {
        pdb_profile *profile = sample->timed ? pdb_recording_profile_at(reader->recording, 0, 0, sample->time_ns)
                                             : untimed_profile(reader);
        pdb_stack_index stack = call_chain(reader, sample->callers, reader->frames.chain.count, 0);
        pdb_perf_events_add(&reader->events, sample->event, sample->period, profile, stack, sample->labels);
        reader->layout = sample->anchor;
        reader->has_samples = true;
    }
    reader->frames.chain.count = 0;
    /* Field by field, since the compiler clears a whole struct with a slow string instruction. */
    sample->open = sample->chained = sample->unconfirmed = false;
    sample->anchor = PDB_PERF_BARE;
    sample->unlocated = sample->callers = 0;
    sample->block_end = sample->whole.line_before = sample->after_leaf.line_before = 0;
}

static bool is_bare_task(const pdb_perf_header *header) {
    return header->anchor == PDB_PERF_BARE && !header->frame.size && pdb_perf_parse_task(header->task).tid.size;
}

static void open_sample_at(perf_reader *reader, const pdb_perf_header *header, pdb_slice line) {
    close_sample(reader);
    open_sample *sample = &reader->sample;
    sample->open = true;
    sample->anchor = header->anchor;
    sample->bare_task = is_bare_task(header);
    sample->timed = header->anchor == PDB_PERF_TIME && header->time_ns != PDB_PERF_NO_TIME;
    if (__builtin_add_overflow(header->time_ns, reader->clock_offset, &sample->time_ns))
        sample->time_ns = INT64_MAX;
    if (header->period == INT64_MAX)
        pdb_fail(PROFDB_LIMIT, "the period does not fit 63 bits");
    sample->period = header->period;
    sample->event = pdb_perf_event_named(&reader->events, header->event);
    sample->labels = task_labels(reader, header);
    if (!reader->recording->profiles.count && sample->timed)
        reader->recording->clock_is_epoch = pdb_time_is_plausible(sample->time_ns);
    sample->is_future = sample->timed && pdb_reading_skips_future(reader->reading, line, sample->time_ns);
    /* Any text could pass for a header that has no time, so frames must confirm it. */
    sample->unconfirmed = header->anchor == PDB_PERF_BARE || (header->anchor == PDB_PERF_EVENT && !reader->has_samples);
    if (sample->unconfirmed) {
        pdb_buffer_set_size(&reader->unconfirmed_line, 0);
        pdb_put(&reader->unconfirmed_line, line.data, line.size);
        reader->unconfirmed_line_number = reader->input->line;
    }
    if (header->frame.size && pdb_perf_frames_add(&reader->frames, header->frame))
        sample->unlocated = 1;
    if (header->anchor == PDB_PERF_TIME && !header->frame.size)
        look_up_block(reader, &sample->whole);
}

static void reject_line(perf_reader *reader, pdb_slice line, const char *cause) {
    open_sample *sample = &reader->sample;
    sample->block_end = sample->whole.line_before = sample->after_leaf.line_before = 0;
    pdb_reading_bad_line(reader->reading, line, cause);
}

static void read_frame(perf_reader *reader, pdb_slice line) {
    open_sample *sample = &reader->sample;
    /* With `-F ip,sym` the header is an empty line. */
    if (!sample->open && !reader->has_headers)
        open_sample_at(reader, &(pdb_perf_header){.task = {""}, .period = -1}, line);
    if (!sample->open) {
        reject_line(reader, line, "this frame belongs to no sample");
        return;
    }
    /* What looked like a frame on the header's line was a data address. */
    if (!sample->chained)
        reader->frames.chain.count = 0;
    size_t position = reader->frames.chain.count;
    if (!pdb_perf_frames_add(&reader->frames, line)) {
        reject_line(reader, line, "a frame must start with its address");
        return;
    }
    sample->chained = true;
    sample->unlocated = position + 1;
    continue_chain(reader);
}

/* `# reference time: 2026-01-05 14:00:00.888149 = 1767621600.888149 (TOD) = 2372.668820209 (monotonic)` */
static void read_comment(perf_reader *reader, pdb_slice line) {
    close_sample(reader);
    pdb_perf_events_describe(&reader->events, line);
    if (!pdb_slice_starts(line, "# reference time:") || reader->has_samples)
        return;
    int64_t clocks[2];
    size_t count = 0;
    pdb_decimal seconds;
    for (pdb_slice word; count < 2 && pdb_slice_cut(&line, ' ', &word);)
        if (pdb_parse_decimal(word, 9, &seconds) && !seconds.decimals && seconds.units >= 0 &&
            pdb_fits_int64(seconds.units))
            clocks[count++] = (int64_t)seconds.units;
    if (count == 2)
        reader->clock_offset = clocks[0] - clocks[1];
}

/* `address symbol (module)`, however it is indented. */
static bool is_whole_frame(pdb_slice line, const pdb_perf_header *header) {
    return header->anchor == PDB_PERF_BARE && pdb_perf_address_end(line) && pdb_slice_ends(pdb_slice_trim(line), ")") &&
           pdb_slice_find(line, " (");
}

/* A frame whose tab has become spaces or is gone, as against a sample that has its one frame on its own line. */
static bool is_untabbed_frame(const perf_reader *reader, pdb_slice line, const pdb_perf_header *header) {
    size_t end = header->anchor != PDB_PERF_TIME ? pdb_perf_address_end(line) : 0;
    if (!end)
        return false;
    bool expected = reader->sample.open && (reader->sample.chained || !reader->frames.chain.count);
    return end > INDENTED_ADDRESS || (expected && header->anchor < reader->sample.anchor) ||
           (expected && !header->frame.size && is_whole_frame(line, header)) ||
           (expected && reader->sample.bare_task && header->anchor == PDB_PERF_BARE && !is_bare_task(header));
}

static void read_untabbed_line(perf_reader *reader, pdb_slice line) {
    pdb_perf_source source;
    if (reader->sample.unlocated && pdb_perf_parse_source(line, &source)) {
        pdb_perf_frames_locate(&reader->frames, reader->sample.unlocated - 1, &source);
        reader->sample.unlocated = 0;
        continue_chain(reader);
        return;
    }
    pdb_perf_header header;
    pdb_perf_read_header(&reader->shape, line, &header);
    bool timed = header.anchor == PDB_PERF_TIME;
    if (line.data[0] == '#' && (!timed || pdb_slice_starts(line, "# "))) {
        read_comment(reader, line);
    } else if (header.record.size || (!timed && (!pdb_slice_trim(line).size || pdb_perf_is_trailer(line)))) {
        reader->losses += pdb_slice_starts(header.record, "PERF_RECORD_LOST");
        close_sample(reader);
    } else if (is_untabbed_frame(reader, line, &header)) {
        read_frame(reader, line);
    } else if (header.anchor < reader->layout ||
               (header.anchor < reader->sample.anchor && !reader->sample.unconfirmed)) {
        reject_line(reader, line, "it is neither a sample nor a frame");
    } else {
        reader->has_headers = true;
        open_sample_at(reader, &header, line);
    }
}

static void open_perf(pdb_reading *reading) {
    perf_reader *reader = reading->state = PDB_NEW(reading->scratch, perf_reader, 1);
    *reader = (perf_reader){
        .reading = reading, .events = {.pool = reading->scratch}, .unconfirmed_line = pdb_buffer_new(reading->scratch)};
}

static void feed_perf(pdb_reading *reading) {
    perf_reader *reader = reading->state;
    reader->recording = reading->recording;
    reader->input = reading->input;
    reader->frames = pdb_perf_frames_new(reading->recording, reading->scratch);
    reader->frames.for_symbolizing = pdb_wants_symbols(reading->options);
    reader->tasks = reader->blocks = (pdb_perf_cache){.pool = reading->scratch};
    reader->searched_to = reader->losses = 0;
    reader->warned_of_untimed = false;
    reader->sample = (open_sample){0};
    pdb_perf_events_begin_batch(&reader->events, reading->recording, reading->scratch);
    for (pdb_slice line; pdb_input_line(reading->input, &line);) {
        bool tabbed = line.size && line.data[0] == '\t';
        if (!line.size || (tabbed && pdb_is_space(line.data[line.size - 1]) && !pdb_slice_trim(line).size))
            close_sample(reader);
        else if (tabbed)
            read_frame(reader, line);
        else
            read_untabbed_line(reader, line);
    }
    close_sample(reader);
    pdb_perf_events_end_batch(&reader->events);
    reading->recording->symbol_advice = "run `perf script` where the binaries and their debug symbols are";
    if (reader->losses)
        pdb_recording_warn(reading->recording, "lost_samples",
                           "perf lost samples %lld time%s while recording, so totals are low",
                           (long long)reader->losses, pdb_plural(reader->losses));
}

static void finish_perf(pdb_reading *reading) {
    const perf_reader *reader = reading->state;
    if (!reader->has_samples)
        pdb_fail(PROFDB_BAD_INPUT, "it holds no samples in the form that `perf script` prints");
}

/* A sample is complete at a blank line or at the next one's header, or at once if all take one line. */
static size_t whole_records(pdb_reading *reading, bool closed) {
    perf_reader *reader = reading->state;
    int64_t start = 0, short_end = 0, long_end = 0; /* if samples take one line, and if they may take more */
    for (pdb_slice line; pdb_input_line(reading->input, &line); start = pdb_input_offset(reading->input)) {
        pdb_perf_source source;
        bool blank = !pdb_slice_trim(line).size;
        bool continues = blank || line.data[0] == '\t' || pdb_perf_parse_source(line, &source);
        pdb_perf_header header = continues ? (pdb_perf_header){0} : pdb_perf_parse_header(line);
        reader->has_long_samples |= continues || (!header.frame.size && is_whole_frame(line, &header));
        short_end = header.frame.size ? pdb_input_offset(reading->input) : start;
        long_end = blank ? pdb_input_offset(reading->input) : header.anchor == PDB_PERF_TIME ? start : long_end;
    }
    return (size_t)(closed ? start : reader->has_long_samples ? long_end : short_end);
}

/* A long count at the end of a collapsed stack would pass for an address. */
static bool ends_in_count(pdb_slice line) {
    pdb_slice word;
    pdb_decimal count;
    pdb_cut_last_word(&line, &word);
    return pdb_parse_decimal(word, 0, &count);
}

/* The small numbers that start a report's rows would pass for addresses. */
static bool starts_with_count(pdb_slice line) {
    pdb_slice rest = pdb_slice_trim(line), word;
    int64_t count;
    return pdb_slice_cut(&rest, ' ', &word) && pdb_parse_int(word, &count) && count < 400000;
}

static pdb_certainty detect_perf(const pdb_head *head) {
    if (pdb_slice_starts(head->text, "# ========") && strstr(head->text.data, "# captured on") &&
        !strstr(head->text.data, "# Overhead"))
        return PDB_CERTAIN;
    if (pdb_slice_starts(head->text, "# tracer:"))
        return PDB_NO;
    pdb_input *input = pdb_input_from_memory(head->scratch, head->text, INT64_MAX);
    bool named = false, after_blank = true, under_task = false, addressed = false;
    int lines = 0, frames = 0, bare_samples = 0, bare_frames = 0, timed = 0, whole_samples = 0;
    for (pdb_slice line; lines < LINES_TO_DETECT && pdb_input_line(input, &line);) {
        bool first = after_blank;
        if ((after_blank = !pdb_slice_trim(line).size || line.data[0] == '#'))
            continue;
        /* bpftrace prints the same frames between `@[` and `]: count`, and JSON may quote anything. */
        if (strchr("@]{\"", pdb_slice_trim(line).data[0]))
            return PDB_NO;
        pdb_perf_header header = pdb_perf_parse_header(line);
        bool has_time = header.anchor == PDB_PERF_TIME;
        pdb_perf_source source;
        if (pdb_perf_parse_source(line, &source))
            continue;
        lines++;
        timed += has_time;
        whole_samples +=
            has_time && pdb_perf_parse_task(header.task).tid.size && (header.event.size || header.record.size);
        under_task = first ? is_bare_task(&header) || header.anchor == PDB_PERF_EVENT
                           : under_task && pdb_perf_address_end(line) && !ends_in_count(line);
        bare_samples += first && under_task;
        bare_frames += !first && under_task;
        addressed |= !first && under_task && !starts_with_count(line);
        if (!timed && ends_in_count(line))
            continue;
        size_t address_end = has_time ? 0 : pdb_perf_address_end(line);
        named |= header.anchor == PDB_PERF_EVENT;
        frames += header.frame.size || is_whole_frame(line, &header) ||
                  (address_end && (timed || (pdb_is_space(line.data[0]) && (named || address_end > 16))));
    }
    if (whole_samples && (whole_samples + frames) * 2 > lines)
        return PDB_CERTAIN;
    /* Short addresses with no module say little, so every line must fit `comm pid` and its frames. */
    bool bare = addressed && bare_samples + bare_frames == lines && bare_frames >= bare_samples - 1 && bare_frames > 1;
    if (bare || (frames && frames * 3 >= lines))
        return PDB_LIKELY;
    return timed && timed == lines ? PDB_LIKELY : PDB_NO;
}

const pdb_reader pdb_reader_perf = {
    .name = "perf",
    .summary = "the text of Linux `perf script`",
    .text = true,
    .streams = true,
    .detect = detect_perf,
    .open = open_perf,
    .feed = feed_perf,
    .finish = finish_perf,
    .whole_records = whole_records,
};
