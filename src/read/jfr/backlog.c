/* Finds allocation samples that weigh what a thread allocated before the recording began. The JDK weighs a sample by
 * all that its thread has allocated since its previous one, so a thread's first sample can put its whole past on one
 * stack. */
#include "read/jfr/jfr.h"

enum { BACKLOG_WEIGHT_RATIO = 2 };

typedef struct allocation {
    int64_t thread, ticks, weight;
    size_t position;
} allocation;

/* 0 for a virtual thread, whose allocations the JVM counts on its carriers. */
static int64_t id_of(pdb_jfr_value thread) {
    return pdb_jfr_integer(pdb_jfr_get(thread, "virtual")) ? 0 : pdb_jfr_integer(pdb_jfr_get(thread, "javaThreadId"));
}

static allocation allocation_in(pdb_jfr_value event) {
    return (allocation){id_of(pdb_jfr_get(event, "eventThread")), pdb_jfr_integer(pdb_jfr_get(event, "startTime")),
                        pdb_jfr_integer(pdb_jfr_get(event, "weight")), event.cursor.at};
}

/* The main thread's start, which has no parent, is only reported once the recorder runs. */
static bool is_thread_start(pdb_jfr_value event) {
    return pdb_same(event.type->name, "jdk.ThreadStart") && pdb_jfr_get(event, "parentThread").type;
}

static int compare_times(const void *left, const void *right) {
    const allocation *a = left, *b = right;
    return a->ticks != b->ticks ? PDB_ORDER(a->ticks, b->ticks) : PDB_ORDER(a->position, b->position);
}

pdb_map pdb_jfr_find_backlog(pdb_jfr_backlog *backlog, pdb_jfr_chunk *chunk) {
    PDB_ARRAY(allocation) all = {0}, firsts = {0};
    pdb_jfr_value event;
    for (size_t position = 0; pdb_jfr_next_event(chunk, &position, &event);)
        if (pdb_same(event.type->name, "jdk.ObjectAllocationSample"))
            PDB_PUSH(chunk->pool, all, allocation_in(event));
        else if (is_thread_start(event))
            pdb_map_add(&backlog->known_threads, (uint64_t)id_of(pdb_jfr_get(event, "thread")), 1);
    PDB_SORT(all, compare_times);
    PDB_EACH (sample, all) {
        if (sample->thread && !pdb_map_get(&backlog->known_threads, (uint64_t)sample->thread))
            PDB_PUSH(chunk->pool, firsts, *sample);
        else if (sample->weight > backlog->max_weight)
            backlog->max_weight = sample->weight;
        pdb_map_add(&backlog->known_threads, (uint64_t)sample->thread, 1);
    }
    pdb_map found = {.pool = chunk->pool};
    PDB_EACH (sample, firsts)
        if (sample->weight / BACKLOG_WEIGHT_RATIO > backlog->max_weight)
            pdb_map_add(&found, sample->position, 1);
    return found;
}
