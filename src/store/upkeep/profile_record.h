/* Whole profiles, as upkeep lists, reads, writes and moves them. */
#ifndef PDB_STORE_UPKEEP_PROFILE_RECORD_H
#define PDB_STORE_UPKEEP_PROFILE_RECORD_H

#include "store/writer.h"

typedef struct pdb_listed {
    int64_t id, service_id, labels_id, time_ns, last_time_ns, merged_count, sample_count;
    bool is_period;
} pdb_listed;

typedef PDB_ARRAY(pdb_listed) pdb_listing;

/* The profiles that hold anything from `from_ns` to before `to_ns`, in order of time and id. */
pdb_listing pdb_list_profiles(pdb_pool *pool, profdb *db, int64_t from_ns, int64_t to_ns);
/* Every service that has ever had a profile. */
pdb_strings pdb_service_names(pdb_pool *pool, profdb *db);
int64_t pdb_highest_profile_id(profdb *db);
/* Changes whenever another connection commits. */
int64_t pdb_outside_version(profdb *db);

/* A row of `measurement`. */
typedef struct pdb_measurement_row {
    const pdb_stored_metric *metric;
    pdb_temporality temporality;
    int64_t series_id, vector_id, scale, increase_id, base_time_ns, weight, duration_ns;
    double work;
    bool is_default, has_base, compacted;
} pdb_measurement_row;

/* A row of `absorbed_stretch`. Its series has the period's service, and these labels. */
typedef struct pdb_stretch {
    const pdb_stored_metric *metric;
    pdb_label_set labels;
    int64_t base_time_ns, last_time_ns;
} pdb_stretch;

typedef struct pdb_profile_record {
    pdb_stored_profile row;
    int64_t source_id, part;                     /* source 0 for a compacted period */
    PDB_ARRAY(pdb_measurement_row) measurements; /* by the metric's name */
    PDB_ARRAY(pdb_stretch) absorbed;             /* each series' in order of time */
} pdb_profile_record;

/* False if it is no longer there. */
bool pdb_load_record(pdb_pool *pool, pdb_catalog *catalog, int64_t id, pdb_profile_record *record);

/* Where a profile belongs in the writer's warehouse. */
typedef struct pdb_destination {
    int64_t service_id, labels_id;
} pdb_destination;

pdb_destination pdb_write_destination(pdb_writer *writer, const char *service, const pdb_label_set *labels);

/* Stores it, its vectors being the writer's already. With `settle`, increases are worked out against its new
 * neighbours. Returns its id. */
int64_t pdb_write_record(pdb_writer *writer, const pdb_profile_record *record, pdb_destination destination,
                         bool settle);
/* The remaining profiles keep their increases. With `succeeded`, a period takes its place in its cumulative series. */
void pdb_delete_record(pdb_writer *writer, const pdb_profile_record *record, bool succeeded);
/* `leaving` holds the ids of the profiles that will follow it there. */
void pdb_move_record(pdb_writer *writer, const pdb_profile_record *record, pdb_destination destination,
                     const pdb_map *leaving);
/* Whether, in that home, it and a compacted increase would count the same stretch of time. */
bool pdb_record_collides(pdb_writer *writer, const pdb_profile_record *record, pdb_destination destination);

/* For another warehouse's profile that the writer's holds too: the id of that one, if it lacks this measurement's
 * increase and the other has it, or 0. Sets `*series_id` to the writer's. */
int64_t pdb_lacks_increase(pdb_writer *writer, const pdb_profile_record *record, const pdb_measurement_row *measurement,
                           int64_t *series_id);

/* Commits if the transaction has lasted long enough, lets other writers in, and makes sure that one is open. */
typedef struct pdb_pacer {
    pdb_writer *writer;
    int64_t began_ns;
    bool rehearsing; /* roll back instead */
    bool at_once;    /* only one transaction, however long */
} pdb_pacer;

void pdb_pace(pdb_pacer *pacer);
void pdb_pace_end(pdb_pacer *pacer);

#endif
