/* The lines that `perf script` prints, taken apart. Only their shapes and widths show which fields it printed.
 */
#ifndef PDB_READ_PERF_LINES_H
#define PDB_READ_PERF_LINES_H

#include "read/scan.h"

/* The strongest evidence that a line starts a sample, from weakest to strongest: none, an event name, a time. */
typedef enum pdb_perf_anchor { PDB_PERF_BARE, PDB_PERF_EVENT, PDB_PERF_TIME } pdb_perf_anchor;

/* `comm pid/tid [cpu] time: period event: ...`. A field that is absent is empty. */
typedef struct pdb_perf_header {
    pdb_perf_anchor anchor;
    pdb_slice task;  /* all before the time, or else before the period: see pdb_perf_parse_task */
    int64_t time_ns; /* may be PDB_PERF_NO_TIME */
    int64_t period;  /* -1 if absent */
    pdb_slice event;
    pdb_slice frame;  /* with no call chain, the sampled frame is on this line */
    pdb_slice record; /* the line is no sample, but this: PERF_RECORD_MMAP, ... */
} pdb_perf_header;

typedef struct pdb_perf_task {
    pdb_slice comm, pid, tid;
} pdb_perf_task;

/* `address symbol+offset (module)`. What perf calls unknown is empty. */
typedef struct pdb_perf_frame {
    uint64_t address;
    pdb_slice symbol, module;
    pdb_slice build_id; /* the reader of perf.data adds it to the line's end, as ` <hex>` */
    bool inlined, unmapped;
} pdb_perf_frame;

/* `  file:line`, which follows its frame. */
typedef struct pdb_perf_source {
    pdb_slice file;
    int64_t line;
    bool inlined;
} pdb_perf_source;

enum { PDB_PERF_MAX_TASK = 256 }; /* a time is looked for only so far into a line */

/* perf adds up off-CPU time while it records, and writes the sums last, under a stamp of this many seconds or more. */
#define PDB_PERF_OFF_CPU_SECONDS (UINT64_C(0xFFFFFFFF00000000) / 1000000000)
#define PDB_PERF_NO_TIME (-1)

/* Nanoseconds, from up to eleven digits of seconds and a fraction of one to nine decimal `places`. */
static inline int64_t pdb_perf_time_of(uint64_t seconds, uint64_t fraction, size_t places) {
    static const uint32_t scales[] = {0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    if (seconds >= PDB_PERF_OFF_CPU_SECONDS)
        return PDB_PERF_NO_TIME;
    uint64_t value = seconds * 1000000000 + fraction * scales[places];
    return value > INT64_MAX ? INT64_MAX : (int64_t)value;
}

pdb_perf_header pdb_perf_parse_header(pdb_slice line);
/* The sampled frame in what follows a header's event. */
pdb_slice pdb_perf_find_frame(pdb_slice text);
pdb_perf_task pdb_perf_parse_task(pdb_slice text);
bool pdb_perf_parse_frame(pdb_slice line, pdb_perf_frame *frame);
bool pdb_perf_parse_source(pdb_slice line, pdb_perf_source *source);

/* The column at which the line's first word ends, if that word is hexadecimal; else 0. */
size_t pdb_perf_address_end(pdb_slice line);
/* Whether the line holds only what perf prints after a sample's frames: registers, branches, code. */
bool pdb_perf_is_trailer(pdb_slice line);

#endif
