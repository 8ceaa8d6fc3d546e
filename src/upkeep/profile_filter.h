/* What the upkeep operations share: selecting whole profiles, and shrinking the file. */
#ifndef PDB_UPKEEP_PROFILE_FILTER_H
#define PDB_UPKEEP_PROFILE_FILTER_H

#include "model/result.h"
#include "profdb/upkeep.h"
#include "store/write.h"

typedef struct pdb_profile_filter {
    profdb_selection selection;
    int64_t from_ns, to_ns;
    bool is_empty;       /* it selects everything */
    bool lenient;        /* an unknown service is only a warning */
    bool quiet_edge;     /* a period that the window cuts is left out without a warning */
    profdb_result *made; /* has no table, and takes the warnings */
} pdb_profile_filter;

/* Checks the caller's selection, and starts the result. */
pdb_profile_filter pdb_profile_filter_new(pdb_pool *pool, const profdb_selection *selection, const char *name,
                                          bool dry_run);
/* Refuses a `--to` such as `6m`, which is minutes although the user probably means months. */
void pdb_refuse_minutes(const pdb_profile_filter *filter);
/* In order of time. Where a condition or the window cannot tell about a whole profile, it is left out or refused. */
pdb_listing pdb_filter_profiles(pdb_pool *pool, profdb *db, const pdb_profile_filter *filter);

/* Adds up what has been dealt with. */
typedef struct pdb_profile_range {
    int64_t profiles, first_ns, last_ns;
} pdb_profile_range;

void pdb_profile_range_add(pdb_profile_range *range, const pdb_listed_profile *profile);
/* Sets the fields `name`, `first` and `last`. */
void pdb_profile_range_report(const pdb_profile_range *range, const char *name, profdb_result *made);

/* Collects what is unused and shrinks the file. Returns its size. */
int64_t pdb_shrink_file(pdb_pool *pool, profdb *db, bool at_any_cost, profdb_result *made);

#endif
