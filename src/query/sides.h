/* The two selections of a comparison, for diffs, differential flame graphs, line heat and exports. */
#ifndef PDB_QUERY_SIDES_H
#define PDB_QUERY_SIDES_H

#include "profdb/regress.h"
#include "query/resolved_selection.h"

/* The selection comes first, since a merge takes its filters and fields from its first scope. */
enum { PDB_TARGET, PDB_BASE, PDB_SIDES };

/* Fills in `base` from an options struct's `base_selection`, if that is not NULL. */
void pdb_resolve_base(profdb_base *base, const profdb_selection *base_selection);
bool pdb_base_is_given(const profdb_base *base);

/* Fills `selections`, ready for pdb_merge_new, with one metric and aggregate. Fails if no base is given. Where the
 * selection does not say how it differs from the base, it is what follows the base's window, or what else there is. */
void pdb_sides_new(pdb_pool *pool, profdb *db, const profdb_selection *selection, const profdb_base *base,
                   unsigned flags, pdb_resolved_selection *selections[PDB_SIDES]);

/* Whether to compare values rather than shares. If nothing was asked for and every profile has its work, it makes both
 * scopes divide by that. It warns of sums over unequal numbers of profiles. Call it before pdb_merge_new. */
bool pdb_sides_by_value(pdb_resolved_selection *selections[PDB_SIDES], bool absolute, bool shares);

/* What the base's sums are multiplied by to compare with the target's, given each side's whole sum; 0 if unknown. */
double pdb_sides_factor(pdb_resolved_selection *const selections[PDB_SIDES], bool by_value,
                        const pdb_int128 totals[PDB_SIDES]);

/* Sets the fields that say what was compared: base_profiles, base_first_time, base_last_time, base_services (null if
 * they are the selection's), and where and base_where, which are each side's conditions as they were applied. */
void pdb_sides_describe(profdb_result *result, pdb_resolved_selection *const selections[PDB_SIDES]);

#endif
