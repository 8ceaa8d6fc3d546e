#include "query/deploys.h"
#include "base/map.h"

/* A version has stopped once it has missed this many of its turns to report. */
enum { MISSED_TURNS = 3 };

/* A stretch of time in which a version ran without a break. */
typedef struct stint {
    uint32_t version;
    int64_t first_ns, last_ns;
    bool seen;
} stint;

typedef struct version {
    pdb_ids gaps;   /* between one instance's profiles */
    double turn_ns; /* nine in ten of those are at most this long; 0 if there are none */
    uint32_t stint; /* its latest, from 1 */
} version;

typedef struct report {
    int64_t time_ns;
    uint32_t version, stint;
} report;

typedef struct finder {
    pdb_pool *pool;
    pdb_interner names;
    PDB_ARRAY(version) versions; /* by their number in `names`, which is their order of first appearance */
    PDB_ARRAY(report) reports;   /* the profiles that have a version */
    stint *stints;               /* in order of their start */
    uint32_t stint_count;
} finder;

static int ascending(const void *left, const void *right, void *context) {
    (void)context;
    return PDB_ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

static void list_reports(finder *self, pdb_measurements measurements, const char *key) {
    pdb_map series = {.pool = self->pool};
    report *latest = PDB_NEW(self->pool, report, measurements.count); /* of each series */
    uint32_t series_count = 0;
    PDB_EACH (each, measurements) {
        uint32_t at = pdb_map_add(&series, (uint64_t)each->series->id, series_count + 1) - 1;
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
        pdb_sort(each->gaps.items, each->gaps.count, sizeof(int64_t), ascending, NULL);
        size_t usual = (each->gaps.count - 1) * 9 / 10;
        each->turn_ns = each->gaps.count ? (double)each->gaps.items[usual] : 0;
    }
}

static double turn_of(const finder *self, const stint *of) {
    return self->versions.items[of->version].turn_ns;
}

static double between(int64_t earlier_ns, int64_t later_ns) {
    return (double)((pdb_int128)later_ns - earlier_ns);
}

/* A pause is a break only if a version that was deployed later ran meanwhile. */
static void list_stints(finder *self) {
    self->stints = PDB_NEW(self->pool, stint, self->reports.count);
    PDB_EACH (each, self->reports) {
        version *own = &self->versions.items[each->version];
        const stint *last = own->stint ? &self->stints[own->stint - 1] : NULL;
        bool returns = last && own->stint < self->stint_count && each[-1].time_ns > last->last_ns && own->turn_ns > 0 &&
                       between(last->last_ns, each->time_ns) > MISSED_TURNS * own->turn_ns;
        if (!last || returns) {
            self->stints[self->stint_count] = (stint){each->version, each->time_ns};
            own->stint = ++self->stint_count;
        }
        each->stint = own->stint - 1;
        self->stints[each->stint].last_ns = each->time_ns;
    }
}

static bool outlasts(const finder *self, const stint *older, const stint *newer) {
    double turn_ns = turn_of(self, newer) > 0 ? turn_of(self, newer) : turn_of(self, older);
    return between(newer->last_ns, older->last_ns) > MISSED_TURNS * turn_ns;
}

/* What runs on after a version was withdrawn: the newest of those that it never quite replaced. */
static const stint *fallback_of(const finder *self, const stint *withdrawn, const stint *running) {
    const stint *newest = running;
    for (const stint *each = running; each < withdrawn; each++)
        newest = outlasts(self, each, withdrawn) ? each : newest;
    return newest;
}

static const char *name_of(const finder *self, const stint *of) {
    return pdb_interner_text(&self->names, of->version);
}

/* Instances report in turn, so a version first seen within a turn of the start may have run all along. */
static bool was_there_at_start(const finder *self, const stint *of) {
    const stint *first = self->stints;
    return of->first_ns == first->first_ns ||
           (of->first_ns < first->last_ns && between(first->first_ns, of->first_ns) < turn_of(self, first));
}

pdb_deploys pdb_find_deploys(pdb_pool *pool, pdb_measurements measurements, const char *key) {
    finder self = {pdb_pool_new(pool)};
    self.names.pool = self.pool;
    list_reports(&self, measurements, key);
    list_stints(&self);
    pdb_deploys found = {pdb_list(pool)};
    const stint *current = NULL;
    PDB_EACH (each, self.reports) {
        stint *own = &self.stints[each->stint];
        bool begins = !own->seen;
        own->seen = true;
        if (!current || (begins && was_there_at_start(&self, own))) {
            current = !current || strverscmp(name_of(&self, own), name_of(&self, current)) > 0 ? own : current;
            continue;
        }
        if (!begins && !(each->time_ns > current->last_ns && outlasts(&self, own, current)))
            continue;
        const stint *replaced = current;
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
