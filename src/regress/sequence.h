/* Profiles in the order in which they are tested, gathered into a bounded number of bins. */
#ifndef PDB_REGRESS_SEQUENCE_H
#define PDB_REGRESS_SEQUENCE_H

#include "query/merge.h"
#include "query/ranking.h"

#define PDB_MAX_BINS 400

typedef struct pdb_point {
    const pdb_measurement *measurement;
    const char *version; /* NULL without the label */
    const char *rank;    /* the value of the label that orders the history, or NULL if time does */
    uint32_t release;    /* counts the deploys and rollbacks up to its own version's */
    bool deploy;         /* the first profile of a release that follows another */
    double exposure;     /* see pdb_weigh_load */
} pdb_point;

typedef struct pdb_bin {
    size_t first, end; /* its points */
    double position;   /* on the axis along which growth is steady */
    double profiles, seconds, work;
    bool may_start; /* a change can begin here */
} pdb_bin;

typedef struct pdb_sequence {
    pdb_pool *pool;
    const pdb_merge *merge;
    const pdb_resolved_selection *resolved, *base; /* a comparison's base has the bins before `fixed_split` */
    PDB_ARRAY(pdb_point) points;
    PDB_ARRAY(pdb_bin) bins;
    bool early_deploy;  /* within the first two bins, after enough profiles to compare with */
    size_t fixed_split; /* 0 unless it is a comparison */
    bool paired;        /* see pdb_sides_are_paired */
    bool by_time;
    bool by_life;               /* the points are grouped by process, to look for leaks */
    bool has_seconds, has_work; /* in every profile */
} pdb_sequence;

/* `measurements` are some of the merged selection's, in order of time. `ranking` is of them, or NULL.
 * During a rollout, the old version's profiles all come before the new one's, so times need not rise. */
pdb_sequence *pdb_sequence_new(pdb_pool *pool, const pdb_merge *merge, const pdb_measurement *const *measurements,
                               size_t count, const char *version_label, pdb_ranking *ranking);
pdb_sequence *pdb_sequence_of_sides(pdb_pool *pool, const pdb_merge *merge);

/* Makes a bin of some points. */
void pdb_sequence_add_bin(pdb_sequence *history, size_t first, size_t end);

/* `unit` turns a sample's value into the metric's unit. */
typedef void pdb_sequence_visitor(void *context, size_t index, const pdb_resolved_samples *samples, double unit);
/* These deliver plain sums, whatever the selection's aggregate, in order of `index`: that of the bin or the point. */
void pdb_sequence_scan_bins(const pdb_sequence *history, pdb_sequence_visitor *visit, void *context);
void pdb_sequence_scan_points(const pdb_sequence *history, size_t first, size_t end, pdb_sequence_visitor *visit,
                              void *context);

static inline int64_t pdb_point_time(const pdb_sequence *history, size_t point) {
    return history->points.items[point].measurement->time_ns;
}
/* Whether the point has another rank or time than the one before it. */
bool pdb_point_starts_unit(const pdb_sequence *history, size_t point);
/* From the first point's time to the last one's. */
int64_t pdb_sequence_span(const pdb_sequence *history, size_t first, size_t end);
/* The measurement's whole value, before any filter on samples. */
double pdb_measurement_total(const pdb_measurement *measurement);

#endif
