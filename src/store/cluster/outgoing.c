/* One of a file's profiles as rows of the cluster's table `measurements`. */
#include "store/cluster/shipper.h"

#include "store/sample_labels.h"
#include <sys/param.h>

/* A profile's id has so few bits that JavaScript's numbers hold it. Only with its service and time must it be unique.
 */
enum { ID_BITS = 53 };

static unsigned flags_of(const pdb_outgoing *profile, size_t at) {
    const pdb_measurement_row *row = &profile->record.measurements.items[at];
    const pdb_measurement *counted = &profile->counted.items[at];
    bool absorbs = false;
    PDB_EACH (stretch, profile->record.absorbed)
        absorbs |= stretch->metric == row->metric;
    return counted->is_default * PDB_ROW_DEFAULT | counted->compacted * PDB_ROW_COMPACTED |
           counted->first * PDB_ROW_FIRST | counted->restarted * PDB_ROW_RESTARTED |
           counted->unmeasured * PDB_ROW_UNMEASURED | (row->increase_id && counted->total > 0) * PDB_ROW_GREW |
           absorbs * PDB_ROW_ABSORBS | (row->temporality == PDB_CUMULATIVE ? profile->head.flags & PDB_ROW_MIXED : 0);
}

static int64_t base_of(const pdb_measurement_row *row) {
    return row->has_base ? row->base_time_ns : INT64_MIN;
}

static int compare_metrics(const void *left, const void *right) {
    return strcmp(((const pdb_measurement *)left)->series->metric->name,
                  ((const pdb_measurement *)right)->series->metric->name);
}

static uint64_t id_of(uint64_t members_sum) {
    return MAX(pdb_mix(members_sum) >> (64 - ID_BITS), 1);
}

uint64_t pdb_part_id(uint64_t source, int64_t part) {
    return id_of(pdb_hash_pair(source, (uint64_t)part));
}

static void load_members(pdb_pool *pool, profdb *db, pdb_outgoing *profile) {
    pdb_origins origins = {0};
    pdb_load_origins(pool, db, &profile->record, &origins);
    uint64_t sum = profile->head.is_period;
    PDB_EACH (origin, origins) {
        sqlite3_stmt *row = pdb_sql(db,
                                    "SELECT identity, EXISTS (SELECT 1 FROM source_alias WHERE source_id = ?1),"
                                    " identity IN (SELECT identity FROM replaced_source) FROM source WHERE id = ?1",
                                    "i", origin->source_id);
        if (!pdb_step(row))
            pdb_fail_damaged("source %lld is missing", (long long)origin->source_id);
        uint64_t source = pdb_source_key(pdb_column_bytes(row, 0)),
                 member = pdb_hash_pair(source, (uint64_t)origin->part);
        PDB_PUSH(pool, profile->members, member);
        sum += member;
        profile->source = profile->head.is_period ? 0 : source;
        profile->was_relabelled |= pdb_column_int(row, 1);
        profile->was_replaced |= pdb_column_int(row, 2);
    }
    if (!origins.count)
        pdb_fail_damaged("profile %lld has no source", (long long)profile->spooled.id);
    profile->head.id = id_of(sum);
}

pdb_outgoing pdb_load_outgoing(pdb_pool *pool, pdb_catalog *catalog, pdb_spooled spooled) {
    pdb_outgoing profile = {.spooled = spooled};
    pdb_catalog_profile_measurements(catalog, spooled.id, pool, &profile.counted);
    if (!pdb_load_record(pool, catalog, spooled.id, &profile.record) ||
        profile.counted.count != profile.record.measurements.count)
        pdb_fail_damaged("profile %lld is missing", (long long)spooled.id);
    PDB_SORT(profile.counted, compare_metrics);
    const pdb_stored_profile *row = &profile.record.row;
    pdb_row_head *head = &profile.head;
    *head = (pdb_row_head){.service = row->service->name,
                           .time_ns = row->time_ns,
                           .last_ns = row->last_time_ns,
                           .base_ns = INT64_MIN,
                           .labels_id = pdb_labels_digest(pool, row->labels),
                           .is_period = !profile.record.source_id};
    /* A vector never changes, so within one file its id stands for its samples. */
    head->content = pdb_hash_pair(pdb_hash_text(head->service), head->labels_id);
    for (size_t at = 0; at < profile.counted.count; at++) {
        int64_t base_ns = base_of(&profile.record.measurements.items[at]);
        head->base_ns = MAX(head->base_ns, base_ns);
        head->flags |= flags_of(&profile, at);
        head->content =
            pdb_hash_pair(head->content + flags_of(&profile, at), (uint64_t)profile.counted.items[at].vector_id) +
            (uint64_t)base_ns;
    }
    load_members(pool, catalog->db, &profile);
    return profile;
}

static void put_key(pdb_buffer *row, const pdb_row_head *head) {
    pdb_put_text(row, head->service);
    pdb_put_text(row, head->metric);
    pdb_put_int(row, head->time_ns);
    pdb_put_number(row, head->id, 8);
    pdb_put_number(row, head->version, 8);
    pdb_put_number(row, head->gone, 1);
    pdb_put_number(row, head->is_period, 1);
    pdb_put_number(row, pdb_day_of(head->last_ns), 2);
    pdb_put_int(row, head->last_ns);
    pdb_put_int(row, head->arrival);
}

void pdb_put_tombstone(pdb_buffer *rows, pdb_row_head head) {
    /* Of the other columns, from `collector` on: each is zero or empty. */
    enum { WIDE_NUMBERS = 12, SINGLE_BYTES = 17 };
    head.gone = true;
    put_key(rows, &head);
    pdb_put(rows, (char[WIDE_NUMBERS * 8 + SINGLE_BYTES]){0}, WIDE_NUMBERS * 8 + SINGLE_BYTES);
}

static void put_labels(pdb_buffer *row, pdb_buffer *room, const pdb_label_set *set) {
    pdb_buffer_set_size(room, 0);
    pdb_pack_labels(room, set);
    pdb_put_string(row, pdb_buffer_slice(room));
}

static void put_sample_labels(pdb_pool *pool, pdb_buffer *row, profdb *db, const pdb_rows *samples) {
    pdb_label_cache sets = {pool, db};
    pdb_label_set whole = {0};
    pdb_buffer room = pdb_buffer_new(pool);
    PDB_EACH (sample, *samples) {
        if (!sample->labels_id) {
            pdb_putc(row, 0);
            continue;
        }
        pdb_trim_label_cache(&sets);
        const pdb_label_set *set = pdb_cached_labels(&sets, pdb_template_of(db, sample->labels_id));
        if (sample->labels_id >= PDB_FIRST_TAGGED_ID) {
            pdb_tagged_set tagged;
            pdb_parse_tagged_set(pdb_tagged_text(db, sample->labels_id), &tagged);
            pdb_fill_template(pool, set, &tagged, &whole);
            put_labels(row, &room, &whole);
        } else {
            put_labels(row, &room, set);
        }
    }
}

static void put_samples(pdb_pool *pool, pdb_buffer *row, profdb *db, pdb_dictionary *dictionary,
                        const pdb_rows *samples) {
    size_t count = samples->count;
    pdb_hashed_stack *hashed = pdb_resize(pool, NULL, count + 1, sizeof *hashed);
    for (size_t at = 0; at < count; at++)
        hashed[at] = pdb_hash_stack(dictionary, samples->items[at].stack);
    for (int level = PDB_STACKS; level >= PDB_PATHS; level--) {
        pdb_put_length(row, count);
        for (size_t at = 0; at < count; at++)
            pdb_put_number(row, hashed[at].ids[level], 8);
    }
    pdb_put_length(row, count);
    for (size_t at = 0; at < count; at++)
        pdb_put_number(row, hashed[at].line, 4);
    pdb_put_length(row, count);
    PDB_EACH (sample, *samples)
        pdb_put_int(row, sample->value);
    pdb_put_length(row, count);
    put_sample_labels(pool, row, db, samples);
}

static const pdb_measurement *holder_of(const pdb_outgoing *profile, const pdb_measurement *own) {
    const pdb_measurement *holder = profile->counted.items;
    while (holder->vector_id != own->vector_id)
        holder++;
    return holder;
}

/* The same for all the profile's rows, so that a tally of one metric can be summed from the rows of its holder. */
static uint64_t kind_of(const pdb_outgoing *profile) {
    uint64_t kind =
        pdb_hash_pair(pdb_hash_text(profile->head.service), profile->head.labels_id + profile->head.is_period);
    PDB_EACH (each, profile->counted) {
        uint64_t parts[] = {pdb_hash_text(each->series->metric->name),
                            pdb_hash_text(each->sample_keys->json),
                            (uint64_t)(holder_of(profile, each) - profile->counted.items),
                            (uint64_t)each->scale,
                            (uint64_t)each->decimals,
                            each->series->temporality,
                            flags_of(profile, (size_t)(each - profile->counted.items))};
        for (size_t at = 0; at < PDB_COUNT(parts); at++)
            kind = pdb_hash_pair(kind, parts[at]);
    }
    return kind;
}

static pdb_tally_use tally_use_of(const pdb_measurement *own) {
    return own->is_period || own->unmeasured            ? PDB_NO_TALLIES
           : own->series->temporality == PDB_CUMULATIVE ? PDB_TALLIES_TO_LIST
                                                        : PDB_TALLIES_TO_ADD;
}

static void put_details(pdb_pool *pool, pdb_buffer *row, const pdb_outgoing *profile, const pdb_measurement_row *own) {
    pdb_details details = {.profile = profile->record.row, .lives = own->lives};
    PDB_EACH (stretch, profile->record.absorbed)
        if (stretch->metric == own->metric)
            PDB_PUSH(pool, details.absorbed,
                     (pdb_absorbed){pdb_labels_digest(pool, &stretch->labels), stretch->base_time_ns,
                                    stretch->last_time_ns});
    pdb_buffer text = pdb_buffer_new(pool);
    pdb_pack_details(&text, &details);
    pdb_put_string(row, pdb_buffer_slice(&text));
}

static void put_sharers(pdb_buffer *row, const pdb_outgoing *profile, const pdb_measurement *own) {
    size_t count = 0;
    PDB_EACH (each, profile->counted)
        count += holder_of(profile, each) == own;
    pdb_put_length(row, count);
    PDB_EACH (each, profile->counted)
        if (holder_of(profile, each) == own)
            pdb_put_text(row, each->series->metric->name);
    pdb_put_length(row, count);
    PDB_EACH (each, profile->counted)
        if (holder_of(profile, each) == own)
            pdb_put_int(row, each->scale);
}

static void put_counts(pdb_buffer *row, const pdb_outgoing *profile, size_t at, uint64_t kind) {
    const pdb_measurement *own = &profile->counted.items[at];
    pdb_put_number(row, profile->head.labels_id, 8);
    pdb_put_number(row, own->series->temporality, 1);
    pdb_put_number(row, flags_of(profile, at), 1);
    pdb_put_number(row, kind, 8);
    pdb_put_number(row, tally_use_of(own), 1);
    pdb_put_int(row, base_of(&profile->record.measurements.items[at]));
    pdb_put_int(row, own->duration_ns);
    pdb_put_real(row, own->work);
    pdb_put_int(row, own->weight);
    pdb_put_int(row, own->total);
    pdb_put_int(row, own->scale);
    pdb_put_number(row, (uint64_t)own->decimals, 1);
    pdb_put_text(row, holder_of(profile, own)->series->metric->name);
}

void pdb_put_outgoing(pdb_buffer *rows, pdb_catalog *catalog, pdb_dictionary *dictionary, const pdb_outgoing *profile) {
    pdb_pool *pool = pdb_scratch();
    pdb_buffer room = pdb_buffer_new(pool);
    pdb_rows *samples = PDB_NEW(pool, pdb_rows, profile->counted.count);
    uint64_t kind = kind_of(profile);
    pdb_forget_tags(catalog->db);
    pdb_dictionary_begin(dictionary, &profile->record);
    for (size_t at = 0; at < profile->counted.count; at++) {
        const pdb_measurement *own = &profile->counted.items[at], *holder = holder_of(profile, own);
        if (holder == own)
            pdb_load_rows(pool, catalog->db, own->vector_id, 1, &samples[at]);
        pdb_row_head head = profile->head;
        head.metric = own->series->metric->name;
        put_key(rows, &head);
        pdb_put_number(rows, head.collector, 8);
        pdb_put_number(rows, profile->source, 8);
        pdb_put_number(rows, head.content, 8);
        pdb_put_length(rows, profile->members.count);
        PDB_EACH (member, profile->members)
            pdb_put_number(rows, *member, 8);
        put_labels(rows, &room, own->series->labels);
        put_labels(rows, &room, own->sample_keys);
        put_counts(rows, profile, at, kind);
        pdb_put_number(rows, samples[holder - profile->counted.items].count, 8);
        put_details(pool, rows, profile, &profile->record.measurements.items[at]);
        pdb_buffer_set_size(&room, 0);
        if (!at)
            pdb_pack_sightings(dictionary, profile->spooled.id, &room);
        pdb_put_string(rows, pdb_buffer_slice(&room));
        put_sharers(rows, profile, own);
        put_samples(pool, rows, catalog->db, dictionary, &samples[at]);
    }
    pdb_pool_free(pool);
}
