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

enum { NAP_MS = 20 };

typedef struct sighting {
    uint64_t stamp;
    bool handled; /* as it is now */
    bool offered; /* as it is now or was before */
} sighting;

typedef struct listing {
    pdb_pool *pool;
    pdb_interner paths;
    PDB_ARRAY(sighting) sightings; /* by paths */
    pdb_targets targets;
} listing;

/* Neighbouring files that one ingest can load. */
typedef struct group {
    const pdb_target *first;
    bool changed;
    pdb_strings paths;
} group;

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

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * PDB_SECOND + (uint64_t)time.tv_nsec);
}

/* Notes the file in `now`, and returns its sighting if it is to be loaded. */
static sighting *look_at(const pdb_following *run, const listing *before, listing *now, const pdb_target *target) {
    struct stat file = {0};
    if (target->skipped || is_temporary(target->name) || (stat(target->name, &file) != 0 && errno == ENOENT) ||
        pdb_intern_text(&now->paths, target->name) < now->sightings.count)
        return NULL;
    const int64_t facts[] = {(int64_t)file.st_ino, file.st_size, nanoseconds(file.st_mtim), nanoseconds(file.st_ctim)};
    uint32_t known = pdb_interned(&before->paths, target->name, strlen(target->name));
    sighting old = known < before->sightings.count ? before->sightings.items[known] : (sighting){0};
    uint64_t stamp = pdb_hash(facts, sizeof facts);
    PDB_PUSH(now->pool, now->sightings, (sighting){stamp, old.stamp == stamp && old.handled, old.offered});
    sighting *seen = &now->sightings.items[now->sightings.count - 1];
    bool at_rest = old.stamp == stamp || pdb_now_ns() - nanoseconds(file.st_ctim) >= run->options.interval_ns;
    if (seen->handled || !at_rest || (!target->cause && (!file.st_size || is_being_written(target->name))))
        return NULL;
    return seen;
}

static bool is_described_alike(const pdb_target *a, const pdb_target *b) {
    if (!a->labels || !b->labels)
        return a->labels == b->labels;
    for (size_t at = 0; a->labels[at]; at++)
        if (!pdb_same(a->labels[at], b->labels[at]))
            return false;
    return !a->service || pdb_same(a->service, b->service);
}

/* Options win over the path. */
static const char *const *all_labels(pdb_pool *pool, const pdb_target *target) {
    pdb_strings labels = {0};
    pdb_interner keys = {.pool = pool};
    for (int from_path = 0; from_path <= 1; from_path++)
        for (const char *const *each = from_path ? target->labels : target->options->labels; each && *each; each++)
            if (pdb_intern(&keys, *each, strcspn(*each, "=")) == labels.count)
                PDB_PUSH(pool, labels, *each);
    return pdb_strings_list(pool, &labels);
}

typedef struct loading {
    pdb_following *run;
    size_t reported;
    profdb_status first_refusal;
} loading;

static bool observe(void *context, const profdb_ingest_event *event) {
    loading *load = context;
    load->reported++;
    if (!load->first_refusal)
        load->first_refusal = event->status;
    profdb_ingest_event endless = *event;
    endless.files_total = 0;
    pdb_following_tell(load->run, &endless);
    return !pdb_following_stops(load->run);
}

static void load_group(pdb_pool *pool, pdb_following *run, group *files) {
    if (!files->paths.count || run->stopping)
        return;
    profdb_ingest_options options = run->ingest;
    options.service = options.service ? options.service : files->first->service;
    options.labels = all_labels(pool, files->first);
    options.path_labels = NULL;
    /* If a file that seemed complete has grown, the whole takes the place of the part. */
    options.replace |= files->changed;
    options.observer = observe;
    profdb_error error;
    int status;
    do {
        loading load = {run};
        profdb_ingest_counts counts = {.size = sizeof counts};
        options.context = &load;
        status = profdb_ingest(run->db, pdb_strings_list(pool, &files->paths), &options, &counts, &error);
        run->counts.added += counts.added;
        run->counts.replaced += counts.replaced;
        run->counts.present += counts.present;
        run->counts.refused += counts.refused;
        run->counts.profiles += counts.profiles;
        if (status == PROFDB_CANCELLED || (status == load.first_refusal && load.reported >= files->paths.count))
            return;
    } while (status == PROFDB_BUSY && !pdb_following_stops(run));
    if (status != PROFDB_BUSY)
        pdb_check(status, &error);
}

static int try_listing(const pdb_following *run, listing *now, profdb_error *error) {
    PDB_TRY(trap, error);
    now->targets = pdb_find_targets(now->pool, run->paths, &run->ingest, pdb_warehouse_path(run->db));
    return pdb_trap_leave(&trap);
}

static void load_complete_files(pdb_following *run, const listing *before, listing *now) {
    group files = {0};
    PDB_EACH (target, now->targets) {
        sighting *seen = run->stopping ? NULL : look_at(run, before, now, target);
        if (!seen)
            continue;
        if (!files.first || files.changed != seen->offered || !is_described_alike(files.first, target)) {
            load_group(now->pool, run, &files);
            files = (group){target, seen->offered};
        }
        PDB_PUSH(now->pool, files.paths, target->name);
        seen->handled = seen->offered = true;
    }
    load_group(now->pool, run, &files);
}

void pdb_watch_folders(pdb_pool *pool, pdb_following *run) {
    listing before = {0};
    for (bool warned = false; !pdb_following_stops(run);) {
        listing now = {pdb_pool_new(pool)};
        now.paths.pool = now.pool;
        profdb_error error;
        int status = try_listing(run, &now, &error);
        /* A file that fits --path-labels may yet come. */
        if (status != PROFDB_NOT_FOUND)
            pdb_check(status, &error);
        else if (!warned)
            pdb_following_warn(run, run->paths[0], "folder_unreadable", error.message);
        warned = status < 0;
        load_complete_files(run, &before, &now);
        pdb_pool_free(before.pool);
        before = now;
        int64_t due_ns = pdb_monotonic_ns() + run->options.interval_ns;
        while (pdb_monotonic_ns() < due_ns && !pdb_following_stops(run))
            poll(NULL, 0, NAP_MS);
    }
}
