#include "store/idle_reports.h"

#include "base/clock.h"
#include "store/writer.h"

/* After a longer gap, the service is taken to have been down. */
#define MAX_GAP_NS PDB_HOUR
enum { MAX_MISSED = 3600 };

/* The two best witnesses among one report's profiles. The second serves for the best, which cannot witness itself. */
typedef struct witnesses {
    const pdb_profile *best, *second;
} witnesses;

struct pdb_idle_finder {
    pdb_pool *pool, *batch; /* the second holds `missed` */
    pdb_writer *writer;
    const pdb_recording *recording;
    pdb_placement placement;
    pdb_interner windows;
    PDB_ARRAY(witnesses) witnesses; /* by window */
    size_t next_profile;
    PDB_ARRAY(pdb_profile) missed; /* before the profile that was looked at last */
    size_t next_missed;
};

static const pdb_metric cpu_time = {.type = "cpu", .sample = "cpu", .unit = "nanoseconds"};

/* How likely the profile's series is to be in every report; -1 if it has no CPU time. A machine's processes that have
 * no service are seldom all idle. */
static int64_t steadiness(const pdb_recording *recording, const pdb_profile *profile) {
    for (size_t at = 0; profile && at < recording->metrics.count; at++) {
        const pdb_metric *metric = &recording->metrics.items[at];
        const pdb_column *column = &profile->columns.items[at];
        if (!column->absent && pdb_same(metric->type, cpu_time.type) && pdb_same(metric->sample, cpu_time.sample))
            return pdb_same(pdb_recording_string_at(recording, profile->service), "default") ? INT64_MAX
                                                                                             : column->total;
    }
    return -1;
}

static witnesses *witnesses_of(pdb_idle_finder *self, const pdb_profile *profile) {
    int64_t window[] = {profile->offset_ns, profile->duration_ns};
    uint32_t at = pdb_intern(&self->windows, window, sizeof window);
    while (at >= self->witnesses.count)
        PDB_PUSH(self->pool, self->witnesses, (witnesses){0});
    return &self->witnesses.items[at];
}

/* OTLP profiles that have the very same time come from one profiler of a whole machine. */
pdb_idle_finder *pdb_idle_finder_new(pdb_pool *pool, pdb_writer *writer, const pdb_recording *recording,
                                     pdb_placement placement) {
    if (!recording->profiles.count || placement.work > 0 ||
        !(placement.omits_idle || recording->profiles.items[0]->timed))
        return NULL;
    pdb_idle_finder *self = PDB_NEW(pool, pdb_idle_finder, 1);
    *self = (pdb_idle_finder){pool, pdb_pool_new(pool), writer, recording, placement, .windows.pool = pool};
    PDB_EACH (profile, recording->profiles) {
        witnesses *found = witnesses_of(self, *profile);
        if (steadiness(recording, *profile) > steadiness(recording, found->best))
            *found = (witnesses){*profile, found->best};
        else if (steadiness(recording, *profile) > steadiness(recording, found->second))
            found->second = *profile;
    }
    return self;
}

/* The end of the series' last profile that starts before a time; 0 if that is unknown. */
static int64_t previous_end(const pdb_idle_finder *self, int64_t series_id, int64_t before_ns) {
    return pdb_run(pdb_sql(self->writer->db,
                           "SELECT iif(compacted, 0, coalesce(time_ns + duration_ns, 0)) FROM measurement"
                           " WHERE series_id = ? AND time_ns < ? ORDER BY time_ns DESC LIMIT 1",
                           "ii", series_id, before_ns));
}

/* Metrics that missed the same report share its empty profile. */
static void add_missed(pdb_idle_finder *self, pdb_interner *windows, const pdb_profile *next, size_t metric,
                       int64_t from_ns, int64_t to_ns) {
    int64_t window[] = {from_ns, to_ns};
    uint32_t at = pdb_intern(windows, window, sizeof window);
    while (at >= self->missed.count) {
        pdb_profile idle = {.service = next->service,
                            .labels = next->labels,
                            .offset_ns = from_ns - self->placement.time_ns,
                            .duration_ns = to_ns - from_ns};
        while (idle.columns.count < self->recording->metrics.count)
            PDB_PUSH(self->batch, idle.columns, (pdb_column){.absent = true});
        PDB_PUSH(self->batch, self->missed, idle);
    }
    self->missed.items[at].columns.items[metric].absent = false;
}

static void find_missed(pdb_idle_finder *self, const pdb_profile *profile) {
    witnesses found = *witnesses_of(self, profile);
    const pdb_profile *other = found.best == profile ? found.second : found.best, *witness = other ? other : profile;
    pdb_interner windows = {.pool = self->batch};
    int64_t start = self->placement.time_ns + profile->offset_ns, duration = profile->duration_ns;
    for (size_t at = 0; duration > 0 && duration <= MAX_GAP_NS && at < self->recording->metrics.count; at++) {
        const pdb_metric *metric = &self->recording->metrics.items[at];
        bool is_omitted =
            self->placement.omits_idle || pdb_same(metric->type, "cpu") || pdb_same(metric->type, "offcpu");
        if (!is_omitted || profile->columns.items[at].absent || metric->temporality != PDB_DELTA)
            continue;
        int64_t end = previous_end(self, pdb_delta_series(self->writer, self->recording, profile, metric), start);
        if (end <= 0 || end >= start || start - end > MAX_GAP_NS)
            continue;
        int64_t gap = start - end, count = (gap + duration / 2) / duration;
        int64_t witness_id =
            count && count <= MAX_MISSED ? pdb_delta_series(self->writer, self->recording, witness, &cpu_time) : 0;
        for (int64_t nth = 0; witness_id && nth < count; nth++) {
            int64_t from = end + gap * nth / count, to = end + gap * (nth + 1) / count, middle = from + (to - from) / 2;
            if (previous_end(self, witness_id, middle) >= middle)
                add_missed(self, &windows, profile, at, from, to);
        }
    }
}

const pdb_profile *pdb_next_idle_report(pdb_idle_finder *self) {
    while (self->next_missed == self->missed.count) {
        if (self->next_profile == self->recording->profiles.count)
            return NULL;
        pdb_pool_free(self->batch);
        self->batch = pdb_pool_new(self->pool);
        memset(&self->missed, 0, sizeof self->missed);
        self->next_missed = 0;
        find_missed(self, self->recording->profiles.items[self->next_profile++]);
    }
    return &self->missed.items[self->next_missed++];
}
