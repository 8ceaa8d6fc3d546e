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

enum { CHUNK = 256 << 10, LARGEST_ARRIVAL = 8 << 20, MOST_WAITING = 64 << 20, OVERHEAD = 8 << 10, NAP_MS = 20 };
enum { REREAD = 4096 };
#define MILLISECOND (PDB_SECOND / 1000)
/* Once stopped, it reads until the stream has been silent for the first of these, and for the second at most. */
#define PARTING_SILENCE_NS (200 * MILLISECOND)
#define PARTING_NS PDB_SECOND

struct pdb_tap {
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
    pdb_arrival *filling;
    int64_t opened_ns, began_ns, heard_ns; /* on the monotonic clock */

    /* Under the worker's lock. */
    pdb_worker worker;
    pdb_arrival *oldest, *newest;
    size_t waiting;
    int64_t stopped_ns;
    bool failed;
    profdb_error error;
};

static void open_path(pdb_tap *tap) {
    int descriptor = pdb_same(tap->path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                              : open(tap->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        pdb_fail_errno("cannot open it");
    if (tap->descriptor >= 0)
        close(tap->descriptor);
    tap->descriptor = descriptor;
    tap->offset = 0;
    tap->overwritten = false;
    if (fstat(descriptor, &tap->file) != 0)
        pdb_fail_errno("cannot open it");
}

static void begin_arrival(pdb_tap *tap) {
    pdb_pool *pool = pdb_scratch();
    pdb_arrival *arrival = PDB_NEW(pool, pdb_arrival, 1);
    *arrival = (pdb_arrival){pool, .bytes = pdb_buffer_new(pool), .time_ns = pdb_now_ns()};
    arrival->last_byte_ns = arrival->time_ns;
    if ((arrival->backlog = tap->offset < tap->backlog))
        arrival->time_ns = tap->file.st_mtim.tv_sec * PDB_SECOND + tap->file.st_mtim.tv_nsec;
    pdb_pool_move(pool, NULL);
    tap->filling = arrival;
}

static void enqueue(pdb_tap *tap) {
    pdb_arrival *arrival = tap->filling;
    int64_t now_ns = pdb_monotonic_ns();
    arrival->duration_ns = now_ns > tap->began_ns ? now_ns - tap->began_ns : 1;
    if (arrival->backlog)
        arrival->last_byte_ns = arrival->time_ns;
    tap->began_ns = now_ns;
    tap->filling = NULL;
    pthread_mutex_lock(&tap->worker.lock);
    *(tap->oldest ? &tap->newest->next : &tap->oldest) = arrival;
    tap->newest = arrival;
    tap->waiting += arrival->bytes.size + OVERHEAD;
    pthread_cond_broadcast(&tap->worker.changed);
    pthread_mutex_unlock(&tap->worker.lock);
}

/* Waits while too much is queued, which in turn makes the stream's writer wait. */
static void hand_over(pdb_tap *tap) {
    bool last = tap->filling->last;
    enqueue(tap);
    if (last)
        return;
    begin_arrival(tap);
    pthread_mutex_lock(&tap->worker.lock);
    while (tap->waiting > MOST_WAITING && !tap->worker.dismissed)
        pthread_cond_wait(&tap->worker.changed, &tap->worker.lock);
    pthread_mutex_unlock(&tap->worker.lock);
}

/* A new file takes over only once it has something, since until then the writer may still be using the old one. */
static bool was_rotated(const pdb_tap *tap) {
    struct stat now;
    if (!S_ISREG(tap->file.st_mode) || stat(tap->path, &now) != 0 || !S_ISREG(now.st_mode))
        return false;
    bool same = now.st_dev == tap->file.st_dev && now.st_ino == tap->file.st_ino;
    return same ? tap->overwritten : now.st_size > 0;
}

/* A file may be emptied and grow past the old offset between two reads, so each read starts with known bytes. */
static ssize_t read_file(pdb_tap *tap, size_t wanted, const char **bytes) {
    size_t known = tap->offset < REREAD ? (size_t)tap->offset : REREAD;
    ssize_t size =
        tap->overwritten ? 0 : pread(tap->descriptor, tap->chunk, known + wanted, tap->offset - (off_t)known);
    if (size < 0)
        return size;
    if ((size_t)size < known || memcmp(tap->chunk, tap->tail, known) != 0) {
        tap->overwritten = true;
        return 0;
    }
    size_t kept = size < REREAD ? (size_t)size : REREAD;
    memcpy(tap->tail, tap->chunk + size - kept, kept);
    *bytes += known;
    return size - (ssize_t)known;
}

/* Returns false at the end of what there is. */
static bool read_some(pdb_tap *tap, int patience_ms) {
    if (poll(&(struct pollfd){tap->descriptor, POLLIN}, 1, patience_ms) <= 0)
        return true;
    int64_t left = tap->backlog - tap->offset;
    size_t wanted = left > 0 && left < CHUNK ? (size_t)left : CHUNK;
    const char *bytes = tap->chunk;
    ssize_t size = tap->endless && S_ISREG(tap->file.st_mode) ? read_file(tap, wanted, &bytes)
                                                              : read(tap->descriptor, tap->chunk, wanted);
    if (size < 0 && errno != EINTR && errno != EAGAIN)
        pdb_fail_errno("cannot read it");
    if (size > 0) {
        pdb_put(&tap->filling->bytes, bytes, (size_t)size);
        tap->filling->last_byte_ns = pdb_now_ns();
        tap->heard_ns = pdb_monotonic_ns();
        tap->offset += size;
    }
    return size != 0;
}

static void reach_end(pdb_tap *tap, int patience_ms) {
    pdb_arrival *arrival = tap->filling;
    tap->backlog = 0;
    if (!tap->endless) {
        arrival->closes = arrival->last = true;
        /* A stream that is over at once was a finished recording. */
        arrival->backlog |= tap->began_ns == tap->opened_ns;
    } else if (!was_rotated(tap)) {
        poll(NULL, 0, patience_ms);
    } else if (!read_some(tap, 0)) {
        arrival->closes = true;
        open_path(tap);
    }
}

static bool is_time_to_part(pdb_tap *tap, int64_t now_ns) {
    pthread_mutex_lock(&tap->worker.lock);
    int64_t stopped_ns = tap->stopped_ns;
    bool dismissed = tap->worker.dismissed;
    pthread_mutex_unlock(&tap->worker.lock);
    int64_t silent_ns = now_ns - (tap->heard_ns > stopped_ns ? tap->heard_ns : stopped_ns);
    return dismissed || (stopped_ns && (silent_ns > PARTING_SILENCE_NS || now_ns - stopped_ns > PARTING_NS));
}

static int try_reading(pdb_tap *tap, profdb_error *error) {
    PDB_TRY(trap, error);
    tap->opened_ns = tap->began_ns = pdb_monotonic_ns();
    begin_arrival(tap);
    for (int64_t now_ns = tap->opened_ns, due_ns = now_ns + tap->interval_ns; tap->filling;) {
        pdb_arrival *arrival = tap->filling;
        int patience_ms = due_ns - now_ns < NAP_MS * MILLISECOND ? (int)((due_ns - now_ns) / MILLISECOND) + 1 : NAP_MS;
        if (!read_some(tap, patience_ms))
            reach_end(tap, patience_ms);
        now_ns = pdb_monotonic_ns();
        arrival->last |= is_time_to_part(tap, now_ns);
        bool caught_up = arrival->backlog && tap->offset >= tap->backlog, due = now_ns >= due_ns;
        if (due)
            due_ns += ((now_ns - due_ns) / tap->interval_ns + 1) * tap->interval_ns;
        if (due || caught_up || arrival->closes || arrival->last || arrival->bytes.size + CHUNK >= LARGEST_ARRIVAL)
            hand_over(tap);
    }
    return pdb_trap_leave(&trap);
}

static void *work(void *context) {
    pdb_tap *tap = context;
    if (try_reading(tap, &tap->error) == PROFDB_OK)
        return NULL;
    if (tap->filling)
        enqueue(tap);
    pthread_mutex_lock(&tap->worker.lock);
    tap->failed = true;
    pthread_mutex_unlock(&tap->worker.lock);
    return NULL;
}

static void release(void *context) {
    pdb_tap *tap = context;
    for (pdb_arrival *next; tap->oldest; tap->oldest = next) {
        next = tap->oldest->next;
        pdb_pool_free(tap->oldest->pool);
    }
    if (tap->descriptor >= 0)
        close(tap->descriptor);
}

pdb_tap *pdb_tap_open(pdb_pool *pool, const char *path, int64_t interval_ns) {
    pdb_tap *tap = PDB_NEW(pool, pdb_tap, 1);
    *tap = (pdb_tap){path, interval_ns, -1, .chunk = pdb_alloc(pool, REREAD + CHUNK, 1)};
    pdb_defer(pool, release, tap);
    open_path(tap);
    /* The pipes behind /dev/stdin and a shell's <(...) have no real path. */
    char resolved[PATH_MAX];
    bool regular = S_ISREG(tap->file.st_mode);
    tap->endless = !pdb_same(path, "-") && (regular || (S_ISFIFO(tap->file.st_mode) && realpath(path, resolved)));
    tap->backlog = regular ? tap->file.st_size : 0;
    pdb_worker_init(pool, &tap->worker);
    pdb_worker_start(&tap->worker, work, tap);
    return tap;
}

pdb_arrival *pdb_tap_next(pdb_tap *tap, pdb_pool *owner) {
    pthread_mutex_lock(&tap->worker.lock);
    if (!tap->oldest)
        pdb_worker_wait(&tap->worker, pdb_monotonic_ns() + NAP_MS * MILLISECOND);
    pdb_arrival *arrival = tap->oldest;
    bool failed = tap->failed;
    if (arrival) {
        tap->oldest = arrival->next;
        tap->waiting -= arrival->bytes.size + OVERHEAD;
        pthread_cond_broadcast(&tap->worker.changed);
    }
    pthread_mutex_unlock(&tap->worker.lock);
    if (arrival)
        pdb_pool_move(arrival->pool, owner);
    else if (failed)
        pdb_check(tap->error.status, &tap->error);
    return arrival;
}

void pdb_tap_stop(pdb_tap *tap) {
    pthread_mutex_lock(&tap->worker.lock);
    if (!tap->stopped_ns)
        tap->stopped_ns = pdb_monotonic_ns();
    pthread_mutex_unlock(&tap->worker.lock);
}
