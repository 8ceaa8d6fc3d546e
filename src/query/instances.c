#include "query/instances.h"

#include "base/clock.h"
#include "query/conditions.h"
#include "query/lives.h"
#include "query/tallies.h"
#include <math.h>
#include <sys/param.h>

/* How far around the window to look for a second profile of an instance: enough for weekly ones. */
#define MAX_SEARCH_NS (8 * PDB_DAY)
/* Services are loaded at different times, so for --aggregate last one has not ended until it is this far behind. */
#define MAX_SERVICE_LAG_NS PDB_DAY
enum { MAX_COPIES = 2000000 }; /* of measurements in a timeline, which is some 400 MB */

/* The time for which a sighting stands. */
typedef struct pdb_cover {
    pdb_int128 start_ns, end_ns;
    const pdb_sighting *sighting;
    int64_t service_last_ns; /* the time of its service's latest selected profile */
} cover;

typedef struct pdb_instances {
    PDB_ARRAY(cover) covers;
} instances;

static int compare_starts(const void *left, const void *right) {
    return PDB_ORDER(((const cover *)left)->start_ns, ((const cover *)right)->start_ns);
}

static void add_nearby(pdb_pool *pool, pdb_resolved_selection *resolved, pdb_service_metric of, pdb_int128 first_ns,
                       pdb_int128 last_ns, pdb_measurements *all) {
    pdb_measurements found = {0};
    if (last_ns >= INT64_MIN && first_ns < INT64_MAX)
        pdb_catalog_measurements(resolved->catalog, of, (int64_t)MAX(first_ns, INT64_MIN),
                                 (int64_t)MIN(last_ns, INT64_MAX), pool, &found);
    PDB_EACH (each, found)
        if (pdb_conditions_keep(resolved->conditions, each) &&
            (each->series->temporality == PDB_GAUGE) == (resolved->temporality == PDB_GAUGE))
            PDB_PUSH(pool, *all, *each);
}

/* The profiles around the window tell an instance that began or ended from one that the window cuts. */
static pdb_sightings trace_service(pdb_resolved_selection *resolved, pdb_service_metric of,
                                   const pdb_measurements *baselines) {
    bool looks_around = !(resolved->selection.profiles && *resolved->selection.profiles) &&
                        (resolved->selection.from || resolved->selection.to);
    for (pdb_int128 margin_ns = 0;;) {
        pdb_pool *pool = pdb_pool_new(resolved->pool);
        pdb_measurements all = {0};
        bool firsts_count = false;
        PDB_EACH (each, resolved->measurements)
            if (each->series->service == of.service) {
                PDB_PUSH(pool, all, *each);
                firsts_count |= each->first;
            }
        PDB_EACH (each, *baselines)
            if (each->series->service == of.service)
                PDB_PUSH(pool, all, *each);
        if (margin_ns) {
            add_nearby(pool, resolved, of, resolved->from_ns - margin_ns, (pdb_int128)resolved->from_ns - 1, &all);
            add_nearby(pool, resolved, of, resolved->to_ns, resolved->to_ns + margin_ns, &all);
        }
        pdb_sort_measurements(&all);
        pdb_sightings found = pdb_trace_lives(pool, resolved->catalog, &all, firsts_count);
        pdb_int128 needed_ns =
            found.guessed || !found.all.count ? MIN(MAX(16 * margin_ns, PDB_MINUTE), MAX_SEARCH_NS) : found.reach_ns;
        if (!looks_around || needed_ns <= margin_ns)
            return found;
        margin_ns = needed_ns;
        pdb_pool_free(pool);
    }
}

static void add_covers(pdb_resolved_selection *resolved, const pdb_sightings *found, const char *service) {
    bool is_last = resolved->selection.aggregate == PROFDB_LAST, has_several = false;
    int64_t last_ns = INT64_MIN;
    PDB_EACH (each, found->all) {
        if (each->measurement->time_ns < resolved->to_ns)
            last_ns = MAX(last_ns, (int64_t)each->last_ns);
        has_several |= each->first_ns != found->all.items->first_ns;
    }
    PDB_EACH (each, found->all) {
        pdb_int128 end_ns = each->last_ns + (is_last ? each->patience_ns : each->interval_ns);
        PDB_PUSH(resolved->pool, resolved->instances->covers,
                 (cover){.start_ns = each->first_ns,
                         .end_ns = each->next ? each->next->first_ns : end_ns,
                         .sighting = each,
                         .service_last_ns = last_ns});
    }
    if (found->guessed && has_several)
        pdb_selection_warn(resolved, "single_profiles",
                           "no instance of %s has two profiles, so which of them ran side by side is an estimate from "
                           "the profiles' times",
                           service);
    if (found->unlabelled)
        pdb_selection_warn(resolved, "unlabelled_instances",
                           "profiles of %s with the same labels overlap, so they count as separate instances; label "
                           "each process, as with `ingest --label instance=NAME`, to count also those that do not",
                           service);
}

/* Instances are profiled in turn, so they seem to start and end one by one where the profiling itself does. In each
 * stretch of time with profiles, those of the first round therefore count from its start. The stretch ends when the
 * first profile after the last one is due. */
static void align_edges(instances *self) {
    PDB_SORT(self->covers, compare_starts);
    cover *end = self->covers.items + self->covers.count;
    for (cover *first = self->covers.items, *after; first < end; first = after) {
        pdb_int128 start_ns = first->start_ns, end_ns = start_ns, last_ns = start_ns;
        for (after = first; after < end && after->start_ns <= end_ns; after++) {
            end_ns = MAX(end_ns, after->end_ns);
            last_ns = MAX(last_ns, after->sighting->last_ns);
        }
        for (const cover *each = first; each < after; each++)
            end_ns = each->end_ns > last_ns ? MIN(end_ns, each->end_ns) : end_ns;
        for (cover *each = first; each < after; each++) {
            each->end_ns = MIN(each->end_ns, end_ns);
            if (!each->sighting->previous && each->start_ns - start_ns < each->sighting->interval_ns)
                each->start_ns = start_ns;
        }
    }
}

static void add_earlier_profiles(pdb_resolved_selection *resolved) {
    pdb_measurements all = {0}, *own = &resolved->measurements;
    PDB_EACH (each, resolved->instances->covers) {
        pdb_measurement earlier = *each->sighting->measurement;
        if (earlier.time_ns >= resolved->from_ns || earlier.is_period ||
            each->end_ns <= own->items[own->count - 1].time_ns)
            continue;
        earlier.time_ns = own->items[0].time_ns;
        PDB_PUSH(resolved->pool, all, earlier);
    }
    if (!all.count)
        return;
    pdb_selection_warn(resolved, "earlier_profiles",
                       "%zu live instance%s had no profile in the window, so the one before it stands in", all.count,
                       pdb_plural((int64_t)all.count));
    PDB_EACH (each, *own)
        PDB_PUSH(resolved->pool, all, *each);
    *own = all;
}

void pdb_find_instances(pdb_resolved_selection *resolved, const pdb_measurements *baselines) {
    resolved->instances = PDB_NEW(resolved->pool, instances, 1);
    if (!resolved->measurements.count)
        return;
    PDB_EACH (pair, *pdb_catalog_service_metrics(resolved->catalog))
        if (pair->metric == resolved->metric && pdb_selects_service(resolved, pair->service)) {
            pdb_sightings found = trace_service(resolved, *pair, baselines);
            add_covers(resolved, &found, pair->service->name);
        }
    if (resolved->selection.aggregate != PROFDB_LAST)
        align_edges(resolved->instances);
    add_earlier_profiles(resolved);
}

/* A step with profiles, or the whole window. */
typedef struct time_slot {
    pdb_int128 start_ns, end_ns;
    pdb_int128 last_ns;     /* of its latest profile */
    pdb_int128 observed_ns; /* how long any instance was alive in it */
} time_slot;

typedef struct counter {
    pdb_pool *pool;
    pdb_resolved_selection *resolved;
    int64_t step_ns;
    size_t own_count; /* of measurements, without the copies */
    PDB_ARRAY(time_slot) slots;
    pdb_indexes slot_of;       /* by measurement */
    pdb_map positions, copies; /* of measurements, counted from 1: by profile id, and by position and slot */
} counter;

static void make_slots(counter *self) {
    pdb_resolved_selection *resolved = self->resolved;
    PDB_EACH (each, resolved->measurements) {
        time_slot slot = {.start_ns = resolved->from_ns, .end_ns = (pdb_int128)resolved->to_ns, .last_ns = INT64_MIN};
        if (self->step_ns) {
            pdb_int128 start_ns = pdb_step_start(each->time_ns, self->step_ns);
            slot.start_ns = MAX(slot.start_ns, start_ns);
            slot.end_ns = MIN(slot.end_ns, start_ns + self->step_ns);
        }
        if (!self->slots.count || self->slots.items[self->slots.count - 1].start_ns != slot.start_ns)
            PDB_PUSH(self->pool, self->slots, slot);
        PDB_PUSH(self->pool, self->slot_of, (uint32_t)self->slots.count - 1);
        PDB_PUSH(resolved->pool, resolved->presences, (pdb_presence){0});
        pdb_map_add(&self->positions, (uint64_t)each->profile_id, (uint32_t)self->slot_of.count);
    }
}

/* Counted from 1; 0 if its profile is not selected. */
static uint32_t position_of(const counter *self, const pdb_sighting *sighting) {
    return pdb_map_get(&self->positions, (uint64_t)sighting->measurement->profile_id);
}

/* When `later` takes over from the sighting before it. A slot's time goes to its own profiles, if it has any. */
static pdb_int128 takeover_ns(const counter *self, const pdb_sighting *later) {
    uint32_t position = position_of(self, later);
    if (!position)
        return later->first_ns;
    pdb_int128 start_ns = position_of(self, later->previous)
                              ? self->slots.items[self->slot_of.items[position - 1]].start_ns
                              : self->resolved->from_ns;
    return start_ns > later->previous->last_ns ? MIN(start_ns, later->first_ns) : later->first_ns;
}

/* An increase shows that its instance was alive at the window's start, however long before it the base lies. */
static bool reaches_before(const pdb_measurement *measurement, int64_t time_ns) {
    return measurement->series->temporality == PDB_CUMULATIVE && !measurement->is_period &&
           (pdb_int128)measurement->time_ns - measurement->duration_ns < time_ns;
}

static void credit(counter *self, const pdb_sighting *sighting, uint32_t slot, pdb_int128 amount) {
    pdb_resolved_selection *resolved = self->resolved;
    if (isnan(sighting->instances))
        pdb_fail(PROFDB_CONFLICT,
                 "release 1.0 dropped labels from %s's period of %s, and kept no count of its instances; choose a "
                 "window without it, or ask for the average instance",
                 sighting->measurement->series->service->name,
                 pdb_time_text(resolved->pool, sighting->measurement->time_ns));
    uint32_t at = position_of(self, sighting) - 1;
    if (self->slot_of.items[at] != slot) {
        pdb_measurement copy = resolved->measurements.items[at];
        at = pdb_map_index(&self->copies, pdb_pair(at, slot), self->slot_of.count);
        if (at - self->own_count >= MAX_COPIES)
            pdb_fail(PROFDB_LIMIT, "the steps are far shorter than the time between profiles; use a longer --step");
        if (at == self->slot_of.count) {
            copy.time_ns = (int64_t)self->slots.items[slot].start_ns;
            PDB_PUSH(resolved->pool, resolved->measurements, copy);
            PDB_PUSH(resolved->pool, resolved->presences, (pdb_presence){0});
            PDB_PUSH(self->pool, self->slot_of, slot);
        }
    }
    resolved->presences.items[at].alive += (pdb_int128)roundl((long double)amount * sighting->instances);
}

static void credit_if_alive(counter *self, const cover *own, uint32_t slot) {
    pdb_int128 moment_ns = self->slots.items[slot].last_ns;
    if (!self->step_ns && moment_ns - own->service_last_ns < MAX_SERVICE_LAG_NS)
        moment_ns = MIN(moment_ns, own->service_last_ns);
    if (own->start_ns <= moment_ns && moment_ns < own->end_ns)
        credit(self, own->sighting, slot, 1);
}

/* `counted_ns` is where the covers that start earlier end. */
static void credit_time(counter *self, const cover *own, uint32_t slot, pdb_int128 counted_ns) {
    time_slot *within = &self->slots.items[slot];
    pdb_int128 start_ns = MAX(own->start_ns, within->start_ns), end_ns = MIN(own->end_ns, within->end_ns);
    if (end_ns > start_ns)
        credit(self, own->sighting, slot, end_ns - start_ns);
    within->observed_ns += MAX(end_ns - MAX(start_ns, counted_ns), 0);
}

void pdb_count_instances(pdb_resolved_selection *resolved, int64_t step_ns) {
    pdb_pool *pool = pdb_pool_new(resolved->pool);
    counter self = {.pool = pool,
                    .resolved = resolved,
                    .step_ns = step_ns,
                    .own_count = resolved->measurements.count,
                    .positions.pool = pool,
                    .copies.pool = pool};
    resolved->presences.count = 0;
    resolved->counted_by_step = step_ns != 0;
    make_slots(&self);
    instances selected = {0};
    PDB_EACH (each, resolved->instances->covers) {
        const pdb_sighting *sighting = each->sighting;
        uint32_t position = position_of(&self, sighting);
        if (!position || !sighting->instances)
            continue;
        time_slot *own_slot = &self.slots.items[self.slot_of.items[position - 1]];
        own_slot->last_ns = MAX(own_slot->last_ns, sighting->last_ns);
        cover own = *each;
        if (sighting->previous)
            own.start_ns = takeover_ns(&self, sighting);
        else if (reaches_before(sighting->measurement, resolved->from_ns))
            own.start_ns = resolved->from_ns;
        own.end_ns = sighting->next ? takeover_ns(&self, sighting->next) : own.end_ns;
        PDB_PUSH(pool, selected.covers, own);
    }
    PDB_SORT(selected.covers, compare_starts);

    bool is_last = resolved->selection.aggregate == PROFDB_LAST;
    pdb_int128 counted_ns = INT64_MIN;
    uint32_t first = 0;
    PDB_EACH (each, selected.covers) {
        /* A period's latest profile may lie beyond its step. */
        while (first + 1 < self.slots.count &&
               MAX(self.slots.items[first].end_ns, self.slots.items[first].last_ns + 1) <= each->start_ns)
            first++;
        for (uint32_t slot = first; slot < self.slots.count; slot++) {
            if (step_ns && self.slots.items[slot].start_ns >= each->end_ns)
                break;
            if (is_last)
                credit_if_alive(&self, each, slot);
            else
                credit_time(&self, each, slot, counted_ns);
        }
        counted_ns = MAX(counted_ns, each->end_ns);
    }
    for (size_t at = 0; at < resolved->presences.count; at++)
        resolved->presences.items[at].observed = is_last ? 1 : self.slots.items[self.slot_of.items[at]].observed_ns;
    pdb_pool_free(pool);
}
