/* A thread that reads a stream and notes when its bytes arrive, so that a slow warehouse neither holds up the writer of
 * the stream nor moves its times. */
#include "ingest/follow.h"

#include "base/clock.h"
#include "base/thread.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 256 << 10,
    MAX_CHUNK = 8 << 20,
    MAX_WAITING = 64 << 20,   /* of queued chunks, in bytes */
    CHUNK_OVERHEAD = 8 << 10, /* what even an empty chunk takes, so that a queue of them is bounded too */
    POLL_MS = 20,             /* how soon a request to stop is noticed */
    REREAD = 4096,            /* how much of a file is compared, to notice that it has been overwritten */
};
#define MILLISECOND (PDB_SECOND / 1000)
/* After a request to stop, reading goes on until the stream falls silent, or for DRAIN_NS at most. */
#define DRAIN_SILENCE_NS (200 * MILLISECOND)
#define DRAIN_NS PDB_SECOND

struct pdb_stream_reader {
    const char *path;
    int64_t interval_ns;

    /* The thread's own. */
    int descriptor;
    bool endless; /* a named file or FIFO, to which more may come after its end */
    struct stat file;
    int64_t offset;
    int64_t backlog; /* the size of the file when it was opened, until that has been read */
    char *buffer;
    char tail[REREAD]; /* the bytes before `offset` */
    bool overwritten;
    pdb_chunk *filling;
    int64_t opened_ns, began_ns, last_read_ns; /* on the monotonic clock */

    /* Under the worker's lock. */
    pdb_workers worker;
    pdb_chunk *oldest, *newest;
    size_t waiting;
    int64_t stopped_ns;
    bool failed;
    profdb_error error;
};

static void open_path(pdb_stream_reader *self) {
    int descriptor = pdb_same(self->path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                               : open(self->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        pdb_fail_errno("cannot open it");
    if (self->descriptor >= 0)
        close(self->descriptor);
    self->descriptor = descriptor;
    self->offset = 0;
    self->overwritten = false;
    if (fstat(descriptor, &self->file) != 0)
        pdb_fail_errno("cannot open it");
}

static void begin_chunk(pdb_stream_reader *self) {
    pdb_pool *pool = pdb_scratch();
    pdb_chunk *chunk = PDB_NEW(pool, pdb_chunk, 1);
    *chunk = (pdb_chunk){.pool = pool, .bytes = pdb_buffer_new(pool), .time_ns = pdb_now_ns()};
    chunk->last_byte_ns = chunk->time_ns;
    if ((chunk->backlog = self->offset < self->backlog))
        chunk->time_ns = pdb_timespec_ns(self->file.st_mtim);
    pdb_pool_move(pool, NULL);
    self->filling = chunk;
}

static void enqueue(pdb_stream_reader *self) {
    pdb_chunk *chunk = self->filling;
    int64_t now_ns = pdb_monotonic_ns();
    chunk->duration_ns = now_ns > self->began_ns ? now_ns - self->began_ns : 1;
    if (chunk->backlog)
        chunk->last_byte_ns = chunk->time_ns;
    self->began_ns = now_ns;
    self->filling = NULL;
    pthread_mutex_lock(&self->worker.lock);
    *(self->oldest ? &self->newest->next : &self->oldest) = chunk;
    self->newest = chunk;
    self->waiting += chunk->bytes.size + CHUNK_OVERHEAD;
    pthread_cond_signal(&self->worker.work_done);
    pthread_mutex_unlock(&self->worker.lock);
}

/* Waits while too much is queued, which in turn makes the stream's writer wait. */
static void next_chunk(pdb_stream_reader *self) {
    bool last = self->filling->last;
    enqueue(self);
    if (last)
        return;
    begin_chunk(self);
    pthread_mutex_lock(&self->worker.lock);
    while (self->waiting > MAX_WAITING && !self->worker.stopping)
        pdb_workers_wait(&self->worker, &self->worker.work_ready, 0);
    pthread_mutex_unlock(&self->worker.lock);
}

/* A new file takes over only once it has something, since until then the writer may still be using the old one. */
static bool was_rotated(const pdb_stream_reader *self) {
    struct stat now;
    if (!S_ISREG(self->file.st_mode) || stat(self->path, &now) != 0 || !S_ISREG(now.st_mode))
        return false;
    bool same = now.st_dev == self->file.st_dev && now.st_ino == self->file.st_ino;
    return same ? self->overwritten : now.st_size > 0;
}

/* A file may be emptied and grow past the old offset between two reads, so each read starts with known bytes. */
static ssize_t read_file(pdb_stream_reader *self, size_t wanted, const char **bytes) {
    size_t known = self->offset < REREAD ? (size_t)self->offset : REREAD;
    ssize_t size =
        self->overwritten ? 0 : pread(self->descriptor, self->buffer, known + wanted, self->offset - (off_t)known);
    if (size < 0)
        return size;
    if ((size_t)size < known || memcmp(self->buffer, self->tail, known) != 0) {
        self->overwritten = true;
        return 0;
    }
    size_t kept = size < REREAD ? (size_t)size : REREAD;
    memcpy(self->tail, self->buffer + size - kept, kept);
    *bytes += known;
    return size - (ssize_t)known;
}

/* Returns false at the end of what there is. */
static bool read_some(pdb_stream_reader *self, int timeout_ms) {
    if (poll(&(struct pollfd){.fd = self->descriptor, .events = POLLIN}, 1, timeout_ms) <= 0)
        return true;
    int64_t left = self->backlog - self->offset;
    size_t wanted = left > 0 && left < READ_SIZE ? (size_t)left : READ_SIZE;
    const char *bytes = self->buffer;
    ssize_t size = self->endless && S_ISREG(self->file.st_mode) ? read_file(self, wanted, &bytes)
                                                                : read(self->descriptor, self->buffer, wanted);
    if (size < 0 && errno != EINTR && errno != EAGAIN)
        pdb_fail_errno("cannot read it");
    if (size > 0) {
        pdb_put(&self->filling->bytes, bytes, (size_t)size);
        self->filling->last_byte_ns = pdb_now_ns();
        self->last_read_ns = pdb_monotonic_ns();
        self->offset += size;
    }
    return size != 0;
}

static void reach_end(pdb_stream_reader *self, int timeout_ms) {
    pdb_chunk *chunk = self->filling;
    self->backlog = 0;
    if (!self->endless) {
        chunk->closes = chunk->last = true;
        /* A stream that ends within its first interval was recorded earlier, so its duration is unknown. */
        chunk->backlog |= self->began_ns == self->opened_ns;
    } else if (!was_rotated(self)) {
        poll(NULL, 0, timeout_ms);
    } else if (!read_some(self, 0)) {
        chunk->closes = true;
        open_path(self);
    }
}

static bool is_drained(pdb_stream_reader *self, int64_t now_ns) {
    pthread_mutex_lock(&self->worker.lock);
    int64_t stopped_ns = self->stopped_ns;
    bool stopping = self->worker.stopping;
    pthread_mutex_unlock(&self->worker.lock);
    int64_t silent_ns = now_ns - (self->last_read_ns > stopped_ns ? self->last_read_ns : stopped_ns);
    return stopping || (stopped_ns && (silent_ns > DRAIN_SILENCE_NS || now_ns - stopped_ns > DRAIN_NS));
}

static int try_reading(pdb_stream_reader *self, profdb_error *error) {
    PDB_TRY(trap, error);
    self->opened_ns = self->began_ns = pdb_monotonic_ns();
    begin_chunk(self);
    for (int64_t now_ns = self->opened_ns, due_ns = now_ns + self->interval_ns; self->filling;) {
        pdb_chunk *chunk = self->filling;
        int timeout_ms = due_ns - now_ns < POLL_MS * MILLISECOND ? (int)((due_ns - now_ns) / MILLISECOND) + 1 : POLL_MS;
        if (!read_some(self, timeout_ms))
            reach_end(self, timeout_ms);
        now_ns = pdb_monotonic_ns();
        chunk->last |= is_drained(self, now_ns);
        bool caught_up = chunk->backlog && self->offset >= self->backlog, due = now_ns >= due_ns;
        if (due)
            due_ns += ((now_ns - due_ns) / self->interval_ns + 1) * self->interval_ns;
        if (due || caught_up || chunk->closes || chunk->last || chunk->bytes.size + READ_SIZE >= MAX_CHUNK)
            next_chunk(self);
    }
    return pdb_trap_leave(&trap);
}

static void *work(void *context) {
    pdb_stream_reader *self = context;
    if (try_reading(self, &self->error) == PROFDB_OK)
        return NULL;
    if (self->filling)
        enqueue(self);
    pthread_mutex_lock(&self->worker.lock);
    self->failed = true;
    pthread_mutex_unlock(&self->worker.lock);
    return NULL;
}

static void release(void *context) {
    pdb_stream_reader *self = context;
    for (pdb_chunk *next; self->oldest; self->oldest = next) {
        next = self->oldest->next;
        pdb_pool_free(self->oldest->pool);
    }
    if (self->descriptor >= 0)
        close(self->descriptor);
}

pdb_stream_reader *pdb_stream_reader_open(pdb_pool *pool, const char *path, int64_t interval_ns) {
    pdb_stream_reader *self = PDB_NEW(pool, pdb_stream_reader, 1);
    *self = (pdb_stream_reader){
        .path = path, .interval_ns = interval_ns, .descriptor = -1, .buffer = pdb_alloc(pool, REREAD + READ_SIZE, 1)};
    pdb_defer(pool, release, self);
    open_path(self);
    /* The pipes behind /dev/stdin and a shell's <(...) have no real path. */
    char resolved[PATH_MAX];
    bool regular = S_ISREG(self->file.st_mode);
    self->endless = !pdb_same(path, "-") && (regular || (S_ISFIFO(self->file.st_mode) && realpath(path, resolved)));
    self->backlog = regular ? self->file.st_size : 0;
    pdb_workers_init(pool, &self->worker);
    pdb_workers_start(&self->worker, work, self);
    return self;
}

pdb_chunk *pdb_stream_reader_next(pdb_stream_reader *self, pdb_pool *owner) {
    pthread_mutex_lock(&self->worker.lock);
    if (!self->oldest)
        pdb_workers_wait(&self->worker, &self->worker.work_done, pdb_monotonic_ns() + POLL_MS * MILLISECOND);
    pdb_chunk *chunk = self->oldest;
    bool failed = self->failed;
    if (chunk) {
        self->oldest = chunk->next;
        self->waiting -= chunk->bytes.size + CHUNK_OVERHEAD;
        pthread_cond_signal(&self->worker.work_ready);
    }
    pthread_mutex_unlock(&self->worker.lock);
    if (chunk)
        pdb_pool_move(chunk->pool, owner);
    else if (failed)
        pdb_check(self->error.status, &self->error);
    return chunk;
}

void pdb_stream_reader_stop(pdb_stream_reader *self) {
    pthread_mutex_lock(&self->worker.lock);
    if (!self->stopped_ns)
        self->stopped_ns = pdb_monotonic_ns();
    pthread_mutex_unlock(&self->worker.lock);
}
