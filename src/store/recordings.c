/* Storing a finished recording. */
#include "store/identity/identity.h"
#include "store/idle_reports.h"
#include "store/sample_labels.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static inline pdb_digest digest_of(const void *bytes, size_t size) {
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (pdb_digest){hash.low64, hash.high64};
}

pdb_content_keys pdb_content_keys_of(pdb_pool *pool, const pdb_recording *recording) {
    pdb_digest *strings = pdb_resize(pool, NULL, recording->strings.keys.count, sizeof *strings);
    pdb_content_keys keys = {pdb_resize(pool, NULL, recording->frames.count + 1, sizeof(pdb_digest)),
                             pdb_resize(pool, NULL, recording->stacks.count, sizeof(pdb_digest))};
    for (size_t at = 0; at < recording->strings.keys.count; at++)
        strings[at] = pdb_digest_of(recording->strings.keys.items[at].data, recording->strings.keys.items[at].size);
    for (size_t at = 0; at < recording->frames.count; at++) {
        const pdb_frame *frame = &recording->frames.items[at];
        pdb_digest parts[] = {strings[frame->name],
                              strings[frame->file],
                              {(uint64_t)frame->line, (uint64_t)frame->start_line},
                              {pdb_pair(frame->column, frame->flags), frame->address},
                              strings[frame->module],
                              strings[frame->system_name],
                              strings[frame->build_id]};
        keys.frames[at] = frame->module | frame->system_name | frame->build_id ? digest_of(parts, sizeof parts)
                                                                               : digest_of(parts, 4 * sizeof *parts);
    }
    keys.stacks[0] = (pdb_digest){0};
    for (size_t at = 1; at < recording->stacks.count; at++) {
        pdb_digest parts[] = {keys.stacks[recording->stacks.items[at].parent],
                              keys.frames[recording->stacks.items[at].frame]};
        keys.stacks[at] = digest_of(parts, sizeof parts);
    }
    pdb_resize(pool, strings, 0, 0);
    return keys;
}

typedef struct recording_writer {
    pdb_writer *writer;
    pdb_pool *pool;
    const pdb_recording *recording;
    pdb_content_keys keys;
    pdb_recording_frames frames;
    int64_t service_id;
    uint32_t *label_ids; /* by index, for samples */
    pdb_tag_keys tag_keys;
    pdb_indexes unwritten;
} recording_writer;

static pdb_digest key_of(const recording_writer *store, pdb_stack_index index) {
    return (pdb_digest){store->keys.stacks[index].low, store->keys.stacks[index].high ^ store->frames.salt};
}

static pdb_stack_ref ref_of(const pdb_id_cache_entry *entry) {
    return (pdb_stack_ref){entry->id, entry->path, entry->line, entry->depth, entry->new_stack, entry->new_path};
}

/* Writes a stack that is not in the cache, from its deepest caller that is. The cache gets the stack, and those of its
 * callers that were stored already: the others are seldom seen again. */
static pdb_stack_ref write_stack(recording_writer *store, pdb_stack_index index) {
    enum { CALLERS_AHEAD = 4 };
    pdb_writer *writer = store->writer;
    const pdb_stack *stacks = store->recording->stacks.items;
    const pdb_id_cache_entry *found = NULL;
    pdb_stack_index at = index, ahead = stacks[index].parent;
    for (int count = 1; count < CALLERS_AHEAD; count++, ahead = stacks[ahead].parent)
        pdb_id_cache_prefetch(&writer->stacks, store->keys.stacks[ahead]);
    do {
        PDB_PUSH(store->pool, store->unwritten, at);
        pdb_id_cache_prefetch(&writer->stacks, store->keys.stacks[ahead]);
        ahead = stacks[ahead].parent;
        at = stacks[at].parent;
    } while (at && !(found = pdb_id_cache_find(&writer->stacks, key_of(store, at))));
    pdb_stack_ref stack = found ? ref_of(found) : (pdb_stack_ref){0};
    while (store->unwritten.count) {
        at = store->unwritten.items[--store->unwritten.count];
        uint64_t added = writer->trees[PDB_STACKS].added;
        if (!store->frames.leaves_stack || !store->frames.leaves_stack[at])
            stack =
                pdb_write_call(writer, store->service_id, stack, pdb_frame_in_stacks(&store->frames, stacks[at].frame));
        if (stack.stack && (at == index || added == writer->trees[PDB_STACKS].added))
            pdb_id_cache_add(&writer->stacks, writer->bounds->id_cache_slots,
                             (pdb_id_cache_entry){key_of(store, at),
                                                  stack.stack,
                                                  {stack.path},
                                                  stack.line,
                                                  stack.depth,
                                                  stack.new_stack,
                                                  stack.new_path});
    }
    return stack;
}

static inline pdb_stack_ref stack_for(recording_writer *store, pdb_stack_index index) {
    if (!index)
        return (pdb_stack_ref){0};
    const pdb_id_cache_entry *found = pdb_id_cache_find(&store->writer->stacks, key_of(store, index));
    return found ? ref_of(found) : write_stack(store, index);
}

pdb_label_set pdb_stored_labels(pdb_pool *pool, const pdb_recording *recording, pdb_labels_index index) {
    pdb_label_set set = {0};
    size_t count;
    for (const pdb_label *label = pdb_recording_labels_at(recording, index, &count); count--; label++)
        PDB_PUSH(pool, set.labels,
                 (pdb_stored_label){.key = pdb_recording_string_at(recording, label->key),
                                    .value = label->text ? pdb_recording_string_at(recording, label->text)
                                                         : pdb_format(pool, "%lld", (long long)label->number),
                                    .unit = pdb_recording_string_at(recording, label->unit),
                                    .numeric = !label->text});
    return set;
}

static uint32_t write_labels(pdb_writer *writer, const pdb_recording *recording, pdb_labels_index index) {
    pdb_pool *pool = pdb_scratch();
    pdb_label_set set = pdb_stored_labels(pool, recording, index);
    uint32_t id = pdb_write_labels(writer, set.labels.items, set.labels.count);
    pdb_pool_free(pool);
    return id;
}

static uint32_t labels_for(recording_writer *store, pdb_labels_index index) {
    if (!index || store->label_ids[index])
        return store->label_ids[index];
    pdb_pool *pool = pdb_scratch();
    pdb_label_set set = pdb_stored_labels(pool, store->recording, index);
    store->label_ids[index] =
        pdb_write_tagged_labels(store->writer, store->tag_keys, set.labels.items, set.labels.count);
    pdb_pool_free(pool);
    return store->label_ids[index];
}

/* A snapshot's rows stay in the profile's pool. */
static int64_t write_column(recording_writer *store, pdb_pool *profile_pool, int64_t metric_id,
                            const pdb_column *column, pdb_temporality temporality) {
    pdb_pool *pool = pdb_pool_new(profile_pool);
    const pdb_sample *samples = column->samples.items;
    pdb_rows rows = {0};
    pdb_entries by_path = {0};
    PDB_RESERVE(pool, rows, column->samples.count);
    PDB_RESERVE(pool, by_path, column->samples.count);
    for (size_t at = 0; at < column->samples.count; at++) {
        if (at + 2 * PDB_LOOK_AHEAD < column->samples.count)
            __builtin_prefetch(&store->keys.stacks[samples[at + 2 * PDB_LOOK_AHEAD].stack]);
        if (at + PDB_LOOK_AHEAD < column->samples.count)
            pdb_id_cache_prefetch(&store->writer->stacks, store->keys.stacks[samples[at + PDB_LOOK_AHEAD].stack]);
        pdb_stack_ref stack = stack_for(store, samples[at].stack);
        rows.items[rows.count++] = (pdb_row){
            .stack = stack.stack, .labels_id = labels_for(store, samples[at].labels), .value = samples[at].value};
        by_path.items[by_path.count++] =
            (pdb_entry){.node = stack.path, .line = stack.line, .value = samples[at].value};
    }
    for (size_t at = 0; store->frames.stack_labels && at < rows.count; at++)
        rows.items[at].labels_id =
            pdb_add_own_labels(store->writer, store->frames.stack_labels[samples[at].stack], rows.items[at].labels_id);
    if (temporality == PDB_CUMULATIVE)
        return pdb_hold_vector(store->writer, metric_id, column->decimals, rows);
    int64_t id = temporality == PDB_GAUGE
                     ? pdb_write_bare_vector(store->writer, metric_id, column->decimals, &rows)
                     : pdb_write_vector(store->writer, metric_id, column->decimals, &rows, &by_path);
    pdb_pool_free(pool);
    return id;
}

/* How many times `base` the column is, or 0 if it is no whole multiple. */
static int64_t multiple_of(const pdb_column *column, const pdb_column *base) {
    if (!base->samples.count || column->samples.count != base->samples.count || column->decimals != base->decimals)
        return 0;
    pdb_int128 times = column->samples.items->value / base->samples.items->value;
    for (size_t at = 0; at < base->samples.count; at++) {
        const pdb_sample *a = &column->samples.items[at], *b = &base->samples.items[at];
        if (a->stack != b->stack || a->labels != b->labels || a->value != b->value * times)
            return 0;
    }
    return times > 0 && pdb_fits_int64(times) ? (int64_t)times : 0;
}

/* The metric whose rows this one shares: of those that it is a multiple of, the one with the smallest values. */
static size_t vector_owner(const pdb_recording *recording, const pdb_profile *profile, size_t metric, int64_t *scale) {
    size_t owner = metric;
    *scale = 1;
    for (size_t other = 0; other < recording->metrics.count; other++) {
        if (other == metric ||
            recording->metrics.items[other].temporality != recording->metrics.items[metric].temporality)
            continue;
        int64_t times = multiple_of(&profile->columns.items[metric], &profile->columns.items[other]);
        if (times > *scale || (times == *scale && other < owner))
            owner = other, *scale = times;
    }
    return owner;
}

static int64_t count_samples(pdb_pool *pool, const pdb_profile *profile, const size_t *owners) {
    size_t vectors = 0, rows = 0;
    for (size_t metric = 0; metric < profile->columns.count; metric++)
        if (owners[metric] == metric && profile->columns.items[metric].samples.count)
            vectors++, rows = profile->columns.items[metric].samples.count;
    if (vectors < 2)
        return (int64_t)rows;
    pdb_map distinct = {.pool = pool};
    PDB_EACH (column, profile->columns)
        PDB_EACH (sample, column->samples)
            pdb_map_add(&distinct, pdb_pair(sample->stack, sample->labels), 1);
    return (int64_t)distinct.used;
}

static bool has_counters(const pdb_recording *recording) {
    PDB_EACH (metric, recording->metrics)
        if (metric->temporality == PDB_CUMULATIVE)
            return true;
    return false;
}

static void write_profile(recording_writer *store, const pdb_profile *profile, size_t part, const int64_t *metric_ids,
                          pdb_placement placement) {
    const pdb_recording *recording = store->recording;
    size_t count = recording->metrics.count;
    pdb_pool *pool = pdb_pool_new(store->pool);
    size_t *owners = PDB_NEW(pool, size_t, count);
    store->service_id = pdb_write_service(store->writer, pdb_recording_string_at(recording, profile->service));
    size_t default_metric = profile->columns.items[recording->default_metric].absent ? 0 : recording->default_metric;
    while (profile->columns.items[default_metric].absent)
        default_metric++;
    int64_t *vector_ids = PDB_NEW(pool, int64_t, count), *scales = PDB_NEW(pool, int64_t, count);
    for (size_t at = 0; at < count; at++)
        if (!profile->columns.items[at].absent &&
            (owners[at] = vector_owner(recording, profile, at, &scales[at])) == at)
            vector_ids[at] = write_column(store, pool, metric_ids[at], &profile->columns.items[at],
                                          recording->metrics.items[at].temporality);
    pdb_profile_record record = {.row = {.time_ns = placement.time_ns + profile->offset_ns,
                                         .duration_ns = profile->duration_ns,
                                         .sample_count = count_samples(pool, profile, owners),
                                         .merged_count = 1,
                                         .work = placement.work},
                                 .source_id = placement.source_id,
                                 .part = (int64_t)part,
                                 .spelling_id = store->frames.spelling_id};
    for (size_t at = 0; at < count; at++) {
        pdb_temporality temporality = recording->metrics.items[at].temporality;
        if (!profile->columns.items[at].absent)
            PDB_PUSH(pool, record.measurements,
                     (pdb_measurement_row){.metric = pdb_catalog_metric(store->writer->catalog, metric_ids[at]),
                                           .temporality = temporality,
                                           .vector_id = vector_ids[owners[at]],
                                           .scale = scales[at],
                                           .weight = 1,
                                           .duration_ns = temporality == PDB_CUMULATIVE ? 0 : profile->duration_ns,
                                           .work = placement.work,
                                           .is_default = at == default_metric});
    }
    int64_t id = pdb_write_profile(
        store->writer, &record,
        (pdb_destination){store->service_id, write_labels(store->writer, recording, profile->labels)}, false);
    if (has_counters(recording))
        pdb_find_process(store->writer, id);
    pdb_pool_free(pool);
}

void pdb_write_recording(pdb_writer *writer, const pdb_recording *recording, pdb_content_keys keys,
                         pdb_placement placement) {
    pdb_pool *pool = pdb_pool_new(writer->pool);
    recording_writer store = {.writer = writer,
                              .pool = pool,
                              .recording = recording,
                              .keys = keys,
                              .frames = pdb_prepare_frames(writer, pool, recording, keys.frames, placement.time_ns),
                              .label_ids = PDB_NEW(pool, uint32_t, recording->label_sets.keys.count)};
    if (!store.frames.stack_labels) /* those are joined with stored sets */
        store.tag_keys = pdb_choose_tag_keys(recording);
    int64_t *metric_ids = PDB_NEW(pool, int64_t, recording->metrics.count);
    for (size_t at = 0; at < recording->metrics.count; at++) {
        const pdb_metric *metric = &recording->metrics.items[at];
        metric_ids[at] = pdb_write_metric(writer, metric->type, metric->sample, metric->unit);
    }
    size_t part = 0;
    PDB_EACH (profile, recording->profiles)
        write_profile(&store, *profile, part++, metric_ids, placement);
    pdb_idle_finder *finder = pdb_idle_finder_new(pool, writer, recording, placement);
    for (const pdb_profile *idle; finder && part < PDB_MAX_PROFILES && (idle = pdb_next_idle_report(finder));)
        write_profile(&store, idle, part++, metric_ids, placement);
    pdb_pool_free(pool);
}

static bool any_snapshot_collides(pdb_writer *writer, const pdb_recording *recording, int64_t time_ns) {
    PDB_EACH (metric, recording->metrics)
        PDB_EACH (profile, recording->profiles) {
            if (metric->temporality != PDB_CUMULATIVE)
                break;
            int64_t service_id = pdb_write_service(writer, pdb_recording_string_at(recording, (*profile)->service));
            int64_t series_id = pdb_write_series(writer, service_id,
                                                 pdb_write_metric(writer, metric->type, metric->sample, metric->unit),
                                                 write_labels(writer, recording, (*profile)->labels), PDB_CUMULATIVE);
            if (pdb_snapshot_collides(writer->db, series_id, INT64_MIN, time_ns + (*profile)->offset_ns))
                return true;
        }
    return false;
}

/* The check writes the recording's labels. A collision rolls that back, so that erased labels do not come back. */
bool pdb_recording_splits_compacted(pdb_writer *writer, const pdb_recording *recording, int64_t time_ns) {
    if (!has_counters(recording))
        return false;
    pdb_run(pdb_sql(writer->db, "SAVEPOINT looking", ""));
    bool collides = any_snapshot_collides(writer, recording, time_ns);
    if (collides) {
        pdb_run(pdb_sql(writer->db, "ROLLBACK TO looking", ""));
        pdb_writer_forget(writer);
    }
    pdb_run(pdb_sql(writer->db, "RELEASE looking", ""));
    return collides;
}

int64_t pdb_delta_series(pdb_writer *writer, const pdb_recording *recording, const pdb_profile *profile,
                         const pdb_metric *metric) {
    int64_t service_id = pdb_write_service(writer, pdb_recording_string_at(recording, profile->service)),
            labels_id = write_labels(writer, recording, profile->labels);
    return pdb_run(pdb_sql(writer->db,
                           "SELECT series.id FROM metric CROSS JOIN series ON series.metric_id = metric.id"
                           " WHERE (type, sample, unit) = (?, ?, ?) AND service_id = ? AND label_set_id = ?"
                           " AND temporality = 'delta'",
                           "sssii", metric->type, metric->sample, metric->unit, service_id, labels_id));
}

int64_t pdb_previous_delta_end(pdb_writer *writer, const pdb_recording *recording, const pdb_metric *metric,
                               int64_t before_ns) {
    return pdb_run(pdb_sql(writer->db,
                           "SELECT time_ns + coalesce(duration_ns, 0) FROM measurement"
                           " WHERE series_id = ? AND time_ns < ? ORDER BY time_ns DESC LIMIT 1",
                           "ii", pdb_delta_series(writer, recording, recording->profiles.items[0], metric), before_ns));
}
