/* The time that a pushed Go delta covers. Pyroscope's Go agent sends heap, mutex and block profiles with no duration.
 * Each holds all that happened since the previous one, which the push's `from` and `until` do not always say. */
#include "base/clock.h"
#include "ingest/job.h"

/* Unless GOGC is off, Go collects garbage at least this often. */
#define MAX_TIME_WITHOUT_GC (120 * PDB_SECOND)

static const pdb_metric *go_delta_in(const pdb_recording *recording) {
    PDB_EACH (metric, recording->metrics) {
        bool contention = pdb_same(metric->type, "mutex") || pdb_same(metric->type, "block");
        if (metric->temporality == PDB_DELTA && (contention || pdb_same(metric->sample, "alloc_objects")))
            return metric;
    }
    return NULL;
}

/* With DisableGCRuns, the agent sends no heap profile until the collector has run. A long gap may instead be pushes
 * that were lost, unless the agent's CPU profiles were arriving. */
static bool skipped_pushes(pdb_writer *writer, const pdb_recording *recording, int64_t previous,
                           pdb_time_range stated) {
    int64_t interval = stated.last - stated.first;
    if (stated.first - previous <= MAX_TIME_WITHOUT_GC + interval)
        return true;
    const pdb_metric cpu = {.type = "cpu", .sample = "cpu", .unit = "nanoseconds"};
    return pdb_previous_delta_end(writer, recording, &cpu, stated.first - interval / 2) >= stated.first - interval;
}

void pdb_place_agent_delta(pdb_writer *writer, pdb_job *job) {
    const profdb_ingest_options *options = job->target->options;
    const pdb_recording *recording = job->recording;
    /* A flush has a usable `from` but no `until`. The profile's own time is when it was taken. */
    bool flushed = !options->time && options->default_time_ns;
    if (!(flushed || (options->time && options->default_duration_ns > 0)) || !recording->go_counters ||
        recording->duration_ns)
        return;
    const pdb_metric *metric = go_delta_in(recording);
    pdb_time_range range = {.first = flushed ? options->default_time_ns : job->time_ns};
    if (!metric || __builtin_add_overflow(job->time_ns, flushed ? 0 : options->default_duration_ns, &range.last) ||
        !pdb_time_is_plausible(range.first) || !pdb_time_is_plausible(range.last) || range.last <= range.first)
        return;
    int64_t previous = pdb_previous_delta_end(writer, recording, metric, range.last);
    /* After a flush, `from` is rounded down to a whole upload interval. Where all times are whole seconds, an
     * overlap is another process's. */
    bool is_fine = flushed || previous % PDB_SECOND || range.last % PDB_SECOND;
    bool rounded = is_fine && range.first % PDB_SECOND == 0 && previous > range.first && previous < range.last;
    if (rounded || (previous && previous < range.first && pdb_same(metric->type, "heap") &&
                    skipped_pushes(writer, recording, previous, range)))
        range.first = previous;
    job->time_ns = range.first;
    recording->profiles.items[0]->duration_ns = range.last - range.first;
}
