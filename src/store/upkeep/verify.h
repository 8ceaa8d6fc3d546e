/* Finding damage, and mending what is derived. */
#ifndef PDB_STORE_UPKEEP_VERIFY_H
#define PDB_STORE_UPKEEP_VERIFY_H

#include "store/upkeep/profile_record.h"

typedef void pdb_repair_function(pdb_writer *writer, int64_t id, int64_t detail);

typedef struct pdb_fault {
    int64_t id, detail;
} pdb_fault;

/* One kind of damage. */
typedef struct pdb_damage {
    const char *problem;
    pdb_repair_function *repair; /* NULL if it cannot be mended */
    bool harmless;               /* a part of the cache is absent, which only slows queries */
    int64_t count;
    PDB_ARRAY(pdb_fault) faults; /* only the first, if it cannot be mended */
} pdb_damage;

typedef struct pdb_inspection {
    pdb_pool *pool;
    profdb *db;
    PDB_ARRAY(pdb_damage) findings;
} pdb_inspection;

typedef void pdb_inspector(pdb_inspection *inspection, void *context);

/* The result is valid until the next call. */
pdb_damage *pdb_report_damage(pdb_inspection *inspection, const char *problem, pdb_repair_function *repair,
                              pdb_fault fault);
/* Runs it, and returns the cause if damage stopped it, else NULL. Other failures pass on. */
const char *pdb_attempt(pdb_inspection *inspection, pdb_inspector *inspect, void *context);

/* SQLite's own structures, and the tables. It needs no transaction. */
pdb_inspector pdb_verify_file;
pdb_inspector pdb_verify_references;
/* Totals, increases, blocks and summaries (derived.c). */
pdb_inspector pdb_verify_derived;

#endif
