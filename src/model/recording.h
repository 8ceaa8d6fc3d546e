/* What one input file holds, whatever its format: shared tables of strings, frames, stacks, label sets and metrics,
 * and one or more profiles whose samples refer to them. Readers build it with the calls below, which enforce the
 * limits; pdb_recording_finish validates it. Equal items get equal indexes. */
#ifndef PDB_MODEL_RECORDING_H
#define PDB_MODEL_RECORDING_H

#include "base/map.h"
#include "base/number.h"
#include "model/warnings.h"

/* In each table, index 0 is the empty item: "", no frames, no labels. */
typedef uint32_t pdb_string_index, pdb_stack_index, pdb_labels_index;

enum {
    PDB_FRAME_INLINED = 1 << 0,     /* inlined into its parent */
    PDB_FRAME_UNQUALIFIED = 1 << 1, /* the name is only unique within its file (V8, py-spy) */
    PDB_FRAME_KERNEL = 1 << 2,
    PDB_FRAME_JIT = 1 << 3,
    PDB_FRAME_INTERPRETED = 1 << 4,
    PDB_FRAME_WAKER = 1 << 5,
    PDB_FRAME_FROM_BASE = 1 << 6, /* its address counts from where the module is loaded, and not within its file */
};

/* A frame with no name has no symbol, unless it is UNQUALIFIED, which makes it an anonymous function. */
typedef struct pdb_frame {
    pdb_string_index name;        /* as the profiler wrote it */
    pdb_string_index system_name; /* the linker's name, where it differs */
    pdb_string_index file;
    pdb_string_index module;   /* the binary; with a symbol, only its base name is kept */
    pdb_string_index build_id; /* kept where the address is */
    uint32_t flags : 8;
    uint32_t column : 24;     /* where the function starts, from 1; only an anonymous one keeps it */
    int64_t line, start_line; /* from 1; 0 is unknown */
    uint64_t address;         /* offset in the module; with a symbol, only `keeps_addresses` keeps it */
} pdb_frame;

static inline uint32_t pdb_start_column(int64_t column) {
    return column > 0 && column < 1 << 24 ? (uint32_t)column : 0;
}

typedef struct pdb_stack {
    pdb_stack_index parent; /* always lower than the stack's own index */
    uint32_t frame, depth;
} pdb_stack;

/* A key may repeat within a set. */
typedef struct pdb_label {
    pdb_string_index key;
    pdb_string_index text; /* 0 makes the label numeric, so leave out a label whose text is empty */
    pdb_string_index unit; /* of the number; may be 0 */
    uint32_t padding;      /* always 0, since label sets are hashed as bytes */
    int64_t number;
} pdb_label;

typedef enum pdb_temporality { PDB_UNSTATED, PDB_DELTA, PDB_CUMULATIVE, PDB_GAUGE } pdb_temporality;
/* Indexed by temporality - PDB_DELTA, and NULL-terminated. */
extern const char *const pdb_temporality_names[];

typedef struct pdb_metric {
    const char *type; /* NULL leaves it to be inferred */
    const char *sample, *unit;
    pdb_temporality temporality;
    int64_t factor; /* from the unit that the reader counts in to `unit` */
} pdb_metric;

typedef struct pdb_sample {
    pdb_int128 value;
    pdb_stack_index stack;
    pdb_labels_index labels;
} pdb_sample;

/* One metric of one profile. Once finished, it has no zeros, and its values and total fit 64 bits. */
typedef struct pdb_column {
    PDB_ARRAY(pdb_sample) samples;
    pdb_map positions;
    int decimals; /* the values are in units of 10^-decimals */
    int64_t total;
    bool absent; /* only the file's other services or slices have this metric */
} pdb_column;

typedef struct pdb_profile {
    pdb_string_index service;      /* the service that the file names for it, or 0 */
    pdb_labels_index labels;       /* the labels that the file gives the whole profile */
    PDB_ARRAY(pdb_column) columns; /* by metric */
    bool clocked;                  /* its samples have times: it came from pdb_recording_profile_at */
    bool timed;                    /* the file gives its time: it came from pdb_recording_profile_during */
    int64_t first_clock, last_clock, slice;
    int64_t offset_ns, duration_ns; /* once finished: its start within the recording, and its length or 0 */
} pdb_profile;

/* A binary that the process had mapped. Its inode is 0 where that is not needed to find its build id. */
typedef struct pdb_mapped_file {
    pdb_string_index path;
    uint64_t inode;
} pdb_mapped_file;

typedef struct pdb_limits {
    int64_t depth, name;
} pdb_limits;

/* Raise this when a release reads known files better, so that `ingest --replace` reads them again. A stored source's
 * `reading` is the digest of its reading options plus this number, which was 0 in release 1.0. */
#define PDB_READERS_VERSION 1

static inline bool pdb_same_reading_options(int64_t a, int64_t b) {
    return (uint64_t)a - (uint64_t)b + PDB_READERS_VERSION <= 2 * (uint64_t)PDB_READERS_VERSION;
}

#define PDB_MAX_METRICS 1024
#define PDB_MAX_PROFILES 200000
#define PDB_MAX_STACKS 50000000

typedef struct pdb_recording {
    pdb_pool *pool;
    pdb_limits limits;
    int64_t slice_ns;
    bool one_service; /* the user names the service, so all services in the file share one set of profiles */

    /* For the reader to set, where the file says. */
    int64_t time_ns;           /* the start, from 1970; 0 is unknown */
    int64_t duration_ns;       /* 0 leaves it to the times of the samples, if they have any */
    bool has_start_clock;      /* the start on the samples' clock; set it before the first sample */
    int64_t start_clock;       /* without it, the earliest sample starts the recording */
    bool start_is_edge;        /* start_clock only places the slices' edges: the earliest sample starts the recording */
    bool clock_is_epoch;       /* the samples' clock counts from 1970, and so gives the time */
    uint32_t default_metric;   /* initially the first */
    const char *period_type;   /* what was sampled, as a hint for the metrics' type */
    const char *likely_type;   /* the type, if neither the content nor the name gives one */
    const char *symbol_advice; /* how to get the names of frames that have none */
    bool type_by_name;         /* once classified: the file's name had a say in a metric's type */
    bool has_synonyms;         /* the sample types are the writer's own words, and may have a more usual name */
    bool go_counters;          /* alloc_*, contentions and delay count from the process's start, absent a duration */
    bool keeps_addresses;      /* also those of frames that have a symbol, so that they can get lines later */
    PDB_ARRAY(pdb_mapped_file) mapped_files;

    pdb_interner strings, label_sets, profile_keys;
    PDB_ARRAY(pdb_frame) frames;
    PDB_ARRAY(pdb_stack) stacks;
    PDB_ARRAY(pdb_metric) metrics;
    PDB_ARRAY(pdb_profile *) profiles;
    pdb_map frame_positions, stack_positions;
    pdb_string_index last_module; /* known to be a base name */
    pdb_warnings warnings;
    pdb_profile *latest_profile;
    bool rounded;
} pdb_recording;

pdb_recording *pdb_recording_new(pdb_pool *pool, pdb_limits limits, int64_t slice_ns);

/* Reserves room for about so many more items, so that a reader that knows the counts avoids regrowing the tables. */
void pdb_recording_expect(pdb_recording *recording, size_t strings, size_t frames, size_t stacks);
/* The same for each metric of a profile. */
void pdb_recording_expect_samples(pdb_recording *recording, pdb_profile *profile, size_t samples);

/* Any bytes will do; they are stored as valid UTF-8 (see pdb_put_valid). */
pdb_string_index pdb_recording_string(pdb_recording *recording, pdb_slice text);
static inline pdb_string_index pdb_recording_text(pdb_recording *recording, const char *text) {
    return pdb_recording_string(recording, pdb_slice_of(text));
}
static inline const char *pdb_recording_string_at(const pdb_recording *recording, pdb_string_index index) {
    return pdb_interner_text(&recording->strings, index);
}

/* It takes from the frame what a recording does not keep. */
uint32_t pdb_recording_frame_from(pdb_recording *recording, pdb_frame *frame);
static inline uint32_t pdb_recording_frame(pdb_recording *recording, pdb_frame frame) {
    return pdb_recording_frame_from(recording, &frame);
}
/* The stack in which `parent`'s leaf calls `frame`. */
pdb_stack_index pdb_recording_call(pdb_recording *recording, pdb_stack_index parent, uint32_t frame);
/* The stack of `frames`, which are listed leaf first. Empties the list. */
pdb_stack_index pdb_recording_pop_stack(pdb_recording *recording, pdb_indexes *frames);
/* The stack's innermost frame; for the empty stack, a zeroed one. */
static inline const pdb_frame *pdb_recording_leaf(const pdb_recording *recording, pdb_stack_index stack) {
    static const pdb_frame none;
    return stack ? &recording->frames.items[recording->stacks.items[stack].frame] : &none;
}
/* For a reader that finds a stack too deep before it has made the calls. */
_Noreturn void pdb_recording_fail_depth(const pdb_recording *recording);

/* Fails unless a user's key can be written in --where and --by. `where` names the flag for the message. */
void pdb_check_label_key(pdb_slice key, const char *where);
/* Sorts `labels` in place. */
pdb_labels_index pdb_recording_labels(pdb_recording *recording, pdb_label *labels, size_t count);
const pdb_label *pdb_recording_labels_at(const pdb_recording *recording, pdb_labels_index index, size_t *count);

/* The metric's index. Values are added in `unit` (any spelling, such as "ms"), and converted. */
uint32_t pdb_recording_metric(pdb_recording *recording, const char *type, const char *sample, const char *unit);

/* The profile for samples that have no time. Most files have one: (recording, 0, 0). */
pdb_profile *pdb_recording_profile(pdb_recording *recording, pdb_string_index service, pdb_labels_index labels);
/* The profile for a sample taken at `clock_ns`, on any one clock: with slicing, that of its slice. */
pdb_profile *pdb_recording_profile_at(pdb_recording *recording, pdb_string_index service, pdb_labels_index labels,
                                      int64_t clock_ns);

/* For a file whose profiles each have their own time, from 1970, and duration; either may be 0. A recording has only
 * such profiles, or none. Each has just the metrics that pdb_recording_measure gives it, before it has samples of them.
 */
pdb_profile *pdb_recording_profile_during(pdb_recording *recording, pdb_string_index service, pdb_labels_index labels,
                                          int64_t time_ns, int64_t duration_ns);
void pdb_recording_measure(pdb_recording *recording, pdb_profile *profile, uint32_t metric);

void pdb_recording_add_decimal(pdb_recording *recording, pdb_profile *profile, uint32_t metric, pdb_stack_index stack,
                               pdb_labels_index labels, pdb_decimal value);
void pdb_recording_add(pdb_recording *recording, pdb_profile *profile, uint32_t metric, pdb_stack_index stack,
                       pdb_labels_index labels, pdb_int128 value);

#define pdb_recording_warn(recording, ...) pdb_warn((recording)->pool, &(recording)->warnings, __VA_ARGS__)

/* Validates the values, adds the idle slices, and places the profiles in time, earliest first. */
void pdb_recording_finish(pdb_recording *recording);
/* Warns if much of a finished recording is in code with no symbols. */
void pdb_warn_of_missing_symbols(pdb_recording *recording);

#endif
