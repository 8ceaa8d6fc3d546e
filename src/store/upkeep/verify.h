/* What the stages of pdb_verify share. */
#ifndef PDB_STORE_UPKEEP_VERIFY_H
#define PDB_STORE_UPKEEP_VERIFY_H

#include "store/writer.h"

/* The row that is wrong, and whatever else its repair needs to know. */
typedef struct pdb_fault {
    int64_t id, detail;
} pdb_fault;

typedef void pdb_repair_function(pdb_writer *writer, pdb_fault fault);

typedef struct pdb_inspection {
    pdb_pool *pool;
    profdb *db;
    pdb_damages found;
} pdb_inspection;

typedef void pdb_inspector(pdb_inspection *inspection, void *context);

/* `repair` may be NULL. The result is valid until the next call. */
pdb_damage *pdb_report_damage(pdb_inspection *inspection, const char *problem, pdb_repair_function *repair,
                              pdb_fault fault);
/* Reports the problem for each id that the statement gives. */
void pdb_report_rows(pdb_inspection *inspection, sqlite3_stmt *ids, const char *problem, pdb_repair_function *repair,
                     bool harmless);
/* Runs the inspector, and returns the cause if damage stopped it, else NULL. Other failures pass on. */
const char *pdb_attempt(pdb_inspection *inspection, pdb_inspector *inspect, void *context);

/* Totals, increases, blocks and summaries (derived.c). */
void pdb_verify_derived(pdb_inspection *inspection);

#endif
