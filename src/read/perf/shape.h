/* From the time to the event's name, most sample headers differ from the one before only in their digits. Those are
 * read at the same offsets, without the branches that parsing costs. Start a shape as `{0}`. */
#ifndef PDB_READ_PERF_SHAPE_H
#define PDB_READ_PERF_SHAPE_H

#include "read/perf/lines.h"

/* Offsets count from the colon after the time. */
typedef struct pdb_perf_shape {
    unsigned char text[96]; /* from the space before the time, with 0 for each digit */
    size_t size;            /* 0 if there is no shape yet */
    size_t before, reach;   /* how far before the colon the text starts, and how far before it is read */
    size_t seconds_digits, fraction_digits, period_digits, period_end, event_start;
} pdb_perf_shape;

/* The same as pdb_perf_parse_header. */
void pdb_perf_read_header(pdb_perf_shape *shape, pdb_slice line, pdb_perf_header *header);

#endif
