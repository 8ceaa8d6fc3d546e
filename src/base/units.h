/* Units of measure. Time is stored in nanoseconds and size in bytes; other units are kept as written. */
#ifndef PDB_BASE_UNITS_H
#define PDB_BASE_UNITS_H

#include "base/text.h"

typedef struct pdb_unit {
    const char *name; /* "nanoseconds", "bytes", "count", or the text that was given */
    int64_t factor;   /* how many of those the given unit is */
} pdb_unit;

pdb_unit pdb_unit_from(const char *text);

/* A value for people, to three figures: `1.25 s`, `3.40 GiB`, `12.0 k`, `0.850 cores`. The unit may be a quotient
 * such as "bytes/second". */
const char *pdb_quantity_text(pdb_pool *pool, double value, const char *unit);

#endif
