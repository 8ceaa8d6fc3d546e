/* What the profiles show together: which paths are one file, and which anonymous functions are one function, because
 * one took over when the other vanished. The outcome depends on the set of profiles alone, not on any id. */
#ifndef PDB_MODEL_SUCCESSION_H
#define PDB_MODEL_SUCCESSION_H

#include "model/identity.h"

/* Profiles are numbered in order of service, then time. Those of one moment were recorded side by side. */
typedef struct pdb_moment {
    uint32_t service_start, service_end; /* the numbers of its service's profiles */
    uint32_t moment;
    bool starts_release; /* it is the first of a version that the service then keeps for a while */
} pdb_moment;

/* A function that a file has had, by the hash of its stem. */
typedef struct pdb_seen_function {
    uint64_t stem;
    int64_t start_line; /* 0 if it is unknown or anonymous */
} pdb_seen_function;

typedef PDB_ARRAY(pdb_seen_function) pdb_seen_functions;

typedef struct pdb_seen_file {
    int64_t id;
    const char *raw;
    pdb_path_identity path;
    pdb_indexes profiles; /* ascending */
    const char *shown;    /* the outcome */
} pdb_seen_file;

typedef struct pdb_seen_anonymous {
    int64_t id;
    const pdb_seen_file *file;
    int64_t line, column;
    pdb_indexes profiles;
    pdb_position shown; /* the outcome */
} pdb_seen_anonymous;

typedef struct pdb_evidence {
    pdb_pool *pool;
    const pdb_moment *moments; /* by profile */
    const pdb_seen_functions *(*functions_of)(void *context, const pdb_seen_file *file);
    void *context;
} pdb_evidence;

/* Whether any two of the files are so alike that the profiles could change their paths. */
bool pdb_paths_may_succeed(pdb_pool *pool, const pdb_seen_file *files, size_t count,
                           bool (*share_a_function)(void *context, const pdb_seen_file *a, const pdb_seen_file *b),
                           void *context);
void pdb_follow_paths(const pdb_evidence *evidence, pdb_seen_file *files, size_t count);
/* After pdb_follow_paths. */
void pdb_follow_anonymous(const pdb_evidence *evidence, pdb_seen_anonymous *functions, size_t count);

/* For those two. Each takes ascending lists of profiles. */
bool pdb_share_a_profile(pdb_indexes a, pdb_indexes b);
pdb_indexes pdb_profiles_of_either(pdb_pool *pool, pdb_indexes a, pdb_indexes b);
/* The first profile that the list has in each of its services. Start with `*at` as 0; false after the last. */
bool pdb_next_first_profile(const pdb_evidence *evidence, pdb_indexes profiles, size_t *at, uint32_t *first);
/* Whether `earlier` was replaced by `later`, whose first profile in its service is `first`. */
bool pdb_is_replaced_by(const pdb_evidence *evidence, pdb_indexes earlier, pdb_indexes later, uint32_t first);
/* Whether the list is too regular, in the service of `first`, for its parts to have followed each other by chance. */
bool pdb_is_regular(const pdb_evidence *evidence, pdb_indexes profiles, uint32_t first, bool few_will_do);

/* A predecessor was last seen within this many of the service's profiles. */
#define PDB_MAX_SUCCESSION_GAP 8

#endif
