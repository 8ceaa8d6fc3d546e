/* A V8 CPU profile, gathered from a .cpuprofile file or from the events of a Chrome trace. */
#ifndef PDB_READ_JS_V8_PROFILE_H
#define PDB_READ_JS_V8_PROFILE_H

#include "read/apportion.h"
#include "read/json/cursor.h"
#include "read/timed_samples.h"

/* call_nodes.c */

typedef struct pdb_call_node {
    int64_t id;
    uint32_t parent, frame; /* either may be PDB_NONE; a node with no frame is left out of stacks */
    pdb_stack_index stack;
    enum { PDB_NODE_REFERENCED, PDB_NODE_DEFINED, PDB_NODE_ON_PATH, PDB_NODE_RESOLVED } state;
} pdb_call_node;

/* Start one as `{.positions = {.pool = pool}}`. */
typedef struct pdb_call_nodes {
    pdb_map positions;
    PDB_ARRAY(pdb_call_node) nodes;
    pdb_indexes path;
} pdb_call_nodes;

/* These return the node's index. Nodes are numbered from 0 as they are first named. */
uint32_t pdb_call_node_with_id(pdb_call_nodes *tree, int64_t id);
uint32_t pdb_call_node_define(pdb_call_nodes *tree, int64_t id, uint32_t frame);
void pdb_call_node_link(pdb_call_nodes *tree, uint32_t parent, uint32_t child);

/* Call it once all nodes are defined. Fails on a cycle, and on a node that is referenced but not defined. */
pdb_stack_index pdb_call_node_stack(pdb_call_nodes *tree, pdb_recording *recording, uint32_t node);

/* v8_profile.c */

typedef struct pdb_v8_sample {
    int64_t gap;   /* since the previous sample */
    int64_t clock; /* the time of its chunk, until pdb_v8_resolve_times gives it its own */
    uint32_t node, line, position;
} pdb_v8_sample;

typedef struct pdb_v8_node {
    int64_t hits;
    size_t first_tick, tick_count;
    int64_t samples;
    pdb_int128 time; /* `samples` and `time` have yet to be added to the recording */
} pdb_v8_node;

typedef struct pdb_v8_profile {
    pdb_reading *reading;
    pdb_call_nodes tree;
    PDB_ARRAY(pdb_v8_node) nodes; /* by index in `tree` */
    PDB_ARRAY(pdb_portion) ticks; /* positionTicks, keyed by line */
    PDB_ARRAY(pdb_v8_sample) samples;
    int64_t start, end; /* in nanoseconds; 0 is unknown */
    bool timed;         /* the samples have times */
    pdb_string_index service;
    pdb_labels_index labels;
} pdb_v8_profile;

pdb_v8_profile *pdb_v8_profile_new(pdb_reading *reading);

/* The frame of a node of a CPU or heap profile; PDB_NONE for `(root)`. */
uint32_t pdb_v8_frame(pdb_reading *reading, const pdb_json_value *node);
/* Adds a node whose children are ids. Returns its index. */
uint32_t pdb_v8_add_node(pdb_v8_profile *profile, const pdb_json_value *node, int64_t id);
void pdb_v8_add_sample(pdb_v8_profile *profile, int64_t node_id, int64_t gap, int64_t chunk_clock, int64_t line);

/* Turns the samples' gaps into times, sorts them by time, and widens `range` to cover the profile. */
void pdb_v8_resolve_times(pdb_v8_profile *profile, pdb_time_range *range);
/* Adds a profile whose times are resolved to the recording, and returns the metric for its CPU time. */
uint32_t pdb_v8_record(pdb_v8_profile *profile);

#endif
