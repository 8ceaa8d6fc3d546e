/* Adding up profiles into one compacted period. */
#include "store/upkeep/upkeep.h"

#include "base/clock.h"

typedef struct running_sum {
    pdb_rows rows;
    size_t combine_at;
    int decimals;
    pdb_int128 bound; /* the sum of all absolute values, which no sum of some of them can pass */
    pdb_int128 weight, duration_ns;
} running_sum;

struct pdb_period {
    pdb_writer *writer;
    pdb_compaction rules;
    pdb_copier *counted; /* writes what queries count, with less detail */
    pdb_copier *exact;   /* writes cumulative snapshots, with all of it */
    pdb_pool *pool;      /* for all that follows; NULL while there are no members */
    PDB_ARRAY(pdb_profile_record) members;
    running_sum *sums;   /* one for each measurement */
    int64_t spelling_id; /* of the stacks in the sums */
    pdb_interner dropped_keys;
    size_t rows_read; /* after the first member */
};

/* Whether the set has any of the keys, which are then added to `found` unless that is NULL. */
static bool has_any(const pdb_label_set *set, const char *const *keys, pdb_interner *found) {
    bool any = false;
    for (; keys && *keys; keys++)
        PDB_EACH (label, set->labels) {
            any |= pdb_same(label->key, *keys);
            if (found && pdb_same(label->key, *keys))
                pdb_intern_text(found, *keys);
        }
    return any;
}

/* Whether dropping labels takes the profile out of its series. Its increases then become plain deltas, since one
 * snapshot cannot stand for several processes. */
static bool changes_series(const pdb_profile_record *record, const pdb_compaction *rules) {
    return has_any(record->row.labels, rules->drop_labels, NULL);
}

/* Adds to `keys` those that the profile has lost or would lose, and tells whether it would lose any. */
static bool find_dropped_keys(pdb_catalog *catalog, const pdb_profile_record *record, const pdb_compaction *rules,
                              pdb_interner *keys) {
    pdb_pool *pool = pdb_scratch();
    pdb_measurements measurements = {0};
    pdb_catalog_profile_measurements(catalog, record->row.id, pool, &measurements);
    PDB_EACH (key, record->row.labels_dropped)
        pdb_intern_text(keys, *key);
    bool any = has_any(record->row.labels, rules->drop_labels, keys);
    PDB_EACH (each, measurements)
        any |= has_any(each->sample_keys, rules->drop_labels, keys);
    pdb_pool_free(pool);
    return any;
}

/* A series' first snapshot, or one whose base is gone. In a period it would count towards means as a profile of 0. */
static bool is_baseline(const pdb_profile_record *record, const pdb_measurement_row *row) {
    return !row->has_base || (!row->compacted && !row->duration_ns && row->base_time_ns < record->row.time_ns);
}

/* A baseline cannot be added to other profiles. If dropping labels takes profiles out of their series, the series' last
 * snapshot stays too, as the base for the next one. */
static bool must_stay(profdb *db, const pdb_profile_record *record, const pdb_compaction *rules) {
    PDB_EACH (each, record->measurements)
        if (each->temporality == PDB_CUMULATIVE &&
            (is_baseline(record, each) ||
             (changes_series(record, rules) && !pdb_next_in_series(db, each->series_id, record->row.id))))
            return true;
    return !record->measurements.count;
}

static pdb_digest kind_of(const pdb_profile_record *record, const pdb_compaction *rules) {
    pdb_pool *pool = pdb_scratch();
    pdb_buffer key = pdb_buffer_new(pool);
    const pdb_stored_profile *row = &record->row;
    /* A period from a longer step stays by itself. */
    bool alone = pdb_step_start(row->time_ns, rules->step_ns) != pdb_step_start(row->last_time_ns, rules->step_ns);
    pdb_putf(&key, "%lld %lld", (long long)row->service->id, (long long)(alone ? row->id : 0));
    pdb_label_set kept = pdb_labels_without(pool, row->labels, rules->drop_labels);
    PDB_EACH (label, kept.labels)
        pdb_putf(&key, "%c%s%c%s%c%s%d", 0, label->key, 0, label->value, 0, label->unit, label->numeric);
    PDB_EACH (each, record->measurements)
        pdb_putf(&key, " %lld %d %d %d", (long long)each->metric->id, (int)each->temporality, each->is_default,
                 each->temporality == PDB_CUMULATIVE && changes_series(record, rules));
    pdb_digest kind = pdb_digest_of(key.data, key.size);
    pdb_pool_free(pool);
    return kind;
}

pdb_assessment pdb_assess_profile(pdb_catalog *catalog, int64_t id, const pdb_compaction *rules, pdb_interner *keys) {
    pdb_pool *pool = pdb_scratch();
    pdb_profile_record record;
    pdb_assessment found = {.exists = pdb_load_record(pool, catalog, id, &record)};
    if (found.exists) {
        found.kind = kind_of(&record, rules);
        found.must_stay = must_stay(catalog->db, &record, rules);
        found.loses_detail =
            find_dropped_keys(catalog, &record, rules, keys) || (rules->drop_lines && !record.row.lines_dropped);
    }
    pdb_pool_free(pool);
    return found;
}

pdb_period *pdb_period_new(pdb_writer *writer, const pdb_compaction *rules) {
    pdb_copier *copiers = PDB_NEW(writer->pool, pdb_copier, 2);
    copiers[0] = (pdb_copier){.writer = writer, .drop_lines = rules->drop_lines, .drop_labels = rules->drop_labels};
    copiers[1] = (pdb_copier){.writer = writer};
    pdb_period *period = PDB_NEW(writer->pool, pdb_period, 1);
    *period = (pdb_period){.writer = writer, .rules = *rules, .counted = &copiers[0], .exact = &copiers[1]};
    return period;
}

static bool follows_members(const pdb_period *period, const pdb_profile_record *record) {
    if (!period->members.count || changes_series(record, &period->rules))
        return true;
    int64_t last_id = period->members.items[period->members.count - 1].row.id;
    PDB_EACH (each, record->measurements)
        if (each->temporality == PDB_CUMULATIVE &&
            !pdb_series_continues(period->writer->db, each->series_id, record->row.id, last_id))
            return false;
    return true;
}

/* What one measurement counts. */
typedef struct addend {
    int64_t vector_id, scale;
    int decimals;
    pdb_rows rows;
} addend;

static addend *load_addends(pdb_pool *pool, profdb *db, const pdb_profile_record *record) {
    addend *addends = PDB_NEW(pool, addend, record->measurements.count), *next = addends;
    PDB_EACH (each, record->measurements) {
        int64_t vector_id = each->increase_id ? each->increase_id : each->vector_id;
        *next = (addend){.vector_id = vector_id,
                         .scale = each->increase_id ? 1 : each->scale,
                         .decimals = pdb_vector_decimals(db, vector_id)};
        for (const addend *earlier = addends; earlier < next; earlier++)
            if (earlier->vector_id == vector_id)
                next->rows = earlier->rows;
        if (!next->rows.count)
            pdb_load_rows(pool, db, vector_id, 1, &next->rows);
        next++;
    }
    return addends;
}

/* The sum's figures as they would be with the addend, whose rows are not added yet. */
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

static void add_rows(pdb_pool *pool, running_sum *sum, int former_decimals, const addend *more) {
    enum { SLACK = 1 << 16 };
    if (sum->decimals != former_decimals)
        PDB_EACH (row, sum->rows)
            row->value *= pdb_power_of_ten(sum->decimals - former_decimals);
    pdb_int128 multiplier = more->scale * pdb_power_of_ten(sum->decimals - more->decimals);
    PDB_EACH (row, more->rows)
        PDB_PUSH(pool, sum->rows,
                 (pdb_row){.stack = row->stack, .labels_id = row->labels_id, .value = row->value * multiplier});
    if (sum->rows.count > sum->combine_at + SLACK) {
        pdb_rows_combine(pool, &sum->rows);
        sum->combine_at = sum->rows.count * 2;
    }
}

/* False if a sum would pass 64 bits. */
static bool add_values(pdb_period *period, const pdb_profile_record *record) {
    size_t count = record->measurements.count;
    if (!period->members.count)
        period->sums = PDB_NEW(period->pool, running_sum, count);
    pdb_pool *pool = pdb_scratch();
    const addend *addends = load_addends(pool, period->writer->db, record);
    running_sum *sums = PDB_NEW(pool, running_sum, count);
    bool fits = true;
    for (size_t at = 0; at < count; at++) {
        sums[at] = extended(period->sums[at], &addends[at], &record->measurements.items[at]);
        fits &= !period->members.count || (pdb_fits_int64(sums[at].bound) && pdb_fits_int64(sums[at].duration_ns) &&
                                           sums[at].weight <= INT32_MAX);
    }
    for (size_t at = 0; fits && at < count; at++) {
        add_rows(period->pool, &sums[at], period->sums[at].decimals, &addends[at]);
        period->sums[at] = sums[at];
        period->rows_read += period->members.count ? addends[at].rows.count : 0;
    }
    pdb_pool_free(pool);
    return fits;
}

/* A sum can have only one spelling, and none if its frames lose their lines. Otherwise the members need their own
 * stacks, or a rule that later parts two functions could not tell their values apart. */
static void agree_on_spelling(pdb_period *period, pdb_profile_record *record) {
    if (!period->members.count && !period->rules.drop_lines)
        period->spelling_id = record->spelling_id;
    if (record->spelling_id == period->spelling_id)
        return;
    period->exact->spelling_id = period->spelling_id;
    for (size_t at = 0; period->spelling_id && at < record->measurements.count; at++)
        pdb_copy_stacks(period->exact, record->row.service->id, &period->sums[at].rows);
    period->exact->spelling_id = period->spelling_id = 0;
    if (record->spelling_id) {
        pdb_unshare_profile(period->writer, record->row.id);
        pdb_load_record(period->pool, period->writer->catalog, record->row.id, record);
    }
}

pdb_period_outcome pdb_period_add(pdb_period *period, int64_t id, pdb_digest kind, const pdb_lives *lives) {
    enum { MAX_ROWS = 3000000, MAX_MEMBERS = 10000 }; /* to keep a transaction short */
    pdb_writer *writer = period->writer;
    if (!period->pool)
        period->dropped_keys.pool = period->pool = pdb_pool_new(writer->pool);
    pdb_profile_record record;
    if (!pdb_load_record(period->pool, writer->catalog, id, &record) || must_stay(writer->db, &record, &period->rules))
        return PDB_PERIOD_SKIPPED;
    pdb_digest present_kind = kind_of(&record, &period->rules);
    if (memcmp(&present_kind, &kind, sizeof kind) != 0)
        return PDB_PERIOD_SKIPPED;
    agree_on_spelling(period, &record);
    if (!follows_members(period, &record) || !add_values(period, &record))
        return PDB_PERIOD_ENDED;
    for (size_t at = 0; lives && at < record.measurements.count; at++) {
        pdb_measurement_row *own = &record.measurements.items[at];
        own->lives.count = 0;
        PDB_EACH (life, *lives)
            if (life->metric_id == own->metric->id)
                PDB_PUSH(period->pool, own->lives, *life);
    }
    PDB_PUSH(period->pool, period->members, record);
    find_dropped_keys(writer->catalog, &record, &period->rules, &period->dropped_keys);
    return period->rows_read > MAX_ROWS || period->members.count >= MAX_MEMBERS ? PDB_PERIOD_FULL : PDB_PERIOD_ADDED;
}

/* Durations and work are known only if every member's is. */
static void add_measure(int64_t *duration_ns, double *work, int64_t more_ns, double more_work) {
    if (!*duration_ns || !more_ns || __builtin_add_overflow(*duration_ns, more_ns, duration_ns))
        *duration_ns = 0;
    *work = *work > 0 && more_work > 0 ? *work + more_work : 0;
}

static int compare_lives(const void *left, const void *right) {
    return PDB_ORDER(((const pdb_life *)left)->order, ((const pdb_life *)right)->order);
}

/* The members' lives in one metric, with those that continue each other joined. */
static pdb_lives join_lives(pdb_period *period, size_t metric) {
    pdb_lives all = {0}, joined = {0};
    PDB_EACH (member, period->members)
        PDB_EACH (life, member->measurements.items[metric].lives)
            PDB_PUSH(period->pool, all, *life);
    PDB_SORT(all, compare_lives);
    PDB_EACH (life, all) {
        if (joined.count && life[-1].order && life->order == life[-1].order + 1 &&
            life->instances == life[-1].instances)
            life->first_ns = joined.items[--joined.count].first_ns;
        PDB_PUSH(period->pool, joined, *life);
    }
    return joined;
}

/* The period's record, but for its vectors and its sample count. */
static pdb_profile_record describe(pdb_period *period) {
    const pdb_profile_record *first = period->members.items;
    pdb_profile_record sum = {.row = first->row};
    PDB_EACH (each, first->measurements) {
        pdb_measurement_row own = *each;
        own.compacted = true;
        own.lives = join_lives(period, sum.measurements.count);
        if (own.temporality == PDB_CUMULATIVE && changes_series(first, &period->rules))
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
    sum.row.lines_dropped |= period->rules.drop_lines;
    sum.row.labels_dropped = (pdb_strings){0};
    PDB_EACH (key, period->dropped_keys.keys)
        PDB_PUSH(period->pool, sum.row.labels_dropped, key->data);
    return sum;
}

/* How many times `base` the sum is, or 0 if it is no whole multiple. */
static int64_t multiple_of(const running_sum *sum, const running_sum *base) {
    if (!base->rows.count || sum->rows.count != base->rows.count || sum->decimals != base->decimals)
        return 0;
    const pdb_row *unit = base->rows.items;
    pdb_int128 times = sum->rows.items->value / unit->value;
    PDB_EACH (row, sum->rows) {
        if (row->labels_id != unit->labels_id || row->stack != unit->stack || row->value != unit->value * times)
            return 0;
        unit++;
    }
    return times > 0 && pdb_fits_int64(times) ? (int64_t)times : 0;
}

/* The measurement whose rows this one shares: of those that it is a multiple of, the one with the smallest values. */
static size_t vector_owner(const pdb_period *period, pdb_profile_record *sum, size_t own) {
    pdb_measurement_row *all = sum->measurements.items;
    size_t owner = own;
    all[own].scale = 1;
    for (size_t other = 0; other < sum->measurements.count && all[own].temporality != PDB_CUMULATIVE; other++) {
        int64_t times = other != own && all[other].temporality == all[own].temporality
                            ? multiple_of(&period->sums[own], &period->sums[other])
                            : 0;
        if (times > all[own].scale || (times == all[own].scale && other < owner))
            owner = other, all[own].scale = times;
    }
    return owner;
}

static void count_pairs(pdb_map *pairs, const pdb_rows *rows) {
    PDB_EACH (row, *rows)
        pdb_map_add(pairs, pdb_pair(row->labels_id, row->stack), 1);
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
    all[own].vector_id = pdb_copy_vector(period->exact, sum->row.service->id, last[own].vector_id, period->pool, &rows);
    count_pairs(pairs, &rows);
}

static void write_vectors(pdb_period *period, pdb_profile_record *sum) {
    size_t count = sum->measurements.count, *owners = PDB_NEW(period->pool, size_t, count);
    pdb_measurement_row *all = sum->measurements.items;
    pdb_map pairs = {.pool = period->pool};
    for (size_t at = 0; at < count; at++)
        pdb_rows_combine(period->pool, &period->sums[at].rows);
    for (size_t at = 0; at < count; at++)
        owners[at] = vector_owner(period, sum, at);
    for (size_t at = 0; at < count; at++) {
        running_sum *own = &period->sums[at];
        if (owners[at] != at)
            continue;
        all[at].vector_id =
            pdb_copy_rows(period->counted, sum->row.service->id, all[at].metric, own->decimals, &own->rows);
        if (all[at].temporality != PDB_CUMULATIVE)
            count_pairs(&pairs, &own->rows);
    }
    for (size_t at = 0; at < count; at++) {
        all[at].vector_id = all[owners[at]].vector_id;
        all[at].increase_id = 0;
        if (all[at].temporality == PDB_CUMULATIVE)
            keep_snapshot(period, sum, at, &pairs);
    }
    sum->row.sample_count = (int64_t)pairs.used;
}

static int64_t write_period(pdb_period *period) {
    enum { NO_PROFILE_YET = -1 };
    pdb_writer *writer = period->writer;
    pdb_profile_record sum = describe(period);
    sum.spelling_id = period->spelling_id;
    write_vectors(period, &sum);
    pdb_label_set labels = pdb_labels_without(period->pool, sum.row.labels, period->rules.drop_labels);
    pdb_origins origins = {0};
    PDB_EACH (member, period->members) {
        pdb_load_origins(period->pool, writer->db, member, &origins);
        bool leaves = changes_series(member, &period->rules);
        PDB_EACH (stretch, member->absorbed)
            PDB_PUSH(period->pool, sum.absorbed, *stretch);
        PDB_EACH (each, member->measurements)
            if (each->temporality == PDB_CUMULATIVE && leaves)
                PDB_PUSH(period->pool, sum.absorbed,
                         (pdb_stretch){.metric = each->metric,
                                       .labels = *member->row.labels,
                                       .base_time_ns = each->base_time_ns,
                                       .last_time_ns = member->row.last_time_ns});
        pdb_pass_sightings(writer->db, member->row.id, NO_PROFILE_YET);
        pdb_delete_record(writer, member, !leaves);
    }
    int64_t id = pdb_write_profile(writer, &sum, pdb_write_destination(writer, sum.row.service->name, &labels), true);
    pdb_pass_sightings(writer->db, NO_PROFILE_YET, id);
    pdb_set_ingest_status(writer->db, &origins, id);
    return id;
}

int64_t pdb_period_finish(pdb_period *period, bool even_alone) {
    int64_t id = period->members.count > 1 || even_alone ? write_period(period) : 0;
    pdb_pool_free(period->pool);
    *period = (pdb_period){
        .writer = period->writer, .rules = period->rules, .counted = period->counted, .exact = period->exact};
    return id;
}
