#include "read/perf/events.h"

#include "base/clock.h"
#include "read/samples.h"
#include "read/scan.h"

/* In order of preference for the default metric. */
static const struct pdb_perf_kind {
    const char *event, *type;
    const char *time_name; /* set if the period is in nanoseconds */
} kinds[] = {
    {"cpu-clock", "cpu", "cpu"}, {"task-clock", "cpu", "cpu"},        {"cycles", "cpu"}, {"ref-cycles", "cpu"},
    {"instructions", "cpu"},     {"offcpu-time", "offcpu", "offcpu"}, {NULL, "perf"},
};

/* Equal samples are added up here first. That touches one cache line, and adding to two metrics' columns touches four.
 */
typedef struct pdb_perf_accumulator {
    pdb_profile *profile;
    pdb_stack_index stack;
    pdb_labels_index labels;
    uint64_t sum;
    uint32_t count, event;
} accumulator;

enum { ACCUMULATORS = 1 << 17 };

/* `cpu_core/cycles/P` as `cycles:P`. A raw event keeps its kind of core, since its number means nothing without it. */
static const char *without_core(pdb_pool *pool, const char *event) {
    const char *start = strchr(event, '/'), *end = strrchr(event, '/');
    if (start == end || !(pdb_starts(event, "cpu_") || pdb_starts(event, "armv") || pdb_starts(event, "apple_")))
        return event;
    start++;
    if (pdb_starts(start, "event=") || pdb_starts(start, "config=") || (*start == 'r' && pdb_is_digit(start[1])))
        return event;
    return pdb_format(pool, "%.*s%s%s", (int)(end - start), start, end[1] ? ":" : "", end + 1);
}

/* Without modifiers (`cycles:ppp`), terms (`cycles/freq=99/`) and the processor's PMU (`cpu/cycles/P`). */
static const char *plain_name(pdb_pool *pool, const char *event) {
    char *name = pdb_strdup(pool, event), *slash = strchr(name, '/');
    if (slash && strrchr(name, '/') != slash) {
        *strrchr(name, '/') = '\0';
        if (pdb_starts(name, "cpu/") || pdb_starts(name, "cpu_") || pdb_starts(name, "armv"))
            name = slash + 1;
        else if (pdb_starts(slash, "/period=") || pdb_starts(slash, "/freq=") || pdb_starts(slash, "/call-graph="))
            *slash = '\0';
    }
    char *colon = strrchr(name, ':');
    if (colon && !colon[1 + strspn(colon + 1, "ukhIGHpPSDWebR")])
        *colon = '\0';
    return pdb_same(name, "cpu-cycles") ? "cycles" : name;
}

void pdb_perf_events_begin_batch(pdb_perf_events *events, pdb_recording *recording, pdb_pool *scratch) {
    events->recording = recording;
    events->scratch = scratch;
    events->accumulators = pdb_alloc_sparse(scratch, ACCUMULATORS, sizeof(accumulator));
    events->used_slots = (pdb_indexes){0};
    PDB_EACH (event, events->all)
        event->sum_metric = event->count_metric = event->idle_metric = PDB_NONE, event->unweighted = 0;
}

uint32_t pdb_perf_event_named(pdb_perf_events *events, pdb_slice name) {
    if (!name.size && events->all.count == 1)
        return 0;
    if (!name.size)
        name = pdb_slice_of("");
    const pdb_slice *last = events->all.count ? &events->names.keys.items[events->last_named] : NULL;
    if (last && pdb_slice_equals(*last, name))
        return events->last_named;
    events->names.pool = events->pool;
    uint32_t index = events->last_named = pdb_intern(&events->names, name.data, name.size);
    if (index < events->all.count)
        return index;
    if (index == PDB_MAX_METRICS)
        pdb_fail(PROFDB_LIMIT, "there are more than %d events", PDB_MAX_METRICS);
    const char *valid = pdb_recording_string_at(events->recording, pdb_recording_string(events->recording, name));
    valid = without_core(events->pool, pdb_strdup(events->pool, valid));
    pdb_perf_event event = {.name = valid,
                            .plain_name = plain_name(events->pool, valid),
                            .kind = kinds,
                            .stated_period = -1,
                            .sum_metric = PDB_NONE,
                            .count_metric = PDB_NONE,
                            .idle_metric = PDB_NONE};
    while (event.canonical < index && !pdb_same(events->all.items[event.canonical].name, valid))
        event.canonical++;
    while (event.kind->event && !pdb_same(event.kind->event, event.plain_name))
        event.kind++;
    PDB_PUSH(events->pool, events->all, event);
    return index;
}

static pdb_slice value_after(pdb_slice text, const char *key) {
    const char *found = pdb_slice_find(text, key);
    return found ? pdb_slice_trim(pdb_before(pdb_tail(text, found + strlen(key)), ", ")) : pdb_slice_of("");
}

void pdb_perf_events_describe(pdb_perf_events *events, pdb_slice comment) {
    pdb_slice name = value_after(comment, "# event : name = ");
    if (!name.size || pdb_slice_starts(name, "dummy"))
        return;
    uint32_t index = pdb_perf_event_named(events, name);
    pdb_perf_event *event = &events->all.items[index];
    event->described = true;
    int64_t number;
    if (!pdb_parse_int(value_after(comment, "{ sample_period, sample_freq } = "), &number) || number <= 0)
        return;
    /* At a given frequency only a clock has a fixed period; the kernel keeps adjusting the others. */
    if (!pdb_slice_is(value_after(comment, ", freq = "), "1"))
        event->stated_period = event->kind->time_name && !pdb_same(event->kind->type, "cpu") ? -1 : number;
    else
        event->stated_period = event->kind->time_name ? PDB_SECOND / number : -1;
}

static const char *unit_of(const pdb_perf_event *event) {
    return event->kind->time_name ? "nanoseconds" : "count";
}

static uint32_t new_metric(pdb_perf_events *events, const pdb_perf_event *event, const char *unit) {
    const char *placeholder = pdb_format(events->scratch, "%zu", events->recording->metrics.count);
    return pdb_recording_metric(events->recording, *event->name ? event->kind->type : NULL, placeholder, unit);
}

static bool is_idle_task(const pdb_recording *recording, pdb_labels_index labels) {
    size_t count;
    for (const pdb_label *label = pdb_recording_labels_at(recording, labels, &count); count--; label++) {
        const char *key = pdb_recording_string_at(recording, label->key),
                   *text = pdb_recording_string_at(recording, label->text);
        if (pdb_same(key, "comm") ? pdb_same(text, "swapper") || pdb_starts(text, "swapper/") : pdb_same(text, "0"))
            return true;
    }
    return false;
}

bool pdb_perf_is_idle_stack(const pdb_recording *recording, pdb_stack_index stack) {
    static const char *const work[] = {"softirq", "interrupt", "sysvec", "IRQ", "handle_irq", "irq_handler"};
    bool named = false;
    for (; stack; stack = recording->stacks.items[stack].parent) {
        const char *name = pdb_leaf_name(recording, stack);
        for (size_t at = 0; at < PDB_COUNT(work); at++)
            if (strstr(name, work[at]))
                return false;
        if ((strstr(name, "idle") && !strstr(name, "idle_cpu")) || strstr(name, "halt") || strstr(name, "sched_op"))
            return true;
        named |= *name != 0;
    }
    return !named;
}

static void flush_accumulator(pdb_perf_events *events, const accumulator *each) {
    pdb_recording *recording = events->recording;
    pdb_perf_event *event = &events->all.items[each->event];
    if ((!*event->name || pdb_same(event->kind->type, "cpu")) && is_idle_task(recording, each->labels) &&
        pdb_perf_is_idle_stack(recording, each->stack)) {
        if (event->idle_metric == PDB_NONE) {
            event->idle_has_sum = event->sum_metric != PDB_NONE;
            event->idle_metric = new_metric(events, event, event->idle_has_sum ? unit_of(event) : "count");
            recording->metrics.items[event->idle_metric].type = "idle";
        }
        pdb_recording_add(recording, each->profile, event->idle_metric, each->stack, each->labels,
                          event->idle_has_sum ? each->sum : each->count);
        return;
    }
    if (each->sum)
        pdb_recording_add(recording, each->profile, event->sum_metric, each->stack, each->labels, each->sum);
    pdb_recording_add(recording, each->profile, event->count_metric, each->stack, each->labels, each->count);
}

static void add_metrics(pdb_perf_events *events, pdb_perf_event *event, bool has_periods) {
    if (has_periods && event->sum_metric == PDB_NONE)
        event->sum_metric = new_metric(events, event, unit_of(event));
    if (event->count_metric == PDB_NONE)
        event->count_metric = new_metric(events, event, "count");
    event->sampled = true;
}

void pdb_perf_events_add(pdb_perf_events *events, uint32_t index, int64_t period, pdb_profile *profile,
                         pdb_stack_index stack, pdb_labels_index labels) {
    if (period < 0)
        period = events->all.items[index].stated_period;
    index = events->all.items[index].canonical;
    pdb_perf_event *event = &events->all.items[index];
    add_metrics(events, event, period >= 0);
    event->unweighted += period < 0;

    uint32_t slot = (uint32_t)(stack + pdb_mix(pdb_pair(labels, index))) % ACCUMULATORS;
    accumulator *own = &events->accumulators[slot];
    if (own->profile != profile || own->stack != stack || own->labels != labels || own->event != index ||
        own->sum > INT64_MAX || own->count == UINT32_MAX) {
        if (own->profile)
            flush_accumulator(events, own);
        else
            PDB_PUSH(events->scratch, events->used_slots, slot);
        *own = (accumulator){.profile = profile, .stack = stack, .labels = labels, .event = index};
    }
    own->sum += period > 0 ? (uint64_t)period : 0;
    own->count++;
}

static const char *own_name(const pdb_perf_events *events, const pdb_perf_event *event) {
    const char *name = event->plain_name;
    PDB_EACH (other, events->all)
        if (other != event && other->sampled && pdb_same(other->plain_name, event->plain_name))
            name = event->name;
    return pdb_replace_byte(pdb_strdup(events->recording->pool, name), ':', '_');
}

static bool precedes(const pdb_perf_event *a, const pdb_perf_event *b) {
    if (a->kind != b->kind || !a->kind->event)
        return a->kind < b->kind;
    return strcmp(a->name, b->name) < 0;
}

/* Where several events measure the same time, one takes the usual names and the others keep their own. */
static bool takes_usual_names(const pdb_perf_events *events, const pdb_perf_event *event) {
    PDB_EACH (other, events->all)
        if (other->sampled && pdb_same(other->kind->type, event->kind->type) && precedes(other, event))
            return false;
    return event->kind->time_name != NULL;
}

static void name_metrics(pdb_perf_events *events, const pdb_perf_event *event) {
    pdb_recording *recording = events->recording;
    const char *sum = *event->name ? event->kind->time_name : "period", *count = "samples";
    if (*event->name && !takes_usual_names(events, event)) {
        sum = own_name(events, event);
        count = pdb_format(recording->pool, "%s_samples", sum);
    }
    recording->metrics.items[event->count_metric].sample = count;
    if (event->idle_metric != PDB_NONE)
        recording->metrics.items[event->idle_metric].sample =
            event->idle_has_sum && sum == event->kind->time_name
                ? "idle"
                : pdb_format(recording->pool, "idle_%s", event->idle_has_sum ? sum : count);
    if (event->sum_metric == PDB_NONE)
        return;
    recording->metrics.items[event->sum_metric].sample = sum;
    if (event->unweighted)
        pdb_recording_warn(recording, "unweighted_events",
                           "'%s' leaves out %lld sample%s with no period; '%s' has them all", sum,
                           (long long)event->unweighted, pdb_plural(event->unweighted), count);
}

void pdb_perf_events_end_batch(pdb_perf_events *events) {
    PDB_EACH (slot, events->used_slots)
        flush_accumulator(events, &events->accumulators[*slot]);
    /* An event that the header names and that never came is a zero. Without it, rates would skip the quiet times. */
    PDB_EACH (event, events->all) {
        pdb_perf_event *first = &events->all.items[event->canonical];
        if (event->described && !first->sampled && events->used_slots.count)
            add_metrics(events, first, true);
    }
    const pdb_perf_event *best = NULL;
    PDB_EACH (event, events->all) {
        if (event->count_metric == PDB_NONE)
            continue;
        name_metrics(events, event);
        if (!best || precedes(event, best))
            best = event;
    }
    if (best)
        events->recording->default_metric = best->sum_metric != PDB_NONE ? best->sum_metric : best->count_metric;
}
