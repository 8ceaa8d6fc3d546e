/* Symbolising: giving functions, files, lines and inlined calls to the frames that have only an address.
 *
 *   symbolize.c    rewrites a recording's frames and stacks
 *   matching.c     finds the binary for each of its modules
 *   evidence.c     judges a binary where there is no build id
 *   search_path.c  lists the files that the user offers, and asks debuginfod
 *   binary.c       looks addresses up in one build, with dwarf_lines.c and elf_file.c
 */
#ifndef PDB_SYMBOLS_SYMBOLS_H
#define PDB_SYMBOLS_SYMBOLS_H

#include "model/recording.h"

/* The files on offer, and the binaries that have been opened. Any number of threads may share it. */
typedef struct pdb_symbolizer pdb_symbolizer;

pdb_symbolizer *pdb_symbolizer_new(pdb_pool *pool, const char *const *paths, bool debuginfod);

typedef struct pdb_symbolizing {
    pdb_symbolizer *symbols; /* with NULL, frames only get the build ids of `mapped_files` */
    int64_t recorded_ns;     /* a binary that was written later, at the path that the profile names, is another one */
    bool time_is_known;      /* else that time is only the present */
    bool is_local;           /* the paths that the profile names may be opened */
    bool uses_mapped_files;  /* and their symbols used */
    bool is_cumulative;      /* all frames keep their addresses, which pair them with those of unsymbolised snapshots */
} pdb_symbolizing;

/* From worst to best. */
typedef enum pdb_module_status {
    PDB_MODULE_NO_FILE,
    PDB_MODULE_REFUSED,
    PDB_MODULE_NOTHING_NEW,
    PDB_MODULE_NAMES,
    PDB_MODULE_LINES,
} pdb_module_status;

/* What became of the frames of one binary. Strings are never NULL. */
typedef struct pdb_module_outcome {
    const char *module, *build_id, *file;
    pdb_module_status status;
} pdb_module_outcome;

typedef PDB_ARRAY(pdb_module_outcome) pdb_module_outcomes;

/* Works on a finished recording, and adds to its warnings. The outcomes are in its pool. */
pdb_module_outcomes pdb_symbolize(pdb_recording *recording, const pdb_symbolizing *how);

#endif
