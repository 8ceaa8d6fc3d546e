/* What the writers of the export formats share. */
#ifndef PDB_EXPORT_EXPORT_H
#define PDB_EXPORT_EXPORT_H

#include "query/merge.h"
#include "query/sides.h"
#include "render/sink.h"

typedef struct pdb_export {
    pdb_pool *pool;
    const profdb_output *output;
    pdb_resolved_selection *resolved; /* the selection; it is also the merge's first */
    pdb_merge *merge;                 /* a base is its second selection */
    double base_factor;               /* puts the base's sums on the selection's scale */
    profdb_result *summary;
    bool for_pgo;
} pdb_export;

/* pprof needs a merge with PDB_MERGE_FRAMES. */
void pdb_export_pprof(const pdb_export *job);
void pdb_export_collapsed(const pdb_export *job);
void pdb_export_speedscope(const pdb_export *job);
void pdb_export_jsonl(const pdb_export *job);

/* The value of a sum from that side of the merge. Fails if it is unknown, as a rate with no duration is. */
pdb_cell pdb_export_value(const pdb_export *job, size_t side, pdb_int128 sum);
/* The name, followed at line granularity by ` (file:line)`. */
const char *pdb_export_name(pdb_pool *pool, const pdb_symbol *symbol);

/* gzip.c: compresses what is written to an output. */
typedef struct pdb_gzip pdb_gzip;
pdb_gzip *pdb_gzip_new(pdb_pool *pool, const profdb_output *output);
/* Takes the bytes out of `plain`. The last call ends the stream. */
void pdb_gzip_write(pdb_gzip *gzip, pdb_buffer *plain, bool last);

/* Samples added up by group and node, in order of first sight. Start one as `{.positions.pool = pool}`. */
typedef struct pdb_stack_sum {
    pdb_int128 sum;
    uint32_t group, node;
} pdb_stack_sum;

typedef struct pdb_stack_sums {
    pdb_map positions;
    PDB_ARRAY(pdb_stack_sum) entries;
} pdb_stack_sums;

/* Its context is a pdb_stack_sums. */
pdb_sample_visitor pdb_add_stack_sums;

#endif
