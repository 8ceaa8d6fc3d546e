/* Reading what the warehouse holds: services, metrics, labels, series, measurements and symbols. */
#ifndef PDB_STORE_CATALOG_H
#define PDB_STORE_CATALOG_H

#include "model/recording.h"
#include "store/store.h"

typedef struct pdb_stored_label {
    const char *key, *value; /* a number is given as its digits */
    const char *unit;        /* of a number, or "" */
    bool numeric;
} pdb_stored_label;

/* Sorted by key, which may repeat. */
typedef struct pdb_label_set {
    int64_t id;
    const char *json;
    PDB_ARRAY(pdb_stored_label) labels;
} pdb_label_set;

/* The key's values with commas between them, or NULL if the set lacks the key. */
const char *pdb_label_value(pdb_pool *pool, const pdb_label_set *set, const char *key);

typedef struct pdb_service {
    int64_t id;
    const char *name;
} pdb_service;

typedef struct pdb_stored_metric {
    int64_t id;
    const char *name; /* type:sample:unit */
    const char *type, *sample, *unit;
} pdb_stored_metric;

typedef struct pdb_series {
    int64_t id;
    const pdb_service *service;
    const pdb_stored_metric *metric;
    const pdb_label_set *labels;
    pdb_temporality temporality;
} pdb_series;

/* The metrics that each service has profiles of, sorted by their names. */
typedef struct pdb_service_metric {
    const pdb_service *service;
    const pdb_stored_metric *metric;
} pdb_service_metric;

/* Loads each item once, within one transaction. */
typedef struct pdb_catalog {
    pdb_pool *pool;
    profdb *db;
    PDB_ARRAY(pdb_service_metric) streams;
    pdb_map positions;
    PDB_ARRAY(void *) items;
} pdb_catalog;

pdb_catalog *pdb_catalog_new(pdb_pool *pool, profdb *db);
const pdb_service *pdb_catalog_service(pdb_catalog *catalog, int64_t id);
const pdb_stored_metric *pdb_catalog_metric(pdb_catalog *catalog, int64_t id);
const pdb_series *pdb_catalog_series(pdb_catalog *catalog, int64_t id);
const pdb_label_set *pdb_catalog_labels(pdb_catalog *catalog, int64_t id);

/* One metric of one profile, as queries count it: for a cumulative profile, its increase. */
typedef struct pdb_measurement {
    const pdb_series *series;
    const pdb_label_set *sample_keys; /* the keys that its samples' labels have */
    int64_t profile_id, time_ns;
    int64_t duration_ns; /* 0 if unknown */
    double work;         /* 0 if unknown */
    int64_t weight;      /* how many profiles it adds up: more than 1 after compaction */
    int64_t vector_id, vector_metric_id;
    int64_t total, scale; /* its total is total * scale / 10^decimals */
    int decimals;
    bool is_default, compacted;
    bool first;     /* a cumulative series' first profile, which holds an unknown stretch of the past */
    bool restarted; /* a cumulative profile in which a stack fell */

    uint32_t bucket;       /* see pdb_selection_divide */
    pdb_int128 multiplier; /* what a query multiplies its vector by; 0 leaves it out */
} pdb_measurement;

typedef PDB_ARRAY(pdb_measurement) pdb_measurements;

/* Appends the stream's measurements from `first_ns` to `last_ns` inclusive, in order of time. */
void pdb_catalog_measurements(pdb_catalog *catalog, pdb_service_metric stream, int64_t first_ns, int64_t last_ns,
                              pdb_pool *pool, pdb_measurements *measurements);
/* The same for those with the given profile labels, and for those of one profile, in no order. */
void pdb_catalog_labelled_measurements(pdb_catalog *catalog, pdb_service_metric stream, int64_t labels_id,
                                       int64_t first_ns, int64_t last_ns, pdb_pool *pool,
                                       pdb_measurements *measurements);
void pdb_catalog_profile_measurements(pdb_catalog *catalog, int64_t profile_id, pdb_pool *pool,
                                      pdb_measurements *measurements);
/* Whether a compacted period of the stream holds profiles from both before `time_ns` and from then on. */
bool pdb_catalog_period_spans(pdb_catalog *catalog, pdb_service_metric stream, int64_t time_ns);
/* The times of the stream's first and last profile. */
void pdb_catalog_time_range(pdb_catalog *catalog, pdb_service_metric stream, int64_t *first_ns, int64_t *last_ns);
/* Whether the measurement's series has any other profile. */
bool pdb_catalog_has_sibling(pdb_catalog *catalog, const pdb_measurement *measurement);

typedef struct pdb_stored_profile {
    int64_t id, time_ns, duration_ns, sample_count, merged_count;
    int64_t last_time_ns; /* of the last profile that was merged into it */
    double work;
    const pdb_service *service;
    const pdb_label_set *labels;
    const char *source; /* "" for a compacted period */
    bool lines_dropped;
    pdb_strings labels_dropped;
} pdb_stored_profile;

/* False if there is no such profile. */
bool pdb_catalog_profile(pdb_catalog *catalog, int64_t id, pdb_stored_profile *profile);

/* Strings are never NULL. */
typedef struct pdb_stored_frame {
    int64_t function_id, line, start_line;
    const char *name, *file;
    const char *raw_name; /* "" for a frame with no symbol */
    const char *system_name, *module, *build_id;
    uint64_t address;
    uint32_t flags;
} pdb_stored_frame;

pdb_stored_frame pdb_load_frame(pdb_pool *pool, profdb *db, int64_t id);
void pdb_load_frame_place(profdb *db, int64_t id, int64_t *function_id, int64_t *line);
void pdb_load_function(pdb_pool *pool, profdb *db, int64_t id, const char **name, const char **file);

#endif
