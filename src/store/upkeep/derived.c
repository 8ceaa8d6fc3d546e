/* Checking that totals, increases, blocks and summaries agree with the rows.
 * Values are compared by digests that add up as the values do. */
#include "store/upkeep/verify.h"

#include "store/sample_labels.h"
#include "store/tallies.h"

typedef struct checksum {
    uint64_t digest;
    pdb_int128 total;
} checksum;

static void add_entries(void *context, const pdb_entry *entries, size_t count) {
    checksum *sum = context;
    for (const pdb_entry *entry = entries; entry < entries + count; entry++) {
        sum->digest += (uint64_t)entry->value * (pdb_mix(pdb_pair(entry->node, entry->line) + 1) | 1);
        sum->total = pdb_add(sum->total, entry->value);
    }
}

typedef struct packed {
    pdb_slice bytes;
    pdb_level level;
    checksum sum;
} packed;

static void unpack(pdb_inspection *inspection, void *context) {
    packed *summary = context;
    (void)inspection;
    pdb_entries_unpack(summary->bytes, summary->level, 1, add_entries, &summary->sum);
}

/* `fault.id` is the vector, and `fault.detail` the total that its rows add up to. */
static void repair_vector(pdb_writer *writer, pdb_fault fault) {
    pdb_run(pdb_sql(writer->db, "UPDATE vector SET total = ? WHERE id = ?", "ii", fault.detail, fault.id));
    pdb_summarise_vector(writer, fault.id);
}

static void repair_rollup(pdb_writer *writer, pdb_fault fault) {
    pdb_invalidate_rollup(writer->db, fault.id);
}

static void repair_function_summary(pdb_writer *writer, pdb_fault fault) {
    pdb_drop_function_summary(writer->db, fault.id);
}

/* Here and in repair_increase, `fault.id` is the measurement's profile and `fault.detail` its series. */
static void add_to_rollups(pdb_writer *writer, pdb_fault fault) {
    pdb_rollups_add(writer->catalog, fault.id, fault.detail);
}

/* `fault.id` is the service. */
static void repair_tallies(pdb_writer *writer, pdb_fault fault) {
    pdb_tallies_rebuild(writer->catalog, fault.id);
}

static void repair_increase(pdb_writer *writer, pdb_fault fault) {
    if (pdb_run(pdb_sql(writer->db, "SELECT 1 FROM measurement WHERE profile_id = ? AND +series_id = ?", "ii", fault.id,
                        fault.detail)))
        pdb_redo_increase(writer, fault.detail, fault.id);
}

static void repair_block(pdb_writer *writer, pdb_fault fault) {
    pdb_run(pdb_sql(writer->db, "DELETE FROM node_block WHERE id = ?", "i", fault.id));
    if ((uint64_t)fault.id / 2 >= PDB_NODE_LIMIT >> PDB_BLOCK_BITS)
        return;
    pdb_node nodes[PDB_BLOCK_SIZE];
    pdb_level level = fault.id % 2;
    uint32_t block = (uint32_t)(fault.id / 2);
    pdb_save_block(writer->db, level, block, nodes, pdb_load_block_rows(writer->db, level, block, nodes), 0);
}

static void repair_branches(pdb_writer *writer, pdb_fault fault) {
    (void)fault;
    pdb_writer_forget(writer);
    pdb_rebuild_branches(writer->db);
}

static void report_absence(pdb_inspection *inspection, const char *problem, pdb_repair_function *repair,
                           pdb_fault fault) {
    pdb_report_damage(inspection, problem, repair, fault)->harmless = true;
}

static void verify_block(pdb_inspection *inspection, void *row) {
    int64_t id = pdb_column_int(row, 0);
    pdb_node rows[PDB_BLOCK_SIZE], held[PDB_BLOCK_SIZE] = {0};
    size_t count = pdb_load_block_rows(inspection->db, id & 1, (uint32_t)(id / 2), rows);
    pdb_block_unpack(pdb_column_bytes(row, 1), (uint32_t)(id / 2), held);
    if (memcmp(rows, held, sizeof rows) != 0 || (!count && pdb_column_int(row, 2)) || pdb_column_int(row, 2) > 1)
        pdb_fail_damaged("a block is wrong");
}

/* A vector's digests, or those of what a rollup should hold. */
typedef struct expected {
    uint64_t digests[2], vectors_digest;
    int64_t count;
} expected;

typedef struct expectations {
    pdb_map positions;
    PDB_ARRAY(expected) items;
} expectations;

static expected *entry_for(expectations *all, int64_t id) {
    return PDB_FIND_OR_PUSH(all->positions.pool, all->items, &all->positions, (uint64_t)id, (expected){0});
}

static void verify_sum(pdb_inspection *inspection, int64_t id, int64_t stored_total) {
    pdb_pool *pool = pdb_scratch();
    pdb_rows rows = {0};
    pdb_int128 total = 0;
    pdb_load_rows(pool, inspection->db, id, 1, &rows);
    PDB_EACH (row, rows)
        total += row->value;
    pdb_pool_free(pool);
    if (total != stored_total)
        pdb_report_damage(inspection, "vector's total differs from its parts",
                          pdb_fits_int64(total) ? repair_vector : NULL, (pdb_fault){id, (int64_t)total});
}

static void verify_vectors(pdb_inspection *inspection, expectations *vectors) {
    enum { MAX_CACHED_PATHS = 3000000 };
    checksum sum;
    pdb_value_reader reader = {0};
    sqlite3_stmt *row = pdb_sql(
        inspection->db,
        "SELECT id, total, entries, id IN (SELECT vector_id FROM measurement JOIN series ON series.id = series_id"
        " WHERE temporality = 'delta') FROM vector LEFT JOIN vector_summary ON vector_id = id",
        "");
    while (pdb_step(row)) {
        if (!reader.pool || reader.paths.count > MAX_CACHED_PATHS) {
            pdb_pool_free(reader.pool);
            reader =
                (pdb_value_reader){.pool = pdb_scratch(), .db = inspection->db, .sink = add_entries, .context = &sum};
        }
        int64_t id = pdb_column_int(row, 0);
        if (pdb_is_sum(inspection->db, id)) {
            verify_sum(inspection, id, pdb_column_int(row, 1));
            continue;
        }
        for (int level = PDB_STACKS; level >= PDB_PATHS; level--) {
            sum = (checksum){0};
            reader.level = level;
            pdb_read_rows(&reader, id, 1);
            entry_for(vectors, id)->digests[level] = sum.digest;
        }
        packed summary = {pdb_column_bytes(row, 2), PDB_PATHS};
        pdb_fault fault = {.id = id, .detail = (int64_t)sum.total};
        if (!pdb_fits_int64(sum.total))
            pdb_report_damage(inspection, "vector's samples add up to more than 2^63 - 1", NULL, fault);
        else if (sum.total != pdb_column_int(row, 1))
            pdb_report_damage(inspection, "vector's total differs from its samples", repair_vector, fault);
        else if (pdb_column_is_null(row, 2) && pdb_column_int(row, 3))
            report_absence(inspection, "vector has no summary", repair_vector, fault);
        else if (!pdb_column_is_null(row, 2) &&
                 (pdb_attempt(inspection, unpack, &summary) || summary.sum.digest != sum.digest))
            pdb_report_damage(inspection, "vector_summary differs from the samples", repair_vector, fault);
    }
    pdb_pool_free(reader.pool);
}

/* False if one of the measurement's rollups is absent. */
static bool expect_in_rollups(profdb *db, const pdb_measurement *measurement, expected vector, expectations *rollups) {
    bool all_there = true;
    for (int tier = 0; tier < PDB_ALL_TIERS; tier++) {
        pdb_rollup rollup = pdb_load_rollup(db, pdb_rollup_of(measurement, tier));
        all_there &= rollup.id || tier >= PDB_TIERS;
        if (rollup.last_vector_id < measurement->vector_id || rollup.decimals < measurement->decimals ||
            rollup.decimals > PDB_MAX_DECIMALS)
            continue;
        expected *sum = entry_for(rollups, rollup.id);
        for (int level = PDB_PATHS; level <= PDB_STACKS; level++)
            sum->digests[level] +=
                vector.digests[level] * (uint64_t)pdb_power_of_ten((int)rollup.decimals - measurement->decimals);
        sum->vectors_digest += pdb_vector_digest(measurement->vector_id);
        sum->count++;
    }
    return all_there;
}

static void verify_tallies(pdb_inspection *inspection, pdb_catalog *catalog, pdb_service_metric of,
                           const pdb_measurements *measurements) {
    pdb_tally_audit audit = pdb_audit_tallies(catalog, measurements);
    pdb_fault fault = {.id = of.service->id};
    if (audit.right !=
        pdb_run(pdb_sql(inspection->db, "SELECT count(*) FROM tally WHERE (service_id, metric_id) = (?, ?)", "ii",
                        of.service->id, of.metric->id)))
        pdb_report_damage(inspection, "service's tally differs from its measurements", repair_tallies, fault);
    else if (audit.absent)
        report_absence(inspection, "service's tally is absent", repair_tallies, fault);
}

static void verify_measurements(pdb_inspection *inspection, expectations *vectors, expectations *rollups) {
    pdb_catalog *catalog = pdb_catalog_new(pdb_scratch(), inspection->db);
    PDB_EACH (of, *pdb_catalog_service_metrics(catalog)) {
        pdb_pool *pool = pdb_scratch();
        pdb_measurements measurements = {0};
        pdb_catalog_measurements(catalog, *of, INT64_MIN, INT64_MAX, pool, &measurements);
        verify_tallies(inspection, catalog, *of, &measurements);
        PDB_EACH (measurement, measurements) {
            pdb_fault fault = {.id = measurement->profile_id, .detail = measurement->series->id};
            if (pdb_is_rolled_up(measurement) &&
                !expect_in_rollups(inspection->db, measurement, *entry_for(vectors, measurement->vector_id), rollups))
                report_absence(inspection, "profile is in no rollup", add_to_rollups, fault);
            if (measurement->series->temporality == PDB_CUMULATIVE &&
                !pdb_increase_is_right(inspection->db, measurement->series->id, measurement->profile_id))
                pdb_report_damage(inspection, "profile's increase differs from its snapshots", repair_increase, fault);
        }
        pdb_pool_free(pool);
    }
    sqlite3_stmt *row = pdb_sql(inspection->db,
                                "SELECT DISTINCT service_id FROM tally WHERE NOT EXISTS (SELECT 1 FROM measurement AS m"
                                " WHERE m.service_id = tally.service_id AND m.metric_id = tally.metric_id)",
                                "");
    pdb_report_rows(inspection, row, "service's tally differs from its measurements", repair_tallies, false);
}

static void find_absent_parts(pdb_inspection *inspection) {
    sqlite3_stmt *row = pdb_sql(inspection->db,
                                "SELECT (id >> ?1) * 2 FROM path UNION SELECT (id >> ?1) * 2 + 1 FROM stack WHERE id"
                                " EXCEPT SELECT id FROM node_block",
                                "i", (int64_t)PDB_BLOCK_BITS);
    pdb_report_rows(inspection, row, "node_block is absent", repair_block, true);
    row = pdb_sql(inspection->db,
                  "SELECT id / 2 FROM rollup_summary WHERE id / 2 NOT IN (SELECT id FROM rollup) UNION"
                  " SELECT id FROM rollup WHERE last_vector_id"
                  " AND (SELECT count(*) FROM rollup_summary WHERE id IN (rollup.id * 2, rollup.id * 2 + 1)) < 2",
                  "");
    pdb_report_rows(inspection, row, "rollup or its summary is absent", repair_rollup, true);
    row = pdb_sql(inspection->db,
                  "SELECT id FROM rollup WHERE by_function AND id NOT IN (SELECT rollup_id FROM function_summary)", "");
    pdb_report_rows(inspection, row, "function_summary is absent", repair_function_summary, true);
}

typedef struct function_check {
    pdb_function_reader *reader;
    sqlite3_stmt *row;
} function_check;

static void verify_function_summary(pdb_inspection *inspection, void *context) {
    const function_check *check = context;
    (void)inspection;
    pdb_pool *pool = pdb_scratch();
    pdb_plan_step step = {.rollup_id = pdb_column_int(check->row, 0), .multiplier = 1};
    pdb_function_summary made = pdb_summarise_functions(pool, check->reader, &(pdb_plan_steps){&step, 1}, true);
    if (!pdb_same_function_lists(pdb_column_bytes(check->row, 2), pdb_buffer_slice(&made.lists)) ||
        !pdb_slice_is(pdb_column_bytes(check->row, 3), pdb_column_int(check->row, 4) ? "" : made.json.data))
        pdb_fail_damaged("a summary is wrong");
    pdb_pool_free(pool);
}

/* Each is compared with its rollup's sums by path, which are compared with the samples. */
static void verify_function_summaries(pdb_inspection *inspection) {
    pdb_pool *pool = pdb_scratch();
    function_check check = {pdb_function_reader_new(pool, inspection->db),
                            pdb_sql(inspection->db,
                                    "SELECT rollup_id, rules_digest, lists, totals, tier,"
                                    " EXISTS (SELECT 1 FROM rollup_summary WHERE id = rollup_id * 2)"
                                    " FROM function_summary LEFT JOIN rollup ON rollup.id = rollup_id",
                                    "")};
    while (pdb_step(check.row)) {
        pdb_fault fault = {.id = pdb_column_int(check.row, 0)};
        if (pdb_column_is_null(check.row, 4) || !pdb_column_int(check.row, 5) ||
            (uint64_t)pdb_column_int(check.row, 1) != pdb_function_reader_rules(check.reader)->digest) {
            report_absence(inspection, "function_summary is out of date", repair_function_summary, fault);
        } else if (pdb_attempt(inspection, verify_function_summary, &check)) {
            pdb_report_damage(inspection, "function_summary differs from its rollup", repair_function_summary, fault);
            check.reader = pdb_function_reader_new(pool, inspection->db);
        }
    }
    pdb_pool_free(pool);
}

static void repair_label_summaries(pdb_writer *writer, pdb_fault fault) {
    if (pdb_run(pdb_sql(writer->db, "SELECT 1 FROM vector WHERE id = ?", "i", fault.id)) &&
        !pdb_is_sum(writer->db, fault.id))
        pdb_summarise_vector(writer, fault.id);
    else
        pdb_run(pdb_sql(writer->db, "DELETE FROM label_summary WHERE vector_id = ?", "i", fault.id));
}

typedef struct label_check {
    int64_t vector_id;
    pdb_label_summaries made;
    size_t found;
} label_check;

static void compare_label_summaries(pdb_inspection *inspection, void *context) {
    label_check *check = context;
    sqlite3_stmt *row =
        pdb_sql(inspection->db, "SELECT key, sections FROM label_summary WHERE vector_id = ?", "i", check->vector_id);
    for (; pdb_step(row); check->found++) {
        bool is_right = false;
        PDB_EACH (each, check->made)
            is_right |= pdb_slice_is(pdb_column_bytes(row, 0), each->key) &&
                        pdb_label_summary_digest(pdb_column_bytes(row, 1)) ==
                            pdb_label_summary_digest(pdb_buffer_slice(&each->record));
        if (!is_right)
            pdb_fail_damaged("a summary is wrong");
    }
}

static void verify_label_summaries(pdb_inspection *inspection) {
    profdb *db = inspection->db;
    pdb_label_cache sets = {pdb_scratch(), db};
    sqlite3_stmt *vector = pdb_sql(db,
                                   "SELECT id FROM vector JOIN vector_summary ON vector_id = id WHERE keys_id"
                                   " UNION SELECT vector_id FROM label_summary",
                                   "");
    while (pdb_step(vector)) {
        pdb_value_reader places = {.pool = pdb_scratch(), .db = db};
        pdb_rows rows = {0};
        label_check check = {.vector_id = pdb_column_int(vector, 0)};
        pdb_fault fault = {.id = check.vector_id};
        pdb_load_own_rows(places.pool, db, check.vector_id, 1, &rows);
        check.made = pdb_summarise_labels(&places, &sets, &rows);
        if (pdb_attempt(inspection, compare_label_summaries, &check))
            pdb_report_damage(inspection, "label_summary differs from the samples", repair_label_summaries, fault);
        else if (check.found < check.made.count)
            report_absence(inspection, "label_summary is absent", repair_label_summaries, fault);
        pdb_forget_tags(db);
        pdb_pool_free(places.pool);
    }
    pdb_pool_free(sets.parent);
}

void pdb_verify_derived(pdb_inspection *inspection) {
    if (!pdb_branches_are_right(inspection->db))
        pdb_report_damage(inspection, "node_branch differs from the paths and stacks", repair_branches, (pdb_fault){0});
    find_absent_parts(inspection);
    sqlite3_stmt *row =
        pdb_sql(inspection->db,
                "SELECT id, nodes, (SELECT count(*) FROM node_block AS b WHERE b.service_id = a.service_id"
                " AND b.id % 2 = a.id % 2) FROM node_block AS a",
                "");
    while (pdb_step(row))
        if (pdb_attempt(inspection, verify_block, row))
            pdb_report_damage(inspection, "node_block differs from its rows", repair_block,
                              (pdb_fault){pdb_column_int(row, 0)});
    expectations vectors = {{.pool = pdb_scratch()}}, rollups = {{.pool = pdb_scratch()}};
    verify_vectors(inspection, &vectors);
    verify_measurements(inspection, &vectors, &rollups);
    row = pdb_sql(inspection->db,
                  "SELECT s.id, entries, vector_count, vectors_digest FROM rollup_summary AS s JOIN rollup"
                  " ON rollup.id = s.id / 2",
                  "");
    while (pdb_step(row)) {
        int64_t id = pdb_column_int(row, 0) / 2;
        packed summary = {pdb_column_bytes(row, 1), pdb_column_int(row, 0) & 1};
        const expected *sum = entry_for(&rollups, id);
        /* No query uses a stale summary. */
        bool current = sum->count && sum->count == pdb_column_int(row, 2) &&
                       sum->vectors_digest == (uint64_t)pdb_column_int(row, 3);
        if (pdb_attempt(inspection, unpack, &summary) || (current && summary.sum.digest != sum->digests[summary.level]))
            pdb_report_damage(inspection, "rollup_summary differs from the samples", repair_rollup, (pdb_fault){id});
    }
    verify_function_summaries(inspection);
    verify_label_summaries(inspection);
}
