/* Watching folders. They are listed once an interval, which works on any file system, and a file is read again only if
 * its size or times have changed. */
#include "ingest/follow.h"

#include "base/clock.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POLL_MS = 20 };

typedef struct file_state {
    uint64_t stamp; /* a hash of its inode, size and times */
    bool handled;   /* it has been loaded or refused as it is now */
    bool offered;   /* the same, as it is now or was before */
} file_state;

typedef struct listing {
    pdb_pool *pool;
    pdb_interner paths;
    PDB_ARRAY(file_state) states; /* by paths */
    pdb_targets targets;
} listing;

static bool is_temporary(const char *path) {
    static const char *const endings[] = {".tmp", ".temp", ".part", ".partial", ".crdownload", "~"};
    for (size_t at = 0; at < PDB_COUNT(endings); at++)
        if (pdb_slice_ends(pdb_slice_of(path), endings[at]))
            return true;
    return false;
}

/* Linux grants no read lease on a file that is open for writing. It answers only the file's owner. */
static bool is_being_written(const char *path) {
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    /* A writer that comes just now sends a signal: SIGURG does nothing, where the usual SIGIO ends the program. */
    bool written =
        fcntl(descriptor, F_SETSIG, SIGURG) == 0 && fcntl(descriptor, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
    close(descriptor);
    return written;
}

/* Notes the file in `now`, and returns its state if it is to be loaded. */
static file_state *check_file(const pdb_follower *run, const listing *before, listing *now, const pdb_target *target) {
    struct stat file = {0};
    if (target->skipped || is_temporary(target->name) || (stat(target->name, &file) != 0 && errno == ENOENT) ||
        pdb_intern_text(&now->paths, target->name) < now->states.count)
        return NULL;
    const int64_t facts[] = {(int64_t)file.st_ino, file.st_size, pdb_timespec_ns(file.st_mtim),
                             pdb_timespec_ns(file.st_ctim)};
    uint32_t known = pdb_interned(&before->paths, target->name, strlen(target->name));
    file_state old = known < before->states.count ? before->states.items[known] : (file_state){0};
    uint64_t stamp = pdb_hash(facts, sizeof facts);
    PDB_PUSH(now->pool, now->states,
             (file_state){.stamp = stamp, .handled = old.stamp == stamp && old.handled, .offered = old.offered});
    file_state *seen = &now->states.items[now->states.count - 1];
    bool at_rest = old.stamp == stamp || pdb_now_ns() - pdb_timespec_ns(file.st_ctim) >= run->options.interval_ns;
    if (seen->handled || !at_rest || (!target->list_error && (!file.st_size || is_being_written(target->name))))
        return NULL;
    return seen;
}

static bool observe(void *run, const profdb_ingest_event *event) {
    profdb_ingest_event endless = *event;
    endless.files_total = 0;
    pdb_follower_report(run, &endless);
    return !pdb_follower_should_stop(run);
}

static int try_loading(pdb_follower *run, const pdb_targets *files, profdb_error *error) {
    PDB_TRY(trap, error);
    profdb_ingest_options options = run->ingest;
    options.observer = observe;
    options.context = run;
    /* The observer reports refused files, and they do not end the watch. */
    pdb_ingest_targets(trap.pool, run->db, files, &options, PDB_BULK_WRITER, &run->counts);
    return pdb_trap_leave(&trap);
}

static int try_listing(const pdb_follower *run, listing *now, profdb_error *error) {
    PDB_TRY(trap, error);
    now->targets = pdb_find_targets(now->pool, run->paths, &run->ingest, pdb_warehouse_path(run->db));
    return pdb_trap_leave(&trap);
}

static void load_complete_files(pdb_follower *run, const listing *before, listing *now) {
    pdb_targets files = {0};
    PDB_EACH (target, now->targets) {
        file_state *seen = check_file(run, before, now, target);
        if (!seen)
            continue;
        /* If a file that seemed complete has grown, the whole takes the place of the part. */
        target->replace = seen->offered;
        PDB_PUSH(now->pool, files, *target);
        seen->handled = seen->offered = true;
    }
    profdb_error error = {0};
    while (files.count && !pdb_follower_should_stop(run) && try_loading(run, &files, &error) < 0)
        if (error.status != PROFDB_BUSY)
            pdb_check(error.status, &error);
}

void pdb_watch_folders(pdb_pool *pool, pdb_follower *run) {
    listing before = {0};
    for (bool warned = false; !pdb_follower_should_stop(run);) {
        listing now = {.pool = pdb_pool_new(pool)};
        now.paths.pool = now.pool;
        profdb_error error;
        int status = try_listing(run, &now, &error);
        /* A file that fits --path-labels may yet come. */
        if (status != PROFDB_NOT_FOUND)
            pdb_check(status, &error);
        else if (!warned)
            pdb_follower_warn(run, run->paths[0], "folder_unreadable", error.message);
        warned = status < 0;
        load_complete_files(run, &before, &now);
        pdb_pool_free(before.pool);
        before = now;
        int64_t due_ns = pdb_monotonic_ns() + run->options.interval_ns;
        while (pdb_monotonic_ns() < due_ns && !pdb_follower_should_stop(run))
            poll(NULL, 0, POLL_MS);
    }
}
