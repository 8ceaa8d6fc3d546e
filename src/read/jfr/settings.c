/* What a recorder's settings say about its events: which are switched on, what they measure, and how they were sampled.
 * A setting holds until a later chunk states another. */
#include "read/jfr/jfr.h"

#include "base/clock.h"
#include "base/units.h"

/* What async-profiler uses when a setting is 0. */
#define DEFAULT_CPU_INTERVAL (PDB_SECOND / 100)
#define DEFAULT_WALL_INTERVAL (PDB_SECOND / 20)
#define DEFAULT_ALLOCATION_INTERVAL 524287
/* Linux checks CPU timers once a tick. The file does not say how long a tick was, and this is the longest. */
#define MAX_KERNEL_TICK (PDB_SECOND / 100)
/* A period changes only when a recording starts or stops. The limit bounds the search for each sample's period. */
#define MAX_PERIODS 64

/* `20 ms`; 0 for anything else. */
static int64_t parse_period(const char *text) {
    size_t digits = strspn(text, "0123456789");
    pdb_unit unit = pdb_unit_from(text + digits + strspn(text + digits, " "));
    int64_t number;
    if (!pdb_parse_int((pdb_slice){text, digits}, &number) || !pdb_same(unit.name, "nanoseconds") ||
        __builtin_mul_overflow(number, unit.factor, &number))
        return 0;
    return number;
}

static void add_period(pdb_jfr_settings *settings, pdb_pool *pool, pdb_jfr_period period) {
    if (period.ns && settings->periods.count < MAX_PERIODS)
        PDB_PUSH(pool, settings->periods, period);
}

/* The latest period that was set by then. The first that a chunk states also holds for what came before it. */
static int64_t period_at(const pdb_jfr_settings *settings, int64_t ticks) {
    const pdb_jfr_period *first = NULL, *latest = NULL;
    PDB_EACH (period, settings->periods) {
        if (!first || period->from_ticks < first->from_ticks)
            first = period;
        if (period->from_ticks <= ticks && (!latest || period->from_ticks >= latest->from_ticks))
            latest = period;
    }
    return latest ? latest->ns : first ? first->ns : settings->period_ns;
}

void pdb_jfr_read_setting(pdb_jfr_settings *settings, pdb_jfr_stacks *stacks, pdb_jfr_value setting,
                          pdb_jfr_measure subject) {
    enum { ENABLED, PERIOD, EVENT, ENGINE, INTERVAL, WALL, RATE_LIMIT, ALLOC, LOCK, NATIVE_MEMORY, NATIVE_LOCK };
    static const char *const names[] = {"enabled",   "period", "event", "engine",    "interval",   "wall",
                                        "ratelimit", "alloc",  "lock",  "nativemem", "nativelock", NULL};
    int name = pdb_index_of(pdb_jfr_text(stacks, pdb_jfr_get(setting, "name")), names);
    if (name < 0 || (name > PERIOD && !stacks->from_async_profiler))
        return;
    const char *value = pdb_jfr_text(stacks, pdb_jfr_get(setting, "value"));
    int64_t number;
    if (!pdb_parse_int(pdb_slice_of(value), &number))
        number = -1;
    if ((name == EVENT || name == ENGINE) && *value) {
        *(name == EVENT ? &settings->event : &settings->engine) =
            pdb_recording_string_at(stacks->recording, pdb_recording_text(stacks->recording, value));
    } else if (subject == PDB_JFR_MEASURES) {
        return;
    } else if (name == ENABLED) {
        settings->says_what_is_enabled = true;
        /* What async-profiler's execution samples measure is known only from all of the chunk's settings. */
        settings->enabled[subject] |=
            pdb_same(value, "true") && !(subject == PDB_JFR_CPU && stacks->from_async_profiler);
    } else if (name == PERIOD && subject == PDB_JFR_CPU) {
        add_period(settings, stacks->pool,
                   (pdb_jfr_period){pdb_jfr_integer(pdb_jfr_get(setting, "startTime")), parse_period(value)});
    } else if (name == INTERVAL && subject == PDB_JFR_CPU) {
        settings->has_interval = (settings->interval = number) >= 0;
    } else if (name == WALL && subject == PDB_JFR_CPU) {
        settings->adds_wall = (settings->wall_ns = number) >= 0;
    } else if (name == RATE_LIMIT) {
        settings->rate_limited[subject] = number >= 0;
        settings->rate_limited[PDB_JFR_PARK] = settings->rate_limited[PDB_JFR_LOCK];
    } else if (name >= ALLOC && number >= 0) {
        settings->steps[subject] = number;
        settings->steps[PDB_JFR_PARK] = settings->steps[PDB_JFR_LOCK];
        if (name == ALLOC)
            settings->steps[PDB_JFR_LIVE] = number ? number : DEFAULT_ALLOCATION_INTERVAL;
    }
}

/* What async-profiler's `event` measures. */
static pdb_jfr_measure main_measure(const pdb_jfr_settings *settings) {
    static const char *const cpu_events[] = {"cpu", "itimer", "ctimer", "cpu-clock", "task-clock", NULL};
    if (!settings->event || pdb_index_of(settings->event, cpu_events) >= 0)
        return PDB_JFR_CPU;
    return pdb_same(settings->event, "wall") ? PDB_JFR_WALL : PDB_JFR_COUNTER;
}

void pdb_jfr_settings_end_chunk(pdb_jfr_settings *settings, const pdb_jfr_stacks *stacks) {
    if (stacks->from_async_profiler) {
        settings->enabled[main_measure(settings)] |= settings->has_interval;
        settings->enabled[PDB_JFR_WALL] |= settings->adds_wall;
    }
    settings->period_ns = period_at(settings, INT64_MAX);
    memset(&settings->periods, 0, sizeof settings->periods);
}

pdb_jfr_measure pdb_jfr_execution_measure(const pdb_jfr_settings *settings, pdb_jfr_stacks *stacks,
                                          pdb_jfr_value event) {
    if (!stacks->from_async_profiler)
        return PDB_JFR_CPU;
    if (settings->adds_wall && !pdb_same(pdb_jfr_text(stacks, pdb_jfr_get(event, "state")), "STATE_DEFAULT"))
        return PDB_JFR_WALL;
    return main_measure(settings);
}

bool pdb_jfr_outruns_timer(const pdb_jfr_settings *settings) {
    const char *engine = settings->engine ? settings->engine : settings->event;
    return settings->interval > 0 && settings->interval < MAX_KERNEL_TICK && engine &&
           (pdb_same(engine, "itimer") || pdb_same(engine, "ctimer"));
}

int64_t pdb_jfr_sample_interval(const pdb_jfr_settings *settings, const pdb_jfr_stacks *stacks, pdb_jfr_measure measure,
                                pdb_jfr_value event) {
    if (!stacks->from_async_profiler) {
        int64_t ticks = settings->periods.count > 1 ? pdb_jfr_integer(pdb_jfr_get(event, "startTime")) : 0,
                period = period_at(settings, ticks);
        return measure == PDB_JFR_CPU && period ? period : -1;
    }
    if (measure == PDB_JFR_WALL && settings->adds_wall && (settings->wall_ns || main_measure(settings) != PDB_JFR_WALL))
        return settings->wall_ns ? settings->wall_ns : DEFAULT_WALL_INTERVAL;
    if (!settings->has_interval ||
        (measure != PDB_JFR_WALL && (measure != PDB_JFR_CPU || pdb_jfr_outruns_timer(settings))))
        return -1;
    if (settings->interval)
        return settings->interval;
    return measure == PDB_JFR_WALL ? DEFAULT_WALL_INTERVAL : DEFAULT_CPU_INTERVAL;
}
