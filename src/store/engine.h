/* What an engine does for store/read.h, which says what each call means. There are two: the file, and the cluster. */
#ifndef PDB_STORE_ENGINE_H
#define PDB_STORE_ENGINE_H

#include "store/connection.h"

typedef void pdb_begin_read_call(pdb_pool *pool, profdb *db);
typedef const pdb_service_metrics *pdb_service_metrics_call(pdb_catalog *catalog);
typedef void pdb_tallies_call(pdb_catalog *catalog, const pdb_service_metrics *of, int64_t first_ns, int64_t last_ns,
                              pdb_tally_use use, pdb_pool *pool, pdb_measurements *measurements);
typedef void pdb_measurements_call(pdb_catalog *catalog, pdb_service_metric of, int64_t first_ns, int64_t last_ns,
                                   pdb_pool *pool, pdb_measurements *measurements);
typedef void pdb_split_call(pdb_catalog *catalog, const pdb_measurement *whole, pdb_pool *pool,
                            pdb_measurements *parts);
typedef const pdb_label_set *pdb_labels_call(pdb_catalog *catalog, int64_t id);
typedef void pdb_preload_labels_call(pdb_catalog *catalog, const pdb_measurements *measurements);
typedef void pdb_profile_measurements_call(pdb_catalog *catalog, int64_t profile_id, pdb_pool *pool,
                                           pdb_measurements *measurements);
typedef bool pdb_profile_call(pdb_catalog *catalog, int64_t id, pdb_stored_profile *profile);
typedef bool pdb_period_spans_call(pdb_catalog *catalog, pdb_service_metric of, int64_t time_ns);
typedef bool pdb_has_sibling_call(pdb_catalog *catalog, const pdb_measurement *measurement);
typedef bool pdb_counters_grow_call(pdb_catalog *catalog, pdb_service_metric of);
typedef bool pdb_series_test_call(pdb_catalog *catalog, const pdb_series *series, int64_t from_ns, int64_t to_ns);
typedef pdb_lives pdb_lives_call(pdb_catalog *catalog, int64_t period_id, int64_t metric_id, pdb_pool *pool);
typedef void pdb_read_sums_call(pdb_pool *pool, pdb_catalog *catalog, pdb_level level, const pdb_terms *terms,
                                pdb_sum_visitor visitor);
typedef bool pdb_read_function_sums_call(pdb_pool *pool, pdb_catalog *catalog, const pdb_terms *terms,
                                         pdb_function_visitor visitor);
typedef uint32_t pdb_id_limit_call(profdb *db, pdb_level level);
typedef void pdb_load_block_call(profdb *db, pdb_level level, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]);
typedef int64_t pdb_spelling_of_call(profdb *db, int64_t profile_id);

/* Each includes those before it. */
typedef enum pdb_symbol_need { PDB_RULES_ONLY, PDB_REACHED_SYMBOLS, PDB_ALL_SYMBOLS } pdb_symbol_need;

typedef struct pdb_engine {
    pdb_begin_read_call *begin_read;
    int64_t (*revision)(profdb *db);
    pdb_service_metrics_call *service_metrics;
    pdb_measurements_call *measurements;
    pdb_tallies_call *tallies;
    pdb_split_call *split;
    pdb_labels_call *labels;
    pdb_profile_measurements_call *profile_measurements;
    pdb_profile_call *profile;
    pdb_period_spans_call *period_spans;
    pdb_has_sibling_call *has_sibling;
    pdb_counters_grow_call *counters_grow;
    pdb_series_test_call *is_mixed, *is_absorbed;
    pdb_lives_call *lives;
    pdb_read_sums_call *read_sums;
    pdb_id_limit_call *block_count, *symbol_limit;
    pdb_load_block_call *load_block;
    /* The file in which to look up rules, functions and frames. */
    profdb *(*symbols)(profdb *db, pdb_symbol_need need);

    /* These may be NULL. */
    pdb_preload_labels_call *preload_labels;
    pdb_read_function_sums_call *read_function_sums;
    pdb_spelling_of_call *spelling_of;
} pdb_engine;

extern const pdb_engine pdb_file_engine;

pdb_begin_read_call pdb_file_begin_read;
pdb_service_metrics_call pdb_file_service_metrics;
pdb_measurements_call pdb_file_measurements;
pdb_tallies_call pdb_file_tallies;
pdb_split_call pdb_file_split;
pdb_labels_call pdb_file_labels;
pdb_preload_labels_call pdb_file_preload_labels;
pdb_profile_measurements_call pdb_file_profile_measurements;
pdb_profile_call pdb_file_profile;
pdb_period_spans_call pdb_file_period_spans;
pdb_has_sibling_call pdb_file_has_sibling;
pdb_counters_grow_call pdb_file_counters_grow;
pdb_series_test_call pdb_file_is_mixed, pdb_file_is_absorbed;
pdb_lives_call pdb_file_lives;
pdb_read_sums_call pdb_file_read_sums;
pdb_read_function_sums_call pdb_file_read_function_sums;
pdb_id_limit_call pdb_file_block_count, pdb_file_symbol_limit;
pdb_load_block_call pdb_file_load_block;
pdb_spelling_of_call pdb_file_spelling_of;

#endif
