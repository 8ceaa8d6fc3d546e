/* The one thread that writes. All the pushes that came during a commit share the next. */
#include "base/clock.h"
#include "base/thread.h"
#include "serve/internal.h"
#include <malloc.h>
#include <stdio.h>

enum { MAX_BATCH = 128, LOCK_WAIT_MS = 8000 /* agents give up after ten seconds */ };

struct serve_writer {
    profdb *db;
    const pdb_option_name *wording;
    pdb_workers workers;
    serve_push *first, **last; /* the queue, under the workers' lock */
};

typedef struct batch {
    serve_push **pushes;
    size_t reported;
    int64_t added;
} batch;

/* These warnings give advice on options that an agent cannot send. */
static const char *const useless_to_agents[] = {"read_otherwise", "relabelled", "counters_despite_duration",
                                                "unused_temporality", NULL};

static int copy_warnings(serve_push *push, const profdb_ingest_event *event) {
    PDB_TRY(trap, NULL);
    for (size_t at = 0; event->warnings[at]; at++)
        if (!push->from_agent || pdb_index_of(event->warning_codes[at], useless_to_agents) < 0)
            PDB_PUSH(push->pool, push->warnings, pdb_strdup(push->pool, event->warnings[at]));
    return pdb_trap_leave(&trap);
}

static bool observe(void *context, const profdb_ingest_event *event) {
    batch *loading = context;
    serve_push *push = loading->pushes[loading->reported++];
    push->outcome = event->outcome;
    push->profiles = event->profiles;
    push->error.status = event->status;
    snprintf(push->error.message, sizeof push->error.message, "%s", event->message ? event->message : "");
    loading->added += event->outcome == PROFDB_ADDED;
    copy_warnings(push, event);
    return true;
}

/* Loads the pushes in one transaction, and gives each its outcome. If the batch as a whole fails, every push gets that
 * error, and so does the caller. */
static profdb_status load(profdb *db, serve_push **pushes, size_t count) {
    profdb_ingest_item items[MAX_BATCH];
    const profdb_ingest_item *list[MAX_BATCH + 1] = {0};
    size_t own_warnings[MAX_BATCH];
    for (size_t at = 0; at < count; at++) {
        const serve_push *push = pushes[at];
        items[at] = PROFDB_OPTIONS(profdb_ingest_item, .name = push->source, .data = push->data.data,
                                   .length = push->data.size, .options = &push->options);
        list[at] = &items[at];
        own_warnings[at] = push->warnings.count;
    }
    batch loading = {.pushes = pushes};
    profdb_ingest_options options = PROFDB_OPTIONS(profdb_ingest_options, .observer = observe, .context = &loading);
    profdb_ingest_counts counts = {.size = sizeof counts};
    profdb_error error = {0};
    int64_t revision = 0;
    profdb_ingest_memory(db, list, &options, &counts, &error);
    bool is_durable = loading.reported == count && counts.added == loading.added &&
                      profdb_revision(db, &revision, &error) == PROFDB_OK;
    for (size_t at = 0; at < count; at++) {
        pushes[at]->revision = revision;
        if (!is_durable) {
            pushes[at]->error = error;
            pushes[at]->warnings.count = own_warnings[at];
        }
    }
    return is_durable ? PROFDB_OK : error.status;
}

static size_t wait_for_batch(serve_writer *writer, serve_push **pushes) {
    size_t count = 0;
    pthread_mutex_lock(&writer->workers.lock);
    while (!writer->first && !writer->workers.stopping)
        pdb_workers_wait(&writer->workers, &writer->workers.work_ready, 0);
    for (; writer->first && count < MAX_BATCH; writer->first = writer->first->next)
        pushes[count++] = writer->first;
    if (!writer->first)
        writer->last = &writer->first;
    pthread_mutex_unlock(&writer->workers.lock);
    return count;
}

/* Without this, glibc would keep the process at its peak size for ever. */
static void return_free_memory(int64_t *due_ns) {
    if (pdb_monotonic_ns() < *due_ns)
        return;
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    *due_ns = pdb_monotonic_ns() + 2 * PDB_SECOND;
}

static void *write_batches(void *context) {
    serve_writer *writer = context;
    serve_push *pushes[MAX_BATCH];
    int64_t return_due_ns = 0;
    pdb_set_wording(writer->wording);
    for (size_t count; (count = wait_for_batch(writer, pushes));) {
        profdb_status status = load(writer->db, pushes, count);
        /* One push may be the cause, so each gets a try of its own. */
        for (size_t at = 0; status && status != PROFDB_BUSY && count > 1 && at < count; at++)
            load(writer->db, &pushes[at], 1);
        pthread_mutex_lock(&writer->workers.lock);
        for (size_t at = 0; at < count; at++)
            pushes[at]->done = true;
        pthread_cond_broadcast(&writer->workers.work_done);
        pthread_mutex_unlock(&writer->workers.lock);
        return_free_memory(&return_due_ns);
    }
    return NULL;
}

void serve_writer_commit(serve_writer *writer, serve_push *pushes, size_t count) {
    pthread_mutex_lock(&writer->workers.lock);
    bool taken = !writer->workers.stopping;
    for (size_t at = 0; taken && at < count; at++) {
        *writer->last = &pushes[at];
        writer->last = &pushes[at].next;
    }
    pthread_cond_signal(&writer->workers.work_ready);
    /* They are done in their order. */
    while (taken && count && !pushes[count - 1].done)
        pdb_workers_wait(&writer->workers, &writer->workers.work_done, 0);
    pthread_mutex_unlock(&writer->workers.lock);
    if (!taken)
        pdb_fail(PROFDB_CANCELLED, "the server is stopping");
}

void serve_writer_drain(serve_writer *writer) {
    pdb_workers_stop(&writer->workers);
}

serve_writer *serve_writer_new(pdb_pool *pool, const char *db_path, const pdb_option_name *wording) {
    serve_writer *writer = PDB_NEW(pool, serve_writer, 1);
    profdb_open_options options = PROFDB_OPTIONS(profdb_open_options, .access = PROFDB_CREATE, .wait_ms = LOCK_WAIT_MS);
    *writer =
        (serve_writer){.db = pdb_open_in_pool(pool, db_path, &options), .wording = wording, .last = &writer->first};
    pdb_workers_init(pool, &writer->workers);
    pdb_workers_start(&writer->workers, write_batches, writer);
    return writer;
}
