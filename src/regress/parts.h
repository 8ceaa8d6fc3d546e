/* The sets of stacks that can be blamed for a change, and each one's count in each bin. Counts are in samples. */
#ifndef PDB_REGRESS_PARTS_H
#define PDB_REGRESS_PARTS_H

#include "regress/quantum.h"

typedef enum pdb_part_kind {
    PDB_PART_TOTAL, /* the stacks that pass through a function */
    PDB_PART_SELF,  /* those that end in it */
    PDB_PART_CALL,  /* those in which it makes the outermost call of `callee` */
} pdb_part_kind;

#define PDB_PART_KINDS 3
/* Part 0 is the total of the tree's root. */
#define PDB_WHOLE 0

typedef struct pdb_part {
    pdb_part_kind kind;
    uint32_t symbol, callee;
    uint32_t context; /* the total of a caller that holds nearly all of it and as much again; 0 if none */
    double mass;      /* its count in all bins */
    double depth;     /* the mean of its nodes' */
    bool testable;    /* it has enough samples ever to show a change */
} pdb_part;

typedef struct pdb_part_sample {
    uint32_t node;
    float count;
} pdb_part_sample;

typedef PDB_ARRAY(pdb_part_sample) pdb_part_samples;

typedef struct pdb_parts {
    pdb_pool *pool;
    const pdb_sequence *history;
    const pdb_tree *tree;
    pdb_quantum quantum;
    bool had_negatives; /* which were left out */
    size_t bin_count;
    PDB_ARRAY(pdb_part) list;
    size_t testable[PDB_PART_KINDS];
    uint32_t *of_symbol[2];            /* each symbol's total and self, or PDB_NONE */
    uint32_t *of_node[PDB_PART_KINDS]; /* the part that the node's subtree (or its self) adds to, or PDB_NONE */
    double *node_mass;                 /* each node's own count in all bins */
    pdb_part_samples *entries;         /* of each bin, less what has been explained */
    float *recorded, *remaining;       /* [part * bin_count + bin]: as recorded, and less what has been explained */
} pdb_parts;

/* Rare parts are left out, unless `every_function` keeps their total and self. */
pdb_parts *pdb_parts_new(pdb_pool *pool, const pdb_sequence *history, bool every_function);

static inline float *pdb_part_row(const pdb_parts *parts, float *table, uint32_t part) {
    return &table[part * parts->bin_count];
}
static inline const char *pdb_symbol_name(const pdb_parts *parts, uint32_t symbol) {
    return parts->tree->symbols->items[symbol].name;
}

/* The stacks of one part. */
typedef struct pdb_region {
    uint32_t part;
    bool *inside;      /* for each node */
    pdb_indexes nodes; /* those inside and their ancestors, children first */
} pdb_region;

pdb_region pdb_region_of(pdb_pool *pool, const pdb_parts *parts, uint32_t part);
/* For each part, the sum of `node_values` over the stacks that it shares with the region. */
double *pdb_region_overlaps(pdb_pool *pool, const pdb_parts *parts, const pdb_region *region,
                            const double *node_values);
/* Multiplies what remains of the region by each bin's factor. */
void pdb_region_scale(pdb_parts *parts, const pdb_region *region, const double *factors);

#endif
