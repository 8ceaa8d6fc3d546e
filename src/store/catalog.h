/* Reading what the warehouse holds: services, metrics, labels, series, measurements and symbols. */
#ifndef PDB_STORE_CATALOG_H
#define PDB_STORE_CATALOG_H

#include "store/connection.h"

struct pdb_catalog {
    pdb_pool *pool;
    profdb *db;
    pdb_service_metrics streams;
    pdb_map positions;
    PDB_ARRAY(void *) items;
};

const pdb_service *pdb_catalog_service(pdb_catalog *catalog, int64_t id);
const pdb_stored_metric *pdb_catalog_metric(pdb_catalog *catalog, int64_t id);
const pdb_series *pdb_catalog_series(pdb_catalog *catalog, int64_t id);
const pdb_label_set *pdb_catalog_labels(pdb_catalog *catalog, int64_t id);
/* pdb_catalog_measurements for those with the given profile labels, in no order. */
void pdb_catalog_labelled_measurements(pdb_catalog *catalog, pdb_service_metric stream, int64_t labels_id,
                                       int64_t first_ns, int64_t last_ns, pdb_pool *pool,
                                       pdb_measurements *measurements);

#endif
