#include "upkeep/period.h"

#include "query/conditions.h"
#include "store/cumulative.h"

/* Entries stand in for rows: `node` holds the label set and `line` the stack. */
typedef struct pdb_running_sum {
    pdb_entries entries;
    size_t combine_at;
    int decimals;
    pdb_int128 bound; /* the sum of all absolute values, which no sum of some of them can pass */
    pdb_int128 weight, duration_ns;
} running_sum;

/* What one measurement counts. */
typedef struct addend {
    int64_t vector_id, scale;
    int decimals;
    pdb_rows rows;
} addend;

static bool has_any(const pdb_label_set *set, const char *const *keys, pdb_interner *found) {
    bool any = false;
    for (; keys && *keys; keys++)
        if (pdb_has_label(set, *keys)) {
            any = true;
            if (found)
                pdb_intern_text(found, *keys);
        }
    return any;
}

bool pdb_changes_series(const pdb_profile_record *record, const char *const *drop_labels) {
    return has_any(record->row.labels, drop_labels, NULL);
}

bool pdb_find_dropped_keys(pdb_catalog *catalog, const pdb_profile_record *record, const char *const *drop_labels,
                           pdb_interner *keys) {
    pdb_pool *pool = pdb_scratch();
    pdb_measurements members = {0};
    pdb_catalog_profile_measurements(catalog, record->row.id, pool, &members);
    bool any = has_any(record->row.labels, drop_labels, keys);
    PDB_EACH (member, members)
        any |= has_any(member->sample_keys, drop_labels, keys);
    pdb_pool_free(pool);
    return any;
}

static pdb_writer *writer_of(const pdb_period *period) {
    return period->compactor.counted->writer;
}

static bool follows_members(const pdb_period *period, const pdb_profile_record *record) {
    if (!period->members.count || pdb_changes_series(record, period->compactor.counted->drop_labels))
        return true;
    PDB_EACH (each, record->measurements)
        if (each->temporality == PDB_CUMULATIVE &&
            !pdb_series_continues(writer_of(period)->db, each->series_id, record->row.id,
                                  period->members.items[period->members.count - 1].row.id))
            return false;
    return true;
}

static addend *load_addends(pdb_pool *pool, profdb *db, const pdb_profile_record *record) {
    addend *addends = PDB_NEW(pool, addend, record->measurements.count), *next = addends;
    PDB_EACH (each, record->measurements) {
        int64_t vector_id = each->increase_id ? each->increase_id : each->vector_id;
        *next = (addend){vector_id, each->increase_id ? 1 : each->scale, pdb_load_vector_head(db, vector_id).decimals};
        for (const addend *earlier = addends; earlier < next; earlier++)
            if (earlier->vector_id == vector_id)
                next->rows = earlier->rows;
        if (!next->rows.count)
            pdb_load_rows(pool, db, vector_id, &next->rows);
        next++;
    }
    return addends;
}

/* The sum's figures as they would be with the addend, whose entries are not added yet. */
static running_sum extended(running_sum sum, const addend *more, const pdb_measurement_row *measurement) {
    pdb_int128 bound = 0;
    PDB_EACH (row, more->rows)
        bound += pdb_abs(row->value);
    int decimals = more->decimals > sum.decimals ? more->decimals : sum.decimals;
    sum.bound = pdb_add(pdb_multiply(sum.bound, pdb_power_of_ten(decimals - sum.decimals)),
                        pdb_multiply(pdb_multiply(bound, more->scale), pdb_power_of_ten(decimals - more->decimals)));
    sum.decimals = decimals;
    sum.weight += measurement->weight;
    sum.duration_ns += measurement->duration_ns;
    return sum;
}

static void add_entries(pdb_pool *pool, running_sum *sum, int former_decimals, const addend *more) {
    enum { SLACK = 1 << 16 };
    if (sum->decimals != former_decimals)
        PDB_EACH (entry, sum->entries)
            entry->value *= pdb_power_of_ten(sum->decimals - former_decimals);
    pdb_int128 multiplier = more->scale * pdb_power_of_ten(sum->decimals - more->decimals);
    PDB_EACH (row, more->rows)
        PDB_PUSH(pool, sum->entries, (pdb_entry){row->stack, (uint32_t)row->labels_id, row->value * multiplier});
    if (sum->entries.count > sum->combine_at + SLACK) {
        pdb_entries_combine(pool, &sum->entries);
        sum->combine_at = sum->entries.count * 2;
    }
}

bool pdb_period_add(pdb_period *period, const pdb_profile_record *record) {
    if (!follows_members(period, record))
        return false;
    size_t count = record->measurements.count;
    if (!period->members.count) {
        period->sums = PDB_NEW(period->pool, running_sum, count);
        period->dropped_keys.pool = period->pool;
    }
    pdb_pool *pool = pdb_scratch();
    const addend *addends = load_addends(pool, writer_of(period)->db, record);
    running_sum *sums = PDB_NEW(pool, running_sum, count);
    bool fits = true;
    for (size_t at = 0; at < count; at++) {
        sums[at] = extended(period->sums[at], &addends[at], &record->measurements.items[at]);
        fits &= !period->members.count || (pdb_fits_int64(sums[at].bound) && pdb_fits_int64(sums[at].duration_ns) &&
                                           sums[at].weight <= INT32_MAX);
    }
    for (size_t at = 0; fits && at < count; at++) {
        add_entries(period->pool, &sums[at], period->sums[at].decimals, &addends[at]);
        period->sums[at] = sums[at];
        period->rows_read += period->members.count ? addends[at].rows.count : 0;
    }
    if (fits) {
        PDB_PUSH(period->pool, period->members, *record);
        PDB_EACH (key, record->row.labels_dropped)
            pdb_intern_text(&period->dropped_keys, *key);
        pdb_find_dropped_keys(writer_of(period)->catalog, record, period->compactor.counted->drop_labels,
                              &period->dropped_keys);
    }
    pdb_pool_free(pool);
    return fits;
}

/* Durations and work are known only if every member's is. */
static void add_measure(int64_t *duration_ns, double *work, int64_t more_ns, double more_work) {
    if (!*duration_ns || !more_ns || __builtin_add_overflow(*duration_ns, more_ns, duration_ns))
        *duration_ns = 0;
    *work = *work > 0 && more_work > 0 ? *work + more_work : 0;
}

/* All but the vectors and the sample count. */
static pdb_profile_record describe(pdb_period *period) {
    const pdb_profile_record *first = period->members.items;
    const pdb_copier *counted = period->compactor.counted;
    pdb_profile_record sum = {first->row};
    PDB_EACH (each, first->measurements) {
        pdb_measurement_row own = *each;
        own.compacted = true;
        if (own.temporality == PDB_CUMULATIVE && pdb_changes_series(first, counted->drop_labels))
            own.temporality = PDB_DELTA, own.has_base = false;
        PDB_PUSH(period->pool, sum.measurements, own);
    }
    for (const pdb_profile_record *member = first + 1; member < first + period->members.count; member++) {
        add_measure(&sum.row.duration_ns, &sum.row.work, member->row.duration_ns, member->row.work);
        sum.row.merged_count += member->row.merged_count;
        sum.row.lines_dropped |= member->row.lines_dropped;
        if (member->row.last_time_ns > sum.row.last_time_ns)
            sum.row.last_time_ns = member->row.last_time_ns;
        const pdb_measurement_row *more = member->measurements.items;
        PDB_EACH (each, sum.measurements) {
            add_measure(&each->duration_ns, &each->work, more->duration_ns, more->work);
            each->weight += more++->weight;
        }
    }
    sum.row.lines_dropped |= counted->drop_lines;
    sum.row.labels_dropped = (pdb_strings){0};
    PDB_EACH (key, period->dropped_keys.keys)
        PDB_PUSH(period->pool, sum.row.labels_dropped, key->data);
    return sum;
}

/* How many times `base` the sum is, or 0 if it is no whole multiple. */
static int64_t times_of(const running_sum *sum, const running_sum *base) {
    if (!base->entries.count || sum->entries.count != base->entries.count || sum->decimals != base->decimals)
        return 0;
    pdb_int128 times = 0;
    const pdb_entry *unit = base->entries.items;
    PDB_EACH (entry, sum->entries) {
        times = times || !unit->value ? times : entry->value / unit->value;
        if (entry->node != unit->node || entry->line != unit->line || entry->value != unit->value * times)
            return 0;
        unit++;
    }
    return times > 0 && pdb_fits_int64(times) ? (int64_t)times : 0;
}

/* The measurement whose rows this one shares: of those that it is a multiple of, the one with the smallest values. */
static size_t find_lead(const pdb_period *period, pdb_profile_record *sum, size_t own) {
    pdb_measurement_row *all = sum->measurements.items;
    size_t lead = own;
    all[own].scale = 1;
    for (size_t other = 0; other < sum->measurements.count && all[own].temporality != PDB_CUMULATIVE; other++) {
        int64_t times = other != own && all[other].temporality == all[own].temporality
                            ? times_of(&period->sums[own], &period->sums[other])
                            : 0;
        if (times > all[own].scale || (times == all[own].scale && other < lead))
            lead = other, all[own].scale = times;
    }
    return lead;
}

static void count_pairs(pdb_map *pairs, const pdb_rows *rows) {
    PDB_EACH (row, *rows)
        pdb_map_add(pairs, pdb_pair((uint32_t)row->labels_id, row->stack), 1);
}

static int64_t write_sum(pdb_period *period, const pdb_profile_record *sum, size_t at, pdb_map *pairs) {
    pdb_pool *pool = pdb_scratch();
    pdb_rows rows = {0};
    PDB_EACH (entry, period->sums[at].entries) {
        if (!pdb_fits_int64(entry->value))
            pdb_fail(PROFDB_LIMIT, "a value of profile %lld is more than 2^63 - 1", (long long)sum->row.id);
        if (entry->value)
            PDB_PUSH(pool, rows, (pdb_row){entry->node, (int64_t)entry->value, entry->line});
    }
    pdb_vector_head head = {sum->measurements.items[at].metric->id, period->sums[at].decimals};
    int64_t id = pdb_copy_rows(period->compactor.counted, sum->row.service->id, head, &rows);
    if (sum->measurements.items[at].temporality != PDB_CUMULATIVE)
        count_pairs(pairs, &rows);
    pdb_pool_free(pool);
    return id;
}

/* The series' next profile is measured from the last member's snapshot, which therefore keeps all its detail. */
static void keep_snapshot(pdb_period *period, pdb_profile_record *sum, size_t own, pdb_map *pairs) {
    const pdb_measurement_row *last = period->members.items[period->members.count - 1].measurements.items;
    pdb_measurement_row *all = sum->measurements.items;
    all[own].increase_id = all[own].vector_id;
    all[own].scale = last[own].scale;
    for (size_t other = 0; other < own; other++)
        if (all[other].temporality == PDB_CUMULATIVE && last[other].vector_id == last[own].vector_id) {
            all[own].vector_id = all[other].vector_id;
            return;
        }
    pdb_rows rows = {0};
    all[own].vector_id =
        pdb_copy_vector(period->compactor.exact, sum->row.service->id, last[own].vector_id, period->pool, &rows);
    count_pairs(pairs, &rows);
}

static void write_vectors(pdb_period *period, pdb_profile_record *sum) {
    size_t count = sum->measurements.count, *leads = PDB_NEW(period->pool, size_t, count);
    pdb_measurement_row *all = sum->measurements.items;
    pdb_map pairs = {.pool = period->pool};
    for (size_t at = 0; at < count; at++)
        pdb_entries_combine(period->pool, &period->sums[at].entries);
    for (size_t at = 0; at < count; at++)
        if ((leads[at] = find_lead(period, sum, at)) == at)
            all[at].vector_id = write_sum(period, sum, at, &pairs);
    for (size_t at = 0; at < count; at++) {
        all[at].vector_id = all[leads[at]].vector_id;
        all[at].increase_id = 0;
        if (all[at].temporality == PDB_CUMULATIVE)
            keep_snapshot(period, sum, at, &pairs);
    }
    sum->row.sample_count = (int64_t)pairs.used;
}

int64_t pdb_period_write(pdb_period *period) {
    pdb_writer *writer = writer_of(period);
    const char *const *drop_labels = period->compactor.counted->drop_labels;
    pdb_profile_record sum = describe(period);
    write_vectors(period, &sum);
    pdb_label_set labels = pdb_labels_without(period->pool, sum.row.labels, drop_labels);
    pdb_origins origins = {0};
    PDB_EACH (member, period->members) {
        pdb_pool *pool = pdb_scratch();
        pdb_origins own = pdb_origins_of(pool, writer->db, member);
        PDB_EACH (origin, own)
            PDB_PUSH(period->pool, origins, *origin);
        bool leaves = pdb_changes_series(member, drop_labels);
        PDB_EACH (stretch, member->absorbed)
            PDB_PUSH(period->pool, sum.absorbed, *stretch);
        PDB_EACH (each, member->measurements)
            if (each->temporality == PDB_CUMULATIVE && leaves)
                PDB_PUSH(
                    period->pool, sum.absorbed,
                    (pdb_stretch){each->metric, *member->row.labels, each->base_time_ns, member->row.last_time_ns});
        pdb_delete_record(writer, member, !leaves);
        pdb_pool_free(pool);
    }
    int64_t id = pdb_write_record(writer, &sum, pdb_write_destination(writer, sum.row.service->name, &labels), false);
    pdb_set_ingest_status(writer->db, &origins, id);
    return id;
}
