/* Sending a file's profiles to a cluster.
 *
 *   shipper.c     finds what the cluster lacks, or has in an earlier state
 *   outgoing.c    one profile as rows of `measurements`
 *   dictionary.c  its stacks, frames and sightings, by their hashes
 *   spool.c       the state of the file's profiles, and dropping those that have arrived
 *
 * Stacks and frames go first, so that a profile is complete as soon as it is visible. */
#ifndef PDB_STORE_CLUSTER_SHIPPER_H
#define PDB_STORE_CLUSTER_SHIPPER_H

#include "store/cluster/cluster.h"

struct pdb_shipper {
    profdb *db;
    pdb_cluster *cluster;
    pdb_shipping settings;
    int64_t tables_created; /* 0 until the cluster has been reached */
    int64_t revision;       /* of the file, when the last round left nothing to do */
    int64_t last_arrival;
    uint64_t collector, rules_digest;
    pdb_map arrived;   /* by profile id: the state in which the cluster has it */
    pdb_map sent;      /* the stacks and frames that it has */
    pdb_map withdrawn; /* the rows of `replaced_source` that have been dealt with, and in which state */
    pdb_map mixed;     /* by series id: 1 more than the latest verdict of pdb_catalog_is_mixed */
};

/* ---- spool.c ---- */

/* A profile's `state` changes whenever something about it does. It is neither 0 nor PDB_STALE. */
typedef struct pdb_spooled {
    int64_t id, time_ns;
    uint32_t state;
} pdb_spooled;

typedef PDB_ARRAY(pdb_spooled) pdb_spool;
#define PDB_STALE 1

/* In order of time. */
pdb_spool pdb_list_spool(pdb_pool *pool, profdb *db);

/* ---- dictionary.c ---- */

/* It serves one read of the file. */
typedef struct pdb_dictionary pdb_dictionary;
pdb_dictionary *pdb_dictionary_new(pdb_pool *pool, pdb_shipper *shipper);
/* Says which profile the next calls are about. */
void pdb_dictionary_begin(pdb_dictionary *self, const pdb_profile_record *record);

typedef struct pdb_hashed_stack {
    uint64_t ids[2]; /* by pdb_level */
    uint32_t line;
} pdb_hashed_stack;

/* Also queues the rows that the cluster needs to resolve it. */
pdb_hashed_stack pdb_hash_stack(pdb_dictionary *self, uint32_t stack);
/* Appends the column `sightings`. */
void pdb_pack_sightings(pdb_dictionary *self, int64_t profile_id, pdb_buffer *text);
size_t pdb_dictionary_size(const pdb_dictionary *self);
void pdb_dictionary_send(pdb_dictionary *self);

/* ---- outgoing.c ---- */

/* What picks a row of `measurements`, and what tells whether it is to be replaced. */
typedef struct pdb_row_head {
    const char *service, *metric;
    int64_t time_ns, last_ns, base_ns, arrival;
    uint64_t id, version, collector, content, labels_id;
    unsigned flags;
    bool gone, is_period;
} pdb_row_head;

/* A profile of the file, loaded to be sent. */
typedef struct pdb_outgoing {
    pdb_spooled spooled;
    pdb_profile_record record;
    pdb_measurements counted; /* in the order of the record's */
    pdb_row_head head;        /* its `base_ns` is the latest of its metrics, and its `flags` the union */
    uint64_t source;
    pdb_hashes members;
    bool was_relabelled, was_replaced;
} pdb_outgoing;

pdb_outgoing pdb_load_outgoing(pdb_pool *pool, pdb_catalog *catalog, pdb_spooled spooled);
/* The id that the cluster has for a source with that identity. */
static inline uint64_t pdb_source_key(pdb_slice identity) {
    return pdb_hash(identity.data, identity.size);
}
/* And the one that it has for a profile of that source. */
uint64_t pdb_part_id(uint64_t source, int64_t part);

/* Both append rows for PDB_MEASUREMENT_ROWS. */
void pdb_put_outgoing(pdb_buffer *rows, pdb_catalog *catalog, pdb_dictionary *dictionary, const pdb_outgoing *profile);
/* A row that hides the earlier versions of `head`. */
void pdb_put_tombstone(pdb_buffer *rows, pdb_row_head head);

#define PDB_MEASUREMENT_ROWS                                                                                        \
    "measurements(service,metric,time_ns,id,version,gone,is_period,day,last_ns,arrival,collector,source,content,"   \
    "members,"                                                                                                      \
    "labels,sample_keys,labels_id,temporality_id,flags,kind,tally_use,base_ns,duration_ns,work,weight,total,scale," \
    "decimals,holder,sample_count,details,sightings,sharers,scales,stacks,paths,lines,amounts,sample_labels)"

#endif
