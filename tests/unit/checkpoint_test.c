/* SQLite's WAL-reset bug, staged step by step: a commit restarts the log while another connection begins a checkpoint.
 */
#include "scratch.h"
#include "store/connection.h"
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define ADD_PAGES(count)                                                 \
    "WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < " #count \
    ") INSERT INTO big SELECT zeroblob(17000) FROM n"

static char path[SCRATCH_PATH_SIZE];
static profdb *handles[2];
static sqlite3 *writer, *checkpointer;
static sqlite3_io_methods spying;
static int (*plain_unfetch)(sqlite3_file *, sqlite3_int64, void *);
static int intrusion; /* SQLite's code for the write in the middle of the checkpoint, or -1 */

static void exec(sqlite3 *connection, const char *sql) {
    assert_int_equal(sqlite3_exec(connection, sql, NULL, NULL, NULL), SQLITE_OK);
}

static sqlite3 *connect_as(bool own, int slot) {
    sqlite3 *connection;
    profdb_open_options options = PROFDB_OPTIONS(profdb_open_options, .access = PROFDB_CREATE, .wait_ms = 1);
    assert_int_equal(profdb_open(path, &options, &handles[slot], NULL), PROFDB_OK);
    if (own)
        return profdb_connection(handles[slot]);
    assert_int_equal(sqlite3_open(path, &connection), SQLITE_OK);
    return connection;
}

/* A checkpoint calls this once it has read the log's header, and before it looks at how much has been written back. */
static int intrude(sqlite3_file *file, sqlite3_int64 offset, void *page) {
    if (intrusion < 0)
        intrusion = sqlite3_exec(writer, "INSERT INTO kept VALUES (1)", NULL, NULL, NULL);
    return plain_unfetch(file, offset, page);
}

static void spy_on(sqlite3 *connection) {
    sqlite3_file *file;
    sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    spying = *file->pMethods;
    plain_unfetch = spying.xUnfetch;
    spying.xUnfetch = intrude;
    file->pMethods = &spying;
    intrusion = -1;
}

/* Whether a commit that SQLite had confirmed is gone in the end. */
static bool loses_commits(bool own_writer, bool own_checkpointer) {
    assert_int_equal(scratch_make(path), 0);
    writer = connect_as(own_writer, 0);
    checkpointer = connect_as(own_checkpointer, 1);
    exec(writer, "CREATE TABLE kept (x); CREATE TABLE big (x)");
    exec(checkpointer, "SELECT * FROM kept");
    exec(writer, "PRAGMA wal_checkpoint(TRUNCATE);" ADD_PAGES(20) "; PRAGMA wal_checkpoint");
    spy_on(checkpointer);
    sqlite3_wal_checkpoint(checkpointer, "main");
    assert_int_equal(intrusion, own_writer || own_checkpointer ? SQLITE_BUSY : SQLITE_OK);
    int confirmed = 1 + (intrusion == SQLITE_OK);
    exec(writer, "INSERT INTO kept VALUES (2)");
    sqlite3_exec(writer, ADD_PAGES(40) "; PRAGMA wal_checkpoint(TRUNCATE)", NULL, NULL, NULL);

    sqlite3_stmt *count;
    sqlite3_prepare_v2(checkpointer, "SELECT count(*) FROM kept", -1, &count, NULL);
    bool lost = sqlite3_step(count) != SQLITE_ROW || sqlite3_column_int(count, 0) != confirmed;
    sqlite3_finalize(count);
    sqlite3_close(own_writer ? NULL : writer);
    sqlite3_close(own_checkpointer ? NULL : checkpointer);
    profdb_close(handles[0]);
    profdb_close(handles[1]);
    assert_int_equal(scratch_remove(path), 0);
    return lost;
}

static void the_staging_makes_an_unfixed_sqlite_lose_commits(void **state) {
    (void)state;
    enum { FIRST_WITH_A_BACKPORT = 3044006 };
    bool lost = loses_commits(false, false);
    assert_true(lost || sqlite3_libversion_number() >= FIRST_WITH_A_BACKPORT);
}

static void nothing_is_lost_if_either_connection_is_ours(void **state) {
    (void)state;
    assert_false(loses_commits(true, true));
    assert_false(loses_commits(true, false));
    assert_false(loses_commits(false, true));
}

/* A forced checkpoint that tires of waiting for a writer would otherwise go on as a passive one. */
static void no_checkpoint_starts_while_another_process_writes(void **state) {
    (void)state;
    int begun[2], done[2], status;
    char byte = 0;
    assert_int_equal(scratch_make(path) | pipe(begun) | pipe(done), 0);
    pid_t child = fork();
    if (!child) {
        close(done[1]);
        exec(connect_as(false, 0), "UPDATE warehouse SET revision = 7; BEGIN IMMEDIATE");
        _exit(write(begun[1], &byte, 1) != 1 || read(done[0], &byte, 1) < 0);
    }
    close(begun[1]);
    assert_int_equal(read(begun[0], &byte, 1), 1);
    sqlite3 *own = connect_as(true, 0);
    for (int mode = SQLITE_CHECKPOINT_PASSIVE; mode <= SQLITE_CHECKPOINT_TRUNCATE; mode++) {
        int written_back;
        assert_int_equal(sqlite3_wal_checkpoint_v2(own, "main", mode, NULL, &written_back), SQLITE_BUSY);
        assert_int_equal(written_back, -1);
    }
    close(done[1]);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(pdb_empty_log(handles[0], 1), SQLITE_OK);
    assert_int_equal(pdb_revision(handles[0]), 7);
    profdb_close(handles[0]);
    assert_int_equal(scratch_remove(path), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_staging_makes_an_unfixed_sqlite_lose_commits),
        cmocka_unit_test(nothing_is_lost_if_either_connection_is_ours),
        cmocka_unit_test(no_checkpoint_starts_while_another_process_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
