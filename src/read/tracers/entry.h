/* An entry of the tables that bpftrace, bcc and DTrace print: stacks with a frame on each line, leaf first, and other
 * keys. */
#ifndef PDB_READ_TRACERS_ENTRY_H
#define PDB_READ_TRACERS_ENTRY_H

#include "read/counter.h"

/* Start one as `{.reading = reading}`. */
typedef struct pdb_traced_entry {
    pdb_reading *reading;
    PDB_ARRAY(pdb_frame) frames;
    size_t first_size; /* of the first stack, if a second may follow */
    bool user_first;   /* the user stack comes before the kernel's, by the latest entry that showed the order */
    PDB_ARRAY(pdb_label) labels;
    uint64_t hash; /* of its text */
    bool root_first;
} pdb_traced_entry;

/* `text` is `name+12`, `module`name+0xc` or `address name+12 (module)`. */
void pdb_traced_frame(pdb_traced_entry *entry, pdb_slice text);
/* Ends the first stack. Of two stacks the kernel's is the inner one. */
void pdb_traced_next_stack(pdb_traced_entry *entry);
void pdb_traced_label(pdb_traced_entry *entry, const char *key, pdb_slice text);
/* A key whose name the output does not tell becomes the label key1, key2 and so on. */
void pdb_traced_key(pdb_traced_entry *entry, pdb_slice text);
void pdb_traced_clear(pdb_traced_entry *entry);
/* The entry's stack and labels, with a value of 0. Clears the entry. */
pdb_sample pdb_traced_take(pdb_traced_entry *entry);
/* Counts a sample. Those of an idle CPU go to a metric of their own, as they do for perf. */
void pdb_traced_count(const pdb_counter *counter, pdb_sample sample, int64_t value);

#endif
