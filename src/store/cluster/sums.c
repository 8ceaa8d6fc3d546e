/* Sums by stack. Terms that can be added up form a group, and the cluster sums each group. */
#include "store/cluster/reading.h"

#include <math.h>
#include <sys/param.h>

/* A request takes in further groups only up to these, which bounds the memory on both sides. */
enum { MAX_SAMPLES = 4 << 20, MAX_TERMS = 100000, MAX_KEPT_BYTES = 64 << 20 };
/* A measurement may be in several terms. Each layer of look-ups has it at most once. */
enum { MAX_LAYERS = 8 };

typedef struct group {
    const pdb_term *term; /* its first */
    pdb_int128 total;
} group;

typedef struct request {
    pdb_pool *pool;
    pdb_cluster_read *read;
    pdb_level level;
    pdb_sum_visitor visitor;
    PDB_ARRAY(group) groups;
    pdb_interner services, holders;
    int64_t first_ns, last_ns;
    struct lookup {
        pdb_hashes keys, groups;               /* the groups count from 1 */
    } layers[MAX_LAYERS][PDB_TALLY_TIERS + 1]; /* by tier, from PDB_SINGLES on */
    pdb_map uses;                              /* by key */
    uint32_t layer_count;
    uint64_t sample_count;
} request;

static int compare_terms(const void *left, const void *right) {
    const pdb_term *a = left, *b = right;
    const pdb_measurement *x = a->measurement, *y = b->measurement;
    return a->part != b->part               ? PDB_ORDER(a->part, b->part)
           : a->by_labels != b->by_labels   ? PDB_ORDER(a->by_labels, b->by_labels)
           : x->multiplier != y->multiplier ? PDB_ORDER(x->multiplier, y->multiplier)
           : a->by_labels                   ? PDB_ORDER(x->series->id, y->series->id)
                                            : 0;
}

/* False if the request is full. */
static bool add_term(request *self, const pdb_term *term) {
    const pdb_listed *row = pdb_listed_of(self->read, term->measurement);
    const pdb_measurement *measurement = &row->measurement; /* the query may have moved its own copy in time */
    int tier = measurement->tally ? row->tier : PDB_SINGLES;
    int64_t place = measurement->tally ? measurement->time_ns / pdb_tier_lengths[tier] : measurement->profile_id;
    uint64_t key =
        row->kind + (uint64_t)place + ((pdb_intern_text(&self->holders, row->holder->name) + UINT64_C(1)) << 40);
    uint32_t layer = pdb_map_get(&self->uses, key);
    bool is_new = !self->groups.count || compare_terms(term - 1, term);
    if (layer == MAX_LAYERS || self->uses.used >= MAX_TERMS || (is_new && self->sample_count >= MAX_SAMPLES))
        return false;
    pdb_map_set(&self->uses, key, layer + 1);
    self->layer_count = MAX(self->layer_count, layer + 1);
    if (is_new)
        PDB_PUSH(self->pool, self->groups, (group){.term = term});
    self->groups.items[self->groups.count - 1].total += measurement->total;
    struct lookup *lookup = &self->layers[layer][tier - PDB_SINGLES];
    PDB_PUSH(self->pool, lookup->keys, key);
    PDB_PUSH(self->pool, lookup->groups, self->groups.count);
    pdb_intern_text(&self->services, measurement->series->service->name);
    self->first_ns = MIN(self->first_ns, measurement->time_ns);
    self->last_ns = MAX(self->last_ns, row->tally.last_ns);
    self->sample_count += row->sample_count;
    return true;
}

/* The number of a row's group in the layer, or 0. The keys are those of add_term. */
static void put_layer(const request *self, uint32_t layer, pdb_buffer *sql) {
    pdb_puts(sql, "toUInt32(0");
    for (int tier = PDB_SINGLES; tier < PDB_TALLY_TIERS; tier++) {
        const struct lookup *lookup = &self->layers[layer][tier - PDB_SINGLES];
        if (!lookup->keys.count)
            continue;
        pdb_puts(sql, " + ");
        if (tier != PDB_SINGLES)
            pdb_putf(sql, "(toUInt32(arrived) <= %lld) * ", (long long)self->read->settled_s);
        pdb_putf(sql, "transform(kind + toUInt64(%s) + bitShiftLeft(toUInt64(indexOf([%s], metric)), 40), %s, %s, 0)",
                 tier == PDB_SINGLES
                     ? "id"
                     : pdb_format(self->pool, "intDiv(time_ns, %lld)", (long long)pdb_tier_lengths[tier]),
                 pdb_text_literals(self->pool, &self->holders), pdb_array_literal(self->pool, &lookup->keys),
                 pdb_array_literal(self->pool, &lookup->groups));
    }
    pdb_putc(sql, ')');
}

static const char *group_of_row(const request *self) {
    pdb_buffer sql = pdb_buffer_new(self->pool);
    for (uint32_t layer = 0; layer < self->layer_count; layer++) {
        pdb_puts(&sql, layer ? ", " : "");
        put_layer(self, layer, &sql);
    }
    return self->layer_count > 1 ? pdb_format(self->pool, "arrayJoin([%s])", sql.data) : sql.data;
}

/* A sample's labels, with only the keys that the visitor looks at. */
static const char *labels_of_sample(const request *self) {
    pdb_interner keys = {.pool = self->pool};
    for (const char *const *key = self->visitor.keys; key && *key; key++)
        pdb_intern_text(&keys, *key);
    if (!keys.keys.count)
        return "own_labels";
    return pdb_format(self->pool,
                      "arrayStringConcat(arrayFilter(label -> has([%s], splitByChar('\\xFF', label)[1]),"
                      " arrayPopBack(splitByChar('\\xFE', own_labels))), '\\xFE')",
                      pdb_text_literals(self->pool, &keys));
}

/* ClickHouse groups by one number nearly twice as fast as by three, so the line and the group are added to the stack's
 * id. Integer sums wrap around, so a rough sum beside each tells its high bits. */
static const char *statement_for(const request *self) {
    static const char *const arrays[] = {
        [PDB_PATHS] = ", paths AS node, lines AS line", [PDB_STACKS] = ", stacks AS node", [PDB_ROOT] = ""};
    static const char *const places[] = {[PDB_PATHS] = " + node + line", [PDB_STACKS] = " + node", [PDB_ROOT] = ""};
    pdb_pool *pool = self->pool;
    bool by_labels = self->groups.items->term->by_labels, is_one = self->groups.count == 1;
    const char *own = by_labels ? ", own" : "";
    /* Small blocks stay in the processor's cache, but ClickHouse copies the look-ups for each. */
    size_t block_size = MAX(64, (size_t)self->uses.used / 100);
    return pdb_format(pool,
                      "SELECT %s AS number%s, bitShiftLeft(toUInt64(part), 32)%s AS key%s, sum(amount), "
                      "toFloat32(sum(toFloat64(amount)))"
                      " FROM %s.measurements FINAL ARRAY JOIN amounts AS amount%s%s"
                      " WHERE service IN (%s) AND metric IN (%s) AND time_ns >= %lld AND time_ns <= %lld AND NOT gone"
                      " AND (%s AS part) > 0 GROUP BY key%s%s%s SETTINGS max_block_size = %zu",
                      is_one ? "toUInt32(1)" : "any(part)",
                      by_labels ? pdb_format(pool, ", %s AS own", labels_of_sample(self)) : "", places[self->level],
                      self->level == PDB_PATHS ? ", any(line)" : "", self->read->cluster->database, arrays[self->level],
                      by_labels ? ", sample_labels AS own_labels" : "", pdb_text_literals(pool, &self->services),
                      pdb_text_literals(pool, &self->holders), (long long)self->first_ns, (long long)self->last_ns,
                      group_of_row(self), own, is_one && !by_labels ? "" : " ORDER BY number", own, block_size);
}

/* Most reports go over the same sums twice. */
static pdb_slice fetch_sums(const request *self) {
    pdb_cluster_read *read = self->read;
    pdb_reply_cache *cache = &read->replies;
    const char *sql = statement_for(self);
    uint32_t position = pdb_map_get(&cache->positions, pdb_hash_text(sql));
    if (position)
        return cache->rows.items[position - 1];
    if (!cache->positions.pool || cache->bytes > MAX_KEPT_BYTES) {
        pdb_pool *fresh = pdb_pool_new(read->pool);
        pdb_pool_free(cache->positions.pool);
        *cache = (pdb_reply_cache){.positions.pool = fresh};
    }
    pdb_slice rows = pdb_fetch(cache->positions.pool, read->cluster, "%s", sql);
    PDB_PUSH(cache->positions.pool, cache->rows, rows);
    pdb_map_add(&cache->positions, pdb_hash_text(sql), (uint32_t)cache->rows.count);
    cache->bytes += rows.size + strlen(sql);
    return rows;
}

typedef struct sum {
    group *group;
    pdb_slice labels;
    uint64_t stack;
    uint32_t line;
    pdb_int128 value;
} sum;

static sum take_sum(const request *self, pdb_slice *rows) {
    uint64_t number = pdb_take_number(rows, 4) - 1;
    if (number >= self->groups.count)
        pdb_fail_reply();
    sum taken = {.group = &self->groups.items[number], .labels = pdb_slice_of("")};
    if (taken.group->term->by_labels)
        taken.labels = pdb_take_string(rows);
    taken.stack = pdb_take_number(rows, 8) - ((number + 1) << 32);
    taken.line = self->level == PDB_PATHS ? (uint32_t)pdb_take_number(rows, 4) : 0;
    taken.stack -= taken.line;
    int64_t low = pdb_take_int(rows);
    uint32_t bits = (uint32_t)pdb_take_number(rows, 4);
    float rough;
    memcpy(&rough, &bits, sizeof rough);
    taken.value = low + (pdb_int128)llround(((double)rough - (double)low) * 0x1p-64) * ((pdb_int128)1 << 64);
    return taken;
}

static void check_and_resolve(request *self, pdb_slice rows) {
    pdb_hashes stacks = {0};
    while (rows.size) {
        sum each = take_sum(self, &rows);
        each.group->total -= each.value;
        if (each.stack)
            PDB_PUSH(self->pool, stacks, each.stack);
    }
    PDB_EACH (each, self->groups)
        if (each->total)
            pdb_fail_changed();
    if (stacks.count)
        pdb_resolve_stacks(self->read, self->level,
                           pdb_format(self->pool, "service IN (%s) AND month >= toDate(%d) AND month <= toDate(%d)",
                                      pdb_text_literals(self->pool, &self->services), pdb_month_of(self->first_ns),
                                      pdb_month_of(self->last_ns)),
                           stacks);
}

static bool begin_run(const request *self, const sum *first) {
    pdb_pool *pool = pdb_scratch();
    pdb_label_set labels = pdb_unpack_labels(pool, first->labels);
    labels.id = labels.labels.count ? PDB_TRANSIENT_ID : 0;
    labels.json = "{}";
    const pdb_term *term = first->group->term;
    bool wanted = self->visitor.begin(self->visitor.context, term, term->by_labels ? &labels : NULL);
    pdb_pool_free(pool);
    return wanted;
}

static void deliver(const request *self, pdb_slice rows) {
    pdb_entry entries[PDB_MAX_RUN];
    size_t count = 0;
    bool wanted = false;
    for (sum run = {0}; rows.size;) {
        sum each = take_sum(self, &rows);
        bool is_new = each.group != run.group || !pdb_slice_equals(each.labels, run.labels);
        if (count && (is_new || count == PDB_MAX_RUN)) {
            self->visitor.sink(self->visitor.context, entries, count);
            count = 0;
        }
        if (is_new) {
            run = each;
            wanted = begin_run(self, &run);
        }
        if (wanted)
            entries[count++] =
                (pdb_entry){.node = each.stack ? pdb_map_get(&self->read->levels[self->level].by_hash, each.stack) : 0,
                            .line = each.line,
                            .value = pdb_multiply(each.value, each.group->term->measurement->multiplier)};
    }
    if (count)
        self->visitor.sink(self->visitor.context, entries, count);
}

/* Delivers the terms from `next` on that one request can take, and returns the first that is left. */
static const pdb_term *read_some(request *self, const pdb_term *next, const pdb_term *end) {
    bool by_labels = next->by_labels;
    for (; next < end && next->by_labels == by_labels; next++) {
        const pdb_measurement *own = next->measurement;
        if (by_labels || self->level != PDB_ROOT) {
            if (!add_term(self, next))
                break;
        } else if (self->visitor.begin(self->visitor.context, next, NULL)) {
            self->visitor.sink(self->visitor.context, &(pdb_entry){.value = pdb_multiply(own->total, own->multiplier)},
                               1);
        }
    }
    if (self->sample_count) {
        pdb_slice rows = fetch_sums(self);
        check_and_resolve(self, rows);
        deliver(self, rows);
    }
    return next;
}

void pdb_cluster_read_sums(pdb_pool *parent, pdb_catalog *catalog, pdb_level level, const pdb_terms *given,
                           pdb_sum_visitor visitor) {
    pdb_terms terms = {0};
    PDB_EACH (term, *given)
        PDB_PUSH(parent, terms, *term);
    PDB_SORT(terms, compare_terms);
    for (const pdb_term *next = terms.items; next && next < terms.items + terms.count;) {
        pdb_pool *pool = pdb_pool_new(parent);
        next = read_some(&(request){.pool = pool,
                                    .read = pdb_read_of(catalog->db),
                                    .level = level,
                                    .visitor = visitor,
                                    .services.pool = pool,
                                    .holders.pool = pool,
                                    .uses.pool = pool,
                                    .first_ns = INT64_MAX,
                                    .last_ns = INT64_MIN},
                         next, terms.items + terms.count);
        pdb_pool_free(pool);
    }
}
