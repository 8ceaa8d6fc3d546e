/* `profdb ls`: what the warehouse holds, by service and metric or by profile. */
#include "model/report.h"
#include "query/conditions.h"
#include "query/tallies.h"

static const profdb_column metric_columns[] = {
    {"service", PROFDB_PLAIN, .help = "the service"},
    {"metric", PROFDB_PLAIN, .help = "type:sample:unit"},
    {"unit", PROFDB_PLAIN, .detail = true, .help = "the metric's unit"},
    {"temporality", PROFDB_PLAIN, .help = "delta, cumulative or gauge"},
    {"is_default", PROFDB_PLAIN, .detail = true, .help = "whether profiles name it as their default metric"},
    {"profiles", PROFDB_PLAIN, .help = "how many, counting those that compaction merged"},
    {"series", PROFDB_PLAIN, .detail = true, .help = "distinct sets of profile labels"},
    {"first_time", PROFDB_PLAIN, .help = "the earliest profile's time"},
    {"last_time", PROFDB_PLAIN, .help = "the latest's"},
    {"labels", PROFDB_PLAIN, .help = "each profile label's values"},
    {"sample_labels", PROFDB_PLAIN, .help = "the keys of the samples' labels"},
    {0},
};

static const profdb_column profile_columns[] = {
    {"id", PROFDB_PLAIN, .help = "for --profile"},
    {"service", PROFDB_PLAIN, .help = "the service"},
    {"time", PROFDB_PLAIN, .help = "when it began"},
    {"duration_ns", PROFDB_DURATION, .help = "null if unknown"},
    {"work", PROFDB_PLAIN, .detail = true, .help = "from ingest --work"},
    {"labels", PROFDB_PLAIN, .help = "its labels"},
    {"metrics", PROFDB_PLAIN, .detail = true, .help = "the names of its metrics"},
    {"sample_count", PROFDB_PLAIN, .help = "distinct pairs of stack and sample labels"},
    {"merged_count", PROFDB_PLAIN, .detail = true, .help = "how many profiles compaction merged into it, else 1"},
    {"source", PROFDB_PLAIN, .help = "the file that it came from"},
    {0},
};

static pdb_cell sorted_list(pdb_pool *pool, const pdb_interner *texts) {
    return pdb_text_list(pool, pdb_sorted_texts(pool, texts), texts->keys.count);
}

/* A key that repeats has a list of its values. */
static pdb_cell labels_object(pdb_pool *pool, const pdb_label_set *set) {
    pdb_cell object = pdb_object(pool);
    const pdb_stored_label *labels = set->labels.items;
    for (size_t at = 0; at < set->labels.count;) {
        const char *key = labels[at].key;
        pdb_cell values = pdb_list(pool);
        for (; at < set->labels.count && pdb_same(labels[at].key, key); at++) {
            int64_t number;
            bool numeric = labels[at].numeric && pdb_parse_int(pdb_slice_of(labels[at].value), &number);
            pdb_list_add(values, numeric ? pdb_integer(number) : pdb_text(labels[at].value));
        }
        pdb_object_add(object, key, values.compound->fields.count > 1 ? values : values.compound->fields.items->value);
    }
    return object;
}

/* The label values of the latest row. A service's metrics mostly have the same series, and so share them. */
typedef struct listed_labels {
    uint64_t digest; /* of the label sets' ids */
    pdb_cell values;
} listed_labels;

static pdb_cell values_by_key(pdb_pool *pool, profdb_result *result, pdb_label_set pairs) {
    pdb_cell object = pdb_object(pool);
    const pdb_stored_label *labels = pairs.labels.items;
    for (size_t at = 0; at < pairs.labels.count;) {
        const char *key = labels[at].key;
        pdb_cell values = pdb_list(pool);
        for (; at < pairs.labels.count && pdb_same(labels[at].key, key); at++)
            pdb_list_add(values, pdb_text(labels[at].value));
        pdb_object_add(object, key, pdb_result_keep(result, values));
    }
    return pdb_result_keep(result, object);
}

static void add_metric(pdb_resolved_selection *resolved, pdb_pool *pool, profdb_result *result,
                       const pdb_measurement *measurements, size_t count, listed_labels *labels) {
    const pdb_series *series = measurements->series;
    pdb_interner sample_keys = {.pool = pool};
    int64_t profiles = 0, last_ns = pdb_last_profile_ns(resolved, measurements, count);
    bool is_default = false;
    for (const pdb_measurement *measurement = measurements; measurement < measurements + count; measurement++) {
        profiles += measurement->weight;
        is_default |= measurement->is_default;
        PDB_EACH (label, measurement->sample_keys->labels)
            pdb_intern_text(&sample_keys, label->key);
    }
    pdb_indexes ids = pdb_distinct_label_ids(pool, measurements, count);
    uint64_t digest = 0;
    PDB_EACH (id, ids)
        digest += pdb_mix(*id + UINT64_C(1));
    if (digest != labels->digest) {
        pdb_label_set pairs = pdb_catalog_label_values(resolved->catalog, pool, measurements, count);
        *labels = (listed_labels){digest, values_by_key(pool, result, pairs)};
    }
    PDB_ROW(result, pdb_text(series->service->name), pdb_text(series->metric->name), pdb_text(series->metric->unit),
            pdb_text(pdb_temporality_names[series->temporality - PDB_DELTA]), pdb_boolean(is_default),
            pdb_integer(profiles), pdb_integer((int64_t)ids.count), pdb_time(measurements->time_ns), pdb_time(last_ns),
            labels->values, sorted_list(pool, &sample_keys));
}

static void add_profile(pdb_resolved_selection *resolved, pdb_pool *pool, profdb_result *result,
                        const pdb_measurement *measurements, size_t count) {
    pdb_stored_profile profile;
    if (!pdb_catalog_profile(resolved->catalog, measurements->profile_id, &profile))
        pdb_fail_damaged("profile %lld is missing", (long long)measurements->profile_id);
    pdb_interner metrics = {.pool = pool};
    for (size_t at = 0; at < count; at++)
        pdb_intern_text(&metrics, measurements[at].series->metric->name);
    PDB_ROW(result, pdb_integer(profile.id), pdb_text(profile.service->name), pdb_time(profile.time_ns),
            pdb_integer_if_any(profile.duration_ns), profile.work > 0 ? pdb_real(profile.work) : PDB_NULL,
            labels_object(pool, profile.labels), sorted_list(pool, &metrics), pdb_integer(profile.sample_count),
            pdb_integer(profile.merged_count), pdb_text_if_any(profile.source));
}

static int row_order(const pdb_series *a, const pdb_series *b) {
    if (a->service != b->service)
        return strcmp(a->service->name, b->service->name);
    return a->metric != b->metric ? strcmp(a->metric->name, b->metric->name)
                                  : PDB_ORDER(a->temporality, b->temporality);
}

static int compare_by_metric(const void *left, const void *right) {
    const pdb_measurement *a = left, *b = right;
    int order = row_order(a->series, b->series);
    return order ? order : PDB_ORDER(a->time_ns, b->time_ns);
}

static bool share_a_row(const pdb_measurement *a, const pdb_measurement *b, bool by_profile) {
    return by_profile ? a->profile_id == b->profile_id : !row_order(a->series, b->series);
}

/* A profile's measurements follow each other, unless some are in tallies. Then its one default measurement counts. */
static int64_t count_profiles(const pdb_resolved_selection *resolved) {
    int64_t profiles = 0, previous_id = 0;
    PDB_EACH (each, resolved->measurements) {
        if (each->tally)
            profiles += each->tally->defaults;
        else if (resolved->tallies && !each->is_period ? each->is_default : each->profile_id != previous_id)
            profiles += each->weight;
        previous_id = each->profile_id;
    }
    return profiles;
}

int profdb_list(profdb *db, const profdb_selection *selection, const profdb_list_options *given, profdb_result **result,
                profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_list_options, options, given);
    pdb_resolved_selection *resolved =
        (options.profiles ? pdb_resolve_all_metrics : pdb_resolve_listing)(trap.pool, db, selection);
    if (resolved->selection.focus || resolved->selection.ignore || resolved->selection.hide)
        pdb_fail(PROFDB_USAGE, "a listing is of whole profiles, so --focus, --ignore and --hide do not apply");
    profdb_result *made =
        pdb_result_new(trap.pool, "ls", PDB_ROWS, options.profiles ? profile_columns : metric_columns);
    made->layout = options.profiles ? PDB_LAYOUT_PLAIN : PDB_LAYOUT_LS;
    pdb_measurement *measurements = resolved->measurements.items;
    size_t count = resolved->measurements.count, limit = options.limit > 0 ? (size_t)options.limit : SIZE_MAX;
    pdb_result_set(made, "profiles", pdb_integer(count_profiles(resolved)));
    pdb_selection_pass_warnings(resolved, made);
    if (!options.profiles)
        pdb_sort(measurements, count, sizeof *measurements, compare_by_metric);
    listed_labels labels = {0};
    for (size_t start = 0, end; start < count && made->row_count < limit; start = end) {
        for (end = start + 1; end < count && share_a_row(&measurements[start], &measurements[end], options.profiles);)
            end++;
        pdb_pool *pool = pdb_pool_new(trap.pool);
        if (options.profiles)
            add_profile(resolved, pool, made, measurements + start, end - start);
        else
            add_metric(resolved, pool, made, measurements + start, end - start, &labels);
        pdb_pool_free(pool);
    }
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}

PDB_DEFINE_RUN(profdb_list)

static const pdb_parameter parameters[] = {
    {"profiles", PROFDB_KIND_FLAG, offsetof(profdb_list_options, profiles), .help = "list single profiles"},
    {"limit", PROFDB_KIND_COUNT, offsetof(profdb_list_options, limit), "N", "how many rows; 0 is all", .letter = 'n'},
    {0},
};

const pdb_report pdb_report_ls = {
    .about = {.name = "ls", .summary = "services, metrics, labels and time spans"},
    .parameters = parameters,
    .columns = metric_columns,
    .options_size = sizeof(profdb_list_options),
    .run = run,
};
