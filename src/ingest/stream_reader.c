#include "ingest/stream_reader.h"

#include "base/clock.h"
#include "base/thread.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK = 256 << 10, MAX_ARRIVAL = 8 << 20, MAX_WAITING = 64 << 20, OVERHEAD = 8 << 10, NAP_MS = 20 };
enum { REREAD = 4096 };
#define MILLISECOND (PDB_SECOND / 1000)
/* Once stopped, it reads until the stream has been silent for the first of these, and for the second at most. */
#define PARTING_SILENCE_NS (200 * MILLISECOND)
#define PARTING_NS PDB_SECOND

struct pdb_stream_reader {
    const char *path;
    int64_t interval_ns;

    /* The thread's own. */
    int descriptor;
    bool endless; /* a named file or FIFO, to which more may come after its end */
    struct stat file;
    int64_t offset, backlog;
    char *chunk;
    char tail[REREAD]; /* the bytes before `offset` */
    bool overwritten;
    pdb_chunk *filling;
    int64_t opened_ns, began_ns, heard_ns; /* on the monotonic clock */

    /* Under the worker's lock. */
    pdb_thread thread;
    pdb_chunk *oldest, *newest;
    size_t waiting;
    int64_t stopped_ns;
    bool failed;
    profdb_error error;
};

static void open_path(pdb_stream_reader *stream_reader) {
    int descriptor = pdb_same(stream_reader->path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                        : open(stream_reader->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        pdb_fail_errno("cannot open it");
    if (stream_reader->descriptor >= 0)
        close(stream_reader->descriptor);
    stream_reader->descriptor = descriptor;
    stream_reader->offset = 0;
    stream_reader->overwritten = false;
    if (fstat(descriptor, &stream_reader->file) != 0)
        pdb_fail_errno("cannot open it");
}

static void begin_arrival(pdb_stream_reader *stream_reader) {
    pdb_pool *pool = pdb_scratch();
    pdb_chunk *chunk = PDB_NEW(pool, pdb_chunk, 1);
    *chunk = (pdb_chunk){pool, .bytes = pdb_buffer_new(pool), .time_ns = pdb_now_ns()};
    chunk->last_byte_ns = chunk->time_ns;
    if ((chunk->backlog = stream_reader->offset < stream_reader->backlog))
        chunk->time_ns = stream_reader->file.st_mtim.tv_sec * PDB_SECOND + stream_reader->file.st_mtim.tv_nsec;
    pdb_pool_move(pool, NULL);
    stream_reader->filling = chunk;
}

static void enqueue(pdb_stream_reader *stream_reader) {
    pdb_chunk *chunk = stream_reader->filling;
    int64_t now_ns = pdb_monotonic_ns();
    chunk->duration_ns = now_ns > stream_reader->began_ns ? now_ns - stream_reader->began_ns : 1;
    if (chunk->backlog)
        chunk->last_byte_ns = chunk->time_ns;
    stream_reader->began_ns = now_ns;
    stream_reader->filling = NULL;
    pthread_mutex_lock(&stream_reader->thread.lock);
    *(stream_reader->oldest ? &stream_reader->newest->next : &stream_reader->oldest) = chunk;
    stream_reader->newest = chunk;
    stream_reader->waiting += chunk->bytes.size + OVERHEAD;
    pthread_cond_broadcast(&stream_reader->thread.changed);
    pthread_mutex_unlock(&stream_reader->thread.lock);
}

/* Waits while too much is queued, which in turn makes the stream's writer wait. */
static void hand_over(pdb_stream_reader *stream_reader) {
    bool last = stream_reader->filling->last;
    enqueue(stream_reader);
    if (last)
        return;
    begin_arrival(stream_reader);
    pthread_mutex_lock(&stream_reader->thread.lock);
    while (stream_reader->waiting > MAX_WAITING && !stream_reader->thread.dismissed)
        pthread_cond_wait(&stream_reader->thread.changed, &stream_reader->thread.lock);
    pthread_mutex_unlock(&stream_reader->thread.lock);
}

/* A new file takes over only once it has something, since until then the writer may still be using the old one. */
static bool was_rotated(const pdb_stream_reader *stream_reader) {
    struct stat now;
    if (!S_ISREG(stream_reader->file.st_mode) || stat(stream_reader->path, &now) != 0 || !S_ISREG(now.st_mode))
        return false;
    bool same = now.st_dev == stream_reader->file.st_dev && now.st_ino == stream_reader->file.st_ino;
    return same ? stream_reader->overwritten : now.st_size > 0;
}

/* A file may be emptied and grow past the old offset between two reads, so each read starts with known bytes. */
static ssize_t read_file(pdb_stream_reader *stream_reader, size_t wanted, const char **bytes) {
    size_t known = stream_reader->offset < REREAD ? (size_t)stream_reader->offset : REREAD;
    ssize_t size = stream_reader->overwritten ? 0
                                              : pread(stream_reader->descriptor, stream_reader->chunk, known + wanted,
                                                      stream_reader->offset - (off_t)known);
    if (size < 0)
        return size;
    if ((size_t)size < known || memcmp(stream_reader->chunk, stream_reader->tail, known) != 0) {
        stream_reader->overwritten = true;
        return 0;
    }
    size_t kept = size < REREAD ? (size_t)size : REREAD;
    memcpy(stream_reader->tail, stream_reader->chunk + size - kept, kept);
    *bytes += known;
    return size - (ssize_t)known;
}

/* Returns false at the end of what there is. */
static bool read_some(pdb_stream_reader *stream_reader, int patience_ms) {
    if (poll(&(struct pollfd){stream_reader->descriptor, POLLIN}, 1, patience_ms) <= 0)
        return true;
    int64_t left = stream_reader->backlog - stream_reader->offset;
    size_t wanted = left > 0 && left < CHUNK ? (size_t)left : CHUNK;
    const char *bytes = stream_reader->chunk;
    ssize_t size = stream_reader->endless && S_ISREG(stream_reader->file.st_mode)
                       ? read_file(stream_reader, wanted, &bytes)
                       : read(stream_reader->descriptor, stream_reader->chunk, wanted);
    if (size < 0 && errno != EINTR && errno != EAGAIN)
        pdb_fail_errno("cannot read it");
    if (size > 0) {
        pdb_put(&stream_reader->filling->bytes, bytes, (size_t)size);
        stream_reader->filling->last_byte_ns = pdb_now_ns();
        stream_reader->heard_ns = pdb_monotonic_ns();
        stream_reader->offset += size;
    }
    return size != 0;
}

static void reach_end(pdb_stream_reader *stream_reader, int patience_ms) {
    pdb_chunk *chunk = stream_reader->filling;
    stream_reader->backlog = 0;
    if (!stream_reader->endless) {
        chunk->closes = chunk->last = true;
        /* A stream that is over at once was a finished recording. */
        chunk->backlog |= stream_reader->began_ns == stream_reader->opened_ns;
    } else if (!was_rotated(stream_reader)) {
        poll(NULL, 0, patience_ms);
    } else if (!read_some(stream_reader, 0)) {
        chunk->closes = true;
        open_path(stream_reader);
    }
}

static bool is_time_to_part(pdb_stream_reader *stream_reader, int64_t now_ns) {
    pthread_mutex_lock(&stream_reader->thread.lock);
    int64_t stopped_ns = stream_reader->stopped_ns;
    bool dismissed = stream_reader->thread.dismissed;
    pthread_mutex_unlock(&stream_reader->thread.lock);
    int64_t silent_ns = now_ns - (stream_reader->heard_ns > stopped_ns ? stream_reader->heard_ns : stopped_ns);
    return dismissed || (stopped_ns && (silent_ns > PARTING_SILENCE_NS || now_ns - stopped_ns > PARTING_NS));
}

static int try_reading(pdb_stream_reader *stream_reader, profdb_error *error) {
    PDB_TRY(trap, error);
    stream_reader->opened_ns = stream_reader->began_ns = pdb_monotonic_ns();
    begin_arrival(stream_reader);
    for (int64_t now_ns = stream_reader->opened_ns, due_ns = now_ns + stream_reader->interval_ns;
         stream_reader->filling;) {
        pdb_chunk *chunk = stream_reader->filling;
        int patience_ms = due_ns - now_ns < NAP_MS * MILLISECOND ? (int)((due_ns - now_ns) / MILLISECOND) + 1 : NAP_MS;
        if (!read_some(stream_reader, patience_ms))
            reach_end(stream_reader, patience_ms);
        now_ns = pdb_monotonic_ns();
        chunk->last |= is_time_to_part(stream_reader, now_ns);
        bool caught_up = chunk->backlog && stream_reader->offset >= stream_reader->backlog, due = now_ns >= due_ns;
        if (due)
            due_ns += ((now_ns - due_ns) / stream_reader->interval_ns + 1) * stream_reader->interval_ns;
        if (due || caught_up || chunk->closes || chunk->last || chunk->bytes.size + CHUNK >= MAX_ARRIVAL)
            hand_over(stream_reader);
    }
    return pdb_trap_leave(&trap);
}

static void *work(void *context) {
    pdb_stream_reader *stream_reader = context;
    if (try_reading(stream_reader, &stream_reader->error) == PROFDB_OK)
        return NULL;
    if (stream_reader->filling)
        enqueue(stream_reader);
    pthread_mutex_lock(&stream_reader->thread.lock);
    stream_reader->failed = true;
    pthread_mutex_unlock(&stream_reader->thread.lock);
    return NULL;
}

static void release(void *context) {
    pdb_stream_reader *stream_reader = context;
    for (pdb_chunk *next; stream_reader->oldest; stream_reader->oldest = next) {
        next = stream_reader->oldest->next;
        pdb_pool_free(stream_reader->oldest->pool);
    }
    if (stream_reader->descriptor >= 0)
        close(stream_reader->descriptor);
}

pdb_stream_reader *pdb_stream_reader_open(pdb_pool *pool, const char *path, int64_t interval_ns) {
    pdb_stream_reader *stream_reader = PDB_NEW(pool, pdb_stream_reader, 1);
    *stream_reader = (pdb_stream_reader){path, interval_ns, -1, .chunk = pdb_alloc(pool, REREAD + CHUNK, 1)};
    pdb_defer(pool, release, stream_reader);
    open_path(stream_reader);
    /* The pipes behind /dev/stdin and a shell's <(...) have no real path. */
    char resolved[PATH_MAX];
    bool regular = S_ISREG(stream_reader->file.st_mode);
    stream_reader->endless =
        !pdb_same(path, "-") && (regular || (S_ISFIFO(stream_reader->file.st_mode) && realpath(path, resolved)));
    stream_reader->backlog = regular ? stream_reader->file.st_size : 0;
    pdb_thread_init(pool, &stream_reader->thread);
    pdb_thread_start(&stream_reader->thread, work, stream_reader);
    return stream_reader;
}

pdb_chunk *pdb_stream_reader_next(pdb_stream_reader *stream_reader, pdb_pool *owner) {
    pthread_mutex_lock(&stream_reader->thread.lock);
    if (!stream_reader->oldest)
        pdb_thread_wait(&stream_reader->thread, pdb_monotonic_ns() + NAP_MS * MILLISECOND);
    pdb_chunk *chunk = stream_reader->oldest;
    bool failed = stream_reader->failed;
    if (chunk) {
        stream_reader->oldest = chunk->next;
        stream_reader->waiting -= chunk->bytes.size + OVERHEAD;
        pthread_cond_broadcast(&stream_reader->thread.changed);
    }
    pthread_mutex_unlock(&stream_reader->thread.lock);
    if (chunk)
        pdb_pool_move(chunk->pool, owner);
    else if (failed)
        pdb_check(stream_reader->error.status, &stream_reader->error);
    return chunk;
}

void pdb_stream_reader_stop(pdb_stream_reader *stream_reader) {
    pthread_mutex_lock(&stream_reader->thread.lock);
    if (!stream_reader->stopped_ns)
        stream_reader->stopped_ns = pdb_monotonic_ns();
    pthread_mutex_unlock(&stream_reader->thread.lock);
}
