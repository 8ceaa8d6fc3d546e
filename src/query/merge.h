/* The one engine behind every report. It merges the samples of one or more selections into a tree with a column for
 * each, applying --focus, --ignore, --hide and the categories. A scan delivers the same samples again, split by bucket
 * and label. */
#ifndef PDB_QUERY_MERGE_H
#define PDB_QUERY_MERGE_H

#include "model/category_rules.h"
#include "model/tree.h"
#include "query/resolved_selection.h"

enum {
    PDB_MERGE_CLASSIFY = 1 << 0, /* samples carry their category */
    PDB_MERGE_LOOSE = 1 << 1,    /* siblings may share a symbol, which is quicker; views and symbol sums don't mind */
    PDB_MERGE_FRAMES = 1 << 2,   /* a symbol for each stored frame, whatever the granularity: for exports */
    PDB_MERGE_PLACES = 1 << 3,   /* samples carry the file and line of their innermost shown frame */

    /* Each says what the caller can do without. The merge makes use of that where the filters and the store allow. */
    PDB_MERGE_ROOT = 1 << 4, /* functions: the tree may be its root alone */
    PDB_MERGE_FLAT = 1 << 5, /* stacks: see pdb_flat_sums. No scan may group by labels of samples. */

    /* For a flat merge. */
    PDB_MERGE_ROUTES = 1 << 6,      /* it counts routes */
    PDB_MERGE_SCAN_TOTALS = 1 << 7, /* its scans also deliver the symbols' totals */
};

typedef struct pdb_resolved_sample {
    pdb_int128 value;      /* multiplied already; it may be 0 */
    uint32_t node, symbol; /* in the merge's tree */
    uint32_t category;
    uint32_t file, line;
} pdb_resolved_sample;

/* The tree of a flat merge has each symbol once, below the root, with its self value. This holds the rest. */
typedef struct pdb_flat_sums {
    pdb_int128 *totals; /* by symbol, as in pdb_symbol_sums */
    int64_t *routes;    /* by symbol: the distinct routes from the root to its outermost calls */
    PDB_ARRAY(pdb_resolved_sample) selves;
    struct pdb_symbol_cache *cache;
    bool scans_totals;
} pdb_flat_sums;

typedef struct pdb_merge {
    pdb_pool *pool;
    pdb_resolved_selection **selections;
    size_t selection_count;
    pdb_tree *tree;      /* it may have nodes whose values are all zero */
    pdb_rules *rules;    /* with PDB_MERGE_CLASSIFY */
    pdb_interner files;  /* indexed by a sample's `file`; the first is "" */
    pdb_flat_sums *flat; /* NULL unless it is flat */
    struct pdb_node_mapping *mapping;
} pdb_merge;

/* The first selection's granularity, --focus, --ignore and --hide hold for all. The tree's values add up all buckets.
 */
pdb_merge *pdb_merge_new(pdb_pool *pool, pdb_resolved_selection **selections, size_t selection_count, unsigned flags);

/* A result with every selection's warnings so far, and the fields that all reports share: metric, unit, aggregate,
 * temporality, profiles, first_time, last_time, total and, if filtered, unfiltered_total. The fields describe the first
 * selection as one bucket, so call this before giving that selection other buckets. */
profdb_result *pdb_merge_result(const pdb_merge *merge, const char *name, pdb_shape shape,
                                const profdb_column *columns);

/* Fails unless a symbol has this name, suggesting others. An unambiguous ending, such as `Parse` for `json.Parse`,
 * will do. Returns the full name. */
const char *pdb_merge_function(const pdb_merge *merge, const char *name);

/* Splits samples by the values of some keys: "service", and labels of profiles or samples. */
typedef struct pdb_grouping pdb_grouping;

/* Fails on a repeated key, or one that no measurement of the selections has. NULL `keys` splits by whole sets of sample
 * labels instead, which pdb_grouping_labels gives. Groups are numbered from 0 as they are met. */
pdb_grouping *pdb_grouping_new(pdb_pool *pool, pdb_resolved_selection **selections, size_t selection_count,
                               const char *const *keys);
/* A value for each key; "" where the label is missing. */
const char *const *pdb_grouping_values(const pdb_grouping *grouping, uint32_t group);
const pdb_label_set *pdb_grouping_labels(const pdb_grouping *grouping, uint32_t group);
/* The group of a series' samples that have these labels. */
uint32_t pdb_grouping_of(pdb_grouping *grouping, const pdb_series *series, const pdb_label_set *sample_labels);
/* NULL where it splits by whole sets. */
const char *const *pdb_grouping_keys(const pdb_grouping *grouping);
/* Whether the measurement's samples may fall into different groups. */
bool pdb_grouping_splits(const pdb_grouping *grouping, const pdb_measurement *measurement);
/* The group of the measurement's samples that have no labels of their own. */
uint32_t pdb_grouping_of_measurement(pdb_grouping *grouping, const pdb_measurement *measurement);

typedef struct pdb_resolved_samples {
    uint32_t bucket, group;
    const pdb_resolved_sample *items;
    size_t count;
    bool are_totals; /* see PDB_MERGE_SCAN_TOTALS */
} pdb_resolved_samples;

/* Calls come in order of bucket. One bucket and group may take many calls, and a node may come many times. */
typedef void pdb_sample_visitor(void *context, const pdb_resolved_samples *samples);

/* `resolved` is one of the merge's selections, possibly with other buckets or fewer measurements. `grouping` may be
 * NULL. */
void pdb_merge_scan(const pdb_merge *merge, pdb_resolved_selection *resolved, pdb_grouping *grouping,
                    pdb_sample_visitor *visit, void *context);
/* The same for the selection at `position`, from the sums that the merge holds: samples have no bucket or group,
 * and a line only if the merge is flat. It reads nothing from the store, and so is far quicker. */
void pdb_merge_scan_sums(const pdb_merge *merge, size_t position, pdb_sample_visitor *visit, void *context);

#endif
