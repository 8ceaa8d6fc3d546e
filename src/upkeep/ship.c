/* ship: sending a warehouse to a cluster, once or round after round. */
#include "profdb/ship.h"
#include "base/clock.h"
#include "upkeep/profile_filter.h"
#include <unistd.h>

#define DEFAULT_INTERVAL_NS (5 * PDB_SECOND)
/* Finding the stacks that nothing uses any more takes a pass over the whole file. */
#define SHRINK_EVERY_NS (10 * PDB_MINUTE)
/* ClickHouse's dates wrap around, so a far longer time would delete everything at once. */
#define MAX_RETENTION_NS (10000 * PDB_DAY)

typedef struct shipping {
    profdb *db;
    profdb_ship_options options;
    pdb_shipper *shipper;
    profdb_result *made;
    pdb_shipment counts;
    int64_t dropped, dropped_when_shrunk, shrunk_ns;
    bool stopping;
} shipping;

static void notify(shipping *self, const char *message) {
    self->stopping |= self->options.observer && !self->options.observer(self->options.context, message);
}

static void drop_and_shrink(pdb_pool *pool, shipping *self) {
    self->dropped += pdb_drop_shipped(self->shipper);
    if (self->dropped == self->dropped_when_shrunk ||
        (self->shrunk_ns && pdb_monotonic_ns() - self->shrunk_ns < SHRINK_EVERY_NS))
        return;
    pdb_shrink_file(pool, self->db, false, self->made);
    self->dropped_when_shrunk = self->dropped;
    self->shrunk_ns = pdb_monotonic_ns();
}

static int try_catching_up(shipping *self, profdb_error *error) {
    PDB_TRY(trap, error);
    while (!pdb_ship_round(self->shipper, &self->counts) && !self->stopping)
        notify(self, NULL);
    if (self->options.drop)
        drop_and_shrink(trap.pool, self);
    if (self->counts.refused)
        pdb_fail(PROFDB_CONFLICT, "%s, so it stays out, as do %lld more such periods; all else has been shipped",
                 self->counts.refusal, (long long)self->counts.refused - 1);
    return pdb_trap_leave(&trap);
}

static void pause_for(shipping *self, int64_t duration_ns) {
    enum { STEP_US = 50000 };
    for (int64_t start_ns = pdb_monotonic_ns(); !self->stopping && pdb_monotonic_ns() - start_ns < duration_ns;
         usleep(STEP_US))
        notify(self, NULL);
}

/* A mistake in the options will not go away, but a cluster that is down may come back. */
static void follow(shipping *self) {
    profdb_error error;
    int reported = PROFDB_OK;
    for (bool is_first = true;; is_first = false) {
        bool is_last = self->stopping;
        int status = try_catching_up(self, &error);
        if (is_last ||
            (is_first && (status == PROFDB_USAGE || status == PROFDB_NOT_FOUND || status == PROFDB_FOREIGN))) {
            pdb_check(status, &error);
            return;
        }
        if (status != reported)
            notify(self, status ? error.message : "the cluster has all profiles again");
        reported = status;
        pause_for(self, self->options.interval_ns ? self->options.interval_ns : DEFAULT_INTERVAL_NS);
    }
}

int profdb_ship(profdb *db, const char *url, const profdb_ship_options *given, profdb_result **result,
                profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_ship_options, options, given);
    if (!db || (options.drop && !pdb_is_writable(db)))
        pdb_fail(PROFDB_USAGE, "shipping needs a warehouse, which with --drop must be open for writing");
    pdb_need_file(db);
    if (options.interval_ns < 0 || (options.retention_ns && options.retention_ns < PDB_DAY) ||
        options.retention_ns > MAX_RETENTION_NS)
        pdb_fail(PROFDB_USAGE, "--retention must be from 1d to 10000d, and --interval positive");
    pdb_shipping settings = {.cluster = options.cluster, .retention_ns = options.retention_ns, .drops = options.drop};
    shipping self = {.db = db,
                     .options = options,
                     .shipper = pdb_shipper_new(trap.pool, db, url, settings),
                     .made = pdb_result_new(trap.pool, "ship", PDB_ROWS, NULL)};
    profdb_error failure;
    if (options.follow)
        follow(&self);
    else
        pdb_check(try_catching_up(&self, &failure), &failure);
    pdb_result_set(self.made, "shipped", pdb_integer(self.counts.shipped));
    pdb_result_set(self.made, "withdrawn", pdb_integer(self.counts.withdrawn));
    pdb_result_set(self.made, "dropped", pdb_integer(self.dropped));
    *result = pdb_result_release(self.made);
    return pdb_trap_leave(&trap);
}
