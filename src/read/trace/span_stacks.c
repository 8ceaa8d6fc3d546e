/* Recording linked spans: their stacks, their own wall time, their count and their cost. */
#include "read/apportion.h"
#include "read/trace/spans.h"

enum { EXTRA_COST_DECIMALS = 3 };

typedef struct metric_pair {
    uint32_t wall, count;
} metric_pair;

typedef struct recorder {
    pdb_trace *trace;
    pdb_recording *recording;
    pdb_pool *scratch;
    metric_pair metrics[2]; /* by `asynchronous` */
    uint32_t cost;
    int cost_decimals;
    pdb_label lease, resource, duration; /* each with its key */
    pdb_string_index unknown;
    pdb_stack_index *stacks; /* by span; 0 until it is known */
    pdb_indexes path;
    PDB_ARRAY(pdb_label) labels;
    PDB_ARRAY(pdb_portion) portions;
    pdb_indexes resources;
    pdb_map carry_positions; /* by stack and resource, from 1 */
    PDB_ARRAY(double) carries;
} recorder;

static pdb_stack_index stack_of(recorder *to, uint32_t index) {
    const pdb_trace_span *spans = to->trace->spans.items;
    for (; index != PDB_NONE && !to->stacks[index]; index = spans[index].parent)
        PDB_PUSH(to->scratch, to->path, index);
    pdb_stack_index stack = index == PDB_NONE ? 0 : to->stacks[index];
    while (to->path.count) {
        index = to->path.items[--to->path.count];
        pdb_frame frame = {.name =
                               spans[index].name ? spans[index].name : pdb_recording_text(to->recording, "(unnamed)"),
                           .module = spans[index].service};
        stack = to->stacks[index] = pdb_recording_call(to->recording, stack, pdb_recording_frame(to->recording, frame));
    }
    return stack;
}

static int compare_indexes(const void *left, const void *right) {
    return PDB_ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* The span's own labels and leases, and `more` if that is given. */
static pdb_labels_index labels_of(recorder *to, const pdb_trace_span *span, const pdb_label *more) {
    const pdb_span_attributes *attributes = &to->trace->attributes.items[span->attributes];
    if (!more && !attributes->lease_count)
        return span->labels;
    size_t count;
    const pdb_label *own = pdb_recording_labels_at(to->recording, span->labels, &count);
    to->labels.count = 0;
    for (size_t index = 0; index < count; index++)
        PDB_PUSH(to->scratch, to->labels, own[index]);
    for (size_t index = 0; index < attributes->lease_count; index++) {
        const uint32_t *lease = &to->trace->leases.items[attributes->first_lease + index];
        if (!index || *lease != lease[-1])
            PDB_PUSH(to->scratch, to->labels, (pdb_label){to->lease.key, *lease});
    }
    if (more)
        PDB_PUSH(to->scratch, to->labels, *more);
    return pdb_recording_labels(to->recording, to->labels.items, to->labels.count);
}

static int compare_resources(const void *left, const void *right, void *recording) {
    return strcmp(pdb_recording_string_at(recording, ((const pdb_trace_operations *)left)->resource),
                  pdb_recording_string_at(recording, ((const pdb_trace_operations *)right)->resource));
}

/* Makes a portion for each resource, keyed by its position in `resources`, which is in order of name. */
static void weigh_resources(recorder *to, const pdb_span_attributes *attributes) {
    to->portions.count = to->resources.count = 0;
    if (!attributes->operations_count) {
        PDB_PUSH(to->scratch, to->portions, (pdb_portion){.weight = 1});
        PDB_PUSH(to->scratch, to->resources, to->unknown);
        return;
    }
    pdb_trace_operations *all = to->trace->operations.items + attributes->first_operations;
    pdb_sort_with(all, attributes->operations_count, sizeof *all, compare_resources, to->recording);
    pdb_int128 common = 0;
    for (size_t index = 0; index < attributes->operations_count; index++)
        common = pdb_gcd(common, all[index].billionths);
    for (size_t index = 0; index < attributes->operations_count; index++) {
        if (!index || all[index].resource != all[index - 1].resource) {
            PDB_PUSH(to->scratch, to->portions, (pdb_portion){.key = (int64_t)to->resources.count});
            PDB_PUSH(to->scratch, to->resources, all[index].resource);
        }
        pdb_portion *portion = &to->portions.items[to->portions.count - 1];
        portion->weight = pdb_add(portion->weight, all[index].billionths / common);
    }
}

/* The rounding error so far for one resource of one stack. Without it, small costs would all go to one resource. */
static double *carry_of(recorder *to, pdb_stack_index stack, const pdb_portion *portion) {
    uint64_t key = pdb_pair(stack, to->resources.items[portion->key]);
    return PDB_FIND_OR_PUSH(to->scratch, to->carries, &to->carry_positions, key, 0);
}

static void add_cost(recorder *to, pdb_profile *profile, const pdb_trace_span *span, pdb_stack_index stack) {
    const pdb_span_attributes *attributes = &to->trace->attributes.items[span->attributes];
    if (!attributes->has_cost)
        return;
    weigh_resources(to, attributes);
    const int sign = attributes->cost.units < 0 ? -1 : 1;
    PDB_EACH (portion, to->portions)
        portion->carry = sign * *carry_of(to, stack, portion);
    pdb_apportion(pdb_multiply(attributes->cost.units, pdb_power_of_ten(to->cost_decimals - attributes->cost.decimals)),
                  to->portions.items, to->portions.count);
    PDB_EACH (portion, to->portions) {
        *carry_of(to, stack, portion) = sign * portion->carry;
        to->resource.text = to->resources.items[portion->key];
        pdb_recording_add_decimal(to->recording, profile, to->cost, stack, labels_of(to, span, &to->resource),
                                  (pdb_decimal){portion->amount, to->cost_decimals, attributes->cost.rounded});
    }
}

/* `children` are in order of their starts. */
static void add_span(recorder *to, uint32_t index, const uint32_t *children, size_t child_count) {
    const pdb_trace_span *spans = to->trace->spans.items, *span = &spans[index];
    const pdb_span_attributes *attributes = &to->trace->attributes.items[span->attributes];
    if (attributes->lease_count)
        pdb_sort(to->trace->leases.items + attributes->first_lease, attributes->lease_count, sizeof(uint32_t),
                 compare_indexes);
    metric_pair metrics = to->metrics[span->asynchronous];
    pdb_sample_target target = {span->service, stack_of(to, index), labels_of(to, span, NULL)};
    int64_t free_from = span->start;
    for (size_t at = 0; at < child_count && spans[children[at]].start < span->end; at++) {
        const pdb_trace_span *child = &spans[children[at]];
        pdb_add_interval(to->recording, metrics.wall, target, free_from, child->start);
        free_from = child->start > free_from ? child->start : free_from;
        free_from = child->end > free_from ? child->end : free_from;
    }
    pdb_add_interval(to->recording, metrics.wall, target, free_from, span->end);
    if (!to->recording->slice_ns)
        pdb_recording_profile_at(to->recording, span->service, 0, span->end);
    pdb_profile *profile = pdb_recording_profile_at(to->recording, span->service, 0, span->start);
    to->duration.number = span->end - span->start;
    pdb_recording_add(to->recording, profile, metrics.count, target.stack, labels_of(to, span, &to->duration), 1);
    add_cost(to, profile, span, target.stack);
}

static uint32_t span_metric(pdb_recording *recording, const char *sample, const char *unit) {
    uint32_t metric = pdb_recording_metric(recording, "span", sample, unit);
    recording->metrics.items[metric].temporality = PDB_DELTA;
    return metric;
}

static void declare_time_metrics(recorder *to) {
    bool present[2] = {false};
    PDB_EACH (span, to->trace->spans)
        present[span->asynchronous] = true;
    to->metrics[0].wall = to->recording->default_metric = span_metric(to->recording, "wall", "nanoseconds");
    to->metrics[0].count = span_metric(to->recording, "count", "count");
    to->metrics[1] = to->metrics[0];
    if (present[0] && present[1]) {
        to->metrics[1].wall = span_metric(to->recording, "async_wall", "nanoseconds");
        to->metrics[1].count = span_metric(to->recording, "async_count", "count");
    }
}

/* Whole costs are split into whole parts. Fractional costs get a few more decimals, while their total fits 64 bits. */
static void declare_cost_metric(recorder *to) {
    pdb_int128 billionths = 0;
    bool any = false;
    PDB_EACH (span, to->trace->spans) {
        const pdb_span_attributes *attributes = &to->trace->attributes.items[span->attributes];
        any |= attributes->has_cost;
        if (attributes->cost.decimals > to->cost_decimals)
            to->cost_decimals = attributes->cost.decimals;
        billionths = pdb_add(billionths, pdb_abs(attributes->cost.units) *
                                             pdb_power_of_ten(PDB_MAX_DECIMALS - attributes->cost.decimals));
    }
    for (int more = 0; more < EXTRA_COST_DECIMALS && to->cost_decimals && to->cost_decimals < PDB_MAX_DECIMALS; more++)
        to->cost_decimals += pdb_fits_int64(billionths / pdb_power_of_ten(PDB_MAX_DECIMALS - to->cost_decimals - 1));
    const char *name = to->trace->cost_name;
    if (any) {
        to->cost = to->recording->default_metric = span_metric(
            to->recording, name, pdb_slice_ends(pdb_slice_of(name), "byte_secs") ? "byte-seconds" : "count");
        pdb_trace_warn(to->trace, "bad_attribute", to->trace->bad_operations, "`ops.` attribute",
                       "with no count as value: ignored");
    } else if (to->trace->reading->options->cost_attr) {
        pdb_recording_warn(to->recording, "unused_option", "no span has the attribute '%s' that --cost-attr names",
                           name);
    }
}

static int compare_children(const void *left, const void *right, void *context) {
    const pdb_trace_span *spans = context, *a = &spans[*(const uint32_t *)left], *b = &spans[*(const uint32_t *)right];
    return a->parent != b->parent ? PDB_ORDER(a->parent, b->parent) : PDB_ORDER(a->start, b->start);
}

void pdb_trace_record(pdb_trace *trace) {
    pdb_recording *recording = trace->reading->recording;
    const pdb_trace_span *spans = trace->spans.items;
    const size_t count = trace->spans.count;
    recorder to = {.trace = trace,
                   .recording = recording,
                   .scratch = trace->reading->scratch,
                   .carry_positions.pool = trace->reading->scratch};
    to.lease.key = pdb_recording_text(recording, "lease_ids");
    to.resource.key = pdb_recording_text(recording, "resource");
    to.duration.key = pdb_recording_text(recording, "span_duration_ns");
    to.duration.unit = pdb_recording_text(recording, "nanoseconds");
    to.unknown = pdb_recording_text(recording, "unknown");
    to.stacks = PDB_NEW(to.scratch, pdb_stack_index, count);
    declare_time_metrics(&to);
    declare_cost_metric(&to);
    uint32_t *by_parent = PDB_NEW(to.scratch, uint32_t, count);
    for (uint32_t index = 0; index < count; index++)
        by_parent[index] = index;
    pdb_sort_with(by_parent, count, sizeof *by_parent, compare_children, trace->spans.items);
    for (uint32_t index = 0, first = 0, end = 0; index < count; index++, first = end) {
        while (end < count && spans[by_parent[end]].parent == index)
            end++;
        if (!spans[index].repeated)
            add_span(&to, index, by_parent + first, end - first);
    }
}
