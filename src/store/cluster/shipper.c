/* Finding what a cluster lacks of a file, and sending it. Nothing about that is stored in the file: each run asks the
 * cluster, and a row that is sent twice is one row there. So a shipper can be killed at any moment. */
#include "store/cluster/shipper.h"

#include "base/clock.h"
#include <stdio.h>
#include <sys/param.h>

/* ClickHouse refuses an insert into over 100 partitions. */
enum { MAX_PROFILES = 2000, MAX_MEMBERS = 200000, MAX_WEEKS = 50, MAX_INSERT_BYTES = 32 << 20 };
/* A round holds a read of the file, which keeps its log from being emptied. */
#define MAX_ROUND_NS (30 * PDB_SECOND)
#define GENERATION (UINT64_C(1) << 32)

typedef PDB_ARRAY(pdb_outgoing) outgoing_batch;
typedef PDB_ARRAY(pdb_row_head) row_heads;

typedef struct shipping_round {
    pdb_pool *pool;
    pdb_shipper *shipper;
    pdb_shipment *outcome;
    pdb_catalog *catalog;
    pdb_dictionary *dictionary;
    pdb_buffer rows;
    pdb_spool unconfirmed; /* their rows are in `rows` */
    pdb_map weeks;         /* of those */
    pdb_map verdicts;      /* by series id: twice the number of profiles that it has served, plus 1 if it is mixed */
    pdb_ids stale;
} shipping_round;

pdb_shipper *pdb_shipper_new(pdb_pool *pool, profdb *db, const char *url, pdb_shipping settings) {
    pdb_shipper *self = PDB_NEW(pool, pdb_shipper, 1);
    *self = (pdb_shipper){.db = db, .cluster = pdb_cluster_new(pool, url), .settings = settings, .revision = -1};
    self->arrived.pool = self->sent.pool = self->withdrawn.pool = self->mixed.pool = pool;
    return self;
}

static void send_rows(shipping_round *self) {
    pdb_dictionary_send(self->dictionary);
    pdb_send_rows(self->shipper->cluster, PDB_MEASUREMENT_ROWS, &self->rows);
    PDB_EACH (each, self->unconfirmed)
        pdb_map_set(&self->shipper->arrived, (uint64_t)each->id, each->state);
    self->outcome->shipped += (int64_t)self->unconfirmed.count;
    self->unconfirmed.count = 0;
    pdb_map_clear(&self->weeks);
}

/* Call this after each profile's rows. */
static void send_if_full(shipping_round *self, int64_t last_ns) {
    pdb_map_add(&self->weeks, pdb_day_of(last_ns) / 7, 1);
    if (self->weeks.used * 2 >= MAX_WEEKS || self->rows.size + pdb_dictionary_size(self->dictionary) > MAX_INSERT_BYTES)
        send_rows(self);
}

/* ---- What the cluster has ---- */

#define HEAD_COLUMNS                                                                                                 \
    "service, metric, time_ns, last_ns, base_ns, arrival, id, version, collector, content, labels_id, flags, gone, " \
    "is_period"

static pdb_row_head take_head(pdb_pool *pool, pdb_slice *rows) {
    pdb_row_head head = {.service = pdb_take_text(pool, rows)};
    head.metric = pdb_take_text(pool, rows);
    head.time_ns = pdb_take_int(rows);
    head.last_ns = pdb_take_int(rows);
    head.base_ns = pdb_take_int(rows);
    head.arrival = pdb_take_int(rows);
    head.id = pdb_take_number(rows, 8);
    head.version = pdb_take_number(rows, 8);
    head.collector = pdb_take_number(rows, 8);
    head.content = pdb_take_number(rows, 8);
    head.labels_id = pdb_take_number(rows, 8);
    head.flags = (unsigned)pdb_take_number(rows, 1);
    head.gone = pdb_take_number(rows, 1);
    head.is_period = pdb_take_number(rows, 1);
    return head;
}

typedef struct existing_rows {
    row_heads rows;  /* with the batch's own ids; those of one id are together */
    pdb_map starts;  /* by id, from 1 */
    pdb_map members; /* those of the batch's that any row holds */
} existing_rows;

/* It looks in all services, since another file may have relabelled the profiles. */
static existing_rows fetch_existing(pdb_pool *pool, pdb_cluster *cluster, const outgoing_batch *batch) {
    pdb_hashes ids = {0}, members = {0};
    int64_t first_ns = INT64_MAX, last_ns = INT64_MIN + 1;
    bool any_period = false;
    PDB_EACH (profile, *batch) {
        PDB_PUSH(pool, ids, profile->head.id);
        PDB_EACH (member, profile->members)
            PDB_PUSH(pool, members, *member);
        first_ns = MIN(first_ns, profile->head.time_ns);
        last_ns = MAX(last_ns, profile->head.last_ns);
        any_period |= profile->head.is_period;
    }
    const char *until =
        pdb_format(pool, "day >= toDate(%d) AND time_ns <= %lld", pdb_day_of(first_ns), (long long)last_ns);
    existing_rows found = {.starts.pool = pool, .members.pool = pool};
    pdb_slice rows = pdb_fetch(pool, cluster,
                               "SELECT " HEAD_COLUMNS
                               " FROM %s.measurements FINAL WHERE %s AND time_ns >= %lld AND id IN %s ORDER BY id",
                               cluster->database, until, (long long)first_ns, pdb_set_literal(pool, &ids));
    while (rows.size) {
        pdb_row_head head = take_head(pool, &rows);
        PDB_PUSH(pool, found.rows, head);
        pdb_map_add(&found.starts, head.id, (uint32_t)found.rows.count);
    }
    for (int is_period = !any_period; is_period <= 1; is_period++) {
        rows = pdb_fetch(pool, cluster,
                         "SELECT DISTINCT member FROM %s.measurements FINAL ARRAY JOIN members AS member"
                         " WHERE %s AND is_period = %d AND %s >= %lld AND member IN %s",
                         cluster->database, until, is_period, is_period ? "last_ns" : "time_ns", (long long)first_ns,
                         pdb_set_literal(pool, &members));
        while (rows.size)
            pdb_map_add(&found.members, pdb_take_number(&rows, 8), 1);
    }
    return found;
}

/* The cluster's rows of the profile, as one head like an outgoing profile's. It is `gone` if there are none. */
static pdb_row_head joined_head(const row_heads *rows) {
    pdb_row_head joined = {.gone = true, .base_ns = INT64_MIN};
    PDB_EACH (row, *rows) {
        pdb_row_head before = joined;
        joined = row->gone ? joined : *row;
        joined.version = MAX(before.version, row->version);
        joined.base_ns = MAX(before.base_ns, joined.base_ns);
        joined.flags |= before.flags;
    }
    return joined;
}

/* Whether the snapshot from which the row counts is still in its series. If it has left, it did so earlier in the
 * round. */
static bool has_base(shipping_round *self, const pdb_row_head *row) {
    pdb_cluster *cluster = self->shipper->cluster;
    send_rows(self);
    return pdb_fetch(self->pool, cluster,
                     "SELECT id FROM %s.measurements FINAL WHERE service = %s AND day = toDate(%d) AND last_ns = %lld"
                     " AND (is_period OR time_ns = %lld) AND labels_id = %llu AND id != %llu AND NOT gone LIMIT 1",
                     cluster->database, pdb_text_literal(self->pool, row->service), pdb_day_of(row->base_ns),
                     (long long)row->base_ns, (long long)row->base_ns, (unsigned long long)row->labels_id,
                     (unsigned long long)row->id)
        .size;
}

/* A file overrides the cluster for the profiles that it has sent, relabelled or replaced. Of two increases, the one
 * with the later base is right. */
static bool supersedes(shipping_round *self, const pdb_outgoing *profile, const pdb_row_head *theirs) {
    const pdb_row_head *own = &profile->head;
    bool is_own = own->collector == theirs->collector || profile->was_replaced;
    if (!pdb_same(own->service, theirs->service) || own->labels_id != theirs->labels_id)
        return is_own || profile->was_relabelled;
    if (!is_own)
        return own->base_ns > theirs->base_ns;
    /* A file that has dropped a series' earlier snapshots knows less than it did. */
    if (own->content == theirs->content ||
        (self->shipper->settings.drops && theirs->flags & ~own->flags & PDB_ROW_MIXED))
        return false;
    return own->base_ns >= theirs->base_ns || !has_base(self, theirs);
}

static bool has_metric(const pdb_outgoing *profile, const char *name) {
    PDB_EACH (each, profile->counted)
        if (pdb_same(each->series->metric->name, name))
            return true;
    return false;
}

static void refuse(shipping_round *self, const pdb_outgoing *profile) {
    if (!self->outcome->refused++)
        snprintf(
            self->outcome->refusal, sizeof self->outcome->refusal,
            "profile %lld (%.100s, %s) is a compacted period, and the cluster has some of its profiles but not all",
            (long long)profile->spooled.id, profile->head.service, pdb_time_text(self->pool, profile->head.time_ns));
}

static void ship_profile(shipping_round *self, pdb_outgoing *profile, const existing_rows *held) {
    pdb_row_head *own = &profile->head;
    size_t start = pdb_map_get(&held->starts, own->id), covered = 0;
    row_heads old = {.items = start ? held->rows.items + start - 1 : NULL};
    while (start && start + old.count <= held->rows.count && old.items[old.count].id == own->id)
        old.count++;
    pdb_row_head theirs = joined_head(&old);
    PDB_EACH (member, profile->members)
        covered += pdb_map_get(&held->members, *member);
    if (theirs.gone && covered && covered < profile->members.count) {
        refuse(self, profile);
        return;
    }
    if (theirs.gone ? covered != 0 : !supersedes(self, profile, &theirs)) {
        pdb_map_set(&self->shipper->arrived, (uint64_t)profile->spooled.id, profile->spooled.state);
        return;
    }
    int64_t now_ns = pdb_now_ns();
    self->shipper->last_arrival = MAX(self->shipper->last_arrival + 1, now_ns);
    own->arrival = theirs.gone ? self->shipper->last_arrival : theirs.arrival;
    /* Where two collectors send at once, the later base wins here too. */
    own->version = (theirs.version / GENERATION + 1) * GENERATION + (uint32_t)(MAX(own->base_ns, 0) / PDB_SECOND);
    PDB_EACH (row, old)
        if (!row->gone && (!pdb_same(row->service, own->service) || row->time_ns != own->time_ns ||
                           !has_metric(profile, row->metric))) {
            row->version = own->version;
            pdb_put_tombstone(&self->rows, *row);
        }
    pdb_put_outgoing(&self->rows, self->catalog, self->dictionary, profile);
    PDB_PUSH(self->pool, self->unconfirmed, profile->spooled);
    send_if_full(self, own->last_ns);
}

/* ---- Rounds ---- */

/* When the verdict on a series changes, it also changes for the snapshots just before, which may have gone already. */
static void reconsider_earlier(shipping_round *self, const pdb_measurement *own) {
    sqlite3_stmt *row =
        pdb_sql(self->shipper->db,
                "SELECT profile_id FROM measurement WHERE series_id = ? AND time_ns < ? ORDER BY time_ns DESC LIMIT 32",
                "ii", own->series->id, own->time_ns);
    while (pdb_step(row))
        PDB_PUSH(self->pool, self->stale, pdb_column_int(row, 0));
}

static bool is_mixed(shipping_round *self, const pdb_measurement *own) {
    enum { PROFILES_PER_VERDICT = 8 }; /* each verdict looks at many more profiles than that */
    pdb_shipper *shipper = self->shipper;
    int64_t id = own->series->id;
    uint32_t known = pdb_map_get(&self->verdicts, (uint64_t)id), uses = known / 2;
    bool mixed = uses % PROFILES_PER_VERDICT
                     ? known % 2
                     : pdb_catalog_is_mixed(self->catalog, own->series, own->time_ns, own->time_ns);
    pdb_map_set(&self->verdicts, (uint64_t)id, (uses + 1) * 2 + mixed);
    if (!pdb_map_get(&shipper->arrived, (uint64_t)own->profile_id) &&
        mixed != (pdb_map_get(&shipper->mixed, (uint64_t)id) == 2)) {
        pdb_map_set(&shipper->mixed, (uint64_t)id, mixed + 1);
        reconsider_earlier(self, own);
    }
    return mixed;
}

/* Returns how many of the profiles it has dealt with. */
static size_t ship_some(shipping_round *self, const pdb_spooled *pending, size_t count) {
    pdb_pool *pool = pdb_pool_new(self->pool);
    self->catalog = pdb_catalog_new(pool, self->shipper->db);
    outgoing_batch batch = {0};
    for (size_t members = 0; batch.count < MIN(count, MAX_PROFILES) && members < MAX_MEMBERS;) {
        pdb_outgoing profile = pdb_load_outgoing(pool, self->catalog, pending[batch.count]);
        profile.head.collector = self->shipper->collector;
        PDB_EACH (each, profile.counted)
            if (each->series->temporality == PDB_CUMULATIVE && is_mixed(self, each))
                profile.head.flags |= PDB_ROW_MIXED;
        profile.head.content += profile.head.flags & PDB_ROW_MIXED;
        members += profile.members.count;
        PDB_PUSH(pool, batch, profile);
    }
    existing_rows held = fetch_existing(pool, self->shipper->cluster, &batch);
    PDB_EACH (profile, batch)
        ship_profile(self, profile, &held);
    pdb_pool_free(pool);
    return batch.count;
}

/* A file that has been read anew keeps its identity, but may be cut into other profiles. This adds the id of each, with
 * its time if that is still known. */
static void add_parts(profdb *db, uint64_t source, int64_t source_id, pdb_map *parts) {
    sqlite3_stmt *row =
        pdb_sql(db,
                "SELECT part, time_ns FROM profile WHERE source_id = ?1"
                " UNION ALL SELECT part, NULL FROM former_profile WHERE source_id = ?1 AND reason <> ?2",
                "ii", source_id, (int64_t)PDB_DUPLICATE);
    while (pdb_step(row)) {
        uint64_t id = pdb_part_id(source, pdb_column_int(row, 0));
        pdb_map_add(parts, pdb_column_is_null(row, 1) ? id : pdb_hash_pair(id, (uint64_t)pdb_column_int(row, 1)), 1);
    }
}

/* Takes back the profiles of files that have been replaced. That comes first, so that none counts twice meanwhile. */
static void withdraw_replaced(shipping_round *self) {
    pdb_shipper *shipper = self->shipper;
    pdb_hashes sources = {0};
    pdb_map parts = {.pool = self->pool};
    int64_t first_ns = INT64_MAX, last_ns = INT64_MIN;
    sqlite3_stmt *row = pdb_sql(
        shipper->db,
        "SELECT identity, first_ns, last_ns, id, changes FROM replaced_source LEFT JOIN source USING (identity)", "");
    while (pdb_step(row)) {
        uint64_t source = pdb_source_key(pdb_column_bytes(row, 0));
        int64_t new_id = pdb_column_int(row, 3);
        uint32_t state = (uint32_t)pdb_hash_pair((uint64_t)new_id, (uint64_t)pdb_column_int(row, 4)) | 1;
        if (pdb_map_get(&shipper->withdrawn, source) == state)
            continue;
        pdb_map_set(&shipper->withdrawn, source, state);
        add_parts(shipper->db, source, new_id, &parts);
        PDB_PUSH(self->pool, sources, source);
        first_ns = MIN(first_ns, pdb_column_int(row, 1));
        last_ns = MAX(last_ns, pdb_column_int(row, 2));
    }
    if (!sources.count)
        return;
    pdb_slice rows = pdb_fetch(
        self->pool, shipper->cluster,
        "SELECT " HEAD_COLUMNS " FROM %s.measurements FINAL WHERE time_ns >= %lld AND time_ns <= %lld"
        " AND source IN %s ORDER BY time_ns, id",
        shipper->cluster->database, (long long)first_ns, (long long)last_ns, pdb_set_literal(self->pool, &sources));
    for (pdb_row_head previous = {0}; rows.size;) {
        pdb_row_head head = take_head(self->pool, &rows);
        if (pdb_map_get(&parts, head.id) || pdb_map_get(&parts, pdb_hash_pair(head.id, (uint64_t)head.time_ns)))
            continue;
        if (previous.id && previous.id != head.id)
            send_if_full(self, previous.last_ns);
        self->outcome->withdrawn += previous.id != head.id;
        head.version += GENERATION;
        pdb_put_tombstone(&self->rows, head);
        previous = head;
    }
    send_rows(self);
}

static void put_rule(pdb_buffer *text, const char *kind, const char *pattern, const char *outcome) {
    pdb_put_text(text, kind);
    pdb_put_text(text, pattern);
    pdb_put_text(text, outcome);
}

static void ship_rules(pdb_pool *pool, pdb_shipper *self) {
    pdb_buffer text = pdb_buffer_new(pool), row = pdb_buffer_new(pool);
    pdb_stored_rules for_categories = pdb_load_rules(pool, self->db);
    pdb_name_rules for_names = pdb_load_name_rules(pool, self->db);
    PDB_EACH (rule, for_categories)
        put_rule(&text, rule->scope, rule->pattern, rule->category);
    PDB_EACH (rule, for_names)
        put_rule(&text, pdb_identity_kinds[rule->kind], rule->pattern, rule->replacement);
    uint64_t digest = pdb_hash(text.data, text.size);
    if (digest == self->rules_digest)
        return;
    pdb_slice old = pdb_fetch(pool, self->cluster, "SELECT version, rules FROM %s.rules FINAL WHERE id = %llu",
                              self->cluster->database, (unsigned long long)self->collector);
    int64_t version = old.size ? pdb_take_int(&old) : 0;
    old = old.size ? pdb_take_string(&old) : old;
    if (pdb_hash(old.data, old.size) != digest) {
        pdb_put_number(&row, self->collector, 8);
        pdb_put_int(&row, MAX(version + 1, pdb_now_ns()));
        pdb_put_string(&row, pdb_buffer_slice(&text));
        pdb_send_rows(self->cluster, "rules", &row);
    }
    self->rules_digest = digest;
}

/* After a failure, it is unknown what has been sent. */
static void forget_if_failed(void *context) {
    const shipping_round *self = context;
    if (self->shipper) {
        pdb_map_clear(&self->shipper->sent);
        pdb_map_clear(&self->shipper->withdrawn);
    }
}

static void reach_cluster(pdb_pool *pool, pdb_shipper *self) {
    const char *name = self->settings.cluster;
    /* The retention is set once. Collectors that disagree would otherwise have the tables rewritten in every round. */
    if (self->tables_created && pdb_prepare_tables(pool, self->cluster, name, 0).created == self->tables_created)
        return;
    self->tables_created = pdb_prepare_tables(pool, self->cluster, name, self->settings.retention_ns).created;
    pdb_map_clear(&self->arrived);
    pdb_map_clear(&self->sent);
    self->rules_digest = 0;
    self->revision = -1;
}

/* Those that the cluster is not known to have as they are. It forgets the profiles that have left the file. */
static pdb_spool list_pending(shipping_round *self) {
    pdb_map *arrived = &self->shipper->arrived;
    pdb_spool all = pdb_list_spool(self->pool, self->shipper->db), pending = {0};
    uint32_t *states = PDB_NEW(self->pool, uint32_t, all.count + 1);
    PDB_EACH (each, all)
        states[each - all.items] = pdb_map_get(arrived, (uint64_t)each->id);
    pdb_map_clear(arrived);
    PDB_EACH (each, all) {
        uint32_t state = states[each - all.items];
        if (state)
            pdb_map_add(arrived, (uint64_t)each->id, state);
        if (state != each->state)
            PDB_PUSH(self->pool, pending, *each);
    }
    return pending;
}

bool pdb_ship_round(pdb_shipper *shipper, pdb_shipment *outcome) {
    pdb_pool *pool = pdb_scratch();
    reach_cluster(pool, shipper);
    pdb_begin_read(pool, shipper->db);
    int64_t revision = pdb_revision(shipper->db), deadline_ns = pdb_monotonic_ns() + MAX_ROUND_NS;
    if (revision == shipper->revision) {
        pdb_pool_free(pool);
        return true;
    }
    shipping_round *self = PDB_NEW(pool, shipping_round, 1);
    *self = (shipping_round){pool,
                             shipper,
                             outcome,
                             .dictionary = pdb_dictionary_new(pool, shipper),
                             .rows = pdb_buffer_new(pool),
                             .weeks.pool = pool,
                             .verdicts.pool = pool};
    pdb_defer(pool, forget_if_failed, self);
    shipper->collector = (uint64_t)pdb_run(pdb_sql(shipper->db, "SELECT id FROM collector", ""));
    outcome->refused = 0;
    ship_rules(pool, shipper);
    withdraw_replaced(self);
    pdb_spool pending = list_pending(self);
    size_t done = 0;
    while (done < pending.count && (!done || pdb_monotonic_ns() < deadline_ns))
        done += ship_some(self, pending.items + done, pending.count - done);
    send_rows(self);
    PDB_EACH (id, self->stale)
        pdb_map_set(&shipper->arrived, (uint64_t)*id, PDB_STALE);
    bool is_done = done == pending.count && !self->stale.count;
    shipper->revision = is_done ? revision : -1;
    self->shipper = NULL;
    pdb_pool_free(pool);
    return is_done;
}
