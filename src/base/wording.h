/* How a message names an option.
 *
 * Our own text writes an option as its flag, `--min-fraction`. A front that calls options something else sets a
 * wording, and the flags that the wording lists are then replaced by their names there, in backticks. Other flags stay,
 * since they belong to some command line, and so does all text that is already in backticks.
 *
 * pdb_fail and pdb_warn reword their format, but never its arguments, which hold users' text. */
#ifndef PDB_BASE_WORDING_H
#define PDB_BASE_WORDING_H

/* A wording is a list of these, which ends with a NULL flag. */
typedef struct pdb_option_name {
    const char *flag; /* without its dashes */
    const char *name; /* it goes into formats, so it must hold no % */
} pdb_option_name;

/* Holds until the innermost trap is left, also for inner traps and new workers. NULL is the command line's wording. */
void pdb_set_wording(const pdb_option_name *wording);
const pdb_option_name *pdb_wording(void);

enum { PDB_REWORD_SIZE = 1024 };
/* Returns `room`, or `text` itself if there is no wording or the result does not fit. It cannot fail. */
const char *pdb_reword(const char *text, char room[PDB_REWORD_SIZE]);
/* For our own text that reaches a message as an argument. The result lasts until the end of the block. */
#define PDB_REWORD(text) pdb_reword(text, (char[PDB_REWORD_SIZE]){0})

#endif
