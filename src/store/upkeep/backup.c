/* A backup is written under another name and then renamed, so that it appears whole or not at all. */
#include "store/upkeep/upkeep.h"

#include "base/access.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct partial_file {
    char *path, *journal;
    int descriptor;
} partial_file;

static void discard(void *resource) {
    partial_file *file = resource;
    close(file->descriptor);
    if (file->path) {
        unlink(file->path);
        unlink(file->journal);
    }
}

bool pdb_is_warehouse_file(pdb_pool *pool, profdb *db, const char *path) {
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    struct stat given, own;
    for (size_t at = 0; at < PDB_COUNT(suffixes) && stat(path, &given) == 0; at++)
        if (stat(pdb_format(pool, "%s%s", pdb_file_name(db), suffixes[at]), &own) == 0 && own.st_dev == given.st_dev &&
            own.st_ino == given.st_ino)
            return true;
    return false;
}

static void check_target(pdb_pool *pool, profdb *db, const char *path, bool replace) {
    struct stat file;
    if (pdb_is_warehouse_file(pool, db, path))
        pdb_fail(PROFDB_USAGE, "%s is the warehouse itself", path);
    bool exists = stat(path, &file) == 0;
    if (exists && !S_ISREG(file.st_mode))
        pdb_fail(PROFDB_CONFLICT, "%s is no regular file; give the name of the backup's file", path);
    if (exists && !replace)
        pdb_fail(PROFDB_CONFLICT, "%s exists; --replace overwrites it", path);
    /* SQLite would apply the old file's log to the new one. */
    if (access(pdb_format(pool, "%s-wal", path), F_OK) == 0 || access(pdb_format(pool, "%s-journal", path), F_OK) == 0)
        pdb_fail(PROFDB_CONFLICT, "%s is in use, or has a log left beside it; choose another name", path);
}

static void sync_folder(pdb_pool *pool, const char *path) {
    const char *name = pdb_strndup(pool, path, (size_t)(strrchr(path, '/') - path) + 1);
    int folder = pdb_defer_close(pool, open(name, O_RDONLY | O_CLOEXEC));
    if (folder >= 0)
        fsync(folder);
}

int64_t pdb_write_backup(pdb_pool *pool, profdb *db, const char *given, bool replace) {
    if (db->depth || db->borrowed)
        pdb_fail(PROFDB_USAGE, "a handle that is borrowed or holds a snapshot cannot make a backup");
    check_target(pool, db, given, replace);
    /* The leading folder keeps SQLite from reading the name as a URI. */
    const char *path = pdb_format(pool, "%s%s", given[0] == '/' ? "" : "./", given);
    partial_file *file = PDB_NEW(pool, partial_file, 1);
    file->path = pdb_format(pool, "%s.partial-XXXXXX", path);
    file->journal = pdb_format(pool, "%s-journal", file->path);
    if ((file->descriptor = mkostemp(file->path, O_CLOEXEC)) < 0)
        pdb_fail_errno("cannot write %s", given);
    memcpy(file->journal, file->path, strlen(file->path));
    pdb_defer(pool, discard, file);

    /* The copy has the file's own format, so that the release which wrote the file can open it. */
    if (db->original)
        db = pdb_wrap_connection(pool, db->original);
    sqlite3_stmt *copy = pdb_sql(db, "VACUUM main INTO ?", "s", file->path);
    sqlite3_step(copy);
    int outcome = sqlite3_reset(copy) & 0xFF;
    if (outcome == SQLITE_FULL || outcome == SQLITE_IOERR)
        pdb_fail(PROFDB_IO, "cannot copy the warehouse to %s: %s", given, sqlite3_errmsg(db->connection));
    if (outcome != SQLITE_OK)
        pdb_fail_sqlite(db->connection);

    pdb_access access = pdb_access_for_copy(pool, (const char *[]){pdb_file_name(db), NULL});
    if (pdb_access_of(pool, path, &access))
        pdb_access_narrow(pool, &access, pdb_file_name(db));
    pdb_access_apply(&access, file->descriptor);
    struct stat written;
    if (fsync(file->descriptor) != 0 || fstat(file->descriptor, &written) != 0 || rename(file->path, path) != 0)
        pdb_fail_errno("cannot write %s", given);
    file->path = NULL;
    sync_folder(pool, path);
    return written.st_size;
}
