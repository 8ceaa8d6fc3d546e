/* Following a stream: each chunk's whole records become profiles, in one commit. */
#include "ingest/follow.h"

#include "base/clock.h"
#include "ingest/interval_writer.h"
#include "read/text_stream.h"
#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    LINES_TO_WAIT = 64,        /* a stream whose format is still unknown after so many lines is refused */
    WARNINGS_REMEMBERED = 256, /* so that they are not repeated in each interval */
};

/* What starts afresh when a file is rotated. */
typedef struct text {
    pdb_pool *pool;
    pdb_text_stream parser;
    bool is_open;         /* the start has shown the format */
    pdb_buffer pending;   /* has arrived, and is not stored */
    int64_t stored_size;  /* how much of the start an earlier run has stored */
    int64_t stored_lines; /* how many lines are in the warehouse, for the message of a failure */
} text;

typedef struct stream {
    XXH3_state_t digest; /* of the bytes that the parser has used */
    pdb_pool *pool;
    pdb_follower *run;
    const char *name;
    pdb_interval_writer *intervals;
    text text;
    pdb_interner warned;

    /* Every profile gets all the metrics seen so far, since a metric's rate counts only the profiles that have it. */
    PDB_ARRAY(pdb_metric) metrics;
    uint32_t default_metric;
    bool clocked;
    pdb_coverage coverage;
    bool begun;
    int64_t shift_ns;                  /* from the time of arrival to what --time makes of it */
    int64_t waited_from_ns, waited_ns; /* the silence before the first sample, which is stored with that sample */
} stream;

static void warn_once(stream *self, const char *code, const char *warning) {
    if (pdb_interned(&self->warned, warning, strlen(warning)) != PDB_NONE)
        return;
    /* Each warning of unreadable lines is new, and they would crowd out the others. */
    if (self->warned.keys.count < WARNINGS_REMEMBERED && !pdb_same(code, "unreadable_lines"))
        pdb_intern_text(&self->warned, warning);
    pdb_follower_warn(self->run, self->name, code, warning);
}

static void report_warnings(stream *self, const pdb_recording *recording) {
    for (size_t at = 0; at < recording->warnings.texts.count; at++)
        warn_once(self, recording->warnings.codes.items[at], recording->warnings.texts.items[at]);
}

static void begin_text(stream *self, int64_t stored_size) {
    pdb_pool_free(self->text.pool);
    pdb_pool *pool = pdb_pool_new(self->pool);
    self->text = (text){.pool = pool, .pending = pdb_buffer_new(pool), .stored_size = stored_size};
    XXH3_128bits_reset(&self->digest);
}

/* Takes the bytes that the parser has used off those that are pending. */
static void consume(stream *self, size_t size) {
    pdb_buffer *pending = &self->text.pending;
    XXH3_128bits_update(&self->digest, pending->data, size);
    memmove(pending->data, pending->data + size, pending->size - size);
    pdb_buffer_set_size(pending, pending->size - size);
    self->intervals->source.size = self->text.parser.offset;
    self->intervals->source.bytes_digest = (int64_t)XXH3_128bits_digest(&self->digest).low64;
}

static int try_opening(stream *self, bool closed, profdb_error *error) {
    PDB_TRY(trap, error);
    text *own = &self->text;
    pdb_pool *pool = pdb_pool_new(trap.pool);
    pdb_text_batch heading = pdb_text_stream_open(&own->parser, pool, pdb_buffer_slice(&own->pending), closed,
                                                  &self->run->ingest, self->run->options.interval_ns);
    pdb_pool_move(pool, own->pool);
    consume(self, heading.size);
    report_warnings(self, heading.recording);
    return pdb_trap_leave(&trap);
}

/* A banner or a header may come long before the first record, so an unknown format is not refused at once. */
static void open_text(stream *self, const pdb_chunk *chunk) {
    text *own = &self->text;
    profdb_error error;
    if ((own->is_open = try_opening(self, chunk->closes, &error) == PROFDB_OK))
        return;
    size_t records = 0;
    for (const char *at = own->pending.data; (at = strchr(at, '\n')); at++)
        records += at[1] != '#';
    bool gives_up = records > LINES_TO_WAIT || own->pending.size > PDB_MAX_LINE / 16;
    if (error.status != PROFDB_BAD_INPUT || gives_up || chunk->closes)
        pdb_fail(PROFDB_BAD_INPUT, "%s", error.message);
    if (records > 1 && chunk->bytes.size)
        warn_once(self, "nothing_readable", pdb_format(chunk->pool, "nothing can be read so far: %s", error.message));
}

static bool is_same_metric(const pdb_metric *a, const pdb_metric *b) {
    return pdb_same(a->sample, b->sample) && pdb_same(a->unit, b->unit) &&
           pdb_same(a->type ? a->type : "", b->type ? b->type : "");
}

static uint32_t find_metric(const pdb_metric *metrics, size_t count, const pdb_metric *wanted) {
    uint32_t at = 0;
    while (at < count && !is_same_metric(&metrics[at], wanted))
        at++;
    return at;
}

static void share_metrics(stream *self, pdb_recording *recording) {
    if (!self->metrics.count)
        self->default_metric = recording->default_metric;
    PDB_EACH (metric, recording->metrics)
        if (find_metric(self->metrics.items, self->metrics.count, metric) == self->metrics.count)
            PDB_PUSH(self->pool, self->metrics,
                     (pdb_metric){.type = pdb_strdup(self->pool, metric->type),
                                  .sample = pdb_strdup(self->pool, metric->sample),
                                  .unit = pdb_strdup(self->pool, metric->unit),
                                  .factor = 1});
    if (self->metrics.count > PDB_MAX_METRICS)
        pdb_fail(PROFDB_LIMIT, "there are more than %d metrics", PDB_MAX_METRICS);
    for (size_t at = 0; at < self->metrics.count; at++) {
        uint32_t own = find_metric(recording->metrics.items, recording->metrics.count, &self->metrics.items[at]);
        if (own == recording->metrics.count)
            PDB_PUSH(recording->pool, recording->metrics, self->metrics.items[at]);
        if (at == self->default_metric)
            recording->default_metric = own;
    }
}

static void commit(stream *self, pdb_recording *recording, int64_t time_ns) {
    pdb_follower *run = self->run;
    pdb_classify_metrics(recording, self->name, &run->ingest);
    const pdb_metric *snapshot = pdb_first_snapshot_metric(recording);
    if (snapshot)
        pdb_fail(
            PROFDB_BAD_INPUT,
            "'%s' comes in snapshots, which intervals would split or add up; follow a folder with a file for each, "
            "or if the values are changes, add --temporality %s=delta",
            snapshot->sample, snapshot->sample);
    profdb_error error;
    while (pdb_interval_writer_write(self->intervals, recording, time_ns, &error) < 0) {
        if (error.status != PROFDB_BUSY || pdb_follower_should_stop(run))
            pdb_check(error.status, &error);
        warn_once(self, "busy", "another writer holds the warehouse; what arrives is kept until it has finished");
    }
    report_warnings(self, recording);
    run->counts.added++;
    run->counts.profiles += (int64_t)recording->profiles.count;
    pdb_follower_report(run, &(profdb_ingest_event){.source = self->name,
                                                    .outcome = PROFDB_ADDED,
                                                    .warnings = (const char *[]){NULL},
                                                    .profiles = (int64_t)recording->profiles.count,
                                                    .files_done = run->counts.added,
                                                    .warning_codes = (const char *[]){NULL}});
}

static void commit_unclocked(stream *self, pdb_recording *recording, int64_t time_ns, int64_t duration_ns) {
    recording->slice_ns = 0;
    recording->duration_ns = duration_ns;
    pdb_recording_finish(recording);
    pdb_warn_of_missing_symbols(recording);
    commit(self, recording, time_ns + self->shift_ns);
}

/* Silence is recorded time too: without it, rates would come out too high. */
static void commit_idle(stream *self, pdb_pool *pool, int64_t time_ns, int64_t duration_ns) {
    pdb_recording *recording = pdb_recording_new(pool, pdb_limits_of(&self->run->ingest), 0);
    share_metrics(self, recording);
    commit_unclocked(self, recording, time_ns, duration_ns);
}

static void record_silence(stream *self, const pdb_chunk *chunk) {
    if (chunk->backlog || self->clocked)
        return;
    if (self->metrics.count) {
        commit_idle(self, chunk->pool, chunk->time_ns, chunk->duration_ns);
        return;
    }
    if (!self->waited_ns)
        self->waited_from_ns = chunk->time_ns;
    self->waited_ns += chunk->duration_ns;
}

/* Returns whether the batch had any samples. */
static bool store_batch(stream *self, const pdb_chunk *chunk, pdb_text_batch batch) {
    pdb_recording *recording = batch.recording;
    bool clocked = pdb_has_clocked_profiles(recording), any = clocked || recording->stacks.count > 1;
    PDB_EACH (profile, recording->profiles)
        any |= (*profile)->columns.count > 0;
    if (any)
        share_metrics(self, recording);
    /* The idle time goes in before the position in the file moves, so that a crash between them loses nothing. */
    if (any && !clocked && self->waited_ns)
        commit_idle(self, recording->pool, self->waited_from_ns, self->waited_ns);
    consume(self, batch.size);
    if (!any) {
        report_warnings(self, recording);
        return false;
    }
    self->waited_ns = 0;
    self->clocked = clocked;
    if (clocked) {
        pdb_coverage_place(&self->coverage, recording, chunk->last_byte_ns);
        commit(self, recording, 0);
    } else {
        commit_unclocked(self, recording, chunk->time_ns, chunk->backlog ? 0 : chunk->duration_ns);
    }
    return true;
}

static bool read_batches(stream *self, const pdb_chunk *chunk) {
    text *own = &self->text;
    bool any = false;
    pdb_text_batch batch;
    do {
        pdb_pool *pool = pdb_pool_new(chunk->pool);
        own->stored_lines = own->parser.lines;
        /* What an earlier run has stored ends a record, wherever that is. */
        int64_t stored = own->stored_size - own->parser.offset;
        bool ends_stored = stored > 0 && stored <= (int64_t)own->pending.size;
        pdb_slice bytes = {own->pending.data, ends_stored ? (size_t)stored : own->pending.size};
        batch = pdb_text_stream_feed(&own->parser, pool, bytes, ends_stored || chunk->closes, stored > 0);
        if (stored > 0)
            consume(self, batch.size);
        else if (batch.size)
            any |= store_batch(self, chunk, batch);
        pdb_pool_free(pool);
    } while (batch.size);
    if (own->pending.size > PDB_MAX_LINE)
        pdb_fail(PROFDB_LIMIT, "the record at line %lld is longer than the limit of %d MiB",
                 (long long)own->parser.lines + 1, PDB_MAX_LINE >> 20);
    return any;
}

static int try_finishing(stream *self, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_text_stream_finish(&self->text.parser, trap.pool);
    report_warnings(self, self->text.parser.reading.recording);
    return pdb_trap_leave(&trap);
}

/* Stored intervals cannot be taken back. So if the reader rejects the whole text, that is an error only if nothing was
 * stored, and otherwise a warning. */
static void close_text(stream *self, const pdb_chunk *chunk) {
    profdb_error error;
    if (self->text.is_open && try_finishing(self, &error) < 0) {
        if (error.status != PROFDB_BAD_INPUT || (chunk->last && !self->run->counts.added && !self->run->stopping))
            pdb_check(error.status, &error);
        warn_once(self, "stream_end", error.message);
    }
    begin_text(self, 0);
}

static void take_chunk(stream *self, const pdb_chunk *chunk) {
    text *own = &self->text;
    if (!self->begun && self->coverage.has_given_start)
        self->shift_ns = self->coverage.given_start_ns - chunk->time_ns;
    self->begun = true;
    pdb_put(&own->pending, chunk->bytes.data, chunk->bytes.size);
    bool has_more = own->pending.size && (chunk->bytes.size || chunk->closes);
    if (has_more && !own->is_open)
        open_text(self, chunk);
    if (!(has_more && own->is_open && read_batches(self, chunk)))
        record_silence(self, chunk);
    if (chunk->last && pdb_slice_trim(pdb_buffer_slice(&own->pending)).size)
        warn_once(self, "stream_end",
                  pdb_format(chunk->pool,
                             "it was stopped before the record at line %lld was complete; that is left out",
                             (long long)own->parser.lines + 1));
    if (chunk->closes)
        close_text(self, chunk);
}

static int try_following(stream *self, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_stream_reader *stream_reader = pdb_stream_reader_open(trap.pool, self->name, self->run->options.interval_ns);
    for (bool last = false; !last;) {
        if (pdb_follower_should_stop(self->run))
            pdb_stream_reader_stop(stream_reader);
        pdb_chunk *chunk = pdb_stream_reader_next(stream_reader, trap.pool);
        if (!chunk)
            continue;
        take_chunk(self, chunk);
        last = chunk->last;
        pdb_pool_free(chunk->pool);
    }
    return pdb_trap_leave(&trap);
}

void pdb_follow_stream(pdb_pool *pool, pdb_follower *run, const pdb_target *target) {
    stream self = {.pool = pool,
                   .run = run,
                   .name = target->name,
                   .intervals = pdb_interval_writer_new(pool, run->db, target),
                   .warned = {.pool = pool}};
    if ((self.coverage.has_given_start = run->ingest.time))
        self.coverage.given_start_ns = pdb_time_from(run->ingest.time, "--time");
    begin_text(&self, self.intervals->stored_size);
    profdb_error error;
    if (try_following(&self, &error) < 0)
        pdb_fail(error.status, "%s: %s%s", pdb_same(self.name, "-") ? "standard input" : self.name, error.message,
                 run->counts.added && error.status == PROFDB_BAD_INPUT
                     ? pdb_format(pool, " (all up to line %lld is stored)", (long long)self.text.stored_lines)
                     : "");
}
