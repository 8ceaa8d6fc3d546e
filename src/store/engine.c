/* Passing each call of store/read.h to the handle's engine. */
#include "store/tables.h"

static profdb *own_symbols(profdb *db, pdb_symbol_need need) {
    (void)need;
    return db;
}

const pdb_engine pdb_file_engine = {
    .begin_read = pdb_file_begin_read,
    .revision = pdb_revision,
    .service_metrics = pdb_file_service_metrics,
    .measurements = pdb_file_measurements,
    .tallies = pdb_file_tallies,
    .split = pdb_file_split,
    .labels = pdb_file_labels,
    .profile_measurements = pdb_file_profile_measurements,
    .profile = pdb_file_profile,
    .period_spans = pdb_file_period_spans,
    .has_sibling = pdb_file_has_sibling,
    .counters_grow = pdb_file_counters_grow,
    .is_mixed = pdb_file_is_mixed,
    .is_absorbed = pdb_file_is_absorbed,
    .lives = pdb_file_lives,
    .read_sums = pdb_file_read_sums,
    .block_count = pdb_file_block_count,
    .symbol_limit = pdb_file_symbol_limit,
    .load_block = pdb_file_load_block,
    .symbols = own_symbols,
    .preload_labels = pdb_file_preload_labels,
    .read_function_sums = pdb_file_read_function_sums,
    .spelling_of = pdb_file_spelling_of,
};

bool pdb_is_file(const profdb *db) {
    return !db->cluster;
}

void pdb_begin_read(pdb_pool *pool, profdb *db) {
    if (!db)
        pdb_fail(PROFDB_USAGE, "no warehouse was given");
    db->engine->begin_read(pool, db);
}

const pdb_service_metrics *pdb_catalog_service_metrics(pdb_catalog *catalog) {
    return catalog->db->engine->service_metrics(catalog);
}

void pdb_catalog_measurements(pdb_catalog *catalog, pdb_service_metric of, int64_t first_ns, int64_t last_ns,
                              pdb_pool *pool, pdb_measurements *measurements) {
    catalog->db->engine->measurements(catalog, of, first_ns, last_ns, pool, measurements);
}

void pdb_catalog_tallies(pdb_catalog *catalog, const pdb_service_metrics *of, int64_t first_ns, int64_t last_ns,
                         pdb_tally_use use, pdb_pool *pool, pdb_measurements *measurements) {
    catalog->db->engine->tallies(catalog, of, first_ns, last_ns, use, pool, measurements);
}

void pdb_catalog_split(pdb_catalog *catalog, const pdb_measurement *whole, pdb_pool *pool, pdb_measurements *parts) {
    catalog->db->engine->split(catalog, whole, pool, parts);
}

const pdb_label_set *pdb_catalog_labels(pdb_catalog *catalog, int64_t id) {
    return catalog->db->engine->labels(catalog, id);
}

void pdb_catalog_preload_labels(pdb_catalog *catalog, const pdb_measurements *measurements) {
    if (catalog->db->engine->preload_labels)
        catalog->db->engine->preload_labels(catalog, measurements);
}

void pdb_catalog_profile_measurements(pdb_catalog *catalog, int64_t profile_id, pdb_pool *pool,
                                      pdb_measurements *measurements) {
    catalog->db->engine->profile_measurements(catalog, profile_id, pool, measurements);
}

bool pdb_catalog_profile(pdb_catalog *catalog, int64_t id, pdb_stored_profile *profile) {
    return catalog->db->engine->profile(catalog, id, profile);
}

bool pdb_catalog_period_spans(pdb_catalog *catalog, pdb_service_metric of, int64_t time_ns) {
    return catalog->db->engine->period_spans(catalog, of, time_ns);
}

bool pdb_catalog_has_sibling(pdb_catalog *catalog, const pdb_measurement *measurement) {
    return catalog->db->engine->has_sibling(catalog, measurement);
}

bool pdb_catalog_counters_grow(pdb_catalog *catalog, pdb_service_metric of) {
    return catalog->db->engine->counters_grow(catalog, of);
}

bool pdb_catalog_is_mixed(pdb_catalog *catalog, const pdb_series *series, int64_t first_ns, int64_t last_ns) {
    return catalog->db->engine->is_mixed(catalog, series, first_ns, last_ns);
}

bool pdb_catalog_is_absorbed(pdb_catalog *catalog, const pdb_series *series, int64_t after_ns, int64_t before_ns) {
    return catalog->db->engine->is_absorbed(catalog, series, after_ns, before_ns);
}

pdb_lives pdb_catalog_lives(pdb_catalog *catalog, int64_t period_id, int64_t metric_id, pdb_pool *pool) {
    return catalog->db->engine->lives(catalog, period_id, metric_id, pool);
}

void pdb_read_sums(pdb_pool *pool, pdb_catalog *catalog, pdb_level level, const pdb_terms *terms,
                   pdb_sum_visitor visitor) {
    catalog->db->engine->read_sums(pool, catalog, level, terms, visitor);
}

bool pdb_read_function_sums(pdb_pool *pool, pdb_catalog *catalog, const pdb_terms *terms,
                            pdb_function_visitor visitor) {
    const pdb_engine *engine = catalog->db->engine;
    return engine->read_function_sums && engine->read_function_sums(pool, catalog, terms, visitor);
}

uint32_t pdb_block_count(profdb *db, pdb_level level) {
    return db->engine->block_count(db, level);
}

uint32_t pdb_symbol_limit(profdb *db, pdb_level level) {
    return db->engine->symbol_limit(db, level);
}

void pdb_load_block(profdb *db, pdb_level level, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]) {
    db->engine->load_block(db, level, block, nodes);
}

int64_t pdb_spelling_of(profdb *db, int64_t profile_id) {
    return db->engine->spelling_of ? db->engine->spelling_of(db, profile_id) : 0;
}
