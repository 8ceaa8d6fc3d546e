/* Cumulative series that hold the counters of several processes, because no label tells those apart.
 *
 * A process's counters never fall, so each of its snapshots covers its earlier ones, stack by stack. Where that sorts
 * the snapshots into processes clearly, ingest gives each process a label. Queries refuse the other such series.
 */
#include "store/writer.h"

#include <sys/param.h>

enum {
    MAX_PROCESSES = 32, /* how many snapshots away to search for one from the same process */
    MIN_ROUNDS = 3,     /* snapshots needed to infer a process; two can fit by chance */
};

typedef struct snapshot {
    int64_t profile_id, time_ns, vector_id;
    double unit, total; /* a stored value times `unit` is the counter */
    bool restarted, compacted;
    struct counters {
        pdb_pool *parent, *pool; /* the second is NULL until the rows are loaded */
        pdb_rows rows, by_addresses;
        unsigned form; /* of its largest stack */
    } * counters;
} snapshot;

typedef PDB_ARRAY(snapshot) snapshots;

/* The series' snapshots in that time, and `margin` more on each side. */
static snapshots load_snapshots(pdb_pool *pool, profdb *db, int64_t series_id, int64_t first_ns, int64_t last_ns,
                                int64_t margin) {
    sqlite3_stmt *row =
        pdb_sql(db,
                "SELECT profile_id, time_ns, vector_id, scale / CAST('1e' || decimals AS REAL) AS unit, total,"
                " increase_id IS NULL AND base_time_ns IS NOT NULL, compacted"
                " FROM measurement CROSS JOIN vector ON vector.id = vector_id WHERE series_id = ?1 AND time_ns BETWEEN"
                " (SELECT coalesce(min(time_ns), ?2) FROM (SELECT time_ns FROM measurement"
                "  WHERE series_id = ?1 AND time_ns < ?2 ORDER BY time_ns DESC LIMIT ?4)) AND"
                " (SELECT coalesce(max(time_ns), ?3) FROM (SELECT time_ns FROM measurement"
                "  WHERE series_id = ?1 AND time_ns > ?3 ORDER BY time_ns LIMIT ?4))"
                " ORDER BY time_ns, total * unit, profile_id",
                "iiii", series_id, first_ns, last_ns, margin);
    snapshots all = {0};
    while (pdb_step(row)) {
        struct counters *counters = PDB_NEW(pool, struct counters, 1);
        counters->parent = pool;
        PDB_PUSH(pool, all,
                 (snapshot){.profile_id = pdb_column_int(row, 0),
                            .time_ns = pdb_column_int(row, 1),
                            .vector_id = pdb_column_int(row, 2),
                            .unit = sqlite3_column_double(row, 3),
                            .total = sqlite3_column_double(row, 3) * sqlite3_column_double(row, 4),
                            .restarted = pdb_column_int(row, 5),
                            .compacted = pdb_column_int(row, 6),
                            .counters = counters});
    }
    return all;
}

static struct counters *counters_of(profdb *db, const snapshot *own) {
    struct counters *counters = own->counters;
    if (!counters->pool) {
        counters->pool = pdb_pool_new(counters->parent);
        pdb_load_rows(counters->pool, db, own->vector_id, 1, &counters->rows);
        pdb_rows_combine(counters->pool, &counters->rows);
        pdb_row largest = {0};
        PDB_EACH (row, counters->rows)
            largest = row->value > largest.value ? *row : largest;
        counters->form = pdb_symbolization_level(counters->pool, db, largest.stack);
    }
    return counters;
}

/* Symbolising changes a stack's id, so snapshots that have got unequally far are compared by their addresses. */
static const pdb_rows *rows_against(profdb *db, const snapshot *own, const snapshot *other) {
    struct counters *counters = counters_of(db, own);
    if (counters->form == counters_of(db, other)->form)
        return &counters->rows;
    if (!counters->by_addresses.count) {
        PDB_EACH (row, counters->rows)
            PDB_PUSH(counters->pool, counters->by_addresses, *row);
        pdb_key_by_addresses(counters->pool, db, &counters->by_addresses);
    }
    return &counters->by_addresses;
}

static void unload(const snapshot *own) {
    pdb_pool_free(own->counters->pool);
    *own->counters = (struct counters){own->counters->parent};
}

/* How much of the earlier snapshot is just the same in the later one. With `must_cover`, it is -1 if a stack fell. */
static int64_t compare_stacks(profdb *db, const snapshot *earlier, const snapshot *later, bool must_cover) {
    const pdb_rows *new = rows_against(db, later, earlier), *before_rows = rows_against(db, earlier, later);
    pdb_int128 same = 0;
    size_t at = 0;
    PDB_EACH (old, *before_rows) {
        uint64_t key = pdb_pair(old->labels_id, old->stack);
        while (at < new->count && pdb_pair(new->items[at].labels_id, new->items[at].stack) < key)
            at++;
        bool found = at < new->count &&pdb_pair(new->items[at].labels_id, new->items[at].stack) == key;
        double before = (double)old->value * earlier->unit,
               after = found ? (double)new->items[at].value * later->unit : 0;
        if (must_cover && after < before)
            return -1;
        same += after == before ? old->value : 0;
    }
    return same < 0 ? 0 : pdb_fits_int64(same) ? (int64_t)same : INT64_MAX;
}

static int64_t in_common(profdb *db, const snapshot *a, const snapshot *b) {
    return compare_stacks(db, a, b, false);
}

/* How much of the earlier snapshot is just the same in the later one; -1 unless that covers it. Snapshots can cover
 * each other by chance, but one process's also keep some stacks as they are, such as those of its start-up. */
static int64_t unchanged(profdb *db, const snapshot *later, const snapshot *earlier) {
    return later->total >= earlier->total ? compare_stacks(db, earlier, later, true) : -1;
}

static bool covers(profdb *db, const snapshot *later, const snapshot *earlier) {
    return unchanged(db, later, earlier) >= 0;
}

static bool continues(profdb *db, const snapshot *later, const snapshot *earlier) {
    return unchanged(db, later, earlier) > 0;
}

/* As `unchanged`, but -1 if a snapshot between `own` and `end` keeps more. A process's next snapshot keeps the most. */
static int64_t unchanged_if_best(profdb *db, const snapshot *own, const snapshot *end, const snapshot *earlier) {
    int64_t kept = unchanged(db, own, earlier);
    for (const snapshot *rival = own + 1; kept >= 0 && rival < end && rival - own <= MAX_PROCESSES; rival++)
        if (unchanged(db, rival, earlier) > kept)
            return -1;
    return kept;
}

/* ---- Finding that a series is mixed ---- */

typedef struct evidence {
    size_t examined;
    size_t resumed; /* restarts that could instead go on from an earlier snapshot */
    size_t close;   /* and after which the interrupted counters come back, both having grown only a little */
    bool abrupt;    /* and one of those holds far more, or far less, than is added in the next interval */
} evidence;

static void examine_restart(profdb *db, snapshots all, size_t at, evidence *found) {
    enum { CLOSE_RATIO = 10, ABRUPT_RATIO = 4 };
    const snapshot *own = &all.items[at], *resumed = NULL, *back = NULL;
    found->examined++;
    for (size_t distance = 2; !resumed && distance <= MIN(at, MAX_PROCESSES); distance++)
        if ((own - distance)->total > 0 && covers(db, own, own - distance))
            resumed = own - distance;
    for (size_t distance = 1; resumed && !back && distance < MIN(all.count - at, MAX_PROCESSES); distance++)
        if (covers(db, own + distance, own - 1))
            back = own + distance;
    found->resumed += resumed != NULL;
    double growth = back ? own->total - resumed->total + back->total - own[-1].total : 0;
    if (!back || own->total == resumed->total || growth * CLOSE_RATIO >= back->total)
        return;
    double added = own[1].total - own->total;
    found->close++;
    found->abrupt |= own->total > added * ABRUPT_RATIO || added > own->total * ABRUPT_RATIO;
}

static bool is_mixed_between(profdb *db, snapshots all, size_t first, size_t end) {
    enum { MAX_EXAMINED = 8, MIN_RUNS = 4 };
    size_t steps = end - first, restarts = 0, seen = 0;
    for (size_t at = first; at < end; at++)
        restarts += all.items[at].restarted;
    evidence found = {0};
    for (size_t at = end; at-- > first;)
        if (all.items[at].restarted && seen++ % (1 + restarts / MAX_EXAMINED) == 0)
            examine_restart(db, all, at, &found);
    bool takes_turns = found.resumed && restarts >= 2 && restarts * 3 > steps;
    /* Where nearly every snapshot is a run of its own, one that covers the run before it does so by chance. */
    bool rises_by_chance = restarts >= MIN_RUNS && restarts < steps && restarts * 3 > steps * 2;
    return takes_turns || rises_by_chance ||
           (found.close * 2 >= found.examined && found.close >= (found.abrupt ? 1 : MIN_ROUNDS));
}

bool pdb_file_is_mixed(pdb_catalog *catalog, const pdb_series *series, int64_t first_ns, int64_t last_ns) {
    enum { BLOCK = 2 * MAX_PROCESSES }; /* judged at a time, so that a long, sound history hides no mixed stretch */
    profdb *db = catalog->db;
    if (!pdb_run(pdb_sql(db,
                         "SELECT 1 FROM measurement INDEXED BY measurement_restarts"
                         " WHERE series_id = ? AND increase_id IS NULL AND base_time_ns IS NOT NULL LIMIT 1",
                         "i", series->id)))
        return false;
    pdb_pool *pool = pdb_scratch();
    snapshots all = load_snapshots(pool, db, series->id, first_ns, last_ns, MAX_PROCESSES);
    bool mixed = false;
    for (size_t first = 1; first < all.count && !mixed; first += BLOCK) {
        mixed =
            is_mixed_between(db, all, MIN(first, all.count - MIN(all.count - 1, BLOCK)), MIN(first + BLOCK, all.count));
        for (size_t at = first - MIN(first, BLOCK); at < first; at++)
            unload(&all.items[at]);
    }
    /* With very many processes, the same one's previous snapshot lies further back, behind nothing but restarts. */
    for (size_t at = all.count; !mixed && at-- > 1 && all.items[at].restarted;) {
        mixed = at + MAX_PROCESSES <= all.count && continues(db, &all.items[all.count - 1], &all.items[at - 1]);
        unload(&all.items[at - 1]);
    }
    pdb_pool_free(pool);
    return mixed;
}

/* ---- Telling its processes apart ---- */

/* Whether each snapshot has one best process to follow, or none, most are of processes with enough rounds, and at
 * least two of those take turns. */
static bool falls_into_processes(profdb *db, snapshots all) {
    struct {
        const snapshot *first, *last;
        size_t count;
    } chains[2 * MAX_PROCESSES];
    size_t count = 0;
    PDB_EACH (each, all) {
        size_t own = count;
        int64_t best = 0;
        for (size_t at = 0; at < count; at++) {
            int64_t kept = unchanged_if_best(db, each, all.items + all.count, chains[at].last);
            if (best && kept == best)
                return false;
            if (kept > best)
                own = at, best = kept;
        }
        if (own == PDB_COUNT(chains))
            return false;
        if (own == count)
            chains[count].first = each, chains[count++].count = 0;
        chains[own].last = each;
        chains[own].count++;
    }
    const snapshot *reached = NULL, *origin = NULL;
    bool take_turns = false;
    size_t explained = 0;
    for (size_t at = 0; at < count; at++) {
        const snapshot *first = chains[at].first, *last = chains[at].last;
        explained += chains[at].count < MIN_ROUNDS ? 0 : chains[at].count;
        /* Counters that stand still may as well be the same moment of runs that repeat each other. */
        if (chains[at].count < MIN_ROUNDS || last->total == first->total)
            continue;
        /* Runs of one program fall into chains by chance, but then have as much in common across them as within. */
        if (reached && first < reached) {
            int64_t across = in_common(db, origin, last);
            take_turns |= in_common(db, first, last) > across && in_common(db, origin, reached) > across;
        }
        origin = first, reached = last;
    }
    return take_turns && explained * 3 > all.count * 2;
}

/* Whether the snapshot is linked to one that is not its neighbour. That is quick to find out, and rare. */
static bool skips_neighbour(profdb *db, snapshots all, const snapshot *own) {
    PDB_EACH (other, all)
        if ((other + 1 < own && own->restarted && continues(db, own, other)) ||
            (other > own + 1 && own[1].restarted && continues(db, other, own)))
            return true;
    return false;
}

/* The series that have been split off this one. */
static pdb_ids processes_of(pdb_pool *pool, profdb *db, const pdb_series *series) {
    sqlite3_stmt *row = pdb_sql(db,
                                "SELECT series.id FROM label_set INDEXED BY label_set_of_process CROSS JOIN series"
                                " ON (service_id, metric_id, label_set_id, temporality)"
                                "  = (?, ?, label_set.id, 'cumulative')"
                                " WHERE instr(labels, '\"" PDB_PROCESS_KEY "\":')"
                                " AND json_remove(labels, '$." PDB_PROCESS_KEY "') = json(?)"
                                " AND EXISTS (SELECT 1 FROM measurement WHERE series_id = series.id)",
                                "iis", series->service->id, series->metric->id, series->labels->json);
    return pdb_collect_ids(pool, row);
}

/* The label of the process between whose snapshots this one fits best, or else one for a new process. Those after `own`
 * and before `end` are still to be placed. */
static const char *process_for(pdb_pool *pool, pdb_writer *writer, const pdb_series *series, const snapshot *own,
                               const snapshot *end) {
    profdb *db = writer->db;
    const char *name = NULL;
    int64_t best = -1;
    pdb_ids processes = processes_of(pool, db, series);
    PDB_EACH (id, processes) {
        snapshots near = load_snapshots(pool, db, *id, own->time_ns, own->time_ns, 1);
        int64_t kept = INT64_MAX;
        for (const snapshot *other = near.items; other < near.items + near.count && kept > best; other++) {
            int64_t fit =
                other->time_ns > own->time_ns ? unchanged(db, other, own) : unchanged_if_best(db, own, end, other);
            kept = MIN(kept, fit);
        }
        if (kept > best) {
            name = pdb_label_value(pool, pdb_catalog_series(writer->catalog, *id)->labels, PDB_PROCESS_KEY);
            best = kept;
        }
    }
    if (name)
        return name;
    /* A name from the file's content stays unique when warehouses are merged. */
    int64_t content = pdb_run(pdb_sql(
        db, "SELECT content + part FROM profile CROSS JOIN source ON source.id = source_id WHERE profile.id = ?", "i",
        own->profile_id));
    return pdb_format(pool, "%08x", (unsigned)content);
}

static void move_to_processes(pdb_writer *writer, const pdb_series *series, snapshots moving) {
    pdb_writer_flush(writer);
    PDB_EACH (each, moving) {
        if (each->compacted)
            continue;
        pdb_pool *scratch = pdb_scratch();
        pdb_stored_label label = {.key = PDB_PROCESS_KEY,
                                  .value = process_for(scratch, writer, series, each, moving.items + moving.count),
                                  .unit = ""};
        pdb_relabelling change = {.added.labels = {.items = &label, .count = 1},
                                  .profile_ids = &(pdb_map){0}, /* none is sure to follow it there */
                                  .seen_keys = &(pdb_interner){.pool = scratch}};
        pdb_relabel_profile(scratch, writer, each->profile_id, &change, false);
        unload(each);
        pdb_pool_free(scratch);
    }
}

static void assign_process(pdb_pool *pool, pdb_writer *writer, const pdb_series *series, int64_t id, int64_t time_ns) {
    profdb *db = writer->db;
    bool is_split = processes_of(pool, db, series).count;
    snapshots near = load_snapshots(pool, db, series->id, time_ns, time_ns, 1);
    bool any_restart = false;
    PDB_EACH (each, near) {
        any_restart |= each->restarted;
        if (is_split && each->profile_id == id)
            move_to_processes(writer, series, (snapshots){.items = each, .count = 1});
    }
    if (is_split || !any_restart)
        return;
    pdb_batch_flush(db, &writer->trees[PDB_STACKS].rows);
    near = load_snapshots(pool, db, series->id, time_ns, time_ns, MIN_ROUNDS * MAX_PROCESSES);
    PDB_EACH (each, near)
        if (each->profile_id == id && skips_neighbour(db, near, each) && falls_into_processes(db, near))
            move_to_processes(writer, series, load_snapshots(pool, db, series->id, INT64_MIN, INT64_MAX, 0));
}

void pdb_find_process(pdb_writer *writer, int64_t profile_id) {
    sqlite3_stmt *row = pdb_sql(writer->db,
                                "SELECT series_id, time_ns FROM measurement CROSS JOIN series ON series.id = series_id"
                                " CROSS JOIN metric ON metric.id = series.metric_id"
                                " WHERE profile_id = ? AND temporality = 'cumulative' ORDER BY sample DESC",
                                "i", profile_id);
    if (!pdb_step(row))
        return;
    int64_t series_id = pdb_column_int(row, 0), time_ns = pdb_column_int(row, 1);
    sqlite3_reset(row);
    pdb_pool *pool = pdb_scratch();
    const pdb_series *series = pdb_catalog_series(writer->catalog, series_id);
    if (!pdb_label_value(pool, series->labels, PDB_PROCESS_KEY))
        assign_process(pool, writer, series, profile_id, time_ns);
    pdb_pool_free(pool);
}

void pdb_migrate_restarts(profdb *db) {
    pdb_pool *pool = pdb_scratch();
    pdb_writer *writer = pdb_writer_open(pool, db, PDB_BULK_WRITER);
    pdb_writer_begin(writer);
    pdb_ids series = {0}, profiles = {0};
    sqlite3_stmt *row = pdb_sql(db,
                                "SELECT series_id, profile_id FROM measurement INDEXED BY measurement_restarts"
                                " WHERE increase_id IS NULL AND base_time_ns IS NOT NULL",
                                "");
    while (pdb_step(row)) {
        PDB_PUSH(pool, series, pdb_column_int(row, 0));
        PDB_PUSH(pool, profiles, pdb_column_int(row, 1));
    }
    for (size_t at = 0; at < profiles.count; at++)
        if (!pdb_increase_is_right(db, series.items[at], profiles.items[at]))
            pdb_redo_increase(writer, series.items[at], profiles.items[at]);
    PDB_EACH (id, profiles)
        pdb_find_process(writer, *id);
    pdb_writer_commit(writer);
    pdb_pool_free(pool);
}
