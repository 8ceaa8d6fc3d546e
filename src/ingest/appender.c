/* The append API. Threads add to the open batch under a short lock; a commit swaps it for a new one, and writes it
 * without that lock. */
#include "profdb/live.h"

#include "base/clock.h"
#include "base/thread.h"
#include "ingest/interval_writer.h"
#include "read/reader.h"

/* A batch is committed early at these sizes, which bounds its memory. */
enum { MAX_ITEMS = 1000000, MAX_TEXT = 256 << 20 };
/* A status of try_append. */
enum { NO_ROOM = 1 };

typedef struct batch {
    pdb_pool *pool; /* has no parent, so that the batch can pass between threads */
    pdb_recording *recording;
    pdb_profile *profile;
    pdb_int128 *magnitudes; /* by metric: a bound on every sum of its values */
    int64_t time_ns, began_ns;
    size_t text_size, strings_counted;
    bool used, finished;
} batch;

struct profdb_appender {
    pdb_pool *pool;
    profdb *db;
    bool manual;
    int64_t interval_ns;
    pdb_recording *prototype; /* has the metrics and the limits, and never changes */

    pthread_mutex_t appending; /* guards `open` */
    batch *open;
    pthread_mutex_t committing; /* guards `sealed` and `intervals`; taken before `appending` */
    batch *sealed;
    pdb_interval_writer *intervals;
    pdb_workers timer;
};

static void begin(batch *fresh) {
    fresh->time_ns = pdb_now_ns();
    fresh->began_ns = pdb_monotonic_ns();
}

static batch *new_batch(const profdb_appender *appender) {
    pdb_pool *pool = pdb_scratch();
    batch *fresh = PDB_NEW(pool, batch, 1);
    *fresh = (batch){.pool = pool, .recording = pdb_recording_new(pool, appender->prototype->limits, 0)};
    PDB_EACH (metric, appender->prototype->metrics)
        PDB_PUSH(pool, fresh->recording->metrics, *metric);
    fresh->profile = pdb_recording_profile(fresh->recording, 0, 0);
    fresh->magnitudes = PDB_NEW(pool, pdb_int128, fresh->recording->metrics.count);
    pdb_pool_move(pool, NULL);
    return fresh;
}

static pdb_labels_index labels_of(pdb_pool *pool, pdb_recording *recording, const char *const *texts) {
    PDB_ARRAY(pdb_label) labels = {0};
    for (; texts && *texts; texts++) {
        pdb_slice key = {*texts, strcspn(*texts, "=")};
        if (!key.data[key.size])
            pdb_fail(PROFDB_USAGE, "the label '%.200s' must be key=value", *texts);
        pdb_check_label_key(key, "a sample");
        pdb_label label = {pdb_recording_string(recording, key), pdb_recording_text(recording, *texts + key.size + 1)};
        if (label.text)
            PDB_PUSH(pool, labels, label);
    }
    return pdb_recording_labels(recording, labels.items, labels.count);
}

static pdb_stack_index stack_of(pdb_recording *recording, const profdb_sample *sample) {
    pdb_stack_index stack = 0;
    for (size_t at = 0; at < sample->depth; at++) {
        const profdb_frame *given = &sample->frames[at];
        if (!given->function || !*given->function || given->line < 0 || given->line > INT32_MAX)
            pdb_fail(PROFDB_USAGE, "frame %zu has no function, or an impossible line", at);
        pdb_frame frame = {.name = pdb_recording_text(recording, given->function),
                           .file = pdb_recording_text(recording, given->file),
                           .line = given->line};
        stack = pdb_recording_call(recording, stack, pdb_recording_frame(recording, frame));
    }
    return stack;
}

static pdb_int128 magnitude_of(const pdb_recording *recording, const profdb_sample *sample, size_t metric) {
    return pdb_abs((pdb_int128)sample->values[metric] * recording->metrics.items[metric].factor);
}

static bool has_room(batch *open, const profdb_sample *sample) {
    const pdb_recording *recording = open->recording;
    size_t items = recording->stacks.count + recording->label_sets.keys.count;
    PDB_EACH (column, open->profile->columns)
        items += column->samples.count;
    while (open->strings_counted < recording->strings.keys.count)
        open->text_size += recording->strings.keys.items[open->strings_counted++].size;
    bool room = items < MAX_ITEMS && open->text_size < MAX_TEXT;
    for (size_t metric = 0; metric < recording->metrics.count; metric++) {
        pdb_int128 magnitude = magnitude_of(recording, sample, metric);
        if (magnitude > INT64_MAX)
            pdb_fail(PROFDB_LIMIT, "the value of '%s' does not fit 63 bits", recording->metrics.items[metric].sample);
        room &= open->magnitudes[metric] + magnitude <= INT64_MAX;
    }
    return room;
}

/* With room made in every column, adding cannot fail between one value and the next. */
static void reserve_columns(batch *open) {
    while (open->profile->columns.count < open->recording->metrics.count)
        PDB_PUSH(open->pool, open->profile->columns, (pdb_column){.positions = {.pool = open->pool}});
    PDB_EACH (column, open->profile->columns) {
        pdb_map_reserve(&column->positions, 2);
        PDB_RESERVE(open->pool, column->samples, 1);
    }
}

static int try_append(const profdb_appender *appender, const profdb_sample *given, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_sample, sample, given);
    if (!sample.values || (sample.depth && !sample.frames))
        pdb_fail(PROFDB_USAGE, "a sample needs its values and its frames");
    batch *open = appender->open;
    if (!has_room(open, &sample)) {
        if (appender->manual)
            pdb_fail(PROFDB_LIMIT, "the profile has reached its limit of size or sum; commit it first");
        pdb_trap_leave(&trap);
        return NO_ROOM;
    }
    pdb_recording *recording = open->recording;
    pdb_labels_index labels = labels_of(trap.pool, recording, sample.labels);
    pdb_stack_index stack = stack_of(recording, &sample);
    reserve_columns(open);
    for (uint32_t metric = 0; metric < recording->metrics.count; metric++) {
        pdb_recording_add(recording, open->profile, metric, stack, labels, sample.values[metric]);
        open->magnitudes[metric] += magnitude_of(recording, &sample, metric);
    }
    open->used = true;
    return pdb_trap_leave(&trap);
}

static void write_sealed(profdb_appender *appender) {
    batch *sealed = appender->sealed;
    profdb_error error;
    if (!sealed)
        return;
    if (!sealed->finished)
        pdb_recording_finish(sealed->recording);
    sealed->finished = true;
    pdb_check(pdb_interval_writer_write(appender->intervals, sealed->recording, sealed->time_ns, &error), &error);
    appender->sealed = NULL;
    pdb_pool_free(sealed->pool);
}

static void seal(profdb_appender *appender, bool even_if_idle) {
    batch *fresh = new_batch(appender);
    pthread_mutex_lock(&appender->appending);
    batch *old = appender->open;
    if (old->used || even_if_idle) {
        begin(fresh);
        old->recording->duration_ns = fresh->began_ns > old->began_ns ? fresh->began_ns - old->began_ns : 1;
        appender->sealed = old;
        appender->open = fresh;
    }
    pthread_mutex_unlock(&appender->appending);
    if (!appender->sealed)
        pdb_pool_free(fresh->pool);
}

static int try_commit(profdb_appender *appender, bool even_if_idle, profdb_error *error) {
    PDB_TRY(trap, error);
    /* Asking again after a failure must not add an empty snapshot. */
    bool repeats = appender->sealed;
    write_sealed(appender);
    seal(appender, even_if_idle && !(appender->manual && repeats));
    write_sealed(appender);
    return pdb_trap_leave(&trap);
}

/* Idle time is recorded time too: without it, rates would come out too high. */
static int commit(profdb_appender *appender, bool even_if_idle, profdb_error *error) {
    pthread_mutex_lock(&appender->committing);
    int status = try_commit(appender, even_if_idle, error);
    pthread_mutex_unlock(&appender->committing);
    return status;
}

int profdb_appender_commit(profdb_appender *appender, profdb_error *error) {
    return commit(appender, appender->manual, error);
}

int profdb_append(profdb_appender *appender, const profdb_sample *sample, profdb_error *error) {
    for (;;) {
        pthread_mutex_lock(&appender->appending);
        int status = try_append(appender, sample, error);
        pthread_mutex_unlock(&appender->appending);
        if (status != NO_ROOM || (status = commit(appender, true, error)) < 0)
            return status;
    }
}

static void *commit_on_interval(void *context) {
    profdb_appender *appender = context;
    pdb_workers *timer = &appender->timer;
    int64_t due_ns = pdb_monotonic_ns() + appender->interval_ns;
    pthread_mutex_lock(&timer->lock);
    while (!timer->stopping) {
        if (pdb_monotonic_ns() < due_ns) {
            pdb_workers_wait(timer, &timer->work_ready, due_ns);
            continue;
        }
        pthread_mutex_unlock(&timer->lock);
        commit(appender, true, NULL);
        due_ns += ((pdb_monotonic_ns() - due_ns) / appender->interval_ns + 1) * appender->interval_ns;
        pthread_mutex_lock(&timer->lock);
    }
    pthread_mutex_unlock(&timer->lock);
    return NULL;
}

static pdb_recording *prototype_of(pdb_pool *pool, const profdb_appender_options *given,
                                   const profdb_ingest_options *options) {
    pdb_recording *prototype = pdb_recording_new(pool, pdb_limits_of(options), 0);
    for (const char *const *name = given->metrics; name && *name; name++) {
        pdb_strings parts = pdb_split(pool, *name, ':');
        if (parts.count != 3 || !*parts.items[0] || !*parts.items[1] || !*parts.items[2])
            pdb_fail(PROFDB_USAGE, "the metric '%.200s' must be type:sample:unit, as in cpu:cpu:ns", *name);
        if (pdb_recording_metric(prototype, parts.items[0], parts.items[1], parts.items[2]) != name - given->metrics)
            pdb_fail(PROFDB_USAGE, "the metric '%.200s' is named twice", *name);
    }
    if (!prototype->metrics.count)
        pdb_fail(PROFDB_USAGE, "an appender needs at least one metric");
    pdb_classify_metrics(prototype, "", options);
    if (prototype->warnings.texts.count)
        pdb_fail(PROFDB_USAGE, "%s", prototype->warnings.texts.items[0]);
    const pdb_metric *snapshot = pdb_first_snapshot_metric(prototype);
    if (snapshot && !given->manual)
        pdb_fail(PROFDB_USAGE, "'%s' is no change over time, so an interval could cut a snapshot in two; set `manual`",
                 snapshot->sample);
    return prototype;
}

/* The timer has ended, or never began. */
static void release(void *context) {
    profdb_appender *appender = context;
    pdb_pool_free(appender->open ? appender->open->pool : NULL);
    pdb_pool_free(appender->sealed ? appender->sealed->pool : NULL);
    profdb_close(appender->db);
}

int profdb_appender_open(const char *path, const profdb_appender_options *given, profdb_appender **opened,
                         profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_appender_options, options, given);
    pdb_pool *pool = pdb_pool_new(trap.pool);
    profdb_appender *appender = PDB_NEW(pool, profdb_appender, 1);
    *appender = (profdb_appender){.pool = pool,
                                  .manual = options.manual,
                                  .interval_ns = pdb_checked_interval(options.interval_ns),
                                  .appending = PTHREAD_MUTEX_INITIALIZER,
                                  .committing = PTHREAD_MUTEX_INITIALIZER};
    profdb_ingest_options ingest = PROFDB_OPTIONS(profdb_ingest_options, .service = options.service,
                                                  .labels = options.labels, .temporalities = options.temporalities);
    pdb_check_ingest_options(pool, &ingest);
    appender->prototype = prototype_of(pool, &options, &ingest);

    profdb_error failure;
    profdb_open_options access =
        PROFDB_OPTIONS(profdb_open_options, .access = PROFDB_CREATE, .wait_ms = options.wait_ms);
    pdb_check(profdb_open(path, &access, &appender->db, &failure), &failure);
    pdb_defer(pool, release, appender);
    appender->intervals = pdb_interval_writer_new(pool, appender->db, &(pdb_target){.name = "-", .options = &ingest});

    begin(appender->open = new_batch(appender));
    pdb_workers_init(pool, &appender->timer);
    if (!options.manual)
        pdb_workers_start(&appender->timer, commit_on_interval, appender);
    pdb_pool_move(pool, NULL);
    *opened = appender;
    return pdb_trap_leave(&trap);
}

int profdb_appender_close(profdb_appender *appender, profdb_error *error) {
    if (!appender)
        return PROFDB_OK;
    pdb_workers_stop(&appender->timer);
    int status = commit(appender, !appender->manual, error);
    pdb_pool_free(appender->pool);
    return status;
}
