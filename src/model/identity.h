/* Function identity: from a frame as a profiler wrote it to the name and file by which it merges with others.
 *
 *   pdb_frame_labels     is it a function at all, or a process, a thread or a state?
 *   pdb_locate           takes the file and the line out of its name
 *   pdb_stable_symbol    and pdb_stable_path apply the rules, each to one raw text
 *   model/succession.h   adds what the profiles show together
 *   pdb_function_name    puts the parts together
 */
#ifndef PDB_MODEL_IDENTITY_H
#define PDB_MODEL_IDENTITY_H

#include "model/identity_rules.h"

#define PDB_ANONYMOUS "(anonymous)"

typedef struct pdb_frame_label {
    const char *key, *value;
} pdb_frame_label;

typedef struct pdb_label_frame {
    pdb_identity_kind kind; /* PDB_ID_LABEL, PDB_ID_ROOT or PDB_ID_NESTED */
    PDB_ARRAY(pdb_frame_label) labels;
} pdb_label_frame;

/* NULL for the name of a function. */
const pdb_label_frame *pdb_frame_labels(pdb_pool *pool, pdb_identity_rules *rules, const char *name);
/* Whether the frame leaves its stack, given what lies above it. */
static inline bool pdb_is_label_here(const pdb_label_frame *frame, bool below_function, bool below_label) {
    return frame && (frame->kind == PDB_ID_LABEL || (!below_function && (frame->kind == PDB_ID_ROOT || below_label)));
}

/* A function as one build spells it. */
typedef struct pdb_raw_function {
    const char *symbol; /* PDB_ANONYMOUS if it has no name; `[module]` or `<unknown>` if there is no symbol */
    const char *file;
    int64_t line, start_line, column; /* 0 is unknown; only an anonymous function has a column */
    bool unqualified;                 /* the name is only unique within the file */
} pdb_raw_function;

/* Takes the frame's own fields, of which `symbol` may be "". */
pdb_raw_function pdb_locate(pdb_pool *pool, pdb_identity_rules *rules, pdb_raw_function frame, const char *module);

typedef struct pdb_symbol_identity {
    const char *stem; /* after the built-in rules alone */
    const char *name; /* after the user's too */
    bool carries_file;
    bool noisy; /* the same code may be spelled otherwise in the next build or run */
    bool kept;  /* a rule of the user's keeps it apart */
} pdb_symbol_identity;

pdb_symbol_identity pdb_stable_symbol(pdb_pool *pool, pdb_identity_rules *rules, const pdb_raw_function *function);

typedef struct pdb_path_identity {
    const char *sure, *guessed; /* without and with the rules that only guess; the user's rules apply to both */
    bool rewritten;             /* by a rule of the user's */
    bool kept;
} pdb_path_identity;

pdb_path_identity pdb_stable_path(pdb_pool *pool, pdb_identity_rules *rules, const char *path);
/* Whether the binary's path changes from one build or run to the next. */
bool pdb_is_noisy_module(pdb_pool *pool, pdb_identity_rules *rules, const char *module);

/* Where an anonymous function is said to start. `twin` counts, from 1, those that would have the same name. */
typedef struct pdb_position {
    int64_t line, column, twin;
} pdb_position;

/* `name`, `name (file)`, or `(anonymous) (file:line:column)`. */
const char *pdb_function_name(pdb_pool *pool, const char *name, const char *file, pdb_position position);

#endif
