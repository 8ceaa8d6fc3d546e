/* Keeps checkpoints and writes apart, notices a change to a file that is read without locks, and keeps stale copies of
 * rows out of the file.
 *
 * SQLite before 3.51.3 can lose commits if one connection restarts the log while another is beginning a checkpoint
 * (https://sqlite.org/wal.html#the_wal_reset_bug). That takes a checkpoint without the log's write lock, which every
 * automatic one is, and so is a forced one that tires of waiting. This VFS is the default one, except that it takes the
 * write lock and the checkpoint lock only together. So no statement or call can cause the overlap, in any process, even
 * if the other connection is not profdb's. The checkpoint at a close needs no help: it locks the whole file. */
#include "store/connection.h"

#include "base/clock.h"
#include <pthread.h>
#include <sys/stat.h>

/* The log's first two locks are those for writing and for checkpoints (https://sqlite.org/walformat.html). */
enum { JOINED_LOCKS = 2 };

/* It follows the default VFS's own file in memory. */
typedef struct guard {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *plain;
    unsigned wanted; /* a bit for each of the two locks that SQLite believes it holds */
    const char *name;
    int64_t changed_ns; /* when the file had last changed before it was opened */
} guard;

static sqlite3_vfs *plain_vfs, guarded_vfs;

static guard *guard_of(sqlite3_file *file) {
    return (guard *)((char *)file + guarded_vfs.szOsFile) - 1;
}

static int lock_log(sqlite3_file *file, int first, int count, int flags) {
    guard *own = guard_of(file);
    if (first >= JOINED_LOCKS || flags & SQLITE_SHM_SHARED)
        return own->plain->xShmLock(file, first, count, flags);
    /* Recovery asks for a range from the checkpoint lock on, while it has the write lock. */
    if (first + count > JOINED_LOCKS)
        return own->plain->xShmLock(file, JOINED_LOCKS, first + count - JOINED_LOCKS, flags);
    unsigned asked = ((1U << count) - 1) << first;
    unsigned wanted = flags & SQLITE_SHM_LOCK ? own->wanted | asked : own->wanted & ~asked;
    int outcome = !wanted == !own->wanted ? SQLITE_OK : own->plain->xShmLock(file, 0, JOINED_LOCKS, flags);
    if (outcome == SQLITE_OK || flags & SQLITE_SHM_UNLOCK)
        own->wanted = wanted;
    return outcome;
}

static int64_t change_time(const char *name) {
    struct stat file;
    return stat(name, &file) == 0 ? pdb_timespec_ns(file.st_mtim) : 0;
}

/* A write sets the file's time before it changes the bytes, so this looks after reading them. */
static int read_unlocked(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset) {
    const guard *own = guard_of(file);
    int outcome = own->plain->xRead(file, bytes, size, offset);
    return change_time(own->name) == own->changed_ns ? outcome : PDB_SQLITE_CHANGED;
}

bool pdb_unlocked_file_changed(sqlite3 *connection) {
    sqlite3_file *file = NULL;
    sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (!file || !file->pMethods || file->pMethods->xRead != read_unlocked)
        return false;
    const guard *own = guard_of(file);
    struct stat log;
    return change_time(own->name) != own->changed_ns ||
           (stat(sqlite3_filename_wal(own->name), &log) == 0 && log.st_size > 0);
}

/* When SQLite moves rows between a table's pages, it can leave copies in a page's unallocated region, where they would
 * outlast the rows' deletion (https://sqlite.org/fileformat.html#b_tree_pages). So a leaf is written without them.
 * Any other page with a leaf's first byte starts with a page number, which only a file of terabytes could have. */
static int write_clean(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset) {
    enum { TABLE_LEAF = 13, HEADER_SIZE = 8, MIN_PAGE_SIZE = 512, MAX_PAGES = 1 << 27 };
    const sqlite3_io_methods *plain = guard_of(file)->plain;
    const unsigned char *page = bytes;
    if (size < MIN_PAGE_SIZE || page[0] != TABLE_LEAF)
        return plain->xWrite(file, bytes, size, offset);
    int start = HEADER_SIZE + 2 * (page[3] << 8 | page[4]), end = page[5] << 8 | page[6];
    while (start < end && end <= size && !page[start])
        start++;
    sqlite3_int64 file_size;
    if (start >= end || end > size || plain->xFileSize(file, &file_size) != SQLITE_OK || file_size / size > MAX_PAGES)
        return plain->xWrite(file, bytes, size, offset);
    unsigned char *clean = sqlite3_malloc(size);
    if (!clean)
        return SQLITE_IOERR_NOMEM;
    memcpy(clean, page, size);
    memset(clean + start, 0, end - start);
    int outcome = plain->xWrite(file, clean, size, offset);
    sqlite3_free(clean);
    return outcome;
}

static int open_guarded(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *granted) {
    (void)vfs;
    int outcome = plain_vfs->xOpen(plain_vfs, name, file, flags, granted);
    if (outcome == SQLITE_OK && flags & SQLITE_OPEN_MAIN_DB && file->pMethods->iVersion >= 3) {
        guard *own = guard_of(file);
        *own = (guard){.methods = *file->pMethods, .plain = file->pMethods, .name = name};
        if (sqlite3_uri_boolean(name, "immutable", false)) {
            own->changed_ns = change_time(name);
            own->methods.xRead = read_unlocked;
        }
        own->methods.xShmLock = lock_log;
        own->methods.xWrite = write_clean;
        file->pMethods = &own->methods;
    }
    return outcome;
}

const char *pdb_guarded_vfs(void) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    if (!plain_vfs && (plain_vfs = sqlite3_vfs_find(NULL))) {
        guarded_vfs = *plain_vfs;
        guarded_vfs.zName = "profdb";
        guarded_vfs.szOsFile += -guarded_vfs.szOsFile & ((int)_Alignof(guard) - 1);
        guarded_vfs.szOsFile += (int)sizeof(guard);
        guarded_vfs.xOpen = open_guarded;
        sqlite3_vfs_register(&guarded_vfs, false);
    }
    const char *name = guarded_vfs.zName;
    pthread_mutex_unlock(&turn);
    if (!name)
        pdb_fail_memory();
    return name;
}
