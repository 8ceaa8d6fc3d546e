/* The sets of stacks that can be blamed for a change, and each one's count in each bin. Counts are in samples. */
#ifndef PDB_REGRESS_CANDIDATES_H
#define PDB_REGRESS_CANDIDATES_H

#include "regress/sequence.h"
#include "regress/thresholds.h"

typedef enum pdb_candidate_kind {
    PDB_TOTAL_OF, /* the stacks that pass through a function */
    PDB_SELF_OF,  /* those that end in it */
    PDB_CALL_OF,  /* those in which it makes the outermost call of `callee` */
} pdb_candidate_kind;

#define PDB_CANDIDATE_KINDS 3
/* Candidate 0 is the total of the tree's root. */
#define PDB_WHOLE 0

/* Whose work it is. The further down the list, the more its cost follows the machine's state. */
typedef enum pdb_owner {
    PDB_PROGRAM,
    PDB_RUNTIME, /* Go's runtime, which also calls back into the program */
    PDB_SYSTEM,  /* a collector, a wait or the kernel, with all that it calls */
} pdb_owner;

typedef struct pdb_candidate {
    pdb_candidate_kind kind;
    uint32_t symbol, callee;
    uint32_t context; /* the total of a caller that has nearly all of it and is twice as large, or 0 */
    double samples;   /* its count in all bins */
    double depth;     /* the mean of its nodes' */
    bool testable;    /* it has enough samples ever to show a change, and is no copy of another */
    pdb_owner owner;  /* of most of its function's calls */
} pdb_candidate;

typedef struct pdb_node_count {
    uint32_t node;
    float count;
} pdb_node_count;

typedef PDB_ARRAY(pdb_node_count) pdb_node_counts;

typedef struct pdb_sample_weight {
    double size; /* in the metric's unit */
    bool known;  /* if not, `size` is a floor, and only the spread between profiles can show the noise */
    bool varies; /* samples vary in size, as a heap profile's do */
    bool exact;  /* everything was counted, and nothing sampled */
} pdb_sample_weight;

typedef struct pdb_renames {
    uint32_t *latest;  /* for each symbol, the one that took its place in the end, or itself */
    const char *doubt; /* why a regression could hide among those that could not be paired, and what to do; or NULL */
} pdb_renames;

typedef struct pdb_candidates {
    pdb_pool *pool;
    const pdb_sequence *history;
    const pdb_tree *tree; /* the history's, with renamed functions under their latest symbols */
    pdb_renames renames;
    pdb_sample_weight sample_weight;
    bool had_negatives; /* which were left out */
    size_t bin_count;
    PDB_ARRAY(pdb_candidate) list;

    uint32_t *of_symbol[2]; /* each symbol's total and self, or PDB_NONE */
    /* The candidate that a node's subtree (or its self) adds to, or PDB_NONE. */
    uint32_t *of_node[PDB_CANDIDATE_KINDS];
    double *node_samples;        /* each node's own count in all bins */
    pdb_node_counts *entries;    /* of each bin, less what has been explained */
    float *recorded, *remaining; /* [candidate * bin_count + bin]: as recorded, and less what has been explained */
} pdb_candidates;

/* Rare candidates are left out, unless `every_function` keeps their total and self. */
pdb_candidates *pdb_candidates_new(pdb_pool *pool, const pdb_sequence *history, bool every_function);

/* Two steps of that call. The second needs only the tree, the entries and `node_samples`. */
pdb_sample_weight pdb_sample_weight_of(const pdb_sequence *history);
pdb_renames pdb_find_renames(const pdb_candidates *all);

/* Its share of the service's samples, in all bins. */
static inline double pdb_candidate_share(const pdb_candidates *all, uint32_t candidate) {
    return all->list.items[candidate].samples / all->list.items[PDB_WHOLE].samples;
}
static inline const float *pdb_candidate_row(const pdb_candidates *all, const float *table, uint32_t candidate) {
    return &table[candidate * all->bin_count];
}
double pdb_candidate_sum(const pdb_candidates *all, const float *table, uint32_t candidate, size_t first, size_t end);
static inline const char *pdb_symbol_name(const pdb_candidates *all, uint32_t symbol) {
    return all->tree->symbols->items[symbol].name;
}

/* Whether two levels of a gauge, in samples, differ by more than a few objects that happened to be sampled. */
bool pdb_gauge_really_differs(const pdb_candidates *all, double before, double after);

/* The stacks of one candidate. */
typedef struct pdb_region {
    uint32_t candidate;
    bool *inside;      /* for each node */
    pdb_indexes nodes; /* those inside and their ancestors, children first */
} pdb_region;

pdb_region pdb_region_of(pdb_pool *pool, const pdb_candidates *all, uint32_t candidate);
static inline bool pdb_region_starts_at(const pdb_candidates *all, const pdb_region *region, uint32_t node) {
    return all->of_node[all->list.items[region->candidate].kind][node] == region->candidate;
}
/* For each candidate, the sum of `node_values` over the stacks that it shares with the region. */
double *pdb_region_overlaps(pdb_pool *pool, const pdb_candidates *all, const pdb_region *region,
                            const double *node_values);
/* Multiplies what remains of the region by each bin's factor. */
void pdb_region_scale(pdb_candidates *all, const pdb_region *region, const double *factors);

#endif
