/* Reading a scope's values as entries of a stored tree, with the conditions on sample labels applied. */
#ifndef PDB_QUERY_READING_H
#define PDB_QUERY_READING_H

#include "query/merge.h"
#include "store/read.h"

typedef struct pdb_selection_reader {
    pdb_resolved_selection *resolved;
    pdb_level level;
    pdb_grouping *grouping; /* may be NULL */
    bool whole;             /* ignore buckets, and also deliver the measurements that count for nothing, as zeros */
    pdb_entry_sink *sink;
    void *context;
    uint32_t bucket, group; /* of the entries being delivered */
} pdb_selection_reader;

void pdb_read_selection(pdb_pool *pool, pdb_selection_reader *reader);

/* grouping.c */
bool pdb_grouping_splits(const pdb_grouping *grouping, const pdb_measurement *measurement);
uint32_t pdb_grouping_of(pdb_grouping *grouping, const pdb_series *series, const pdb_label_set *sample_labels);

#endif
