/* A writer at its bounds: what it forgets changes nothing that it stores, and readers cannot make its log grow. */
#include "base/clock.h"
#include "scratch.h"
#include "store/writer.h"
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

enum { ROUNDS = 60, STACKS = 300, DEPTH = 7 };
static const pdb_writer_bounds tight = {
    .nodes = 1500, .name_bytes = 4096, .id_cache_slots = 1024, .log_bytes = 1 << 20};

typedef struct fixture {
    char path[SCRATCH_PATH_SIZE];
    atomic_int snapshots;
    atomic_bool done;
} fixture;

static int set_up(void **state) {
    fixture *own = *state = calloc(1, sizeof *own);
    return scratch_make(own->path);
}

static int tear_down(void **state) {
    fixture *own = *state;
    int status = scratch_remove(own->path);
    free(own);
    return status;
}

/* With so few names and lines, a round has both new stacks and those of any earlier one. */
static void write_round(pdb_writer *writer, uint64_t round) {
    pdb_pool *pool = pdb_pool_new(writer->pool);
    pdb_recording *recording = pdb_recording_new(pool, (pdb_limits){DEPTH, 100}, 0);
    pdb_recording_metric(recording, "cpu", "samples", "count");
    recording->metrics.items->temporality = PDB_DELTA;
    pdb_profile *profile = pdb_recording_profile(recording, pdb_recording_text(recording, "app"), 0);
    for (uint64_t sample = 0; sample < STACKS; sample++) {
        pdb_stack_index stack = 0;
        uint64_t dice = pdb_mix(round * STACKS + sample + 1);
        for (uint64_t depth = dice % DEPTH + 1; depth--;) {
            dice = pdb_mix(dice);
            pdb_frame frame = {.name = pdb_recording_text(recording, pdb_format(pool, "f%d", (int)(dice % 3))),
                               .line = (int64_t)(dice / 3 % 2)};
            stack = pdb_recording_call(recording, stack, pdb_recording_frame(recording, frame));
        }
        pdb_recording_add(recording, profile, 0, stack, 0, (pdb_int128)sample + 1);
    }
    pdb_recording_finish(recording);
    pdb_writer_begin(writer);
    int64_t source = pdb_write_source(writer, &(pdb_source){.name = "-", .identity = {round}});
    pdb_write_recording(writer, recording, pdb_content_keys_of(pool, recording), (pdb_placement){source, PDB_DAY});
    pdb_writer_commit(writer);
    pdb_pool_free(pool);
}

static void close_warehouse(void *db) {
    profdb_close(db);
}

static pdb_writer *new_writer(pdb_pool *pool, const char *path, const pdb_writer_bounds *bounds) {
    profdb *db;
    assert_int_equal(profdb_open(path, &PROFDB_OPTIONS(profdb_open_options, .access = PROFDB_CREATE), &db, NULL), 0);
    pdb_defer(pool, close_warehouse, db);
    pdb_writer *writer = pdb_writer_open(pool, db, PDB_BULK_WRITER);
    writer->bounds = bounds;
    return writer;
}

/* Sets `stored` to a digest of every stack and sample, ids and all. */
static int write_rounds(const fixture *own, const pdb_writer_bounds *bounds, uint64_t *stored, size_t *remembered) {
    PDB_TRY(trap, NULL);
    pdb_writer *writer = new_writer(trap.pool, own->path, bounds);
    for (uint64_t round = 0; round < ROUNDS; round++)
        write_round(writer, round);
    const pdb_tree_writer *tree = &writer->trees[PDB_STACKS];
    *remembered = tree->recent.used + tree->older.used + writer->stacks.used;
    sqlite3_stmt *row = pdb_sql(writer->db,
                                "SELECT * FROM stack UNION ALL SELECT * FROM path UNION ALL SELECT group_id, stack_id, "
                                "value, 0 FROM vector_sample",
                                "");
    for (*stored = 0; pdb_step(row);)
        for (int column = 0; column < 4; column++)
            *stored = pdb_mix(*stored + (uint64_t)pdb_column_int(row, column) + 1);
    return pdb_trap_leave(&trap);
}

static void forgetting_changes_nothing_that_is_stored(void **state) {
    const fixture *own = *state;
    uint64_t stored[2] = {0};
    size_t remembered[2] = {0};
    assert_int_equal(write_rounds(own, &pdb_bulk_bounds, &stored[0], &remembered[0]), PROFDB_OK);
    unlink(own->path);
    assert_int_equal(write_rounds(own, &tight, &stored[1], &remembered[1]), PROFDB_OK);
    assert_int_equal(stored[0], stored[1]);
    assert_in_range(remembered[1], tight.id_cache_slots, 3 * tight.nodes + tight.id_cache_slots);
    assert_true(remembered[0] > 3 * remembered[1]);
}

/* Each snapshot begins before the last has ended. */
static void *overlap_snapshots(void *context) {
    fixture *own = context;
    profdb *handles[2] = {0};
    if (profdb_open(own->path, NULL, &handles[0], NULL) == 0 && profdb_open(own->path, NULL, &handles[1], NULL) == 0)
        for (int turn = 0; !own->done; turn = !turn, own->snapshots++) {
            profdb_snapshot_begin(handles[turn], NULL);
            profdb_snapshot_end(handles[!turn]);
            usleep(2000);
        }
    profdb_close(handles[0]);
    profdb_close(handles[1]);
    return NULL;
}

static int write_beside_readers(fixture *own, int64_t *longest) {
    PDB_TRY(trap, NULL);
    pdb_writer *writer = new_writer(trap.pool, own->path, &tight);
    pthread_t reader;
    assert_int_equal(pthread_create(&reader, NULL, overlap_snapshots, own), 0);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        struct stat log;
        write_round(writer, round);
        if (stat(pdb_format(trap.pool, "%s-wal", own->path), &log) == 0 && log.st_size > *longest)
            *longest = log.st_size;
    }
    own->done = true;
    pthread_join(reader, NULL);
    return pdb_trap_leave(&trap);
}

static void overlapping_readers_do_not_make_the_log_grow(void **state) {
    fixture *own = *state;
    int64_t longest = 0;
    assert_int_equal(write_beside_readers(own, &longest), PROFDB_OK);
    assert_true(own->snapshots > 2);
    assert_in_range(longest, 1, 4 * tight.log_bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(forgetting_changes_nothing_that_is_stored, set_up, tear_down),
        cmocka_unit_test_setup_teardown(overlapping_readers_do_not_make_the_log_grow, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
