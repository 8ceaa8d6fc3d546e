/* Turning SQLite's errors into statuses and messages. */
#include "store/connection.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

/* How many calls of pdb_suspend_diagnosis are in force. It is 0 between library calls. */
static _Thread_local int suspensions;

static void resume_diagnosis(void *unused) {
    (void)unused;
    suspensions--;
}

void pdb_suspend_diagnosis(pdb_pool *pool) {
    suspensions++;
    pdb_defer(pool, resume_diagnosis, NULL);
}

void pdb_fail_damaged(const char *format, ...) {
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    pdb_fail(PROFDB_CORRUPT, "the warehouse is damaged: %s%s", what, suspensions ? "" : "; run `profdb check`");
}

void pdb_blame_failed_read(sqlite3 *connection) {
    static const int files[] = {SQLITE_FCNTL_FILE_POINTER, SQLITE_FCNTL_JOURNAL_POINTER};
    int cause = errno == EIO ? EIO : 0;
    for (size_t at = 0; at < PDB_COUNT(files) && cause != EIO && cause != ENXIO; at++) {
        sqlite3_file *file = NULL;
        sqlite3_file_control(connection, "main", files[at], &file);
        if (file && file->pMethods)
            file->pMethods->xFileControl(file, SQLITE_FCNTL_LAST_ERRNO, &cause);
    }
    if ((errno = cause) == EIO || cause == ENXIO)
        pdb_fail_errno("cannot read %s", sqlite3_db_filename(connection, "main"));
}

/* SQLite keeps no errno for a failed commit, and any call after the failed one may have left another. */
static int likely_errno(sqlite3 *connection, int latest) {
    bool of_a_disk = latest == EIO || latest == ENOSPC || latest == EDQUOT || latest == EFBIG;
    return of_a_disk ? latest : sqlite3_system_errno(connection);
}

/* Returns PROFDB_OK only if `profdb check` would find the committed state sound. */
static int diagnose(sqlite3 *connection, profdb_error *error) {
    PDB_TRY(trap, error);
    trap.deadline_ns = 0; /* a query's time limit must not pass for damage */
    pdb_suspend_diagnosis(trap.pool);
    /* A write that is half done would look like damage, so another connection has to look. */
    if (sqlite3_txn_state(connection, "main") == SQLITE_TXN_WRITE) {
        int outcome = sqlite3_open_v2(sqlite3_db_filename(connection, "main"), &connection, SQLITE_OPEN_READONLY, NULL);
        pdb_defer(trap.pool, pdb_disconnect, connection);
        if (outcome != SQLITE_OK)
            pdb_fail_sqlite(connection);
    }
    pdb_damages found = pdb_verify(trap.pool, pdb_wrap_connection(trap.pool, connection));
    PDB_EACH (damage, found)
        if (!damage->harmless)
            pdb_fail_damaged("%s", damage->problem);
    return pdb_trap_leave(&trap);
}

/* SQLite gives the same codes for a mistake in our SQL as for a table or a row that someone has broken. */
static _Noreturn void fail_statement(sqlite3 *connection, const char *cause) {
    if (suspensions)
        pdb_fail(PROFDB_INTERNAL, "%s", cause);
    profdb_error error;
    int status = diagnose(connection, &error);
    /* If the check's statements fail as well, the fault is not that of one statement. */
    if (status == PROFDB_CORRUPT || status == PROFDB_INTERNAL)
        pdb_fail_damaged("%s", cause);
    pdb_check(status, &error);
    pdb_fail(PROFDB_INTERNAL, "internal error: %s; `profdb check` finds no damage, so please report this as a bug",
             cause);
}

void pdb_fail_sqlite(sqlite3 *connection) {
    int system = likely_errno(connection, errno), code = sqlite3_extended_errcode(connection);
    const char *cause = sqlite3_errmsg(connection), *path = sqlite3_db_filename(connection, "main");
    if (!path || !*path)
        path = "the warehouse";
    if (code == SQLITE_IOERR_NOMEM || (code == SQLITE_IOERR_SHMMAP && sqlite3_system_errno(connection) == ENOMEM))
        code = SQLITE_NOMEM;
    if (code == PDB_SQLITE_CHANGED)
        pdb_fail(PROFDB_BUSY, "%s changed while it was read without locks, as its folder is read-only; try again",
                 path);
    if ((code & 0xFF) == SQLITE_CORRUPT)
        pdb_blame_failed_read(connection);
    if ((code & 0xFF) == SQLITE_CANTOPEN && system == ENOENT)
        pdb_fail(PROFDB_IO, "cannot create the side files of %s; its folder may be read-only or full", path);
    switch (code & 0xFF) {
    case SQLITE_NOMEM:
        pdb_fail_memory();
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        pdb_fail(PROFDB_BUSY, "gave up waiting for another process that is writing to the warehouse");
    case SQLITE_INTERRUPT:
        pdb_fail(PROFDB_CANCELLED, "interrupted");
    case SQLITE_TOOBIG:
        pdb_fail(PROFDB_LIMIT, "a value is too large for SQLite");
    case SQLITE_READONLY:
        pdb_fail(PROFDB_IO, "cannot write to %s: it, its folder or its -wal or -shm file is read-only", path);
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        pdb_fail_damaged("%s", cause);
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
    case SQLITE_ERROR:
        fail_statement(connection, pdb_strdup(pdb_scratch(), cause));
    default:
        break;
    }
    char reason[128];
    bool explained = system && ((code & 0xFF) == SQLITE_IOERR || (code & 0xFF) == SQLITE_CANTOPEN);
    pdb_fail(PROFDB_IO, "%s: %s%s%s", path, cause, explained ? ": " : "",
             explained ? strerror_r(system, reason, sizeof reason) : "");
}

void pdb_fail_connection(profdb *db) {
    pdb_fail_sqlite(profdb_connection(db));
}
