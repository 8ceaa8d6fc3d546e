/* What the upkeep operations share: selecting whole profiles, and tidying up. */
#ifndef PDB_UPKEEP_PROFILE_FILTER_H
#define PDB_UPKEEP_PROFILE_FILTER_H

#include "model/result.h"
#include "profdb/upkeep.h"
#include "store/upkeep/profile_record.h"

#define PDB_DRY_RUN_PARAMETER(type) \
    { "dry-run", PROFDB_KIND_FLAG, offsetof(type, dry_run), NULL, "say what would happen, and change nothing" }

typedef struct pdb_picking {
    profdb_selection selection;
    int64_t from_ns, to_ns;
    bool is_empty;       /* it selects everything */
    bool lenient;        /* an unknown service is only a warning */
    profdb_result *made; /* has no table, and takes the warnings */
} pdb_picking;

/* Checks the caller's selection, and starts the result. */
pdb_picking pdb_picking_new(pdb_pool *pool, const profdb_selection *selection, const char *name, bool dry_run);
/* Whoever deletes up to `6m` more likely means months. */
void pdb_refuse_minutes(const pdb_picking *picking);
/* In order of time. Where a condition or the window cannot tell about a whole profile, it is left out or refused. */
pdb_listing pdb_pick(pdb_pool *pool, profdb *db, const pdb_picking *picking);

/* Adds up what has been dealt with. */
typedef struct pdb_extent {
    int64_t profiles, first_ns, last_ns;
} pdb_extent;

void pdb_extent_add(pdb_extent *extent, const pdb_listed *profile);
/* Sets the fields `name`, `first` and `last`. */
void pdb_extent_report(const pdb_extent *extent, const char *name, profdb_result *made);

/* Collects what is unused and shrinks the file. Returns its size. */
int64_t pdb_tidy(pdb_pool *pool, profdb *db, profdb_result *made);

#endif
