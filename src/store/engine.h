/* What an engine does for store/read.h, which says what each call means. There are two: the file, and the cluster. */
#ifndef PDB_STORE_ENGINE_H
#define PDB_STORE_ENGINE_H

#include "store/connection.h"

/* Each includes those before it. */
typedef enum pdb_symbol_need { PDB_RULES_ONLY, PDB_REACHED_SYMBOLS, PDB_ALL_SYMBOLS } pdb_symbol_need;

/* Each call has the type of the function in store/read.h that it implements. */
typedef struct pdb_engine {
    __typeof__(pdb_begin_read) *begin_read;
    int64_t (*revision)(profdb *db);
    __typeof__(pdb_catalog_service_metrics) *service_metrics;
    __typeof__(pdb_catalog_measurements) *measurements;
    __typeof__(pdb_catalog_tallies) *tallies;
    __typeof__(pdb_catalog_split) *split;
    __typeof__(pdb_catalog_labels) *labels;
    __typeof__(pdb_catalog_profile_measurements) *profile_measurements;
    __typeof__(pdb_catalog_profile) *profile;
    __typeof__(pdb_catalog_period_spans) *period_spans;
    __typeof__(pdb_catalog_has_sibling) *has_sibling;
    __typeof__(pdb_catalog_counters_grow) *counters_grow;
    __typeof__(pdb_catalog_is_mixed) *is_mixed;
    __typeof__(pdb_catalog_is_absorbed) *is_absorbed;
    __typeof__(pdb_catalog_lives) *lives;
    __typeof__(pdb_read_sums) *read_sums;
    __typeof__(pdb_block_count) *block_count;
    __typeof__(pdb_symbol_limit) *symbol_limit;
    __typeof__(pdb_load_block) *load_block;
    /* The file in which to look up rules, functions and frames. */
    profdb *(*symbols)(profdb *db, pdb_symbol_need need);

    /* These may be NULL. */
    __typeof__(pdb_catalog_preload_labels) *preload_labels;
    __typeof__(pdb_read_function_sums) *read_function_sums;
    __typeof__(pdb_spelling_of) *spelling_of;
} pdb_engine;

extern const pdb_engine pdb_file_engine;

__typeof__(pdb_begin_read) pdb_file_begin_read;
__typeof__(pdb_catalog_service_metrics) pdb_file_service_metrics;
__typeof__(pdb_catalog_measurements) pdb_file_measurements;
__typeof__(pdb_catalog_tallies) pdb_file_tallies;
__typeof__(pdb_catalog_split) pdb_file_split;
__typeof__(pdb_catalog_labels) pdb_file_labels;
__typeof__(pdb_catalog_preload_labels) pdb_file_preload_labels;
__typeof__(pdb_catalog_profile_measurements) pdb_file_profile_measurements;
__typeof__(pdb_catalog_profile) pdb_file_profile;
__typeof__(pdb_catalog_period_spans) pdb_file_period_spans;
__typeof__(pdb_catalog_has_sibling) pdb_file_has_sibling;
__typeof__(pdb_catalog_counters_grow) pdb_file_counters_grow;
__typeof__(pdb_catalog_is_mixed) pdb_file_is_mixed;
__typeof__(pdb_catalog_is_absorbed) pdb_file_is_absorbed;
__typeof__(pdb_catalog_lives) pdb_file_lives;
__typeof__(pdb_read_sums) pdb_file_read_sums;
__typeof__(pdb_read_function_sums) pdb_file_read_function_sums;
__typeof__(pdb_block_count) pdb_file_block_count;
__typeof__(pdb_symbol_limit) pdb_file_symbol_limit;
__typeof__(pdb_load_block) pdb_file_load_block;
__typeof__(pdb_spelling_of) pdb_file_spelling_of;

#endif
