#include "pages/folder.h"
#include "base/access.h"
#include "base/buffer.h"
#include "base/text.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIST_NAME ".profdb-report"
#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct pdb_folder {
    pdb_pool *pool;
    const char *given, *path, *staging_path;
    /* Descriptors, or -1. The folders swap names, so both are locked against use as another run's staging folder. */
    int old, staging, list, file;
    pdb_access access;
    const char *file_name;
    profdb_output output;
    bool committed;
};

static bool is_dots(const char *name) {
    return pdb_same(name, ".") || pdb_same(name, "..");
}

static void delete_listed(int folder) {
    int descriptor = openat(folder, LIST_NAME, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    FILE *list = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    char name[NAME_MAX + 2];
    while (list && fgets(name, sizeof name, list)) {
        name[strcspn(name, "\n")] = 0;
        if (!strchr(name, '/'))
            unlinkat(folder, name, 0);
    }
    if (list)
        (void)fclose(list);
    unlinkat(folder, LIST_NAME, 0);
}

/* Moves what it can to the folder `to`, unless that is -1, and returns how many entries stay. */
static size_t move_entries(int from, int to) {
    int descriptor = openat(from, ".", OPEN_FOLDER);
    DIR *entries = descriptor < 0 ? NULL : fdopendir(descriptor);
    size_t staying = !entries;
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        if (!is_dots(name))
            staying += to < 0 || faccessat(to, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0 || renameat(from, name, to, name);
    }
    if (entries)
        closedir(entries);
    return staying;
}

static void release(void *resource) {
    const pdb_folder *folder = resource;
    if (folder->staging >= 0 && !folder->committed) {
        delete_listed(folder->staging);
        rmdir(folder->staging_path);
    }
    const int descriptors[] = {folder->file, folder->list, folder->staging, folder->old};
    for (size_t at = 0; at < PDB_COUNT(descriptors); at++)
        if (descriptors[at] >= 0)
            close(descriptors[at]);
}

/* -1 if there is no such folder. */
static int open_locked(const pdb_folder *folder, const char *path) {
    int descriptor = open(path, OPEN_FOLDER);
    if (descriptor < 0 && errno != ENOENT)
        pdb_fail_errno("cannot write the report to '%s'", folder->given);
    struct stat opened, named;
    if (descriptor >= 0 && ((flock(descriptor, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) ||
                            fstat(descriptor, &opened) || lstat(path, &named) || opened.st_ino != named.st_ino)) {
        close(descriptor);
        pdb_fail(PROFDB_BUSY, "another report is being written to '%s'", folder->given);
    }
    return descriptor;
}

static void open_old(pdb_folder *folder) {
    folder->old = open_locked(folder, folder->path);
    if (folder->old >= 0 && faccessat(folder->old, LIST_NAME, F_OK, 0) && move_entries(folder->old, -1))
        pdb_fail(PROFDB_CONFLICT, "'%s' holds other files and is not a profdb report; name a new or empty folder",
                 folder->given);
}

static void resolve_paths(pdb_folder *folder) {
    char resolved[PATH_MAX];
    char *path = pdb_strdup(folder->pool, realpath(folder->given, resolved) ? resolved : folder->given);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = 0;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    folder->path = path;
    folder->staging_path = pdb_format(folder->pool, "%.*s.%s.profdb-new", (int)(name - path), path, name);
}

static void open_staging(pdb_folder *folder) {
    if (mkdir(folder->staging_path, 0777) && errno != EEXIST)
        pdb_fail_errno("cannot write the report to '%s'", folder->given);
    folder->staging = open_locked(folder, folder->staging_path);
    struct stat status;
    if (folder->staging < 0 || fstat(folder->staging, &status) || status.st_uid != geteuid())
        pdb_fail(PROFDB_CONFLICT, "'%s' is in the way of the report", folder->staging_path);
    delete_listed(folder->staging); /* what a killed run left */
    folder->list = openat(folder->staging, LIST_NAME, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (folder->list < 0)
        pdb_fail_errno("cannot write in '%s'", folder->staging_path);
}

static void write_all(const pdb_folder *folder, int descriptor, const char *bytes, size_t size) {
    while (size) {
        ssize_t written = write(descriptor, bytes, size);
        if (written < 0 && errno != EINTR)
            pdb_fail_errno("cannot write '%s/%s'", folder->given, folder->file_name);
        bytes += written > 0 ? written : 0;
        size -= written > 0 ? (size_t)written : 0;
    }
}

static bool write_to_file(void *context, const void *bytes, size_t size) {
    const pdb_folder *folder = context;
    write_all(folder, folder->file, bytes, size);
    return true;
}

/* Whoever could read the old report, such as a web server, can read the new one, and nobody else. */
static void set_access(pdb_folder *folder, const char *warehouse) {
    if (!pdb_access_of(folder->pool, folder->path, &folder->access) &&
        pdb_access_of(folder->pool, folder->staging_path, &folder->access))
        pdb_access_narrow(folder->pool, &folder->access, warehouse);
    /* Until the commit it stays this user's, so that a later run can clear up after a kill. */
    pdb_access meanwhile = folder->access;
    meanwhile.owner = PDB_OWN_USER;
    meanwhile.mode |= S_IRWXU;
    pdb_access_apply(&meanwhile, folder->staging);
}

/* A file takes the access of the one that it replaces, and a new one that of the old index. */
static void set_file_access(const pdb_folder *folder, int descriptor, const char *name) {
    pdb_access access;
    if (pdb_access_of(folder->pool, pdb_format(folder->pool, "%s/%s", folder->path, name), &access) ||
        pdb_access_of(folder->pool, pdb_format(folder->pool, "%s/index.html", folder->path), &access))
        pdb_access_apply(&access, descriptor);
    else
        (void)!fchown(descriptor, PDB_OWN_USER, folder->access.group);
}

pdb_folder *pdb_folder_begin(pdb_pool *pool, const char *path, const char *warehouse) {
    if (!path || !*path)
        pdb_fail(PROFDB_USAGE, "the report needs a folder");
    pdb_folder *folder = PDB_NEW(pool, pdb_folder, 1);
    *folder = (pdb_folder){.pool = pool,
                           .given = path,
                           .old = -1,
                           .staging = -1,
                           .list = -1,
                           .file = -1,
                           .output = {write_to_file, folder}};
    pdb_defer(pool, release, folder);
    resolve_paths(folder);
    open_old(folder);
    open_staging(folder);
    set_access(folder, warehouse);
    set_file_access(folder, folder->list, LIST_NAME);
    return folder;
}

static void close_file(void *resource) {
    const pdb_folder *folder = resource;
    if (folder->file >= 0)
        close(folder->file);
}

pdb_folder *pdb_folder_share(pdb_pool *pool, const pdb_folder *folder) {
    pdb_folder *share = PDB_NEW(pool, pdb_folder, 1);
    *share = *folder;
    share->pool = pool;
    share->file = -1;
    share->output.context = share;
    pdb_defer(pool, close_file, share);
    return share;
}

void pdb_folder_finish_file(pdb_folder *folder) {
    if (folder->file < 0)
        return;
    if (fsync(folder->file))
        pdb_fail_errno("cannot write '%s/%s'", folder->given, folder->file_name);
    close(folder->file);
    folder->file = -1;
}

const profdb_output *pdb_folder_file(pdb_folder *folder, const char *name) {
    pdb_folder_finish_file(folder);
    folder->file_name = pdb_strdup(folder->pool, name);
    write_all(folder, folder->list, pdb_format(folder->pool, "%s\n", name), strlen(name) + 1);
    folder->file = openat(folder->staging, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (folder->file < 0)
        pdb_fail_errno("cannot write '%s/%s'", folder->given, name);
    set_file_access(folder, folder->file, name);
    return &folder->output;
}

/* Where the file system cannot swap two names, the folder is absent for a moment, but never half written. */
static bool exchange(const pdb_folder *folder) {
#ifdef RENAME_EXCHANGE
    if (renameat2(AT_FDCWD, folder->staging_path, AT_FDCWD, folder->path, RENAME_EXCHANGE) == 0)
        return true;
#endif
    const char *aside = pdb_format(folder->pool, "%s-%ld", folder->staging_path, (long)getpid());
    if (rename(folder->path, aside))
        return false;
    bool placed = rename(folder->staging_path, folder->path) == 0;
    int cause = errno;
    (void)rename(aside, placed ? folder->staging_path : folder->path);
    errno = cause;
    return placed;
}

/* Threads add to the list in any order, and the same data should give the same bytes. */
static void sort_list(pdb_folder *folder) {
    pdb_buffer text = pdb_buffer_new(folder->pool);
    folder->file_name = LIST_NAME;
    if (lseek(folder->list, 0, SEEK_SET) || !pdb_put_file(&text, folder->list, SIZE_MAX / 2) ||
        lseek(folder->list, 0, SEEK_SET))
        pdb_fail_errno("cannot read '%s/%s'", folder->staging_path, LIST_NAME);
    pdb_strings names = pdb_split(folder->pool, text.data, '\n');
    PDB_SORT(names, pdb_compare_strings);
    text = pdb_buffer_new(folder->pool);
    PDB_EACH (name, names)
        if (**name)
            pdb_putf(&text, "%s\n", *name);
    write_all(folder, folder->list, text.data, text.size);
}

void pdb_folder_commit(pdb_folder *folder) {
    pdb_folder_finish_file(folder);
    sort_list(folder);
    pdb_access_apply(&folder->access, folder->staging);
    if (fsync(folder->list) || fsync(folder->staging) ||
        !(folder->old >= 0 ? exchange(folder) : rename(folder->staging_path, folder->path) == 0))
        pdb_fail_errno("cannot put the report in place at '%s'", folder->given);
    folder->committed = true;
    if (folder->old >= 0) {
        delete_listed(folder->old);
        move_entries(folder->old, folder->staging);
        rmdir(folder->staging_path);
    }
}
