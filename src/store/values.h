/* Reading values: a vector's plain rows, or the fewest packed summaries that add up to a set of measurements. */
#ifndef PDB_STORE_VALUES_H
#define PDB_STORE_VALUES_H

#include "store/catalog.h"
#include "store/packed.h"

typedef struct pdb_row {
    int64_t labels_id, value;
    uint32_t stack;
} pdb_row;

typedef PDB_ARRAY(pdb_row) pdb_rows;

/* Appends the vector's rows, in order of label set and stack. */
void pdb_load_rows(pdb_pool *pool, profdb *db, int64_t vector_id, pdb_rows *rows);

/* A stack's path and leaf line. */
pdb_entry pdb_stack_place(profdb *db, uint32_t stack);

typedef struct pdb_value_reader {
    pdb_pool *pool;
    profdb *db;
    pdb_level level;
    pdb_entry_sink *sink; /* must not use the reader itself */
    void *context;
    pdb_map place_positions;
    PDB_ARRAY(uint64_t) places;
} pdb_value_reader;

/* Delivers a vector from its rows. */
void pdb_read_rows(pdb_value_reader *reader, int64_t vector_id, pdb_int128 multiplier);

/* One measurement, or a period's summary that stands for several. */
typedef struct pdb_plan_step {
    const pdb_measurement *measurement; /* the first of them */
    uint64_t part;
    bool by_labels;
    int64_t period_id; /* 0 for one measurement */
    pdb_int128 multiplier;
} pdb_plan_step;

typedef PDB_ARRAY(pdb_plan_step) pdb_plan_steps;

/* Takes a piece for each measurement, and replaces those of the same part that a summary adds up by one piece for it.
 */
void pdb_plan(profdb *db, pdb_plan_steps *pieces);
void pdb_read_plan_step(pdb_value_reader *reader, const pdb_plan_step *piece);

#endif
