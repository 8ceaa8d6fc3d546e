/* What upkeep needs of cumulative series. Each function is about one profile's measurement in one series. */
#ifndef PDB_STORE_CUMULATIVE_H
#define PDB_STORE_CUMULATIVE_H

#include "store/writer.h"

/* The id of the profile before or after it, or 0. */
int64_t pdb_series_neighbour(profdb *db, int64_t series_id, int64_t profile_id, bool later);
/* Whether it comes next after that profile, with no absorbed stretch between them. */
bool pdb_series_continues(profdb *db, int64_t series_id, int64_t profile_id, int64_t previous_id);
/* Whether the series holds or has counted anything after `base_ns` and up to `last_ns`. */
bool pdb_series_reaches_into(profdb *db, int64_t series_id, int64_t base_ns, int64_t last_ns);
/* pdb_splits_compacted_increase, for a snapshot that brings its increase since `base_ns`. */
bool pdb_snapshot_collides(profdb *db, int64_t series_id, int64_t base_ns, int64_t time_ns);

/* Before it moves to another series: makes the increases what they would be had it never been in this one. The
 * periods must have been told that it goes. With `next_leaves`, the next profile is about to follow it. */
void pdb_leave_series(pdb_writer *writer, int64_t series_id, int64_t profile_id, bool next_leaves);
/* Before it is deleted: keeps the next profile's increase from passing for one over another of the same time. */
void pdb_pin_next_increase(profdb *db, int64_t series_id, int64_t profile_id);

/* Records that a period outside the series holds its increases after `base_ns` and up to `last_ns`. A profile whose
 * increase would reach across them is left unmeasured: it counts nothing, until its true base turns up. */
void pdb_absorb_stretch(pdb_writer *writer, int64_t series_id, int64_t base_ns, int64_t last_ns, int64_t period_id);
/* The id of the profile at `time_ns` that is unmeasured since `base_ns` or earlier, or 0. */
int64_t pdb_unmeasured_profile(profdb *db, int64_t series_id, int64_t base_ns, int64_t time_ns);
/* Gives that profile the increase that another warehouse has for it; 0 stands for a restart. */
void pdb_supply_increase(pdb_writer *writer, int64_t series_id, int64_t profile_id, int64_t increase_id,
                         int64_t base_ns);

/* True also where the snapshot that it was measured from is gone. */
bool pdb_increase_is_right(profdb *db, int64_t series_id, int64_t profile_id);
void pdb_redo_increase(pdb_writer *writer, int64_t series_id, int64_t profile_id);

#endif
