#include "query/deploys.h"
#include "base/map.h"

/* A version has stopped once it has been silent for this many of its usual intervals. */
enum { MISSED_INTERVALS = 3 };

/* A stretch of time in which a version ran without a break. */
typedef struct run {
    uint32_t version;
    int64_t first_ns, last_ns;
    bool seen;
} run;

typedef struct version {
    pdb_ids gaps;       /* between one instance's profiles */
    double interval_ns; /* nine in ten of those are at most this long; 0 if there are none */
    uint32_t run;       /* its latest, from 1 */
} version;

typedef struct report {
    int64_t time_ns;
    uint32_t version, run;
} report;

typedef struct finder {
    pdb_pool *pool;
    pdb_interner names;
    PDB_ARRAY(version) versions; /* by their number in `names`, which is their order of first appearance */
    PDB_ARRAY(report) reports;   /* the profiles that have a version */
    run *runs;                   /* in order of their start */
    uint32_t run_count;
} finder;

static void list_reports(finder *self, pdb_measurements measurements, const char *key) {
    pdb_map series = {.pool = self->pool};
    report *latest = PDB_NEW(self->pool, report, measurements.count); /* of each series */
    uint32_t series_count = 0;
    PDB_EACH (each, measurements) {
        uint32_t at = pdb_map_index(&series, (uint64_t)each->series->id, series_count);
        report *last = &latest[at];
        if (at == series_count) {
            const char *name = pdb_label_value(self->pool, each->series->labels, key);
            *last = (report){each->time_ns, name ? pdb_intern_text(&self->names, name) : PDB_NONE};
            series_count++;
        }
        if (last->version == PDB_NONE)
            continue;
        while (last->version >= self->versions.count)
            PDB_PUSH(self->pool, self->versions, (version){0});
        int64_t gap_ns;
        if (!__builtin_sub_overflow(each->time_ns, last->time_ns, &gap_ns) && gap_ns > 0)
            PDB_PUSH(self->pool, self->versions.items[last->version].gaps, gap_ns);
        last->time_ns = each->time_ns;
        PDB_PUSH(self->pool, self->reports, *last);
    }
    PDB_EACH (each, self->versions) {
        PDB_SORT(each->gaps, pdb_compare_int64);
        size_t usual = (each->gaps.count - 1) * 9 / 10;
        each->interval_ns = each->gaps.count ? (double)each->gaps.items[usual] : 0;
    }
}

static double interval_of(const finder *self, const run *of) {
    return self->versions.items[of->version].interval_ns;
}

static double between(int64_t earlier_ns, int64_t later_ns) {
    return (double)((pdb_int128)later_ns - earlier_ns);
}

/* A pause is a break only if a version that was deployed later ran meanwhile. */
static void list_runs(finder *self) {
    self->runs = PDB_NEW(self->pool, run, self->reports.count);
    PDB_EACH (each, self->reports) {
        version *own = &self->versions.items[each->version];
        const run *last = own->run ? &self->runs[own->run - 1] : NULL;
        bool returns = last && own->run < self->run_count && each[-1].time_ns > last->last_ns && own->interval_ns > 0 &&
                       between(last->last_ns, each->time_ns) > MISSED_INTERVALS * own->interval_ns;
        if (!last || returns) {
            self->runs[self->run_count] = (run){each->version, each->time_ns};
            own->run = ++self->run_count;
        }
        each->run = own->run - 1;
        self->runs[each->run].last_ns = each->time_ns;
    }
}

static bool outlasts(const finder *self, const run *older, const run *newer) {
    double interval_ns = interval_of(self, newer) > 0 ? interval_of(self, newer) : interval_of(self, older);
    return between(newer->last_ns, older->last_ns) > MISSED_INTERVALS * interval_ns;
}

/* What runs on after a version was withdrawn: the newest of those that it never quite replaced. */
static const run *fallback_of(const finder *self, const run *withdrawn, const run *running) {
    const run *newest = running;
    for (const run *each = running; each < withdrawn; each++)
        newest = outlasts(self, each, withdrawn) ? each : newest;
    return newest;
}

static const char *name_of(const finder *self, const run *of) {
    return pdb_interner_text(&self->names, of->version);
}

/* Instances report in turn, so a version first seen within an interval of the start may have run all along. */
static bool was_there_at_start(const finder *self, const run *of) {
    const run *first = self->runs;
    return of->first_ns == first->first_ns ||
           (of->first_ns < first->last_ns && between(first->first_ns, of->first_ns) < interval_of(self, first));
}

pdb_deploys pdb_find_deploys(pdb_pool *pool, pdb_measurements measurements, const char *key) {
    finder self = {pdb_pool_new(pool)};
    self.names.pool = self.pool;
    list_reports(&self, measurements, key);
    list_runs(&self);
    pdb_deploys found = {pdb_list(pool)};
    const run *current = NULL;
    PDB_EACH (each, self.reports) {
        run *own = &self.runs[each->run];
        bool begins = !own->seen;
        own->seen = true;
        if (!current || (begins && was_there_at_start(&self, own))) {
            current = !current || strverscmp(name_of(&self, own), name_of(&self, current)) > 0 ? own : current;
            continue;
        }
        if (!begins && !(each->time_ns > current->last_ns && outlasts(&self, own, current)))
            continue;
        const run *replaced = current;
        current = begins ? own : fallback_of(&self, current, own);
        if (current->version == replaced->version)
            continue;
        pdb_cell deploy = pdb_object(pool);
        pdb_object_add(deploy, "time", pdb_time(each->time_ns));
        pdb_object_add(deploy, "version", pdb_text(pdb_strdup(pool, name_of(&self, current))));
        pdb_object_add(deploy, "rollback", pdb_boolean(current->version < replaced->version));
        pdb_list_add(found.list, deploy);
    }
    found.latest = current ? pdb_strdup(pool, name_of(&self, current)) : NULL;
    pdb_pool_free(self.pool);
    return found;
}
