/* Building a recording: interning its strings, frames, stacks, labels and metrics, and adding samples. */
#include "model/recording.h"

#include "base/clock.h"
#include "base/units.h"

const char *const pdb_temporality_names[] = {"delta", "cumulative", "gauge", NULL};

pdb_recording *pdb_recording_new(pdb_pool *pool, pdb_limits limits, int64_t slice_ns) {
    pdb_recording *recording = PDB_NEW(pool, pdb_recording, 1);
    *recording = (pdb_recording){
        .pool = pool,
        .limits = limits,
        .slice_ns = slice_ns,
        .strings = {.pool = pool},
        .label_sets = {.pool = pool},
        .profile_keys = {.pool = pool},
        .frame_positions = {.pool = pool},
        .stack_positions = {.pool = pool},
    };
    pdb_intern(&recording->strings, "", 0);
    pdb_intern(&recording->label_sets, "", 0);
    PDB_PUSH(pool, recording->stacks, (pdb_stack){0});
    return recording;
}

/* The expected counts come from the file, so a false one must not reserve much memory. */
static size_t capped(size_t count) {
    enum { MAX_EXPECTED = 1 << 15 };
    return count < MAX_EXPECTED ? count : MAX_EXPECTED;
}

void pdb_recording_expect(pdb_recording *recording, size_t strings, size_t frames, size_t stacks) {
    pdb_map_reserve(&recording->strings.by_hash, capped(strings));
    PDB_RESERVE(recording->pool, recording->strings.keys, capped(strings));
    pdb_map_reserve(&recording->frame_positions, capped(2 * frames));
    PDB_RESERVE(recording->pool, recording->frames, capped(frames));
    pdb_map_reserve(&recording->stack_positions, capped(stacks / 2));
    PDB_RESERVE(recording->pool, recording->stacks, capped(stacks));
}

static pdb_column *column_for(pdb_recording *recording, pdb_profile *profile, size_t metric) {
    while (profile->columns.count <= metric)
        PDB_PUSH(recording->pool, profile->columns,
                 (pdb_column){.positions = {.pool = recording->pool}, .absent = profile->timed});
    return &profile->columns.items[metric];
}

void pdb_recording_expect_samples(pdb_recording *recording, pdb_profile *profile, size_t samples) {
    for (size_t metric = 0; metric < recording->metrics.count && metric < 4; metric++) {
        pdb_column *column = column_for(recording, profile, metric);
        pdb_map_reserve(&column->positions, capped(2 * samples));
        PDB_RESERVE(recording->pool, column->samples, capped(samples));
    }
}

pdb_string_index pdb_recording_string(pdb_recording *recording, pdb_slice text) {
    if (!text.size)
        return 0;
    if (text.size > (size_t)recording->limits.name)
        pdb_fail(PROFDB_LIMIT, "the name '%.40s...' is longer than the limit of %lld bytes (--max-name)",
                 pdb_strndup(recording->pool, text.data, text.size < 40 ? text.size : 40),
                 (long long)recording->limits.name);
    if (pdb_utf8_prefix(text.data, text.size) == text.size)
        return pdb_intern(&recording->strings, text.data, text.size);
    pdb_pool *scratch = pdb_pool_new(recording->pool);
    pdb_string_index index = pdb_intern_text(&recording->strings, pdb_valid_copy(scratch, text));
    pdb_pool_free(scratch);
    return index;
}

static void drop_build_details(pdb_recording *recording, pdb_frame *frame) {
    if (!frame->name)
        frame->name = frame->system_name;
    if (frame->column && frame->name && !strstr(pdb_recording_string_at(recording, frame->name), "anonymous"))
        frame->column = 0;
    if (frame->system_name == frame->name)
        frame->system_name = 0;
    if (!frame->name && !(frame->flags & PDB_FRAME_UNQUALIFIED))
        return;
    if (!recording->keeps_addresses)
        frame->address = frame->build_id = 0;
    if (frame->module && frame->module != recording->last_module) {
        const char *path = pdb_recording_string_at(recording, frame->module), *name = pdb_base_name(path);
        if (name != path)
            frame->module = pdb_recording_text(recording, name);
        recording->last_module = frame->module;
    }
}

/* The map mixes it further. Frames with the same hash are told apart, so it need only be quick. */
static uint64_t hash_of_frame(const pdb_frame *frame) {
    const uint64_t odd = 0x9E3779B97F4A7C15;
    uint64_t hash = pdb_pair(frame->name, frame->file) * odd + (uint64_t)frame->line;
    hash = hash * odd + frame->address;
    hash = hash * odd + pdb_pair(frame->module ^ frame->build_id << 16, frame->system_name);
    return (hash * odd + pdb_pair(frame->column << 8 | frame->flags, (uint32_t)frame->start_line)) * odd;
}

uint32_t pdb_recording_frame_from(pdb_recording *recording, pdb_frame *frame) {
    drop_build_details(recording, frame);
    uint32_t fresh = (uint32_t)recording->frames.count;
    for (uint64_t hash = hash_of_frame(frame);; hash++) {
        uint32_t index = pdb_map_index(&recording->frame_positions, hash, fresh);
        if (index == fresh)
            PDB_PUSH(recording->pool, recording->frames, *frame);
        if (index == fresh || memcmp(&recording->frames.items[index], frame, sizeof *frame) == 0)
            return index;
    }
}

void pdb_recording_fail_depth(const pdb_recording *recording) {
    pdb_fail(PROFDB_LIMIT, "a stack is deeper than the limit of %lld frames (--max-depth)",
             (long long)recording->limits.depth);
}

pdb_stack_index pdb_recording_call(pdb_recording *recording, pdb_stack_index parent, uint32_t frame) {
    pdb_stack_index fresh = (pdb_stack_index)recording->stacks.count;
    /* Most stacks directly follow their parent, and are found there without the map. */
    pdb_stack_index index = parent + 1;
    const pdb_stack *next = &recording->stacks.items[index];
    if (index != fresh && (next->parent != parent || next->frame != frame))
        index = pdb_map_add(&recording->stack_positions, pdb_pair(parent, frame), fresh);
    if (index == fresh) {
        uint32_t depth = recording->stacks.items[parent].depth + 1;
        if (depth > recording->limits.depth)
            pdb_recording_fail_depth(recording);
        if (fresh == PDB_MAX_STACKS)
            pdb_fail(PROFDB_LIMIT, "its call tree has more than the limit of %d nodes", PDB_MAX_STACKS);
        PDB_PUSH(recording->pool, recording->stacks, (pdb_stack){parent, frame, depth});
    }
    return index;
}

pdb_stack_index pdb_recording_pop_stack(pdb_recording *recording, pdb_indexes *frames) {
    pdb_stack_index stack = 0;
    while (frames->count)
        stack = pdb_recording_call(recording, stack, frames->items[--frames->count]);
    return stack;
}

void pdb_check_label_key(pdb_slice key, const char *where) {
    bool usable = key.size && key.data[0] != '@';
    for (size_t at = 0; at < key.size; at++)
        usable &= !strchr("=!~,", key.data[at]) && !pdb_is_space(key.data[at]);
    if (!usable)
        pdb_fail(PROFDB_USAGE, "%s: '%.*s' cannot be a label's key; use letters, digits and _ . -", PDB_REWORD(where),
                 PDB_SHOW(key));
}

static int compare_labels(const void *left, const void *right, void *context) {
    const pdb_label *a = left, *b = right;
    int order = strcmp(pdb_recording_string_at(context, a->key), pdb_recording_string_at(context, b->key));
    if (!order)
        order = strcmp(pdb_recording_string_at(context, a->text), pdb_recording_string_at(context, b->text));
    return order ? order : PDB_ORDER(a->number, b->number);
}

pdb_labels_index pdb_recording_labels(pdb_recording *recording, pdb_label *labels, size_t count) {
    pdb_sort_with(labels, count, sizeof *labels, compare_labels, recording);
    return count ? pdb_intern(&recording->label_sets, labels, count * sizeof *labels) : 0;
}

const pdb_label *pdb_recording_labels_at(const pdb_recording *recording, pdb_labels_index index, size_t *count) {
    pdb_slice bytes = recording->label_sets.keys.items[index];
    *count = bytes.size / sizeof(pdb_label);
    return (const pdb_label *)bytes.data;
}

/* A colon separates the parts of a metric's name, so none of them may hold one. */
static const char *name_part(pdb_recording *recording, const char *text) {
    char *part = pdb_strdup(recording->pool, pdb_recording_string_at(recording, pdb_recording_text(recording, text)));
    for (char *colon; (colon = strchr(part, ':'));)
        *colon = '_';
    return part;
}

uint32_t pdb_recording_metric(pdb_recording *recording, const char *type, const char *sample, const char *unit) {
    pdb_unit stored = pdb_unit_from(name_part(recording, unit));
    pdb_metric metric = {.type = type ? name_part(recording, type) : NULL,
                         .sample = name_part(recording, sample && *sample ? sample : "samples"),
                         .unit = stored.name,
                         .factor = stored.factor};
    PDB_EACH (known, recording->metrics)
        if (pdb_same(known->sample, metric.sample) && pdb_same(known->unit, metric.unit) &&
            pdb_same(known->type ? known->type : "", type ? metric.type : "")) {
            if (known->factor != metric.factor)
                pdb_fail(PROFDB_BAD_INPUT, "'%s' comes in two different units", metric.sample);
            return (uint32_t)(known - recording->metrics.items);
        }
    if (recording->metrics.count == PDB_MAX_METRICS)
        pdb_fail(PROFDB_LIMIT, "there are more than %d metrics", PDB_MAX_METRICS);
    PDB_PUSH(recording->pool, recording->metrics, metric);
    return (uint32_t)recording->metrics.count - 1;
}

static pdb_profile *profile_for(pdb_recording *recording, pdb_string_index service, pdb_labels_index labels,
                                int64_t slice, int64_t duration_ns) {
    service = recording->one_service ? 0 : service;
    pdb_profile *latest = recording->latest_profile;
    if (latest && latest->service == service && latest->labels == labels && latest->slice == slice &&
        latest->duration_ns == duration_ns)
        return latest;
    int64_t key[] = {service, labels, slice, duration_ns};
    uint32_t index = pdb_intern(&recording->profile_keys, key, sizeof key);
    if (index == PDB_MAX_PROFILES)
        pdb_fail(PROFDB_LIMIT, "the file gives more than %d profiles; %s", PDB_MAX_PROFILES,
                 recording->slice_ns ? PDB_REWORD("use a longer --slice") : "split it");
    if (index == recording->profiles.count) {
        pdb_profile *profile = PDB_NEW(recording->pool, pdb_profile, 1);
        *profile = (pdb_profile){.service = service, .labels = labels, .slice = slice, .duration_ns = duration_ns};
        PDB_PUSH(recording->pool, recording->profiles, profile);
    }
    return recording->latest_profile = recording->profiles.items[index];
}

pdb_profile *pdb_recording_profile(pdb_recording *recording, pdb_string_index service, pdb_labels_index labels) {
    return profile_for(recording, service, labels, 0, 0);
}

pdb_profile *pdb_recording_profile_during(pdb_recording *recording, pdb_string_index service, pdb_labels_index labels,
                                          int64_t time_ns, int64_t duration_ns) {
    pdb_profile *profile = profile_for(recording, service, labels, time_ns, duration_ns);
    profile->timed = true;
    profile->first_clock = time_ns;
    if (time_ns && (!recording->time_ns || time_ns < recording->time_ns))
        recording->time_ns = time_ns;
    return profile;
}

void pdb_recording_measure(pdb_recording *recording, pdb_profile *profile, uint32_t metric) {
    column_for(recording, profile, metric)->absent = false;
}

pdb_profile *pdb_recording_profile_at(pdb_recording *recording, pdb_string_index service, pdb_labels_index labels,
                                      int64_t clock_ns) {
    /* The bound keeps every difference of two clocks within 64 bits. */
    const int64_t largest = INT64_MAX / 2;
    if (clock_ns >= largest || clock_ns <= -largest || recording->start_clock >= largest ||
        recording->start_clock <= -largest)
        pdb_fail(PROFDB_BAD_INPUT, "a sample's time, %lld ns, is out of range", (long long)clock_ns);
    if (recording->slice_ns && !recording->has_start_clock) {
        /* Slices of wall-clock time fall on round times, whichever sample comes first. */
        recording->start_clock = recording->clock_is_epoch ? pdb_step_start(clock_ns, recording->slice_ns) : clock_ns;
        recording->has_start_clock = recording->start_is_edge = true;
    }
    int64_t slice = recording->slice_ns ? pdb_floor_divide(clock_ns - recording->start_clock, recording->slice_ns) : 0;
    pdb_profile *profile = profile_for(recording, service, labels, slice, 0);
    if (!profile->clocked || clock_ns < profile->first_clock)
        profile->first_clock = clock_ns;
    if (!profile->clocked || clock_ns > profile->last_clock)
        profile->last_clock = clock_ns;
    profile->clocked = true;
    return profile;
}

static inline __attribute__((always_inline)) void add_value(pdb_recording *recording, pdb_profile *profile,
                                                            uint32_t metric, pdb_stack_index stack,
                                                            pdb_labels_index labels, pdb_decimal value) {
    recording->rounded |= value.rounded;
    if (!value.units)
        return;
    pdb_column *column = column_for(recording, profile, metric);
    if (recording->metrics.items[metric].factor != 1)
        value.units = pdb_multiply(value.units, recording->metrics.items[metric].factor);
    if (value.decimals > column->decimals) {
        pdb_int128 finer = pdb_power_of_ten(value.decimals - column->decimals);
        PDB_EACH (sample, column->samples)
            sample->value = pdb_multiply(sample->value, finer);
        column->decimals = value.decimals;
    } else if (value.decimals < column->decimals) {
        value.units = pdb_multiply(value.units, pdb_power_of_ten(column->decimals - value.decimals));
    }
    size_t at = pdb_map_index(&column->positions, pdb_pair(stack, labels), column->samples.count);
    if (at == column->samples.count)
        PDB_PUSH(recording->pool, column->samples, (pdb_sample){value.units, stack, labels});
    else
        column->samples.items[at].value = pdb_add(column->samples.items[at].value, value.units);
}

void pdb_recording_add_decimal(pdb_recording *recording, pdb_profile *profile, uint32_t metric, pdb_stack_index stack,
                               pdb_labels_index labels, pdb_decimal value) {
    add_value(recording, profile, metric, stack, labels, value);
}

void pdb_recording_add(pdb_recording *recording, pdb_profile *profile, uint32_t metric, pdb_stack_index stack,
                       pdb_labels_index labels, pdb_int128 value) {
    add_value(recording, profile, metric, stack, labels, (pdb_decimal){.units = value});
}
